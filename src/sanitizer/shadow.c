// Memory for the records of accesses. A byte that is written by itself takes eight bytes of records or more,
// so past a budget the chunks that were used longest ago are compressed. Neighbouring records differ by
// little.
#include "internal.h"

#include <libdeflate.h>
#include <stdlib.h>

// A chunk that keeps being needed again stays as it is, because scattered accesses would each unpack one.
enum { MOST_UNPACKINGS = 4, MOST_PLANES_AT_ONCE = 512 };
#define PLANE_BYTES (CHUNK_CELLS * sizeof(Record))
#define BUDGET(resource_bytes) (24 * MIB + 3 * (resource_bytes))

typedef struct PackedChunk {
    unsigned planes; // a bit for each
    size_t size;
    uint8_t bytes[];
} PackedChunk;

struct ShadowPool {
    Arena *arena;
    LIST(Record *) free;
    uint64_t planes, most_planes; // that have been made
    Chunk *oldest, *newest;
    struct libdeflate_compressor *compressor;
    struct libdeflate_decompressor *decompressor;
    Record differences[PLANES * CHUNK_CELLS];
    uint8_t packed[PLANES * PLANE_BYTES + KIB];
};

static void free_pool(void *argument) {
    ShadowPool *pool = argument;
    libdeflate_free_compressor(pool->compressor);
    libdeflate_free_decompressor(pool->decompressor);
}

ShadowPool *shadow_pool_new(Arena *arena, uint64_t resource_bytes) {
    ShadowPool *pool = NEW(arena, ShadowPool);
    pool->arena = arena;
    pool->most_planes = BUDGET(resource_bytes) / PLANE_BYTES;
    arena_defer(arena, free_pool, pool);
    return pool;
}

static void unlink_chunk(ShadowPool *pool, Chunk *chunk) {
    if (!chunk->newer && pool->newest != chunk)
        return;
    *(chunk->older ? &chunk->older->newer : &pool->oldest) = chunk->newer;
    *(chunk->newer ? &chunk->newer->older : &pool->newest) = chunk->older;
    chunk->older = chunk->newer = NULL;
}

// The list has room for every plane that was made, so this cannot fail.
static void drop_plane(ShadowPool *pool, Chunk *chunk, unsigned plane) {
    if (chunk->planes[plane])
        pool->free.items[pool->free.count++] = chunk->planes[plane];
    chunk->planes[plane] = NULL;
}

static void *checked(void *memory) {
    if (!memory)
        fail(STATUS_DEVICE, NOWHERE, "the sanitizer needs more memory than this machine can give");
    return memory;
}

static void pack(ShadowPool *pool, Chunk *chunk) {
    PackedChunk header = {0};
    Record *next = pool->differences;
    for (unsigned plane = 0; plane < PLANES; plane++) {
        const Record *records = chunk->planes[plane];
        for (size_t cell = 0; records && cell < CHUNK_CELLS; cell++)
            *next++ = records[cell] - (cell ? records[cell - 1] : 0);
        header.planes |= records ? 1U << plane : 0;
        drop_plane(pool, chunk, plane);
    }
    pool->compressor = pool->compressor ? pool->compressor : checked(libdeflate_alloc_compressor(1));
    header.size = libdeflate_deflate_compress(pool->compressor, pool->differences,
                                              (size_t)(next - pool->differences) * sizeof *next, pool->packed,
                                              sizeof pool->packed);
    chunk->packed = checked(malloc(sizeof header + header.size));
    *chunk->packed = header;
    memcpy(chunk->packed->bytes, pool->packed, header.size);
}

