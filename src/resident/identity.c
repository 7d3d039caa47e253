// A resident serves only a command that would have opened the same driver in the same way. Drivers read any
// variable, so the whole environment counts, but for what shells and job runners change all the time.
#include "internal.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_LINGER_S = 30, MOST_GROUPS = 256 };

static bool starts_with_any(const char *text, const char *const *prefixes) {
    while (*prefixes && !starts_with(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static bool counts(const char *variable) {
    static const char *const changing[] = {
        "_=",         "PWD=",    "OLDPWD=",    "SHLVL=",        "COLUMNS=",  "LINES=",
        "MAKEFLAGS=", "MFLAGS=", "MAKELEVEL=", "MAKE_TERM",     "PARALLEL_", "CTEST_",
        "PYTEST_",    "SSH_C",   "SSH_TTY=",   "VKRUN_LINGER=", NULL};
    return !starts_with_any(variable, changing);
}

char **resident_environment(Arena *arena) {
    LIST(char *) kept = {0};
    for (char **variable = environ; *variable; variable++)
        if (counts(*variable))
            *APPEND(arena, kept) = *variable;
    *APPEND(arena, kept) = NULL;
    return kept.items;
}

// A resident has no working folder, so a relative path would mean something else to it.
static bool holds_relative_path(const char *variable) {
    static const char *const readers[] = {"VK_",  "LD_",    "MESA_", "__GL", "__EGL",
                                          "XDG_", "VKRUN_", "HOME=", NULL};
    static const char *const endings[] = {
        "PATH=", "FILE=", "FILES=", "FILENAMES=", "DIR=", "DIRS=", "HOME=", "PRELOAD=", NULL};
    const char *value = strchr(variable, '=');
    bool holds_paths = false;
    for (const char *const *ending = endings; value && *ending && starts_with_any(variable, readers);
         ending++)
        holds_paths |= memmem(variable, (size_t)(value + 1 - variable), *ending, strlen(*ending)) != NULL;
    for (; holds_paths && value; value = strchr(value + 1, ':'))
        if (value[1] && value[1] != '/' && value[1] != ':')
            return true;
    return false;
}

// False if the environment rules a resident out. Its order does not matter.
static bool add_environment(Text *facts) {
    Hash sum = {0};
    for (char **variable = environ; *variable; variable++) {
        if (holds_relative_path(*variable))
            return false;
        Hash one = counts(*variable) ? hash_bytes(*variable, strlen(*variable)) : (Hash){0};
        sum = (Hash){sum.low + one.low, sum.high + one.high};
    }
    PACK(facts, sum);
    // A layer that is asked for by name, such as one that captures calls, is meant to watch this process.
    return !getenv("VK_INSTANCE_LAYERS") && !getenv("VK_LOADER_LAYERS_ENABLE");
}

// Changes when the file is replaced or written, or comes or goes.
static Hash file_state(Hash before, const char *path) {
    struct stat status = {0};
    stat(path, &status);
    uint64_t facts[] = {before.low,
                        before.high,
                        status.st_dev,
                        status.st_ino,
                        (uint64_t)status.st_size,
                        (uint64_t)status.st_ctim.tv_sec,
                        (uint64_t)status.st_ctim.tv_nsec};
    return hash_bytes(facts, sizeof facts);
}

static void add_small_file(Text *facts, int folder, const char *name) {
    enum { LONGEST = 2048 };
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t size = read(fd, text_reserve(facts, LONGEST), LONGEST);
    facts->size += (size_t)MAX(size, 0);
    close(fd);
}

// False without /proc, through which a resident is started and reached.
static bool add_confinement(Text *facts) {
    static const char *const namespaces[] = {"ns/mnt", "ns/user", "ns/pid",    "ns/net",
                                             "ns/ipc", "ns/uts",  "ns/cgroup", "ns/time"};
    enum { LONGEST = 64 };
    int self = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (self < 0)
        return false;
    for (size_t index = 0; index < COUNT_OF(namespaces); index++) {
        ssize_t size = readlinkat(self, namespaces[index], text_reserve(facts, LONGEST), LONGEST);
        facts->size += (size_t)MAX(size, 0);
    }
    add_small_file(facts, self, "cgroup");
    add_small_file(facts, self, "attr/current");
    close(self);
    struct stat root = {0};
    stat("/", &root);
    gid_t groups[MOST_GROUPS];
    int group_count = getgroups(MOST_GROUPS, groups);
    text_append(facts, groups, (size_t)MAX(group_count, 0) * sizeof *groups);
    int64_t numbers[] = {(int64_t)root.st_dev, (int64_t)root.st_ino, getegid(), prctl(PR_GET_SECCOMP),
                         prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)};
    PACK(facts, numbers);
    return group_count >= 0;
}

// False under a limit on processor time, which a resident would use up over many jobs, or on the size of
// files, which counts shared memory.
static bool add_allowances(Text *facts) {
    static const unsigned kinds[] = {RLIMIT_CPU,   RLIMIT_FSIZE,  RLIMIT_AS,     RLIMIT_DATA,
                                     RLIMIT_STACK, RLIMIT_NOFILE, RLIMIT_MEMLOCK};
    struct rlimit limits[COUNT_OF(kinds)] = {0};
    for (size_t index = 0; index < COUNT_OF(kinds); index++)
        getrlimit(kinds[index], &limits[index]);
    cpu_set_t cores = {0};
    sched_getaffinity(0, sizeof cores, &cores);
    int scheduling[] = {getpriority(PRIO_PROCESS, 0), sched_getscheduler(0)};
    PACK(facts, limits);
    PACK(facts, cores);
    PACK(facts, scheduling);
    return limits[0].rlim_cur == RLIM_INFINITY && limits[1].rlim_cur == RLIM_INFINITY;
}

static uint32_t linger_ms(void) {
    const char *text = getenv("VKRUN_LINGER");
    char *end = NULL;
    double seconds = text && *text ? strtod(text, &end) : DEFAULT_LINGER_S;
    if ((end && *end) || !(seconds >= 0))
        refuse(NOWHERE, "VKRUN_LINGER is a number of seconds, not \"%s\"", text);
    return (uint32_t)MIN(seconds * 1000, INT32_MAX);
}

Identity identity_of_command(Arena *arena, const char *selector) {
    Text *facts = text_new(arena);
    uint32_t linger = linger_ms();
    if (!linger || !add_environment(facts) || !add_confinement(facts) || !add_allowances(facts))
        return (Identity){0};
    pack_string(facts, selector);
    return (Identity){file_state(hash_bytes(facts->data, facts->size), "/proc/self/exe"), linger};
}

static void add_file(Arena *arena, DriverFiles *files, const char *path) {
    *APPEND(arena, files->paths) = arena_strdup(arena, path);
    files->state = file_state(files->state, path);
}

// A manifest, or a folder with those in it.
static void add_manifests(Arena *arena, DriverFiles *files, const char *path) {
    add_file(arena, files, path);
    DIR *listing = opendir(path);
    if (!listing)
        return;
    for (struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (*entry->d_name != '.')
            add_file(arena, files, path_join(arena, path, entry->d_name));
    closedir(listing);
}

// `variable` holds a list of places, and `suffix` is added to each.
static void add_places(Arena *arena, DriverFiles *files, const char *variable, const char *otherwise,
                       const char *suffix) {
    const char *value = getenv(variable);
    char *rest = NULL;
    for (char *place = strtok_r(arena_strdup(arena, value && *value ? value : otherwise), ":", &rest); place;
         place = strtok_r(NULL, ":", &rest))
        add_manifests(arena, files, arena_printf(arena, "%s%s", place, suffix));
}

// These are the places where the Vulkan loader looks.
void driver_files_add_manifests(Arena *arena, DriverFiles *files) {
    const char *home = getenv("HOME") ? getenv("HOME") : "";
    const char *const roots[][2] = {{"XDG_CONFIG_HOME", arena_printf(arena, "%s/.config", home)},
                                    {"XDG_CONFIG_DIRS", "/etc/xdg"},
                                    {"XDG_DATA_HOME", arena_printf(arena, "%s/.local/share", home)},
                                    {"XDG_DATA_DIRS", "/usr/local/share:/usr/share"},
                                    {"", "/etc"}};
    for (size_t index = 0; index < COUNT_OF(roots); index++) {
        add_places(arena, files, roots[index][0], roots[index][1], "/vulkan/icd.d");
        add_places(arena, files, roots[index][0], roots[index][1], "/vulkan/implicit_layer.d");
    }
    add_places(arena, files, "VK_DRIVER_FILES", "", "");
    add_places(arena, files, "VK_ICD_FILENAMES", "", "");
    add_places(arena, files, "VK_ADD_DRIVER_FILES", "", "");
    add_file(arena, files, "/etc/ld.so.cache");
}

typedef struct {
    const char *names[1024];
    size_t count;
} Libraries;

// It allocates nothing, since a failure must not jump past the dynamic loader's lock.
static int note_library(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    Libraries *libraries = context;
    if (*library->dlpi_name == '/')
        libraries->names[libraries->count++] = library->dlpi_name;
    return libraries->count == COUNT_OF(libraries->names);
}

void driver_files_add_libraries(Arena *arena, DriverFiles *files) {
    Libraries *libraries = NEW(arena, Libraries);
    dl_iterate_phdr(note_library, libraries);
    for (size_t index = 0; index < libraries->count; index++)
        add_file(arena, files, libraries->names[index]);
}

bool driver_files_changed(const DriverFiles *files) {
    Hash state = {0};
    EACH (path, files->paths)
        state = file_state(state, *path);
    return memcmp(&state, &files->state, sizeof state) != 0;
}
