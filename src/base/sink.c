// Writing: standard output, pipes and devices directly; regular files whole or not at all.
#include "vkrun/file.h"
#include "vkrun/platform.h"
#include "vkrun/signals.h"
#include "vkrun/timing.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUFFER_SIZE (64 * KIB)

struct Sink {
    const char *label;
    const char *target; // the name that the unfinished file takes at the end
    int fd;             // negative for a sink into text
    bool owns_fd;
    Text *pending;
};

static int result_fd = STDOUT_FILENO;
// Files are written one at a time, by the main thread, so a signal handler has one name to remove.
static char unfinished[PATH_MAX];

void stdout_reserve(void) {
    // A standard descriptor that is closed must not be taken by the next file that is opened.
    int null = open("/dev/null", O_RDONLY);
    while (null >= 0 && null <= STDERR_FILENO)
        null = open("/dev/null", O_RDONLY);
    result_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    dup2(null, STDOUT_FILENO);
    close(null);
}

bool stdout_is_terminal(void) {
    return isatty(result_fd);
}

void sink_remove_unfinished(void) {
    if (*unfinished)
        unlink(unfinished);
    *unfinished = '\0';
}

static _Noreturn void cannot_write(const Sink *sink) {
    if (errno == EPIPE)
        die_by_signal(SIGPIPE);
    int cause = errno;
    sink_remove_unfinished();
    fail(STATUS_RUN, NOWHERE, "cannot write %s: %s", sink->label, strerror(cause));
}

static void abandon(void *argument) {
    Sink *sink = argument;
    if (sink->owns_fd)
        close(sink->fd);
    if (sink->owns_fd && sink->target)
        sink_remove_unfinished();
}

static void make_folders(Arena *arena, const char *folder) {
    if (*folder && mkdir(folder, 0777) != 0 && errno == ENOENT) {
        make_folders(arena, path_folder(arena, folder));
        mkdir(folder, 0777);
    }
}

static int open_unfinished(Arena *arena, const char *target, const struct stat *existing) {
    if (existing && access(target, W_OK) != 0)
        return -1;
    const char *folder = path_folder(arena, target);
    make_folders(arena, folder);
    const char *name = arena_printf(arena, ".vkrun-%ld-%llx", (long)getpid(), (unsigned long long)clock_ns());
    snprintf(unfinished, sizeof unfinished, "%s", path_join(arena, folder, name));
    int fd = open(unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, existing ? 0600 : 0666);
    if (fd >= 0 && existing) {
        // Only root may keep another user's ownership; for anyone else the file becomes theirs.
        (void)!fchown(fd, existing->st_uid, existing->st_gid);
        fchmod(fd, existing->st_mode & 0777);
    }
    return fd;
}

Sink *sink_open(Arena *arena, const char *path) {
    Sink *sink = NEW(arena, Sink);
    *sink = (Sink){.label = "standard output", .fd = result_fd, .pending = text_new(arena)};
    const char *target = path_identity(arena, path);
    if (path_is_stdout(target))
        return sink;
    sink->label = path;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    bool is_descriptor = starts_with(path, "/dev/fd/") || same_string(path, "/dev/stderr");
    if (exists && (!S_ISREG(status.st_mode) || is_descriptor)) {
        sink->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    } else {
        sink->target = target;
        sink->fd = exists || errno == ENOENT ? open_unfinished(arena, target, exists ? &status : NULL) : -1;
    }
    if (sink->fd < 0)
        cannot_write(sink);
    sink->owns_fd = true;
    arena_defer(arena, abandon, sink);
    return sink;
}

Sink *sink_into_text(Arena *arena, Text *text) {
    Sink *sink = NEW(arena, Sink);
    *sink = (Sink){.fd = -1, .pending = text};
    return sink;
}

bool sink_is_terminal(const Sink *sink) {
    return sink->fd >= 0 && isatty(sink->fd);
}

static void flush(Sink *sink) {
    if (!write_fully(sink->fd, sink->pending->data, sink->pending->size))
        cannot_write(sink);
    sink->pending->size = 0;
}

void sink_write(Sink *sink, const void *data, size_t size) {
    if (sink->fd < 0 || sink->pending->size + size < BUFFER_SIZE) {
        text_append(sink->pending, data, size);
        return;
    }
    flush(sink);
    if (!sink->target)
        platform_widen_pipe(sink->fd);
    if (!write_fully(sink->fd, data, size))
        cannot_write(sink);
}

void sink_add(Sink *sink, const char *string) {
    sink_write(sink, string, strlen(string));
}

void sink_close(Sink *sink) {
    if (sink->fd < 0)
        return;
    flush(sink);
    if (!sink->owns_fd)
        return;
    sink->owns_fd = false;
    if (close(sink->fd) != 0 || (sink->target && rename(unfinished, sink->target) != 0))
        cannot_write(sink);
    *unfinished = '\0';
}

typedef struct {
    const char *path;
    Blob content;
} WholeFile;

static void write_whole(Arena *scratch, void *context) {
    const WholeFile *file = context;
    Sink *sink = sink_open(scratch, file->path);
    sink_write(sink, file->content.data, file->content.size);
    sink_close(sink);
}

void file_write(const char *path, const void *data, size_t size) {
    with_scratch(write_whole, &(WholeFile){path, {.data = data, .size = size}});
}

void print_text(Text *text) {
    file_write("-", text->data, text->size);
    text->size = 0;
}
