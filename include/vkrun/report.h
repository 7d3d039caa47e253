// Everything that vkrun prints about jobs, tests, shaders and devices. Each function appends to a text and
// keeps no state, so any thread may call it.
#pragma once

#include "vkrun/resident.h"
#include "vkrun/suite.h"
#include "vkrun/timing.h"

// For people: a line for each test, the details of each that went wrong, and a closing line.
typedef struct {
    bool colour, quiet, verbose;
    const char *command; // that reruns a test, up to its path
} ConsoleStyle;
void console_test(Text *text, const ConsoleStyle *style, const Test *test);
void console_summary(Text *text, const ConsoleStyle *style, const Suite *suite);

void tap_begin(Text *text);
void tap_test(Text *text, size_t number, const Test *test);
void tap_end(Text *text, size_t count, bool interrupted);
#define JUNIT_SIGNATURE "<?xml"
void junit_report(Text *text, const Suite *suite);
#define COVERAGE_SIGNATURE "TN:"
void coverage_report(Arena *arena, Text *text, const Coverage *coverage);
void coverage_summary(Arena *arena, Text *text, const Coverage *coverage);
void json_report(Text *text, const Suite *suite);
// `workspace` is the runner's folder for checkouts, or null.
void github_annotation(Text *text, const Test *test, const char *workspace);

// Cases that ran come first, fastest first.
void bench_table(Text *text, const char *device, const BenchCases *cases, bool with_bars);
void bench_json(Text *text, const char *device, const BenchCases *cases);
// Names the cases that are slower than the baseline allows; true if any is. Refuses one that it lacks.
bool bench_regressions(Text *text, const Json *baseline, const BenchCases *cases, double percent);

#define TRACE_SIGNATURE "{\"displayTimeUnit\""
void phase_table(Text *text, const Phases *phases);
void chrome_trace(Text *text, const Phases *phases);

void device_table(Text *text, const DeviceInfos *devices, const DeviceInfo *chosen);
void device_list_json(Text *text, const DeviceInfos *devices);
void resident_table(Text *text, const Residents *residents);
void resident_list_json(Text *text, const Residents *residents);

void reflection_table(Arena *arena, Text *text, const Module *module);
void reflection_json(Arena *arena, Text *text, const Module *module);
// A job that runs the shader as it is. The request says how the shader was compiled.
void starter_job(Arena *arena, Text *text, const Module *module, const ShaderRequest *request);
// For a file of functions: a job that calls the last one, or the request's `entry`, with `each`.
void starter_for_functions(Arena *arena, Text *text, const SourceText *source, const ShaderRequest *request);
// The keys for the request's target, defines and include folders, after an earlier key.
void starter_add_options(Text *text, const ShaderRequest *request);
