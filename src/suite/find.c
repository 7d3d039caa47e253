// From paths to a sorted list of tests.
#include "runner.h"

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
    Map visited; // files and folders, by identity
    Map artifact_folders;
    Map used_settings; // -s that some job declares
    const char *path;  // of the file in hand
    const Job *job;
} Finder;

void test_add_use(Arena *arena, Suite *suite, Test *test, FileUse use) {
    use.path = arena_strdup(arena, use.path);
    use.owner = test->name;
    *APPEND(arena, test->uses) = use;
    files_add(suite->files, use);
}

static void add_folder(Finder *finder, const char *folder);

static void add_path(Finder *finder, const char *path, bool is_named) {
    struct stat status;
    bool is_json = same_string(path_extension(path), "json");
    if (is_named)
        files_add(finder->suite->files, (FileUse){.role = FILE_READ, .path = path});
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
    files_add(finder->suite->files, (FileUse){.role = FILE_READ, .path = folder});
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

// One folder for each test, whatever its name holds.
static const char *artifact_folder(Finder *finder, const char *name) {
    char *stem = arena_strdup(finder->scratch, name + strspn(name, "./"));
    for (char *c = stem; *c; c++)
        if (!is_word_character(*c) && (!strchr("/.=,[]-", *c) || (*c == '.' && c[1] == '.')))
            *c = '_';
    size_t *earlier = map_find(&finder->artifact_folders, stem);
    if (!earlier)
        map_set(finder->arena, &finder->artifact_folders, stem, NEW(finder->arena, size_t));
    return path_join(finder->arena, finder->options->artifacts,
                     earlier ? arena_printf(finder->scratch, "%s~%zu", stem, ++*earlier + 1) : stem);
}

typedef struct {
    Finder *finder;
    Test *test;
} Surveyed;

static void survey(Arena *scratch, void *context) {
    Finder *finder = ((Surveyed *)context)->finder;
    Test *test = ((Surveyed *)context)->test;
    Overrides overrides =
        overrides_for_case(scratch, &(Overrides){.parameters = test->settings}, &test->axes);
    FileUses uses = files_of_job(scratch, finder->job, &overrides.parameters);
    EACH (use, uses) {
        use->stamp = file_stamp(use->path);
        test_add_use(finder->arena, finder->suite, test, *use);
    }
}

static void survey_with_scratch(void *context) {
    with_scratch(survey, context);
}

// If its parameters are wrong, the test fails with that as it runs.
static void note_files(Finder *finder, Test *test) {
    Failure ignored;
    if (finder->options->tracks_files && finder->job)
        attempt(survey_with_scratch, &(Surveyed){finder, test}, &ignored);
}

static void add_test(Finder *finder, Test test) {
    const SuiteOptions *options = finder->options;
    Suite *suite = finder->suite;
    bool runs = is_selected(options, &test);
    size_t position = suite->selected;
    suite->selected += runs;
    runs &= !options->shards || position % options->shards + 1 == options->shard;
    test.artifacts = options->artifacts ? artifact_folder(finder, test.name) : NULL;
    note_files(finder, &test);
    if (runs)
        *APPEND(finder->arena, suite->tests) = test;
    else if (options->tracks_files)
        *APPEND(finder->arena, suite->left_out) = test;
}

// The combinations that -s leaves out read files too.
static void add_unpinned(Finder *finder, const Settings *settings) {
    Test test = {.path = finder->path};
    EACH (setting, *settings)
        if (!job_varies(finder->job, setting->name))
            *APPEND(finder->arena, test.settings) = *setting;
    for (size_t index = 0;
         test.settings.count < settings->count && index < job_case_count(finder->job, &test.settings);
         index++) {
        Test other = test;
        other.axes = job_case(finder->arena, finder->job, &test.settings, index);
        other.name = job_case_name(finder->arena, test.path, &other.axes);
        bool is_pinned_out = false;
        EACH (axis, other.axes) {
            const char *pinned = setting_value(settings, axis->name);
            is_pinned_out |= pinned && !same_string(pinned, axis->value);
        }
        if (!is_pinned_out)
            continue;
        note_files(finder, &other);
        *APPEND(finder->arena, finder->suite->left_out) = other;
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
    if (finder->options->tracks_files)
        add_unpinned(finder, &test.settings);
    for (size_t index = 0; index < job_case_count(job, &test.settings); index++) {
        test.axes = job_case(finder->arena, job, &test.settings, index);
        test.name = job_case_name(finder->arena, test.path, &test.axes);
        add_test(finder, test);
    }
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

Suite suite_find(Arena *arena, const SuiteOptions *options, Files *files) {
    Suite suite = {.files = files};
    Finder finder = {.arena = arena, .scratch = arena_new(arena), .options = options, .suite = &suite};
    limit_waiting(arena, NULL, &options->overrides);
    if (options->paths.count == 0)
        add_path(&finder, ".", true);
    EACH (path, options->paths)
        add_path(&finder, *path, true);
    if (finder.files.count)
        qsort((void *)finder.files.items, finder.files.count, sizeof(char *), by_name);
    EACH (path, finder.files) {
        Failure failure;
        finder.path = *path;
        bool is_right = attempt(add_tests_of_file, &finder, &failure);
        finder.job = NULL;
        // A file that is wrong is one test, and the worker that reads it again says why.
        if (!is_right)
            add_test(&finder, (Test){.name = *path, .path = *path});
        arena_reset(finder.scratch);
    }
    EACH (setting, options->overrides.parameters)
        if (suite.selected && !map_find(&finder.used_settings, setting->name))
            refuse(NOWHERE, "no job declares the parameter \"%s\"", setting->name);
    return suite;
}
