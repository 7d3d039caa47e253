// Memory. An arena owns allocations and clean-up actions. It, and each list and map in it, may be changed by
// one thread at a time, and read by many while none changes it.
#pragma once

#include "vkrun/base.h"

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
