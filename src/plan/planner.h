// The state that the stages of planning share, all on one thread. They run in the order of plan.c: declare
// the resources; add the steps, which loads the shaders and links their descriptors to resources; then settle
// types, sizes and steps. Types and sizes are settled on demand, because expressions may ask for any of them
// at any time.
#pragma once

#include "vkrun/plan.h"

typedef enum { PENDING, IN_PROGRESS, DONE } Progress;

typedef struct PendingStep PendingStep;
typedef struct Entry Entry;

// One place where a resource is bound.
typedef struct {
    PendingStep *pending;
    const Binding *binding;
    bool is_used;          // the shader does more than declare it
    const Binding *rivals; // if blocks of different types share the binding and none was named: the first
    size_t rival_count;
    bool takes_layer; // of an image with several
} Use;

// A name that the job declares, while it is being planned.
struct Entry {
    Resource *resource; // a sampler's is not in the plan
    const char *name;
    const JobResource *spec; // empty for a placeholder
    bool is_sampler, referred;
    const char *input; // from the command line

    LIST(Use) uses;
    LIST(Entry *) relatives;    // it is copied, swapped or compared with these, and may take their type
    LIST(PendingStep *) writes; // its write steps
    const Type *target;         // of a reference that receives its address
    bool holds_groups;          // for an indirect dispatch
    bool overwritten;           // by a copy, a swap or a write step

    bool is_in_each;        // the statements of an `each` have it as a variable
    Entry *model;           // there, the one whose size and type it takes if it has none; else null
    const Picture *picture; // there, the picture that gives it its type; else null

    Progress typing, sizing;
    const Type *type;          // its tail's length still open
    const Type *relative_type; // what it takes if it has none of its own, once a search has passed it
    bool has_source, is_counting;
    uint64_t stated;        // by `count` or `shape`, once evaluated
    uint64_t assumed_count; // given out before the type was known; 0 if not

    Progress ordering;  // into the plan's formula inputs
    size_t inputs_seen; // of its own formula
};

