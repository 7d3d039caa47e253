// The private folder in which each resident has a socket, named after the commands that it serves.
#include "internal.h"
#include "vkrun/timing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

// An answer that needs no job to end comes once the driver has loaded, which can take seconds on a cold disk.
#define ANSWER_PATIENCE_NS (20000 * MILLISECOND)
#define LOCK_PATIENCE_NS (500 * MILLISECOND)
#define SOCKET_ENDING ".socket"

static void close_folder(void *folder) {
    close(((Folder *)folder)->fd);
}

const Folder *folder_open(Arena *arena, bool creates) {
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    const char *temporary = getenv("TMPDIR");
    Folder *folder = NEW(arena, Folder);
    folder->path = runtime && *runtime == '/'
                       ? path_join(arena, runtime, "vkrun")
                       : arena_printf(arena, "%s/vkrun-%ld",
                                      temporary && *temporary == '/' ? temporary : "/tmp", (long)geteuid());
    if (creates)
        mkdir(folder->path, S_IRWXU);
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder->fd < 0)
        return NULL;
    arena_defer(arena, close_folder, folder);
    struct stat status;
    bool is_private = fstat(folder->fd, &status) == 0 && status.st_uid == geteuid() &&
                      !(status.st_mode & (S_IRWXG | S_IRWXO));
    return is_private ? folder : NULL;
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

Strings folder_names(Arena *arena, const Folder *folder, const char *prefix) {
    Strings names = {0};
    _Alignas(struct dirent64) char entries[4096];
    lseek(folder->fd, 0, SEEK_SET);
    for (ssize_t size = 0; (size = getdents64(folder->fd, entries, sizeof entries)) > 0;)
        for (const char *at = entries; at < entries + size; at += ((const struct dirent64 *)at)->d_reclen) {
            const char *name = at + offsetof(struct dirent64, d_name);
            if (starts_with(name, prefix) && same_string(strrchr(name, '.'), SOCKET_ENDING))
                *APPEND(arena, names) = arena_strdup(arena, name);
        }
    if (names.count)
        qsort((void *)names.items, names.count, sizeof *names.items, by_name);
    return names;
}

// The path goes through the open folder, which has been checked. So it is also short enough for a socket.
static int socket_at(const Folder *folder, const char *name, __typeof__(connect) *attach) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%.80s", folder->fd, name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || attach(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

Channel *folder_ask(Arena *arena, const Folder *folder, const char *name, Request request) {
    int fd = socket_at(folder, name, connect);
    if (fd < 0)
        return NULL;
    Channel *channel = channel_new(arena, fd);
    channel->watched = trusted_peer(fd);
    channel->deadline_ns = clock_ns() + ANSWER_PATIENCE_NS;
    if (channel->watched > 0 && channel_send(channel, &request, sizeof request, -1))
        return channel;
    channel_close(channel);
    return NULL;
}

// Whoever holds the lock may have been stopped, so the wait for it is short.
static bool lock(const Folder *folder) {
    uint64_t deadline = clock_ns() + LOCK_PATIENCE_NS;
    while (flock(folder->fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || clock_ns() > deadline)
            return false;
        usleep(500);
    }
    return true;
}

// Removes the sockets at which nothing listens. A resident that is stopped is counted, but never joined.
static Strings living_names(Arena *arena, const Folder *folder, const char *prefix, const char **joinable) {
    Strings living = {0};
    Strings names = folder_names(arena, folder, "");
    EACH (name, names) {
        int fd = socket_at(folder, *name, connect);
        if (fd < 0 && (errno == ECONNREFUSED || errno == ENOENT)) {
            unlinkat(folder->fd, *name, 0);
            continue;
        }
        *APPEND(arena, living) = *name;
        if (fd >= 0 && starts_with(*name, prefix) && trusted_peer(fd) > 0 &&
            !process_is_stopped(trusted_peer(fd)))
            *joinable = *name;
        if (fd >= 0)
            close(fd);
    }
    return living;
}

// Has an idle resident that serves other commands leave.
static bool make_room(Arena *arena, const Folder *folder, const Strings *living, const char *prefix) {
    EACH (name, *living) {
        Channel *channel = starts_with(*name, prefix)
                               ? NULL
                               : folder_ask(arena, folder, *name, (Request){REQUEST_STOP_IF_IDLE, 0});
        Frame answer;
        if (channel && channel_receive(channel, &answer) && answer.kind == REPLY_DONE)
            return true;
    }
    return false;
}

// It gets a session of its own, no working folder, and no descriptor but its socket, so that nothing which
// waits for the command's pipes or terminal waits for it.
static bool spawn(Arena *arena, int listener, char *const *arguments) {
    char **environment = resident_environment(arena);
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t pid = 0;
    int error = posix_spawn_file_actions_adddup2(&actions, listener, LISTENER_FD);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        error |= posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    error |= posix_spawn_file_actions_addclosefrom_np(&actions, LISTENER_FD + 1);
    error |= posix_spawn_file_actions_addchdir_np(&actions, "/");
    error =
        error ? error : posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return !error;
}

typedef struct {
    const Folder *folder;
    const char *prefix, *selector;
    uint32_t linger_ms;
    bool joins;
    Arena *arena;
    const char *name;
} Start;

static void unlock(void *folder) {
    flock(((const Folder *)folder)->fd, LOCK_UN);
}

// The socket listens before the resident runs, so that commands can queue up at once.
static void start_under_lock(Arena *scratch, void *context) {
    Start *start = context;
    const Folder *folder = start->folder;
    arena_defer(scratch, unlock, (void *)folder);
    const char *joinable = NULL;
    Strings living = living_names(scratch, folder, start->prefix, &joinable);
    if (start->joins && joinable) {
        start->name = arena_strdup(start->arena, joinable);
        return;
    }
    if (living.count >= MOST_RESIDENTS && !make_room(scratch, folder, &living, start->prefix))
        return;
    const char *name = arena_printf(start->arena, "%s%016" PRIx64 SOCKET_ENDING, start->prefix, clock_ns());
    int listener = socket_at(folder, name, bind);
    if (listener < 0)
        return;
    channel_new(scratch, listener);
    char *arguments[] = {RESIDENT_NAME, (char *)path_join(scratch, folder->path, name),
                         arena_printf(scratch, "%" PRIu32, start->linger_ms), (char *)start->selector, NULL};
    if (listen(listener, SOMAXCONN) == 0 && spawn(scratch, listener, arguments))
        start->name = name;
    else
        unlinkat(folder->fd, name, 0);
}

const char *folder_start(Arena *arena, const Folder *folder, const char *prefix, const char *selector,
                         uint32_t linger_ms, bool joins) {
    Start start = {folder, prefix, selector, linger_ms, joins, arena, NULL};
    if (lock(folder))
        with_scratch(start_under_lock, &start);
    return start.name;
}
