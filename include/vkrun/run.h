// Driving the stages for one job, a stream or a benchmark, on a device that stays open.
// A session, and all that its jobs give back, belongs to one thread at a time.
#pragma once

#include "vkrun/plan.h"

// A device and a compiler.
typedef struct Session Session;
Session *session_open(Arena *arena, const GpuOptions *options);
const DeviceInfo *session_device(Session *session);
// Only for the simulator.
void session_choose_subgroup_size(Session *session, uint32_t size);
bool session_is_lost(const Session *session);
// Whether the driver has something to save before the process ends.
bool session_needs_closing(const Session *session);
// Ends the life of all that earlier plans refer to, if enough has piled up.
void session_tidy(Session *session);

#define NO_TURNS "every expectation is in a loop of no turns"

// What a test wants written. It is left to the supervisor, which knows what other tests read.
typedef struct {
    FileRole role; // an update or an artifact
    const char *path;
    Blob content;
    bool holds_several; // tensors, of which other tests may want to change others
} PendingFile;
typedef LIST(PendingFile) PendingFiles;

// How a job ended.
typedef struct {
    Status status;
    Text *message;
    const char *file; // where the first failure is; or null
    size_t line;
    Strings failed_goldens;
    PendingFiles pending;
    Findings findings; // these three come from the simulator
    Coverage coverage;
    bool uses_subgroups; // of the size that the device has
    bool reached_expectation;
    bool began; // the device had all that the job needs, so a later failure is not for want of that
} Outcome;
void outcome_add(Arena *arena, Outcome *outcome, const Failure *failure);

static inline bool outcome_does_not_fit(const Outcome *outcome) {
    return outcome->status == STATUS_SKIP || (outcome->status == STATUS_DEVICE && !outcome->began);
}

// What one run left in the resources that it may write.
typedef struct {
    const Plan *plan;
    const uint8_t **bytes; // by resource
    const char *occasion;  // of the comparison: "on SwiftShader:"
    const char *label;     // before its values: "run 1 had"
} Snapshot;

typedef struct {
    const Job *job;
    const Overrides *overrides;
    Inputs *inputs;
    Text *printed; // if set, takes the JSON that would go to standard output
    bool without_outputs, traced, is_test, ignores_findings;
    bool is_last; // the process ends after this job

    bool update;           // a golden file that fails or is missing yields new contents in place of a failure
    const char *artifacts; // a folder for what fails, or null

    Snapshot *keep;          // filled in, if set
    const Snapshot *against; // compared with, if set
} RunRequest;

// Never fails: whatever goes wrong is in the outcome.
Outcome run_job(Session *session, Arena *arena, const RunRequest *request);
// Runs the steps on a simulator that was opened with `trace`, and checks nothing. `why`, if not null, names a
// scalar whose last writer is the one to trace.
Outcome debug_job(Session *session, Arena *arena, const RunRequest *request, const char *why,
                  TraceRequest *trace);
// Fails as running the job would before the device starts. `profile` takes the place of the session's device.
void check_job(Session *session, const DeviceInfo *profile, Shaders *shaders, Arena *arena,
               const RunRequest *request);

typedef struct {
    uint64_t median_ns, min_ns, max_ns;
    uint64_t spread_ns; // between the quartiles
} Timing;

typedef struct {
    const char *name;
    Timing time;
    uint64_t runs, bytes; // in one sample; the bytes that are bound, or copied and written
    double flops;         // in one sample; 0 unless the job states them
    Statistics statistics;
} StepTiming;

typedef struct {
    const char *name;
    Settings parameters;
    Outcome outcome;
    size_t samples;
    Timing time;
    LIST(StepTiming) steps;
    size_t rank; // from 1; cases that cannot be told apart share one
    bool is_tied;
} BenchCase;
typedef LIST(BenchCase) BenchCases;

static inline bool case_does_not_fit(const BenchCase *result) {
    return outcome_does_not_fit(&result->outcome);
}

// Puts the cases that ran first, fastest first, and ranks them.
void bench_rank(BenchCases *cases);
// Fills in all but the case's name and parameters, with memory from `arena`.
void bench_job(Session *session, Arena *arena, const RunRequest *request, BenchCase *result);
