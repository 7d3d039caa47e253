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
    Settings settings; // those of the command line that its job declares

    bool finished;
    Verdict verdict;
    double seconds;
    const char *message;
    const char *file; // where it went wrong, or the job
    size_t line;
} Test;

typedef struct {
    Strings paths, filters;
    uint64_t shard, shards; // from 1; 0 of 0 for all
    uint64_t workers;       // 0 to choose
    uint64_t repeat;
    const char *against, *artifacts;
    bool update, fail_fast;
    GpuOptions gpu;
    Overrides overrides;
} SuiteOptions;

typedef struct {
    LIST(Test) tests;
    size_t selected; // by the filters, before sharding
    Map shared_files;
    const char *device;
    size_t counts[VERDICTS];
    double seconds;
    bool interrupted;
} Suite;

Suite suite_find(Arena *arena, const SuiteOptions *options);
// Calls `report` for each finished test, in order. Tests that were not reached stay unfinished.
void suite_run(Arena *arena, Suite *suite, const SuiteOptions *options, void (*report)(void *, const Test *),
               void *context);
static inline size_t suite_failures(const Suite *suite) {
    return suite->counts[VERDICT_FAIL] + suite->counts[VERDICT_ERROR];
}

// Answers each line of standard input. Of the options, it takes the workers, the device and the overrides.
Status batch_run(Arena *arena, const SuiteOptions *options);
