// Reading files, pipes and standard input.
#include "vkrun/file.h"
#include "vkrun/platform.h"
#include "vkrun/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALLEST_MAPPED_FILE (256 * KIB)
// A mapped file keeps its descriptor for blob_copy only while descriptors are plentiful.
enum { HIGHEST_KEPT_DESCRIPTOR = 256 };

static _Thread_local struct {
    void (*before_read)(void *, const char *);
    void *context;
} observer;
static int waiting_limit_ms = -1;

void file_observe(void (*before_read)(void *, const char *), void *context) {
    observer.before_read = before_read;
    observer.context = context;
}

void file_limit_waiting(double seconds) {
    waiting_limit_ms = seconds > 0 ? (int)MIN(seconds * 1e3 + 1, INT32_MAX) : -1;
}

int file_waiting_limit_ms(void) {
    return waiting_limit_ms;
}

// False, with errno set, if the descriptor is not ready within the limit.
static bool await(int fd, short event, int limit_ms) {
    int ready = 0;
    do
        ready = poll(&(struct pollfd){fd, event, 0}, 1, limit_ms);
    while (ready < 0 && errno == EINTR);
    if (ready == 0)
        errno = ETIME;
    return ready > 0;
}

// A parent may hand over a descriptor that it made non-blocking.
static bool should_retry(int fd, short event, int limit_ms) {
    return errno == EINTR || (errno == EAGAIN && await(fd, event, limit_ms));
}

static ssize_t read_once(int fd, void *into, size_t size) {
    ssize_t got = 0;
    do
        got = read(fd, into, size);
    while (got < 0 && should_retry(fd, POLLIN, -1));
    return got;
}

size_t read_some(int fd, void *into, size_t size) {
    ssize_t got = read_once(fd, into, size);
    if (got < 0 && errno != ECONNRESET)
        refuse(NOWHERE, "cannot read the input: %s", strerror(errno));
    return (size_t)MAX(got, 0);
}

size_t read_fully(int fd, void *into, size_t size) {
    size_t done = 0;
    for (size_t got = 1; done < size && got; done += got)
        got = read_some(fd, (char *)into + done, size - done);
    return done;
}

static bool write_all(int fd, const void *data, size_t size, int limit_ms) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && !should_retry(fd, POLLOUT, limit_ms))
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

bool write_fully(int fd, const void *data, size_t size) {
    return write_all(fd, data, size, -1);
}

bool write_within_limit(int fd, const void *data, size_t size) {
    return write_all(fd, data, size, waiting_limit_ms);
}

static bool read_to_end(Arena *arena, int fd, size_t expected, uint64_t limit, Blob *blob) {
    Text *text = text_new(arena);
    for (ssize_t got = 1; got > 0; text->size += (size_t)got) {
        char *room = text_reserve(text, text->size <= expected ? expected - text->size + 1 : 64 * KIB);
        got = !expected && !await(fd, POLLIN, waiting_limit_ms)
                  ? -1
                  : read_once(fd, room, text->capacity - text->size - 1);
        if (text->size > limit)
            errno = EFBIG;
        if (got < 0 || text->size > limit)
            return false;
    }
    *blob = (Blob){.data = (const uint8_t *)text_string(text), .size = text->size};
    return true;
}

static void unmap(void *mapping) {
    Blob *blob = mapping;
    munmap((void *)blob->data, blob->size);
    if (blob->fd > 0)
        close(blob->fd);
}

static bool map_file(Arena *arena, int fd, size_t size, Blob *blob) {
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return false;
    *blob = (Blob){data, size, fd < HIGHEST_KEPT_DESCRIPTOR ? fcntl(fd, F_DUPFD_CLOEXEC, 3) : 0, 0};
    arena_defer(arena, unmap, arena_copy(arena, blob, sizeof *blob));
    return true;
}

