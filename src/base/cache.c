// One file an entry: the value, then a hash of value and key. Entries are spread over folders that are
// each kept under a share of the limit, so that no write has to look at the whole cache.
#include "vkrun/cache.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDERS = 64, NAME_LENGTH = 32, DISK_BLOCK = 4096 };
#define FOLDER_LIMIT (256 * MIB / FOLDERS)

static char root[PATH_MAX];

void cache_enable(void) {
    static const char *const places[][2] = {
        {"VKRUN_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/vkrun"}, {"HOME", "/.cache/vkrun"}};
    for (size_t index = 0; index < COUNT_OF(places) && !*root; index++) {
        const char *folder = getenv(places[index][0]);
        if (folder && *folder)
            snprintf(root, sizeof root, "%s%s", folder, places[index][1]);
    }
}

static const char *entry_path(Arena *arena, Hash key) {
    return arena_printf(arena, "%s/%02x/%016" PRIx64 "%016" PRIx64, root, (unsigned)(key.low % FOLDERS),
                        key.high, key.low);
}

static Hash checksum(Hash key, const void *data, size_t size) {
    Hash both[] = {key, hash_bytes(data, size)};
    return hash_bytes(both, sizeof both);
}

bool cache_get(Arena *arena, Hash key, Blob *value) {
    Blob file;
    if (!*root || !file_try_read_unobserved(arena, entry_path(arena, key), FOLDER_LIMIT, &file) ||
        file.size < sizeof(Hash))
        return false;
    *value = blob_slice(file, 0, file.size - sizeof(Hash));
    Hash expected = checksum(key, value->data, value->size);
    return memcmp(&expected, file.data + value->size, sizeof expected) == 0;
}

typedef struct {
    const char *path;
    struct stat status;
} Entry;

static int newest_first(const void *a, const void *b) {
    time_t first = ((const Entry *)a)->status.st_mtime;
    time_t second = ((const Entry *)b)->status.st_mtime;
    return (first < second) - (first > second);
}

// The cache may have been pointed at a folder that holds other things, which are not ours to remove.
static bool is_entry_name(const char *name) {
    return strlen(name) == NAME_LENGTH && strspn(name, "0123456789abcdef") == NAME_LENGTH;
}

static void make_room(Arena *arena, const char *folder, uint64_t needed) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    LIST(Entry) entries = {0};
    for (struct dirent *file = readdir(listing); file; file = readdir(listing)) {
        Entry entry = {.path = path_join(arena, folder, file->d_name)};
        if (is_entry_name(file->d_name) && stat(entry.path, &entry.status) == 0)
            *APPEND(arena, entries) = entry;
    }
    closedir(listing);
    if (entries.count)
        qsort(entries.items, entries.count, sizeof(Entry), newest_first);
    EACH (entry, entries) {
        needed += round_up((uint64_t)entry->status.st_size, DISK_BLOCK);
        if (needed > FOLDER_LIMIT)
            unlink(entry->path);
    }
}

typedef struct {
    Arena *arena;
    Hash key;
    const void *data;
    size_t size;
} Put;

static void write_entry(void *context) {
    const Put *put = context;
    const char *path = entry_path(put->arena, put->key);
    Hash sum = checksum(put->key, put->data, put->size);
    make_room(put->arena, path_folder(put->arena, path), round_up(put->size + sizeof sum, DISK_BLOCK));
    Sink *sink = sink_open(put->arena, path);
    sink_write(sink, put->data, put->size);
    sink_write(sink, &sum, sizeof sum);
    sink_close(sink);
}

void cache_put(Hash key, const void *data, size_t size) {
    if (!*root || size + sizeof(Hash) > FOLDER_LIMIT)
        return;
    Put put = {arena_new(NULL), key, data, size};
    Failure ignored;
    attempt(write_entry, &put, &ignored);
    arena_free(put.arena);
}
