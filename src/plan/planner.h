// The state that the stages of planning share. They run in the order of plan.c: declare the resources; draft
// the steps, which loads the shaders and links their descriptors to resources; then settle types, sizes and
// steps. Types and sizes are settled on demand, because expressions may ask for any of them at any time.
#pragma once

#include "vkrun/plan.h"

typedef enum { PENDING, IN_PROGRESS, DONE } Progress;

typedef struct Draft Draft;
typedef struct Entry Entry;

// One place where a resource is bound.
typedef struct {
    Draft *draft;
    const Binding *binding;
    bool is_used;          // the shader does more than declare it
    const Binding *rivals; // if blocks of different types share the binding and none was named: the first
    size_t rival_count;
} Use;

// A name that the job declares.
struct Entry {
    Resource resource;
    const char *name;
    const Json *spec;
    bool is_sampler, referred;
    const char *input; // from the command line

    LIST(Use) uses;
    LIST(Entry *) relatives;   // it is copied, swapped or compared with these, and may take their type
    LIST(const Json *) writes; // its write steps
    const Type *target;        // of a reference that receives its address
    bool holds_groups;         // for an indirect dispatch
    bool overwritten;          // by a copy, a swap or a write step

    Progress typing, sizing, loading;
    const Type *type; // its tail's length still open
    Shape told_shape;
    bool has_source, is_counting;
    uint64_t stated;        // by `count` or `shape`, once evaluated
    uint64_t assumed_count; // given out before the type was known; 0 if not
    Blob initial;
};

// One descriptor's resource, by name.
typedef struct {
    Entry *entry;       // null for a placeholder
    const Json *detail; // the object with its range, level or sampler
    Span span;
} Choice;

// The declarations that share one set and binding, and what is bound there.
typedef struct {
    const Binding *first;
    size_t count;
    const Binding *primary; // the first that is used
    const Binding *named;   // the one that the job named, or null
    bool used, may_write, linked;
    Span span;
    LIST(Choice) choices;
} Link;

// A step while it is being planned.
struct Draft {
    Step step;
    struct Planner *planner;
    const Json *json;
    const Strings *indices; // of the rolled loops around it
    const Module *module;
    Span shader_span;
    bool is_inline;
    LIST(Link) links;
    uint64_t auto_size[3];
    Entry *first, *second; // the resources that it names
};

typedef struct Planner {
    Arena *arena;
    const PlanRequest *request;
    const Job *job;
    Plan *plan;
    Scope scope; // resources, then parameters
    LIST(Entry *) entries;
    Map by_name, by_slot;
    LIST(Draft *) drafts;
    size_t step_count;
    Map modules, kernels, placeholders;
    Map served_keys; // job-level keys that some shader has
    bool drafted;    // every use is known
    bool is_sketch;  // see sketch.c
    struct Planner *sketch;
} Planner;

static inline Entry *entry_of(const Resource *resource) {
    return (Entry *)resource;
}

// plan.c
Planner *planner_new(Arena *arena, const PlanRequest *request);
const DeviceInfo *planner_device(Planner *planner);

// entries.c
void declare_entries(Planner *planner);
Entry *entry_named(Planner *planner, const Json *name);
Entry *resource_named(Planner *planner, const Json *name);
Entry *new_placeholder(Planner *planner, const Binding *binding, Span span);
void note_mentions(Planner *planner, const Json *json);
void check_all_referred(Planner *planner);
// The source that an object gives with data, file, fill or random.
Source source_of_keys(Planner *planner, const Json *keys, const Scope *scope, const char *resource);
Location location_of(Planner *planner, const Json *path, const Scope *scope);
Source *entry_source(Planner *planner, Entry *entry);

// names.c
Scope resource_scope(Planner *planner, const Scope *parameters);
// A scope in which x[k] may name only resources that no step writes.
const Scope *write_step_scope(Planner *planner, const Scope *outer);
const Scope *index_scope(Planner *planner, const Json *name, const uint64_t *value, const Scope *outer);

// sketch.c
uint64_t assume_count(Planner *planner, Entry *entry, Span span);
void check_assumed_counts(Planner *planner);

// steps.c
void draft_steps(Planner *planner);
void settle_steps(Planner *planner);
// The step's value for a dispatch key, else the job's.
const Json *dispatch_key(const Draft *draft, const char *key);
bool depends_on_index(const Draft *draft, const Json *json);

// link.c
void draft_dispatch(Draft *draft);
void check_job_level_keys(Planner *planner);
void check_links(Draft *draft);

// typing.c
void infer_targets(Planner *planner);
const Type *entry_type(Planner *planner, Entry *entry);
const Type *draft_block_type(Draft *draft, const Binding *binding);
const TexelFormat *declared_format(Entry *entry);

// buffer.c and image.c
const Layout *entry_layout(Planner *planner, Entry *entry);
// Whether a source from the command line displaces the size that the job states.
bool input_tells_size(Planner *planner, Entry *entry);
// The count, if the job gives it in a way that needs no type.
bool stated_count(Planner *planner, Entry *entry, uint64_t *count);
const TexelFormat *entry_format(Planner *planner, Entry *entry);
void size_image(Planner *planner, Entry *entry);
void check_image_use(Entry *entry, const Binding *binding, const char *shader, Span span);
// Null gives the default.
Sampler sampler_of(Planner *planner, const Entry *entry);

// kernel.c
Specialisation draft_constants(Draft *draft);
const Constant *constant_for_key(const Module *module, const char *key);
const Kernel *settle_kernel(Draft *draft);

// descriptors.c
void settle_descriptors(Draft *draft);

// launch.c
void settle_launch(Draft *draft);
// The push constant block as the keys of `values` see it: its only member's members, or its own.
const Type *push_view(const Type *block, const Json *values);
// Refuses a block in which something that the shader reads has no value.
void check_reads_given(Arena *arena, const Binding *binding, const Type *block, const uint8_t *given,
                       const char *what, const char *shader, Span span);

// expect.c
Expectation *plan_expectation(Planner *planner, Entry *entry, const Json *keys, const Scope *scope);

// outputs.c
void settle_outputs(Planner *planner);

// limits.c
void check_limit(Planner *planner, Span span, const char *what, uint64_t needed, const char *limit,
                 size_t axis);
void check_kernel_limits(Draft *draft, const Kernel *kernel);
void check_format_use(Planner *planner, Span span, const Entry *entry, FormatUsage use);
void check_resource_limits(Planner *planner);

// contents.c
const uint8_t *entry_initial(Planner *planner, Entry *entry, Span span);
void check_uniform_values(Planner *planner);
void check_varying_steps(Planner *planner);
