// A job file, checked for its shape: every key is known and every name is usable. Values are still JSON,
// because what they mean depends on the shaders.
#pragma once

#include "vkrun/expr.h"

#define JOB_MAX_BYTES (256 * MIB)
enum { JOB_MAX_CASES = 100000 };

typedef struct {
    const char *name, *value;
} Setting;
typedef LIST(Setting) Settings;
// The value of the last setting of that name, or null.
const char *setting_value(const Settings *settings, const char *name);

typedef enum { STREAM_OFF, STREAM_EACH, STREAM_END } StreamMode;

// What the command line, or a batch request, changes in a job.
typedef struct {
    Settings parameters, inputs, outputs, defines;
    Strings include_dirs;
    StreamMode stream;
    bool no_expect, has_timeout;
    double timeout;
} Overrides;

// The sanitizer's checks.
typedef enum { CHECK_RACE, CHECK_BARRIER, CHECK_BOUNDS, CHECK_UNINITIALIZED, CHECK_UNDEFINED } Check;
extern const char *const check_names[];

// Findings that the job accepts.
typedef struct {
    Check check;
    const char *file; // as the job spells it; null for every file
    uint32_t line;    // 0 for every line
} Suppression;
typedef LIST(Suppression) Suppressions;

typedef struct {
    const Json *root;
    const char *name;   // for messages
    const char *folder; // where its paths start
    const Json *buffers, *images, *samplers, *params, *matrix;
    bool has_expectations;
    Suppressions suppressions;
} Job;

typedef enum { STEP_DISPATCH, STEP_COPY, STEP_WRITE, STEP_SWAP, STEP_REPEAT, STEP_EXPECT } StepKind;
StepKind job_step_kind(const Json *step);

const Json *job_parse(Arena *arena, const char *path);
// Whether a JSON file is meant as a job at all.
bool job_is_meant(const Json *root);
const Job *job_of(Arena *arena, const Json *root, const char *folder);
const Job *job_read(Arena *arena, const char *path);
// Parts of device names, each with the reason why the job is expected to fail there.
Settings job_xfails(Arena *arena, const Job *job);
// The reason that holds on a device of this name, or null.
const char *xfail_reason(const Settings *xfails, const char *device_name);
// Visits the `file` of every expectation and of every source.
void job_files(const Job *job, void (*visit)(void *, const Json *file), void *context);

bool job_declares(const Job *job, const char *parameter);
// The job's parameters as names for expressions. Refuses a setting that the job does not declare.
const Scope *job_parameters(Arena *arena, const Job *job, const Settings *settings);

// The combinations of the matrix that `pinned` leaves open; 1 without a matrix.
size_t job_case_count(const Job *job, const Settings *pinned);
// One value for each axis of the matrix. The first axis changes slowest.
Settings job_case(Arena *arena, const Job *job, const Settings *pinned, size_t index);
// `job.json[n=64,k=0]`, or just the path.
const char *job_case_name(Arena *arena, const char *path, const Settings *axes);
// The overrides with the case's values set.
Overrides overrides_for_case(Arena *arena, const Overrides *overrides, const Settings *axes);
