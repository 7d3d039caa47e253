// Reading and writing files, and their paths. A sink belongs to one thread at a time.
#pragma once

#include "vkrun/failure.h"

// Bytes from a file or from memory.
typedef struct {
    const uint8_t *data;
    size_t size;
    int fd; // if positive, the file that `data` maps, from `fd_offset` on
    uint64_t fd_offset;
} Blob;

static inline Blob text_blob(const Text *text) {
    return (Blob){.data = (const uint8_t *)text->data, .size = text->size};
}

// "-" is standard input. False, with errno set, if the file cannot be read or is larger than `limit`.
bool file_try_read(Arena *arena, const char *path, uint64_t limit, Blob *blob);
// The same for a file that is not the user's to protect or watch, such as an entry of the cache.
bool file_try_read_unobserved(Arena *arena, const char *path, uint64_t limit, Blob *blob);
// Has `before_read` told of each file that this thread goes on to read; null ends that.
void file_observe(void (*before_read)(void *context, const char *path), void *context);
// From now on a named pipe or device that stands still for so many seconds fails with ETIME; 0 for no limit.
void file_limit_waiting(double seconds);
// Negative for no limit.
int file_waiting_limit_ms(void);
Blob file_read(Arena *arena, const char *path, uint64_t limit, Span blame);
// A text file without its byte-order mark.
const SourceText *source_text_read(Arena *arena, const char *path, uint64_t limit, Span blame);
const SourceText *source_text_of(Arena *arena, const char *name, const void *data, size_t size);
// As much as one read gives; 0 at the end.
size_t read_some(int fd, void *into, size_t size);
// Less than `size` only at the end.
size_t read_fully(int fd, void *into, size_t size);
bool write_fully(int fd, const void *data, size_t size);
bool write_within_limit(int fd, const void *data, size_t size);
Blob blob_slice(Blob blob, size_t offset, size_t size);
// Takes the pages of a mapped file out of this process; they come back if they are read again.
void blob_release(Blob blob);
void blob_copy(Blob blob, void *into);

// Changes when a file does. All zero for one that is not there.
typedef struct {
    uint64_t device, inode, mode, size, modified_ns, changed_ns;
} FileStamp;
FileStamp file_stamp(const char *path);

const char *path_folder(Arena *arena, const char *path);
const char *path_join(Arena *arena, const char *folder, const char *path);
// What follows the last dot of the last part, or "".
const char *path_extension(const char *path);
// One spelling for all paths to one file, which need not exist.
const char *path_identity(Arena *arena, const char *path);
bool path_is_stdin(const char *path);
bool path_is_stdout(const char *path);
const char *path_label(const char *path);

// Where output goes. A regular file appears under its name only at sink_close.
typedef struct Sink Sink;
// Moves standard output to a private descriptor, as compilers, layers and drivers print to the usual one.
void stdout_reserve(void);
bool stdout_is_terminal(void);
Sink *sink_open(Arena *arena, const char *path);
Sink *sink_into_text(Arena *arena, Text *text);
bool sink_is_terminal(const Sink *sink);
void sink_write(Sink *sink, const void *data, size_t size);
void sink_add(Sink *sink, const char *string);
void sink_flush(Sink *sink);
// Whether it is a regular file, which can be rewound so as to write over its start.
bool sink_is_file(const Sink *sink);
void sink_rewind(Sink *sink);
void sink_close(Sink *sink);
void file_write(const char *path, const void *data, size_t size);
// Writes the text to standard output and empties it.
void print_text(Text *text);
// Safe in a signal handler.
void sink_remove_unfinished(void);
