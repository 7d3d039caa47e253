// Many jobs on long-lived workers. The supervisor never opens Vulkan, so no job can bring it down.
// It forks them, so these functions are for a process that has one thread.
#pragma once

#include "vkrun/run.h"

typedef enum { VERDICT_PASS, VERDICT_FAIL, VERDICT_ERROR, VERDICT_SKIP, VERDICT_XFAIL, VERDICTS } Verdict;
extern const char *const verdict_names[];
Verdict verdict_of(Status status);

typedef struct {
    const char *name, *path;
    Settings axes;
    Settings xfails;
    Settings settings;     // those of the command line that its job declares
    const char *artifacts; // its own folder for them, or null
    FileUses uses;         // what it reads, if the options track files

    Blob reply;   // of its last run, packed; empty until it has run
    bool is_kept; // the reply is from before the last change of a watched file, which did not touch this test
    bool has_proposed; // new contents for a golden file
    Strings notes;     // what became of the files that it wanted written

    bool finished; // the rest is set
    Verdict verdict;
    double seconds;
    const char *message;
    const char *file; // where it went wrong, or the job
    size_t line;
    Findings findings;
} Test;
typedef LIST(Test) Tests;

typedef struct {
    Strings paths, filters;
    uint64_t shard, shards; // from 1; 0 of 0 for all
    uint64_t workers;       // 0 to choose
    uint64_t repeat;
    const char *against, *artifacts;
    bool update, fail_fast, watch;
    bool tracks_files; // because something will be written or watched
    GpuOptions gpu;
    Overrides overrides;
} SuiteOptions;

typedef struct {
    Tests tests;
    Tests left_out;  // by a filter, a shard or -s; listed only if files are tracked
    size_t selected; // by the filters, before sharding
    Files *files;    // of all those, and the folders that were searched
    const char *device;
    size_t counts[VERDICTS];
    Coverage coverage;   // summed over the tests, with each file by its identity
    Map coverage_places; // where each count is in that list
    double seconds;
    bool interrupted;
} Suite;

Suite suite_find(Arena *arena, const SuiteOptions *options, Files *files);
static inline size_t suite_failures(const Suite *suite) {
    return suite->counts[VERDICT_FAIL] + suite->counts[VERDICT_ERROR];
}

// Workers that run tests. They start when they are needed, and end with the arena.
typedef struct Pool Pool;
Pool *suite_workers(Arena *arena, const SuiteOptions *options);
// Runs the tests that have no reply yet, and calls `report` for each finished test, in order. Tests that were
// not reached stay unfinished.
typedef void ReportTest(void *context, const Test *test);
void suite_run(Arena *arena, Pool *pool, Suite *suite, const SuiteOptions *options, ReportTest *report,
               void *context);

// Answers each line of standard input. Of the options, it takes the workers, the device and the overrides.
Status batch_run(Arena *arena, const SuiteOptions *options);

// ---- Watching

// Gives each test the reply that it had in `earlier`, unless one of its files has changed since. False if
// that leaves the two suites alike.
bool suite_keep_replies(Arena *arena, Suite *suite, const Suite *earlier);
// Returns once one of the files has changed and is at rest again, or at an interruption.
void watch_files(const FileUses *uses);
// Runs the job that is the options' one path, and again after each change, until an interruption. Calls
// `report` after each run.
void watch_job(Arena *arena, const SuiteOptions *options, void (*report)(void *, Status, const char *message),
               void *context);