static bool read_descriptor(Arena *arena, int fd, uint64_t limit, Blob *blob) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    size_t size = S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    if (size > limit) {
        errno = EFBIG;
        return false;
    }
    if (size >= SMALLEST_MAPPED_FILE && lseek(fd, 0, SEEK_CUR) == 0)
        return map_file(arena, fd, size, blob);
    if (S_ISFIFO(status.st_mode))
        platform_widen_pipe(fd);
    return read_to_end(arena, fd, size, limit, blob);
}

bool file_try_read_unobserved(Arena *arena, const char *path, uint64_t limit, Blob *blob) {
    if (path_is_stdin(path))
        return read_descriptor(arena, STDIN_FILENO, limit, blob);
    // Opening a named pipe would wait for its writer, which poll can do within a limit.
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool done = read_descriptor(arena, fd, limit, blob);
    int cause = errno;
    close(fd);
    errno = cause;
    return done;
}

bool file_try_read(Arena *arena, const char *path, uint64_t limit, Blob *blob) {
    if (observer.before_read)
        observer.before_read(observer.context, path);
    return file_try_read_unobserved(arena, path, limit, blob);
}

Blob file_read(Arena *arena, const char *path, uint64_t limit, Span blame) {
    Blob blob = {0};
    if (file_try_read(arena, path, limit, &blob))
        return blob;
    if (errno == ETIME)
        fail(STATUS_RUN, blame, "cannot read %s: nothing came from it within the timeout", path_label(path));
    if (errno == EFBIG)
        refuse(blame, "%s is larger than the limit of %" PRIu64 " MiB", path_label(path), limit / MIB);
    refuse(blame, "cannot read %s: %s", path_label(path), strerror(errno));
}

const SourceText *source_text_of(Arena *arena, const char *name, const void *data, size_t size) {
    size_t mark = byte_order_mark_size(data, size);
    SourceText *source = NEW(arena, SourceText);
    *source = (SourceText){arena_strdup(arena, name), (const char *)data + mark, size - mark, 0};
    return source;
}

const SourceText *source_text_read(Arena *arena, const char *path, uint64_t limit, Span blame) {
    Blob blob = file_read(arena, path, limit, blame);
    if (blob.size && memchr(blob.data, 0, blob.size))
        refuse(blame, "%s is not text; save it as UTF-8", path_label(path));
    return source_text_of(arena, path_label(path), blob.data, blob.size);
}

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

FileStamp file_stamp(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return (FileStamp){0};
    return (FileStamp){status.st_dev,
                       status.st_ino,
                       status.st_mode,
                       (uint64_t)status.st_size,
                       nanoseconds(status.st_mtim),
                       nanoseconds(status.st_ctim)};
}

Blob blob_slice(Blob blob, size_t offset, size_t size) {
    return (Blob){blob.data + offset, size, blob.fd, blob.fd_offset + offset};
}

void blob_release(Blob blob) {
    size_t into_page = (uintptr_t)blob.data % (size_t)sysconf(_SC_PAGESIZE);
    if (blob.fd > 0 && blob.size)
        madvise((void *)(blob.data - into_page), blob.size + into_page, MADV_DONTNEED);
}

typedef struct {
    Blob from;
    uint8_t *into;
} Copy;

// Reading a file is faster than faulting in its mapping, and keeps its pages out of this process.
static void copy_piece(void *context, uint64_t first, uint64_t size) {
    const Copy *copy = context;
    if (copy->from.fd <= 0) {
        memcpy(copy->into + first, copy->from.data + first, size);
        return;
    }
    for (uint64_t end = first + size; first < end;) {
        ssize_t got =
            pread(copy->from.fd, copy->into + first, end - first, (off_t)(copy->from.fd_offset + first));
        if (got <= 0)
            refuse(NOWHERE, "cannot read an input file: %s",
                   got ? strerror(errno) : "it shrank while in use");
        first += (uint64_t)got;
    }
}

void blob_copy(Blob blob, void *into) {
    parallel_for(blob.size, 2 * MIB, copy_piece, &(Copy){blob, into});
}