// One descriptor's resource.
typedef struct {
    Entry *entry;          // null for a placeholder
    const JobBound *bound; // its range, level or sampler
    Span span;
    uint32_t level; // where the bound is for each mip level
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

// What the job, and the step itself, give to one specialisation constant.
typedef struct {
    const JobConstant *shared, *own;
} StatedConstant;

struct PendingStep {
    Step *step;
    struct Planner *planner;
    const JobStep *spec;
    const Turn *turn;
    const Scope *scope; // in which sizes are settled on demand
    const Module *module;
    Span shader_span;
    LIST(Entry *) variables; // of an `each`
    Strings words;           // the identifiers in its statements
    LIST(Link) links;
    StatedConstant *constants; // by position in the module
    uint64_t auto_size[3];
    Entry *first, *second; // the resources that it names
};

// What a job needs and its device lacks. All of it is told at once.
typedef struct {
    Arena *arena;
    Failure *failure; // null while there is none
    Map told;
} Shortfalls;

typedef struct Planner {
    Arena *arena;
    const PlanRequest *request;
    const Job *job;
    Plan *plan;
    Scope scope; // resources, then parameters
    LIST(Entry *) entries;
    Map by_name, by_slot;
    LIST(PendingStep *) steps;
    Map modules, kernels, placeholders;
    Map agreeing_blocks; // pairs of an entry and a block that have been compared
    Map served_keys;     // of bind, spec_constants and push_constants: those that some shader has
    bool has_all_steps;  // so every use is known
    bool is_trial;       // see trial.c
    struct Planner *trial;
    const Expr *subgroup_condition; // the entry of `requires` that is about subgroupSize, or null
    uint64_t record_reads;          // how often a size that follows a stream's record has been asked for
    uintptr_t stack_start;
    Shortfalls shortfalls;
} Planner;

// plan.c
Planner *planner_new(Arena *arena, const PlanRequest *request);
const DeviceInfo *planner_device(Planner *planner);

// entries.c
void declare_entries(Planner *planner);
Entry *entry_named(Planner *planner, Name name);
Entry *resource_named(Planner *planner, Name name);
Entry *new_placeholder(Planner *planner, const Binding *binding, Span span);
// Marks the resources that expressions refer to, and those whose address they take.
void note_mentions(Planner *planner, const Dependencies *dependencies);
void check_all_referred(Planner *planner);

// parts.c
// One mip level of an image, or one layer of that; `layer` may be ALL_LAYERS.
Resource *image_part(Planner *planner, const Resource *image, uint32_t level, uint32_t layer);
// All mip levels of an image as one resource, with a member for each.
Resource *image_levels(Planner *planner, const Resource *image);
// Turns each binding with "mip": "each" into one for each level.
void spread_mip_levels(PendingStep *pending);

// sources.c
// `dependencies` become those of the values, also where they come from a file.
Source open_source(Planner *planner, const JobSource *spec, const Scope *scope, const char *resource,
                   FileRole role, Dependencies *dependencies);
Source *entry_source(Planner *planner, Entry *entry);
// Reads the files of resources and write steps, whose values may mention resources.
void open_sources(Planner *planner);

// names.c
// The same names twice: while sizes are being settled, and in the finished plan.
Scope planner_scope(Planner *planner, const Scope *parameters);
Scope plan_scope(const Plan *plan, const Scope *parameters);
Scope turn_scope(const Turn *turn, const Scope *outer);
bool depends_on_index(const PendingStep *pending, const Dependencies *dependencies);

// trial.c
uint64_t assume_count(Planner *planner, Entry *entry, Span span);
void check_assumed_counts(Planner *planner);

// steps.c
void add_steps(Planner *planner);
// Makes a dispatch into a loop of one turn, and adds this one to its body.
PendingStep *add_part(PendingStep *whole, const JobStep *spec);

// each.c
// Finds the resources that the statements have as variables.
void find_variables(PendingStep *pending);
// The type of such a resource, where nothing else gives it one.
const Type *type_for_each(Planner *planner, Entry *entry);
// Turns each such step into dispatches of a shader, which needs the types of its variables.
void link_each_steps(Planner *planner);

// each_shader.c
// Compiles the statements, and gives the keys of a dispatch that has variable k at binding k. Its push
// constants are the first element, the number of elements, and then the indices in `pushed`.
JobDispatch compile_each(PendingStep *pending, Strings *pushed);

// transfers.c
void settle_steps(Planner *planner);

// modules.c
// Loads the step's shader, and finds the job's values for its constants.
void load_module(PendingStep *pending);
void mark_served(Planner *planner, const void *key);
// Refuses a key of the step, or with null of the job, that no shader has.
void check_keys_served(Planner *planner, const PendingStep *only);

// link.c
void link_dispatch(PendingStep *pending);
void check_links(PendingStep *pending);

// typing.c
void infer_targets(Planner *planner);
const Type *entry_type(Planner *planner, Entry *entry);
const Type *pending_block_type(PendingStep *pending, const Binding *binding);
const TexelFormat *declared_format(Entry *entry);

// buffer.c and image.c
const Layout *entry_layout(Planner *planner, Entry *entry);
// Whether a source from the command line displaces the size that the job states.
bool input_tells_size(Planner *planner, Entry *entry);
// The count, if the job gives it in a way that needs no type.
bool stated_count(Planner *planner, Entry *entry, uint64_t *count);
const TexelFormat *entry_format(Planner *planner, Entry *entry);
void size_image(Planner *planner, Entry *entry);
// Refuses a source that cannot give each mip level of an image.
void check_levels_given(const Resource *image, const Source *source);
// `layers` are those that are bound.
void check_image_use(Entry *entry, const Binding *binding, uint64_t layers, const char *shader, Span span);
// Null gives the default.
Sampler sampler_of(Planner *planner, const Entry *entry);

// kernel.c
Specialisation pending_constants(PendingStep *pending);
const Kernel *settle_kernel(PendingStep *pending);

// descriptors.c
void settle_descriptors(PendingStep *pending);

// launch.c
void settle_launch(PendingStep *pending);
// The push constant block as the keys of `values` see it: its only member's members, or its own.
const Type *push_view(const Type *block, const Json *values);
// Refuses a block in which something that the shader reads has no value.
void check_reads_given(Arena *arena, const Binding *binding, const Type *block, const uint8_t *given,
                       const char *what, const char *shader, Span span);

// expect.c
// `pending` is null for one that follows the last step.
Expectation *plan_expectation(Planner *planner, Entry *entry, const JobExpectation *spec,
                              const PendingStep *pending);

// outputs.c
void settle_outputs(Planner *planner);

// limits.c
// With null, fails at once.
PRINTF_LIKE(3) void add_shortfall(Shortfalls *shortfalls, Span span, const char *format, ...);
void report_shortfalls(const Shortfalls *shortfalls);
// An amount that a limit of the device bounds.
typedef struct {
    const char *what;
    uint64_t amount;
    const char *limit;
    size_t axis;
} Demand;
bool device_meets(const DeviceInfo *device, Shortfalls *shortfalls, Span span, Demand demand);
bool check_limit(Planner *planner, Span span, const char *what, uint64_t needed, const char *limit,
                 size_t axis);
void check_kernel_limits(PendingStep *pending, const Kernel *kernel);
void check_format_use(Planner *planner, Span span, const Resource *resource, FormatUsage use);
void check_resource_limits(Planner *planner);

// formulas.c
// Has the plan keep the first contents of each resource that a source's formulas read.
void add_formula_inputs(Planner *planner, const Source *source, const Dependencies *dependencies);
// `outer` with the axes of the entry, for a source that is a formula. Its `i` is 0 at scalar `offset`.
const Scope *scope_with_axes(Planner *planner, const Entry *entry, const Source *source, uint64_t offset,
                             const Scope *outer);

// uniforms.c
void check_uniform_values(Planner *planner);

// walk.c
void check_varying_steps(const Plan *plan);
