// The supervisor's state while it runs a suite. The supervisor has one thread.
#pragma once

#include "pool.h"

typedef struct Updates Updates;

typedef struct {
    Arena *arena, *scratch;
    Pool *pool;
    Suite *suite;
    const SuiteOptions *options;
    ReportTest *report;
    void *context;
    size_t reached, reported; // tests from the first on
    size_t failures;          // so far, for --fail-fast
    Updates *updates;         // null without --update
} Runner;

// find.c
void test_add_use(Arena *arena, Suite *suite, Test *test, FileUse use);

// serve.c. With `update`, the worker proposes new golden files. It reads `stand_ins` in place of their paths.
void request_pack(Text *out, const Test *test, bool update, const PendingFiles *stand_ins);
void serve_test(Service *service);

// runner.c
void run_tests_without_reply(Runner *runner);
// The memory is the runner's scratch.
Reply reply_of(Runner *runner, const Test *test);
bool is_expected_to_fail(const Runner *runner, const Test *test);

// update.c
Updates *updates_new(Arena *arena);
void updates_propose(Runner *runner, Test *test, const PendingFile *file);
// Tests propose in the first two stages, and read what was proposed in the middle two.
typedef enum { PROPOSING, MERGING, TRYING, SETTLED } UpdateStage;
UpdateStage updates_stage(const Updates *updates);
PendingFiles updates_stand_ins(Runner *runner, const Test *test);
// Tries the proposed files, and writes those that hold.
void updates_settle(Runner *runner);
