// The one executor: run, test, batch, streams and benchmarks all replay a plan through it.
// An execution belongs to the thread that began it. A stream's writer only reads its request and its plans.
#pragma once

#include "vkrun/run.h"
#include "work.h"

struct Session {
    Arena *arena;
    GpuOptions options;
    Device device;
    Device printer; // a second instance, for a validation layer that cannot both check and print
    Shaders *shaders;
};

typedef struct {
    Session *session;
    const RunRequest *request;
    Outcome *outcome;
    Arena *arena;        // outlasts the run
    Arena *device_arena; // the Work
    Arena *scratch;      // one step
    Plan *plan;
    Work *work;
    bool skips_expectations, is_streaming;
    Map failed;   // expectations, each of which is reported once
    Map proposed; // golden files and their tensors
    size_t failures;
    uint64_t records; // of a stream, that have begun
} Execution;

// Calls `body`, and puts any failure into the outcome.
Outcome execute_guarded(Session *session, Arena *arena, const RunRequest *request,
                        void (*body)(Execution *, void *), void *context);
PlanRequest plan_request(Session *session, const RunRequest *request);
const Device *session_printer(Session *session);
bool session_delivers_printf(const Session *session);
// Gives the planned job its memory and first contents.
void execution_begin(Execution *execution, const Device *device);
void execution_load(Execution *execution, const Resource *resource);
void execution_write(Execution *execution, const Resource *resource, const Values *values, const Turn *turn);
void execution_steps(Execution *execution);

void check_expectation(Execution *execution, const Expectation *expectation, const Turn *turn);
// A final expectation on what changes with the record is checked after each, and the rest at the end.
void check_record_expectations(Execution *execution);
void check_final_expectations(Execution *execution);
void keep_snapshot(Execution *execution, Snapshot *snapshot);
void compare_with_snapshot(Execution *execution, const Snapshot *snapshot);

// These three do nothing on a real device.
void report_findings(Execution *execution);
void add_provenance(Execution *execution, const Resource *resource, Comparison *comparison);
// Makes a finding if a scalar that is compared is as an uninitialised resource had it.
void check_written(Execution *execution, const Expectation *expectation, const Comparison *comparison);

void write_files(Execution *execution);
// Writes the resources that go to standard output. `bytes_of` gives each one's contents; if it is null they
// come from the device.
void print_results(Execution *execution, Arena *scratch, const Plan *plan, uint8_t *const *bytes_of,
                   bool continues);
static inline bool is_printed(const Resource *resource) {
    return same_string(resource->output.path, "-");
}

static inline bool has_file_for_records(const Resource *resource) {
    return resource->follows_record && resource->output.path && !is_printed(resource);
}
void begin_short_record(Execution *execution, uint64_t count);
void run_stream(Execution *execution);
