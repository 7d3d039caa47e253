// From paths to a sorted list of tests.
#include "vkrun/suite.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct {
    Arena *arena, *scratch;
    const SuiteOptions *options;
    Suite *suite;
    Strings files;
    Map visited;       // files and folders, by device and inode
    Map used_files;    // what jobs read, by identity
    Map used_settings; // -s that some job declares
    const char *path;  // of the file in hand
    const Job *job;
    const Scope *scope;
} Finder;

static void add_folder(Finder *finder, const char *folder);

static void add_path(Finder *finder, const char *path, bool is_named) {
    struct stat status;
    bool is_json = same_string(path_extension(path), "json");
    if (stat(path, &status) != 0) {
        if (is_named)
            refuse(NOWHERE, "cannot read %s: %s", path, strerror(errno));
        // A link to nowhere is a test that cannot be read, not one that is not there.
        if (is_json)
            *APPEND(finder->arena, finder->files) = path;
        return;
    }
    bool is_folder = S_ISDIR(status.st_mode);
    if (!is_folder && !is_named && (!is_json || !S_ISREG(status.st_mode)))
        return;
    // A job that is linked from two folders is two tests, since its paths start in each.
    const char *identity =
        is_folder ? path_identity(finder->arena, path_join(finder->arena, path, ".")) : NULL;
    if (!is_folder)
        identity = arena_printf(
            finder->arena, "%s %s",
            path_identity(finder->arena, path_join(finder->arena, path_folder(finder->arena, path), ".")),
            strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    if (map_find(&finder->visited, identity))
        return;
    map_set(finder->arena, &finder->visited, identity, finder);
    if (is_folder)
        add_folder(finder, path);
    else
        *APPEND(finder->arena, finder->files) = path;
}

static void add_folder(Finder *finder, const char *folder) {
    struct dirent **names = NULL;
    int count = scandir(folder, &names, NULL, alphasort);
    if (count < 0)
        refuse(NOWHERE, "cannot read the folder %s: %s", folder, strerror(errno));
    Strings paths = {0};
    for (int index = 0; index < count; index++) {
        if (names[index]->d_name[0] != '.')
            *APPEND(finder->arena, paths) = path_join(finder->arena, same_string(folder, ".") ? "" : folder,
                                                      arena_strdup(finder->arena, names[index]->d_name));
        free(names[index]);
    }
    free((void *)names);
    EACH (path, paths)
        add_path(finder, *path, false);
}

// A name is matched as it is before it is taken for a pattern, since it may hold brackets.
static bool is_selected(const SuiteOptions *options, const Test *test) {
    EACH (filter, options->filters)
        if (same_string(*filter, test->name) || fnmatch(*filter, test->name, 0) == 0 ||
            fnmatch(*filter, test->path, 0) == 0)
            return true;
    return options->filters.count == 0;
}

static void add_test(Finder *finder, Test test) {
    const SuiteOptions *options = finder->options;
    if (!is_selected(options, &test))
        return;
    size_t position = finder->suite->selected++;
    if (!options->shards || position % options->shards + 1 == options->shard)
        *APPEND(finder->arena, finder->suite->tests) = test;
}

typedef struct {
    Finder *finder;
    const Template *file;
    const char *text;
} Expansion;

static void expand(void *context) {
    Expansion *expansion = context;
    expansion->text = template_text(expansion->finder->scratch, expansion->file, expansion->finder->scope);
}

// A path that takes more than parameters to spell out is compared as it is written.
static void note_file(Finder *finder, Path file) {
    Expansion expansion = {finder, file.template, file.template->text};
    Failure ignored;
    attempt(expand, &expansion, &ignored);
    Location location = source_location(finder->scratch, expansion.text, file.folder, file.template->span);
    const char *identity = path_identity(finder->scratch, location.path);
    map_set(finder->arena,
            map_find(&finder->used_files, identity) ? &finder->suite->shared_files : &finder->used_files,
            identity, finder);
}

// Every combination counts, also those that a filter, a shard or -s leaves out of this run.
static void note_files(Finder *finder, const Settings *settings) {
    Overrides unpinned = {0};
    EACH (setting, *settings)
        if (!job_varies(finder->job, setting->name))
            *APPEND(finder->scratch, unpinned.parameters) = *setting;
    for (size_t index = 0; index < job_case_count(finder->job, &unpinned.parameters); index++) {
        Settings axes = job_case(finder->scratch, finder->job, &unpinned.parameters, index);
        Overrides overrides = overrides_for_case(finder->scratch, &unpinned, &axes);
        finder->scope = job_parameters(finder->scratch, finder->job, &overrides.parameters);
        EACH (file, finder->job->files)
            if (file->role != JOB_FILE_SHADER)
                note_file(finder, file->path);
    }
}

static void add_tests_of_file(void *context) {
    Finder *finder = context;
    const Json *root = job_parse(finder->scratch, finder->path);
    if (!job_is_meant(root))
        return;
    const Job *job = finder->job = job_of(finder->scratch, root, path_folder(finder->scratch, finder->path));
    Test test = {.path = finder->path, .xfails = job_xfails(finder->arena, job)};
    EACH (setting, finder->options->overrides.parameters)
        if (job_declares(job, setting->name)) {
            *APPEND(finder->arena, test.settings) = *setting;
            map_set(finder->arena, &finder->used_settings, setting->name, finder);
        }
    if (finder->options->update)
        note_files(finder, &test.settings);
    for (size_t index = 0; index < job_case_count(job, &test.settings); index++) {
        test.axes = job_case(finder->arena, job, &test.settings, index);
        test.name = job_case_name(finder->arena, test.path, &test.axes);
        add_test(finder, test);
    }
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

Suite suite_find(Arena *arena, const SuiteOptions *options) {
    Suite suite = {0};
    Finder finder = {.arena = arena, .scratch = arena_new(arena), .options = options, .suite = &suite};
    if (options->paths.count == 0)
        add_path(&finder, ".", true);
    EACH (path, options->paths)
        add_path(&finder, *path, true);
    if (finder.files.count)
        qsort((void *)finder.files.items, finder.files.count, sizeof(char *), by_name);
    EACH (path, finder.files) {
        Failure failure;
        finder.path = *path;
        // A file that is wrong is one test, and the worker that reads it again says why.
        if (!attempt(add_tests_of_file, &finder, &failure))
            add_test(&finder, (Test){.name = *path, .path = *path});
        arena_reset(finder.scratch);
    }
    EACH (setting, options->overrides.parameters)
        if (suite.selected && !map_find(&finder.used_settings, setting->name))
            refuse(NOWHERE, "no job declares the parameter \"%s\"", setting->name);
    return suite;
}
