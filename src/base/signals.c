#include "vkrun/signals.h"
#include "vkrun/file.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char blamed[MESSAGE_SIZE / 2], hang_message[MESSAGE_SIZE / 2];
static const char *volatile memory_advice;
static char *report_into;

void crash_blame(const char *activity, const char *advice) {
    memory_advice = advice;
    snprintf(blamed, sizeof blamed, "%s", activity ? activity : "");
}

void crash_report_into(char *message) {
    report_into = message;
}

void hang_alarm(unsigned seconds, const char *message) {
    if (seconds)
        snprintf(hang_message, sizeof hang_message, "%s", message);
    alarm(seconds);
}

void die_by_signal(int signal_number) {
    sink_remove_unfinished();
    signal(signal_number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(signal_number);
    _exit(128 + signal_number);
}

void end_process(Arena *arena, bool must_free, Status status) {
#ifdef VKRUN_SANITIZE
    // Here everything is freed, so that whatever is left over is a leak.
    if (arena) {
        arena_free(arena);
        exit((int)status);
    }
#endif
    if (arena && must_free)
        arena_free(arena);
    _exit((int)status);
}

static bool is_bad_access(int signal_number) {
    return signal_number == SIGSEGV || signal_number == SIGBUS;
}

static const char *describe(int signal_number) {
    if (signal_number == SIGALRM)
        return hang_message;
    return *blamed ? "the driver crashed" : "crashed";
}

static void on_crash(int signal_number) {
    // Every thread of a CPU driver runs into the same fault; one reports it.
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&reported))
        pause();
    static char own_message[MESSAGE_SIZE];
    char *message = report_into ? report_into : own_message;
    const char *advice = is_bad_access(signal_number) ? memory_advice : NULL;
    const char *activity = signal_number == SIGALRM ? "" : blamed;
    const char *parts[] = {"vkrun: error: ",
                           describe(signal_number),
                           is_bad_access(signal_number) ? " on a bad memory access" : "",
                           *activity ? " in " : "",
                           activity,
                           advice ? advice : "",
                           "\n"};
    char *end = message;
    for (size_t index = 0; index < COUNT_OF(parts); index++)
        end = stpcpy(end, parts[index]);
    if (!report_into)
        write_fully(STDERR_FILENO, message, (size_t)(end - message));
    sink_remove_unfinished();
    _exit(STATUS_RUN);
}

static void handle_interruptions(void (*handler)(int)) {
    static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t index = 0; index < COUNT_OF(interruptions); index++) {
        struct sigaction before;
        sigaction(interruptions[index], &(struct sigaction){.sa_handler = handler}, &before);
        // A hang-up that nohup has switched off stays off.
        if (before.sa_handler == SIG_IGN && interruptions[index] == SIGHUP)
            signal(SIGHUP, SIG_IGN);
    }
}

static volatile sig_atomic_t deferred_signal;

static void defer(int signal_number) {
    // A second interruption ends the process at once, in case finishing up is what hangs.
    if (deferred_signal)
        die_by_signal(signal_number);
    deferred_signal = signal_number;
}

void signals_defer_interruption(void) {
    handle_interruptions(defer);
}

int interruption(void) {
    return deferred_signal;
}

void signals_install(void) {
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGALRM};
    for (size_t index = 0; index < COUNT_OF(crashes); index++)
        sigaction(crashes[index], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_ONSTACK}, NULL);
    crash_stack_for_main_thread();
    handle_interruptions(die_by_signal);
    // Both become errors of the write that caused them.
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}
