// Nothing that vkrun writes replaces a file that it reads or another that it writes, but for two pairs: an
// output may replace an input, and an update a golden file.
#include "internal.h"

#include <sys/stat.h>

struct Files {
    Arena *arena, *scratch;
    FileUses uses;
    Map known; // by role and spelling
    void (*added)(void *, const FileUse *);
    void *listener;

    // The first use of each file in each role. Finding a file's identity takes several system calls, so these
    // are brought up to date only when there is a destination to check.
    Map by_identity, by_inode;
    size_t indexed;
};

static _Thread_local const Files *observed;

static void stop_observing(void *files) {
    if (observed == files)
        file_observe(NULL, NULL);
}

Files *files_new(Arena *arena) {
    Files *files = NEW(arena, Files);
    *files = (Files){.arena = arena, .scratch = arena_new(arena)};
    arena_defer(arena, stop_observing, files);
    return files;
}

// Destinations of one spelling are still two if they have two owners.
static const char *spelling_key(Files *files, const FileUse *use) {
    return arena_printf(files->scratch, "%d %s\n%s", (int)use->role, use->path,
                        file_is_written(use) ? use->owner : "");
}

static void add_read(void *files, const char *path) {
    for (FileRole role = FILE_INPUT; role <= FILE_GOLDEN; role++)
        if (map_find(&((Files *)files)->known, spelling_key(files, &(FileUse){.role = role, .path = path})))
            return;
    files_add(files, (FileUse){.role = FILE_READ, .path = path});
}

void files_observe(Files *files) {
    observed = files;
    file_observe(add_read, files);
}

void files_listen(Files *files, void (*added)(void *, const FileUse *), void *context) {
    files->added = added;
    files->listener = context;
}

// A destination's folders are made as it is written, so it may reach a file that its spelling cannot open.
static FileStamp stamp_of(Files *files, const FileUse *use) {
    if (use->stamp.mode)
        return use->stamp;
    return file_stamp(file_is_written(use) ? path_identity(files->scratch, use->path) : use->path);
}

void files_add(Files *files, FileUse use) {
    if (!files || (file_is_written(&use) ? path_is_stdout(use.path) : path_is_stdin(use.path)))
        return;
    const char *key = spelling_key(files, &use);
    if (!map_find(&files->known, key)) {
        map_set(files->arena, &files->known, key, files);
        use.stamp = stamp_of(files, &use);
        use.path = arena_strdup(files->arena, use.path);
        use.owner = use.owner ? arena_strdup(files->arena, use.owner) : NULL;
        *APPEND(files->arena, files->uses) = use;
        if (files->added)
            files->added(files->listener, &use);
    }
    arena_reset(files->scratch);
}

const FileUses *files_uses(const Files *files) {
    return &files->uses;
}

// The two places that hold the first use of this file in a role. The second finds hard links and mounts.
static void places_of(Files *files, const FileUse *use, const char *identity, FileRole role,
                      void **places[2]) {
    const char *key = arena_printf(files->scratch, "%d %s", (int)role, identity);
    uint64_t inode[] = {role, use->stamp.device, use->stamp.inode};
    places[0] = map_slot(files->arena, &files->by_identity, key, strlen(key));
    places[1] =
        S_ISREG(use->stamp.mode) ? map_slot(files->arena, &files->by_inode, inode, sizeof inode) : places[0];
}

static void update_index(Files *files) {
    for (; files->indexed < files->uses.count; files->indexed++) {
        const FileUse *use = &files->uses.items[files->indexed];
        // Writing to a pipe or a terminal takes nothing from what was read there.
        if (!file_is_written(use) && use->stamp.mode && !S_ISREG(use->stamp.mode))
            continue;
        void **places[2];
        places_of(files, use, path_identity(files->scratch, use->path), use->role, places);
        for (size_t index = 0; index < COUNT_OF(places); index++)
            if (!*places[index])
                *places[index] = arena_copy(files->arena, use, sizeof *use);
        arena_reset(files->scratch);
    }
}

static bool may_meet(const FileUse *destination, const FileUse *other) {
    if (destination->role == other->role)
        return (destination->is_member && other->is_member) ||
               (same_string(destination->owner, other->owner) && same_string(destination->path, other->path));
    return (destination->role == FILE_OUTPUT && other->role == FILE_INPUT) ||
           (destination->role == FILE_UPDATE && other->role == FILE_GOLDEN);
}

static const FileUse *rival_of(Files *files, const FileUse *destination) {
    const char *identity = path_identity(files->scratch, destination->path);
    if (path_is_stdout(identity) || same_string(identity, "/dev/null"))
        return NULL;
    for (FileRole role = 0; role < FILE_ROLES; role++) {
        void **places[2];
        places_of(files, destination, identity, role, places);
        for (size_t index = 0; index < COUNT_OF(places); index++)
            if (*places[index] && !may_meet(destination, *places[index]))
                return *places[index];
    }
    return NULL;
}

static const char *describe(Arena *arena, const FileUse *use) {
    if (use->role == FILE_READ)
        return arena_printf(arena, "%s, which this command reads", use->path);
    return arena_printf(arena, "%s of %s", use->role == FILE_INPUT ? "an input" : "the golden file",
                        use->owner);
}

bool files_allow(Files *files, FileUse destination, Failure *refusal) {
    update_index(files);
    destination.stamp = stamp_of(files, &destination);
    const FileUse *rival = rival_of(files, &destination);
    const char *content =
        !rival || rival->role == FILE_READ ? precious_content(files->scratch, &destination) : NULL;
    if (rival && file_is_written(rival))
        failure_set(refusal, STATUS_INPUT, destination.span, "%s and %s would both be written to %s",
                    rival->owner, destination.owner, destination.path);
    else if (rival || content)
        failure_set(refusal, STATUS_INPUT, destination.span, "writing %s to %s would replace %s",
                    destination.owner, destination.path, content ? content : describe(files->scratch, rival));
    arena_reset(files->scratch);
    return !rival && !content;
}

void files_check(Files *files) {
    Failure refusal;
    for (size_t index = 0; files && index < files->uses.count; index++)
        if (file_is_written(&files->uses.items[index]) &&
            !files_allow(files, files->uses.items[index], &refusal))
            fail_again(&refusal);
}

void files_write(Files *files, FileUse destination, Blob content) {
    Failure refusal;
    if (!files_allow(files, destination, &refusal))
        fail_again(&refusal);
    files_add(files, destination);
    file_write(destination.path, content.data, content.size);
}