static void unpack(ShadowPool *pool, Chunk *chunk) {
    PackedChunk *packed = chunk->packed;
    size_t size = 0;
    pool->decompressor = pool->decompressor ? pool->decompressor : checked(libdeflate_alloc_decompressor());
    libdeflate_deflate_decompress(pool->decompressor, packed->bytes, packed->size, pool->differences,
                                  sizeof pool->differences, &size);
    const Record *next = pool->differences;
    for (unsigned plane = 0; plane < PLANES; plane++) {
        Record *records = packed->planes >> plane & 1 ? chunk_plane(pool, chunk, plane) : NULL;
        for (size_t cell = 0; records && cell < CHUNK_CELLS; cell++)
            records[cell] = *next++ + (cell ? records[cell - 1] : 0);
    }
    free(packed);
    chunk->packed = NULL;
    chunk->unpacked++;
}

// Of an earlier dispatch only the last write matters.
static void drop_stale(ShadowPool *pool, Chunk *chunk, uint64_t dispatch) {
    for (unsigned plane = 0; chunk->dispatch != dispatch && plane < PLANES; plane++)
        if (plane != 2 * ACCESS_WRITE && plane != 2 * ACCESS_ATOMIC_WRITE)
            drop_plane(pool, chunk, plane);
}

static void keep_to_budget(ShadowPool *pool, uint64_t dispatch) {
    while (pool->planes - pool->free.count > pool->most_planes && pool->oldest) {
        Chunk *chunk = pool->oldest;
        unlink_chunk(pool, chunk);
        drop_stale(pool, chunk, dispatch);
        if (chunk->dispatch != dispatch || chunk->unpacked < MOST_UNPACKINGS)
            pack(pool, chunk);
    }
}

Chunk *shadow_open_chunk(Shadow *shadow, Chunk *chunk, uint64_t dispatch) {
    ShadowPool *pool = shadow->pool;
    unlink_chunk(pool, chunk);
    keep_to_budget(pool, dispatch);
    chunk->unpacked = chunk->dispatch == dispatch ? chunk->unpacked : 0;
    chunk->dispatch = dispatch;
    if (chunk->packed)
        unpack(pool, chunk);
    chunk->older = pool->newest;
    *(pool->newest ? &pool->newest->newer : &pool->oldest) = chunk;
    return pool->newest = chunk;
}

// Planes come in ever larger runs, which get huge pages.
static void add_planes(ShadowPool *pool) {
    uint64_t count = MIN(MAX(pool->planes, 4), MOST_PLANES_AT_ONCE);
    Record *records = NEW_ARRAY(pool->arena, Record, count * CHUNK_CELLS);
    if (pool->free.capacity < pool->planes + count) {
        pool->free.items = NEW_ARRAY(pool->arena, Record *, 2 * (pool->planes + count));
        pool->free.capacity = 2 * (pool->planes + count);
    }
    pool->planes += count;
    while (count--)
        pool->free.items[pool->free.count++] = records + count * CHUNK_CELLS;
}

Record *chunk_add_plane(ShadowPool *pool, Chunk *chunk, unsigned plane) {
    if (!pool->free.count)
        add_planes(pool);
    return chunk->planes[plane] = memset(pool->free.items[--pool->free.count], 0, PLANE_BYTES);
}

void shadow_clear(Shadow *shadow) {
    for (Chunk *chunk = shadow->chunks; chunk < shadow->chunks + shadow->chunk_count; chunk++) {
        if (!chunk->dispatch)
            continue;
        unlink_chunk(shadow->pool, chunk);
        for (unsigned plane = 0; plane < PLANES; plane++)
            drop_plane(shadow->pool, chunk, plane);
        free(chunk->packed);
        *chunk = (Chunk){0};
    }
}

static void end_shadow(void *shadow) {
    shadow_clear(shadow);
}

Shadow *shadow_new(Arena *arena, ShadowPool *pool, uint64_t size, unsigned shift) {
    Shadow *shadow = NEW(arena, Shadow);
    size_t count = (size >> shift) / CHUNK_CELLS + 1;
    *shadow = (Shadow){pool, NEW_ARRAY(arena, Chunk, count), count, shift};
    arena_defer(arena, end_shadow, shadow);
    return shadow;
}
