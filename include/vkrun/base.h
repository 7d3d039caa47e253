// What every other folder stands on: memory, failures, text, files, the disk cache and threads.
#pragma once

#include <assert.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(__typeof__(*(array))))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)

static inline uint64_t ceil_div(uint64_t value, uint64_t divisor) {
    assert(divisor);
    return value / divisor + (value % divisor != 0);
}

static inline uint64_t round_up(uint64_t value, uint64_t multiple) {
    return ceil_div(value, multiple) * multiple;
}

// Sizes stick at the largest value instead of wrapping, so one check against a limit catches overflow too.
static inline uint64_t saturating_mul(uint64_t a, uint64_t b) {
    uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static inline uint64_t saturating_add(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}

// ---- Memory. An arena owns allocations and clean-up actions, and belongs to one thread at a time.

typedef struct Arena Arena;

// With a parent, the new arena ends when the parent does, and must not be freed by hand.
Arena *arena_new(Arena *parent);
void arena_free(Arena *arena);
// Runs the deferred actions, newest first, and takes back all memory.
void arena_reset(Arena *arena);
void arena_defer(Arena *arena, void (*action)(void *), void *argument);
// Zeroed, never null.
__attribute__((returns_nonnull)) void *arena_alloc(Arena *arena, size_t size);
// Appends a zero byte, so that the copy of a text is a C string.
__attribute__((returns_nonnull)) void *arena_copy(Arena *arena, const void *data, size_t size);
char *arena_strdup(Arena *arena, const char *string);
PRINTF_LIKE(2) char *arena_printf(Arena *arena, const char *format, ...);

#define NEW(arena, T) ((T *)arena_alloc(arena, sizeof(T)))
#define NEW_ARRAY(arena, T, count) ((T *)arena_alloc(arena, saturating_mul(sizeof(T), count)))

#define LIST(T)                                                                                              \
    struct {                                                                                                 \
        __typeof__(T) *items;                                                                                \
        size_t count, capacity;                                                                              \
    }
__attribute__((returns_nonnull)) void *list_reserve(Arena *arena, void *items, size_t count, size_t *capacity,
                                                    size_t item_size);
// Yields a pointer to a new item at the end. Earlier items may move.
#define APPEND(arena, list)                                                                                  \
    ((list).items = list_reserve(arena, (void *)(list).items, (list).count, &(list).capacity,                \
                                 sizeof(__typeof__(*(list).items))),                                         \
     &(list).items[(list).count++])
#define EACH(item, list)                                                                                     \
    for (__typeof__(*(list).items) *(item) = (list).items; (item) && (item) < (list).items + (list).count;   \
         (item)++)

typedef LIST(const char *) Strings;
bool strings_contain(const Strings *strings, const char *string);
void strings_add_once(Arena *arena, Strings *strings, const char *string);

typedef struct {
    uint64_t low, high;
} Hash;
Hash hash_bytes(const void *data, size_t size);

// From byte strings to pointers. A zeroed Map is empty.
typedef struct {
    struct MapEntry *entries;
    size_t count, capacity;
} Map;
// The place of the key's value, which is null for a new key. It is valid until the next map_slot.
void **map_slot(Arena *arena, Map *map, const void *key, size_t size);
void *map_get(const Map *map, const void *key, size_t size);
void map_set(Arena *arena, Map *map, const char *name, const void *value);
void *map_find(const Map *map, const char *name);

// ---- Text: a growing run of bytes.

typedef struct {
    char *data;
    size_t size, capacity;
} Text;

Text *text_new(Arena *arena);
// Empties it, and gives its memory back.
void text_release(Text *text);
void text_grow(Text *text, size_t more);
// Room for `more` bytes at the end; the caller adds what it used to `size`.
static inline char *text_reserve(Text *text, size_t more) {
    if (text->capacity - text->size <= more)
        text_grow(text, more);
    return text->data + text->size;
}
static inline void text_char(Text *text, char character) {
    *text_reserve(text, 1) = character;
    text->size++;
}
void text_append(Text *text, const void *data, size_t size);
void text_add(Text *text, const char *string);
PRINTF_LIKE(2) void text_printf(Text *text, const char *format, ...);
void text_drop_front(Text *text, size_t size);
const char *text_string(Text *text);
// Appends a quoted JSON string.
void text_json(Text *text, const char *string);
// Appends a word as a POSIX shell would need it typed.
void text_shell_word(Text *text, const char *word);
// The length of the well-formed UTF-8 character at `string`, or 0 if there is none.
size_t utf8_length(const char *string);
size_t byte_order_mark_size(const void *data, size_t size);
bool same_string(const char *a, const char *b);
bool starts_with(const char *string, const char *prefix);
static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}
static inline bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}
static inline bool is_word_character(char c) {
    return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}
