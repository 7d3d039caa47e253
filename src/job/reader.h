// What the parts of reading a job share. A reader belongs to one thread.
#pragma once

#include "vkrun/job.h"

// The loops around the step in hand, innermost first.
typedef struct OpenLoop {
    JobStep *step;
    const struct OpenLoop *outer;
} OpenLoop;

typedef struct {
    Arena *arena;
    Job *job;
    const char *folder;
    Map folders; // of the files that the job extends, by their text
    Map names;   // resources and parameters share them
    const OpenLoop *loops;
    Dependencies found;
    size_t step_count;
    JobDispatch defaults;
    const char *default_name;
    Map fixing_names; // the values that the job's own dispatch keys need before a step can be planned
    bool reads_defaults;
} Reader;

// When a value is needed: to plan its step, or anew for each turn of a loop.
typedef enum { FIXED, EACH_TURN } Need;

// keys.c. Each of the functions that read takes null for a key that is left out.
extern const char *const source_keys[];
// Gives whether there is one.
bool check_at_most_one(const Json *object, const char *const *keys);
void claim_name(Reader *reader, const Json *member, const char *what);
Name read_name(const Json *json);
// Tells the job which resources an expression mentions, and the loops whether their index fixes a step.
const Expr *note_expr(Reader *reader, const Expr *expr, Need need);
const Expr *read_expr(Reader *reader, const Json *json, Need need);
ExprList read_list(Reader *reader, const Json *json, Need need);
const Template *read_template(Reader *reader, const Json *json);
Path read_path(Reader *reader, const Json *json);
Path read_file(Reader *reader, const Json *json, JobFileRole role);
const Json *read_values(Reader *reader, const Json *json, Dependencies *dependencies);
JobSource read_source(Reader *reader, const Json *keys, JobFileRole role);

// extends.c
// The job's keys laid over those of the files that it extends.
const Json *read_bases(Reader *reader, const Json *root);
// That of the file in which a value stands.
const char *folder_of(const Reader *reader, const Json *json);

// resources.c
extern const char *const expectation_keys[];
void read_resources(Reader *reader, const Json *root);
// Takes the object with the keys, or else the values themselves.
const JobExpectation *read_expectation(Reader *reader, const Json *json);

// dispatch.c
extern const char *const dispatch_keys[];
void read_dispatch_defaults(Reader *reader, const Json *root);
// With null, the job's own keys are the whole dispatch.
const JobDispatch *read_dispatch(Reader *reader, const Json *step);

// steps.c
void read_steps(Reader *reader, const Json *root);

// parameters.c
typedef struct Parameters {
    const Json *defaults, *matrix, *cases;
    Map case_names; // how many cases give each parameter a value
} Parameters;
void read_parameters(Reader *reader, const Json *root);
