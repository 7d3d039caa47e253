#include "vkrun/failure.h"
#include "vkrun/platform.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A sanitiser sees overruns only between separate allocations.
#ifdef VKRUN_SANITIZE
enum { BLOCK_SIZE = 0 };
#else
enum { BLOCK_SIZE = 32 * 1024 };
#endif
enum { ALIGNMENT = 16 };

typedef struct Block {
    struct Block *next;
    _Alignas(ALIGNMENT) char data[];
} Block;

typedef struct Deferred {
    struct Deferred *next;
    void (*action)(void *);
    void *argument;
} Deferred;

struct Arena {
    Block *blocks;
    char *unused;
    size_t unused_size;
    Deferred *deferred;
};

static void *allocate_zeroed(size_t size) {
    void *memory = size <= platform_memory_bytes() ? calloc(1, size) : NULL;
    if (!memory)
        fail(STATUS_DEVICE, NOWHERE, "the job needs %zu bytes of host memory, which this machine cannot give",
             size);
    platform_prefer_huge_pages(memory, size);
    return memory;
}

static void free_child(void *arena) {
    arena_free(arena);
}

Arena *arena_new(Arena *parent) {
    Arena *arena = allocate_zeroed(sizeof *arena);
    if (parent)
        arena_defer(parent, free_child, arena);
    return arena;
}

void arena_reset(Arena *arena) {
    while (arena->deferred) {
        Deferred *deferred = arena->deferred;
        arena->deferred = deferred->next;
        deferred->action(deferred->argument);
    }
    while (arena->blocks) {
        Block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (Arena){0};
}

void arena_free(Arena *arena) {
    arena_reset(arena);
    free(arena);
}

void arena_defer(Arena *arena, void (*action)(void *), void *argument) {
    Deferred *deferred = NEW(arena, Deferred);
    *deferred = (Deferred){arena->deferred, action, argument};
    arena->deferred = deferred;
}

static char *add_block(Arena *arena, size_t size) {
    Block *block = allocate_zeroed(saturating_add(sizeof(Block), size));
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void *arena_alloc(Arena *arena, size_t size) {
    size = MAX(size, 1);
    if (size > BLOCK_SIZE / 4)
        return add_block(arena, size);
    size = round_up(size, ALIGNMENT);
    if (size > arena->unused_size) {
        // Many arenas are short-lived and hold little, so the first block is cheap to zero.
        size_t block_size = arena->blocks ? BLOCK_SIZE : MAX(size, BLOCK_SIZE / 32);
        arena->unused = add_block(arena, block_size);
        arena->unused_size = block_size;
    }
    void *memory = arena->unused;
    arena->unused += size;
    arena->unused_size -= size;
    return memory;
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(Arena *arena, const char *string) {
    return arena_copy(arena, string, strlen(string));
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *string = arena_alloc(arena, size);
    va_start(arguments, format);
    vsnprintf(string, size, format, arguments);
    va_end(arguments);
    return string;
}

void *list_reserve(Arena *arena, void *items, size_t count, size_t *capacity, size_t item_size) {
    if (count < *capacity)
        return items;
    *capacity = MAX(4, 2 * count);
    void *larger = arena_alloc(arena, saturating_mul(*capacity, item_size));
    return count ? memcpy(larger, items, count * item_size) : larger;
}