// The length of the identifier that `string` starts with, or 0.
size_t identifier_length(const char *string);
bool is_identifier(const char *string);
// The position of `word` in a null-terminated list, or -1.
int word_index(const char *const *words, const char *word);

// ---- Failures. `fail` leaves for the nearest `attempt` of its thread; arenas do the cleaning up.

typedef enum {
    STATUS_OK = 0,
    STATUS_MISMATCH = 1,
    STATUS_INPUT = 2,
    STATUS_DEVICE = 3,
    STATUS_RUN = 4,
    STATUS_SKIP = 77,
} Status;

typedef struct {
    const char *name, *text;
    size_t size;
    size_t lines_before; // where the text is a later piece of a stream
} Source;

typedef struct {
    const Source *source; // null for what came from the command line
    size_t offset;
} Span;
#define NOWHERE ((Span){NULL, 0})

static inline Span span_in(const Source *source, const char *place) {
    return (Span){source, (size_t)(place - source->text)};
}

enum { MESSAGE_SIZE = 8192, FILE_NAME_SIZE = 1024 };

typedef struct {
    Status status;
    size_t line; // 0 where the failure has no place
    char file[FILE_NAME_SIZE];
    char message[MESSAGE_SIZE]; // whole, with place, excerpt and final newline
} Failure;

PRINTF_LIKE(4) void failure_set(Failure *failure, Status status, Span span, const char *format, ...);
PRINTF_LIKE(2) void failure_note(Failure *failure, const char *format, ...);
_Noreturn void fail_again(const Failure *failure);
_Noreturn PRINTF_LIKE(3) void fail(Status status, Span span, const char *format, ...);
#define refuse(span, ...) fail(STATUS_INPUT, span, __VA_ARGS__)
// Runs `body`; false, with `failure` filled in, if it failed.
bool attempt(void (*body)(void *), void *context, Failure *failure);

// Collects candidates for a misspelt word.
typedef struct {
    const char *word, *best;
    size_t distance, offered;
    char listed[200], phrase[300];
} Suggestion;
void suggest(Suggestion *suggestion, const char *candidate);
// The end of a sentence: `; did you mean "x"?`, else the few candidates that there are, else nothing.
const char *suggestion_phrase(Suggestion *suggestion);
const char *suggestion_among(Suggestion *suggestion, const char *const *words);

// ---- Files

// Bytes from a file or from memory.
typedef struct {
    const uint8_t *data;
    size_t size;
    int fd; // if positive, the file that `data` maps, from `fd_offset` on
    uint64_t fd_offset;
} Blob;

