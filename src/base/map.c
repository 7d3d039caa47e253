#include "vkrun/arena.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

// Keys are known by their 128-bit hash alone, as in the disk cache: a collision is not a practical event.
typedef struct MapEntry {
    Hash key;
    void *value;
    bool taken;
} MapEntry;

Hash hash_bytes(const void *data, size_t size) {
    XXH128_hash_t hash = XXH3_128bits(data, size);
    return (Hash){hash.low64, hash.high64};
}

static MapEntry *probe(const Map *map, Hash key) {
    for (size_t index = key.low;; index++) {
        MapEntry *entry = &map->entries[index & (map->capacity - 1)];
        if (!entry->taken || (entry->key.low == key.low && entry->key.high == key.high))
            return entry;
    }
}

static void grow(Arena *arena, Map *map) {
    Map larger = {.count = map->count, .capacity = MAX(16, 2 * map->capacity)};
    larger.entries = NEW_ARRAY(arena, MapEntry, larger.capacity);
    for (size_t index = 0; index < map->capacity; index++)
        if (map->entries[index].taken)
            *probe(&larger, map->entries[index].key) = map->entries[index];
    *map = larger;
}

void **map_slot(Arena *arena, Map *map, const void *key, size_t size) {
    if (2 * map->count >= map->capacity)
        grow(arena, map);
    Hash hash = hash_bytes(key, size);
    MapEntry *entry = probe(map, hash);
    map->count += !entry->taken;
    entry->key = hash;
    entry->taken = true;
    return &entry->value;
}

void *map_get(const Map *map, const void *key, size_t size) {
    return map->capacity ? probe(map, hash_bytes(key, size))->value : NULL;
}

void map_set(Arena *arena, Map *map, const char *name, const void *value) {
    *map_slot(arena, map, name, strlen(name)) = (void *)value;
}

void *map_find(const Map *map, const char *name) {
    return name ? map_get(map, name, strlen(name)) : NULL;
}
