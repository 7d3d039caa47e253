// Writing: standard output, pipes and devices directly; regular files whole or not at all.
#include "vkrun/file.h"
#include "vkrun/platform.h"
#include "vkrun/signals.h"
#include "vkrun/timing.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUFFER_SIZE (64 * KIB)

// A file that is still being written, under a name of its own. A signal handler goes through these to remove
// them, so none is ever freed, and an empty name marks one as free to take again.
typedef struct Unfinished {
    char path[PATH_MAX];
    struct Unfinished *next;
} Unfinished;

struct Sink {
    const char *label;
    const char *target; // the name that the unfinished file takes at the end
    Unfinished *unfinished;
    int fd; // negative for a sink into text
    bool owns_fd;
    Text *pending;
};

static int result_fd = STDOUT_FILENO;
// Only the main thread opens and closes files.
static Unfinished *volatile all_unfinished;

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

static void remove_unfinished(Unfinished *file) {
    if (*file->path)
        unlink(file->path);
    *file->path = '\0';
}

void sink_remove_unfinished(void) {
    for (Unfinished *file = all_unfinished; file; file = file->next)
        remove_unfinished(file);
}

static Unfinished *unfinished_new(void) {
    static Arena *lasting;
    for (Unfinished *file = all_unfinished; file; file = file->next)
        if (!*file->path)
            return file;
    lasting = lasting ? lasting : arena_new(NULL);
    Unfinished *file = NEW(lasting, Unfinished);
    file->next = all_unfinished;
    all_unfinished = file;
    return file;
}

static _Noreturn void cannot_write(const Sink *sink) {
    if (errno == EPIPE)
        die_by_signal(SIGPIPE);
    fail(STATUS_RUN, NOWHERE, "cannot write %s: %s", sink->label,
         errno == ETIME ? "nothing read from it within the timeout" : strerror(errno));
}

static void abandon(void *argument) {
    Sink *sink = argument;
    if (sink->owns_fd)
        close(sink->fd);
    if (sink->unfinished)
        remove_unfinished(sink->unfinished);
}

static void make_folders(Arena *arena, const char *folder) {
    if (*folder && mkdir(folder, 0777) != 0 && errno == ENOENT) {
        make_folders(arena, path_folder(arena, folder));
        mkdir(folder, 0777);
    }
}

static int open_unfinished(Arena *arena, Sink *sink, const struct stat *existing) {
    const char *target = sink->target;
    if (existing && access(target, W_OK) != 0)
        return -1;
    const char *folder = path_folder(arena, target);
    make_folders(arena, folder);
    const char *name = arena_printf(arena, ".vkrun-%ld-%llx", (long)getpid(), (unsigned long long)clock_ns());
    sink->unfinished = unfinished_new();
    snprintf(sink->unfinished->path, PATH_MAX, "%s", path_join(arena, folder, name));
    int fd = open(sink->unfinished->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, existing ? 0600 : 0666);
    if (fd >= 0 && existing) {
        // Only root may keep another user's ownership; for anyone else the file becomes theirs.
        (void)!fchown(fd, existing->st_uid, existing->st_gid);
        fchmod(fd, existing->st_mode & 0777);
    }
    return fd;
}

// No call waits for the reader of a named pipe within a limit, so opening one is tried again and again.
static int open_in_place(const char *path, bool is_pipe) {
    int flags = O_WRONLY | O_APPEND | O_CLOEXEC;
    if (!is_pipe || file_waiting_limit_ms() < 0)
        return open(path, flags);
    for (int waited_ms = 0; waited_ms < file_waiting_limit_ms(); waited_ms++) {
        int fd = open(path, flags | O_NONBLOCK);
        if (fd >= 0 || errno != ENXIO)
            return fd;
        poll(NULL, 0, 1);
    }
    errno = ETIME;
    return -1;
}

Sink *sink_open(Arena *arena, const char *path) {
    Sink *sink = NEW(arena, Sink);
    *sink = (Sink){.label = "standard output", .fd = result_fd, .pending = text_new(arena)};
    const char *target = path_identity(arena, path);
    if (path_is_stdout(target))
        return sink;
    sink->label = path;
    struct stat status;
    // The spelling may pass through a folder that is not there, as gone/../x does.
    path = access(path, F_OK) == 0 ? path : target;
    bool exists = stat(path, &status) == 0;
    arena_defer(arena, abandon, sink);
    bool is_descriptor = starts_with(path, "/dev/fd/") || same_string(path, "/dev/stderr");
    if (exists && (!S_ISREG(status.st_mode) || is_descriptor)) {
        sink->fd = open_in_place(path, S_ISFIFO(status.st_mode));
    } else {
        sink->target = target;
        sink->fd = exists || errno == ENOENT ? open_unfinished(arena, sink, exists ? &status : NULL) : -1;
    }
    if (sink->fd < 0)
        cannot_write(sink);
    sink->owns_fd = true;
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

static void write_out(const Sink *sink, const void *data, size_t size) {
    if (!(sink->owns_fd ? write_within_limit : write_fully)(sink->fd, data, size))
        cannot_write(sink);
}

void sink_flush(Sink *sink) {
    write_out(sink, sink->pending->data, sink->pending->size);
    sink->pending->size = 0;
}

bool sink_is_file(const Sink *sink) {
    return sink->target != NULL;
}

void sink_rewind(Sink *sink) {
    sink_flush(sink);
    if (lseek(sink->fd, 0, SEEK_SET) != 0)
        cannot_write(sink);
}

void sink_write(Sink *sink, const void *data, size_t size) {
    if (sink->fd < 0 || sink->pending->size + size < BUFFER_SIZE) {
        text_append(sink->pending, data, size);
        return;
    }
    sink_flush(sink);
    if (!sink->target)
        platform_widen_pipe(sink->fd);
    write_out(sink, data, size);
}

void sink_add(Sink *sink, const char *string) {
    sink_write(sink, string, strlen(string));
}

void sink_close(Sink *sink) {
    if (sink->fd < 0)
        return;
    sink_flush(sink);
    if (!sink->owns_fd)
        return;
    sink->owns_fd = false;
    if (close(sink->fd) != 0 || (sink->target && rename(sink->unfinished->path, sink->target) != 0))
        cannot_write(sink);
    if (sink->unfinished)
        *sink->unfinished->path = '\0';
    sink->unfinished = NULL;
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