// "-" is standard input. False, with errno set, if the file cannot be read or is larger than `limit`.
bool file_try_read(Arena *arena, const char *path, uint64_t limit, Blob *blob);
Blob file_read(Arena *arena, const char *path, uint64_t limit, Span blame);
// A text file without its byte-order mark.
const Source *source_read(Arena *arena, const char *path, uint64_t limit, Span blame);
const Source *source_of(Arena *arena, const char *name, const void *data, size_t size);
// As much as one read gives; 0 at the end.
size_t read_some(int fd, void *into, size_t size);
// Less than `size` only at the end.
size_t read_fully(int fd, void *into, size_t size);
bool write_fully(int fd, const void *data, size_t size);
Blob blob_slice(Blob blob, size_t offset, size_t size);
// Takes the pages of a mapped file out of this process; they come back if they are read again.
void blob_release(Blob blob);
void blob_copy(Blob blob, void *into);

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
void sink_close(Sink *sink);
void file_write(const char *path, const void *data, size_t size);
// Writes the text to standard output and empties it.
void print_text(Text *text);
// Safe in a signal handler.
void sink_remove_unfinished(void);

// ---- The disk cache. Whatever goes wrong with it is a miss.

void cache_enable(void);
bool cache_get(Arena *arena, Hash key, Blob *value);
void cache_put(Hash key, const void *data, size_t size);

// ---- Threads

// Calls `body` on pieces of [0, count), each at most `grain` long, on several threads if there are several
// pieces. If pieces fail, so does the call, with the earliest one's failure.
void parallel_for(uint64_t count, uint64_t grain, void (*body)(void *, uint64_t first, uint64_t count),
                  void *context);

typedef struct Task Task;
// The end of the arena waits for the task.
Task *task_start(Arena *arena, void (*body)(void *), void *context);
// Waits for the task, and gives its failure or null. May be called again.
const Failure *task_join(Task *task);

// ---- Time, and what a person sees of it

uint64_t clock_ns(void);

typedef struct {
    const char *name, *track;
    uint64_t start_ns, end_ns;
} Phase;
typedef LIST(Phase) Phases;
// Phases are dropped unless this was called.
void phases_enable(void);
bool phases_are_recorded(void);
void phase_add(const char *track, const char *name, uint64_t start_ns, uint64_t end_ns);
// Records host work that ends now, and gives the time.
uint64_t phase_end(const char *name, uint64_t start_ns);
Phases phases_recorded(void);

// One line on standard error that rewrites itself; only on a terminal, and only once work has taken a while.
void progress_enable(void);
void progress_disable(void);
bool progress_due(void);
PRINTF_LIKE(1) void progress_show(const char *format, ...);
void progress_clear(void);

// ---- Signals

// A crash becomes a message and STATUS_RUN; an interruption removes the unfinished file.
void signals_install(void);
// What a crash would be blamed on from now on; null for nothing. The text is copied.
// `advice` is a lasting text, or null, that ends the message if the crash is a bad memory access.
void crash_blame(const char *activity, const char *advice);
// Sends the crash message to this memory, of MESSAGE_SIZE bytes, instead of standard error.
void crash_report_into(char *message);
// Ends the process like a crash unless called again within so many seconds; 0 disarms.
void hang_alarm(unsigned seconds);
// From now on an interruption only sets what `interruption` gives: the signal, or 0.
void signals_defer_interruption(void);
int interruption(void);
// Ends the process as the signal's default action does.
_Noreturn void die_by_signal(int signal_number);

// The system takes memory and a device back faster than the program can give them, so the arena is freed
// only where that has an effect. A null arena must be left alone.
_Noreturn void end_process(Arena *arena, bool must_free, Status status);

// ---- What only Linux offers

unsigned platform_cores(void);
uint64_t platform_memory_bytes(void);
void platform_prefer_huge_pages(void *memory, size_t size);
// Has about so many bytes of small allocations that are to come served from huge pages.
void platform_prepare_heap(size_t size);
void platform_end_with_parent(void);
void platform_widen_pipe(int fd);
// A path under which this process can read `content`; nothing is left on disk.
const char *platform_memory_file(Arena *arena, const char *content);
// Changes whenever this program, or a loaded library whose path holds one of `parts`, is replaced.
Hash platform_code_identity(const char *const *parts);
