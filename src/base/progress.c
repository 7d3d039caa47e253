#include "vkrun/text.h"
#include "vkrun/timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { FIRST_DELAY_NS = 400000000, REFRESH_NS = 100000000, USUAL_WIDTH = 80 };

static uint64_t next_due_ns; // 0 while disabled
static bool shown;
static void (*redirected)(void *, const char *);
static void *redirected_context;

void progress_enable(void) {
    if (isatty(STDERR_FILENO) && !same_string(getenv("TERM"), "dumb"))
        next_due_ns = clock_ns() + FIRST_DELAY_NS;
}

void progress_redirect(void (*show)(void *, const char *), void *context) {
    redirected = show;
    redirected_context = context;
    next_due_ns = clock_ns() + FIRST_DELAY_NS;
}

void progress_disable(void) {
    redirected = NULL;
    next_due_ns = 0;
    shown = false;
}

bool progress_due(void) {
    return next_due_ns && clock_ns() >= next_due_ns;
}

void progress_show(const char *format, ...) {
    if (!progress_due())
        return;
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    next_due_ns = clock_ns() + REFRESH_NS;
    if (redirected) {
        redirected(redirected_context, line);
        return;
    }
    // A line that wraps could not be rewritten.
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, "\r%.*s\033[K", (window.ws_col ? window.ws_col : USUAL_WIDTH) - 1, line);
    shown = true;
}

void progress_clear(void) {
    if (shown)
        fputs("\r\033[K", stderr);
    shown = false;
}
