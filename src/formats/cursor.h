// Reading a binary file from front to back, refusing one that ends too early.
#pragma once

#include "vkrun/file.h"
#include "vkrun/type.h"

typedef struct {
    Blob file;
    size_t position;
    const char *what; // such as "GGUF file"
    const Blame *blame;
} Cursor;

static inline _Noreturn void cursor_refuse(const Cursor *cursor, const char *cause) {
    refuse(cursor->blame->span, "%s is not a whole %s: %s", cursor->blame->origin, cursor->what, cause);
}

static inline const uint8_t *cursor_take(Cursor *cursor, uint64_t size) {
    if (saturating_add(cursor->position, size) > cursor->file.size)
        cursor_refuse(cursor, "it is cut short");
    cursor->position += size;
    return cursor->file.data + cursor->position - size;
}

// An unsigned little-endian number of `size` bytes.
static inline uint64_t cursor_number(Cursor *cursor, size_t size) {
    uint64_t number = 0;
    memcpy(&number, cursor_take(cursor, size), size);
    return number;
}
