// A job matched to its shaders and checked against a device: all that running it takes. Planning, and the
// functions that take a plan which is not const, belong to one thread. After them, threads may share it.
#pragma once

#include "vkrun/backend.h"
#include "vkrun/compare.h"
#include "vkrun/files.h"
#include "vkrun/formats.h"
#include "vkrun/job.h"

typedef struct Resource {
    size_t index;
    Span span;
    Layout layout;
    Shape told_shape;          // what NAME.shape gives, where a file has more axes than the layout
    const TexelFormat *format; // of an image or a texel buffer
    ImageLayout image;
    uint32_t written_levels; // a bit for each mip level that a shader may write
    Source source;
    const Scope *scope;
    Blob initial; // its first contents, if they are kept
    Location output;
    bool written;        // a step may write it
    bool addressed;      // its address is taken
    bool streamed;       // it takes the records of a stream, from `stream_source`
    bool follows_record; // it is streamed, or its size depends on that of a record
    bool uninitialized;  // it starts as junk, which nothing should use
    bool is_placeholder; // made for a null binding
    Location stream_source;
    uint64_t address;
    const struct Expectation *expectation; // its final one, else its first
    const struct Resource *next_in_file;   // that shares its destination, a file of tensors
    bool follows_in_file;                  // so it is written with an earlier one
    // A part of an image, such as one mip level, has the image's index, and its bytes start at `part_offset`.
    bool is_part;
    uint64_t part_offset;
    const struct Resource *all_levels; // of an image that has several; else null
} Resource;

// With all its mip levels.
uint64_t resource_total_bytes(const Resource *resource);

typedef struct {
    const Binding *binding;
    uint32_t element;
    const Resource *resource; // null for a sampler
    uint64_t offset, bytes;
    uint32_t first_mip, mips, first_layer, layers;
    Sampler sampler;
    bool may_write;
} Descriptor;

// A module with its constants and layout settled: one pipeline.
typedef struct {
    size_t index;
    Hash key;
    const Module *module;
    LIST(SpecValue) constants;
    LIST(Slot) slots;
    uint32_t sets, push_bytes, subgroup_size;
    bool full_subgroups;
    bool follows_subgroup_size; // it uses subgroups, and the job names no size for them
    uint64_t local_size[3];
    InlineLines inline_lines; // for the simulator
} Kernel;

typedef struct {
    const Kernel *kernel;
    LIST(Descriptor) descriptors;
    const Resource *indirect;
    uint64_t indirect_offset;
    double flops;  // 0 unless the job states them
    Launch launch; // if the step does not vary
    const struct LaunchSpec *spec;
} Dispatch;

// The values of a write step or an expectation.
typedef struct {
    Source source;
    Layout layout;
    const Scope *scope;
    bool varies;                  // with a loop's index
    const uint8_t *bytes, *given; // once they are known and worth keeping
} Values;

typedef struct Expectation {
    const Resource *resource;
    Span span;
    Rule rule;
    Values values;          // its layout is the part that is compared
    uint64_t offset, first; // where that part lies, in bytes and in scalars
    bool has_values, partial;
    const Resource *equals;
    Location golden;
    const Failure *unusable; // why the golden file could not be used, where updating it is allowed
} Expectation;

typedef struct Step Step;
typedef LIST(Step *) Steps;
struct Step {
    StepKind kind;
    size_t index;
    Span span;
    const char *label; // its name, or what it does
    const char *title; // for messages: step 3 ("blur")
    const Scope *scope;
    bool varies;
    Dispatch dispatch;
    const Resource *source, *target; // of a copy; both sides of a swap; the target of a write
    Values values;
    Expectation *expectation;
    const Expr *turns;
    const char *loop_index; // or null
    Steps body;
};

typedef struct {
    Arena *arena; // takes the values that are computed later
    const DeviceInfo *device;
    LIST(Resource *) resources;
    LIST(Resource *) outputs; // the resources and parts that have a destination
    LIST(Kernel *) kernels;
    Steps steps;     // loops stay rolled
    Steps all_steps; // by index
    LIST(Expectation *) final_expectations;
    Strings extensions; // that the device must have enabled
    AddressBook addresses;
    const Resource *streamed;
    double timeout;
    Suppressions suppressions;
    bool prints; // some shader calls debugPrintfEXT
    Scope names; // the resources, then the parameters
    Map resources_by_name;
    LIST(Resource *) formula_inputs; // what formulas read, each after those that its own formula reads
} Plan;

// The files that a run has read. Each is read once however often the job is planned, as a pipe must be.
typedef struct {
    Arena *arena;
    Map by_path;
    Files *files;             // is told of each data file and destination; may be null
    const char *stdin_reader; // what has standard input, so that nothing else may read it
    Lookahead lookahead;      // of a stream
    bool spares_stream;       // nothing of a stream is read that the plan can do without
} Inputs;
// Gives the bytes that reading `path` is to yield.
void inputs_set(Inputs *inputs, const char *path, Blob content);

// The device is asked for as late as possible, so that it can open while shaders compile and files load.
typedef struct {
    const DeviceInfo *(*describe)(void *context, bool with_formats);
    void *context;
} DeviceSource;

typedef struct {
    const Job *job;
    const Overrides *overrides;
    Shaders *shaders;
    DeviceSource device;
    Inputs *inputs;
    uint64_t short_record; // if not 0, the streamed resource's count in its last record
    bool is_for_oldest;    // the default target is Vulkan 1.1; planning sets this itself
    bool validating, simulating, updating, without_outputs;
} PlanRequest;

Plan *plan_job(Arena *arena, const PlanRequest *request);

// Computes all that depends on addresses or takes memory, once `address` is set in each addressed resource.
// With `everything`, values that would not be kept are computed too, to find their mistakes.
void plan_compute_values(Plan *plan, bool everything);
// Computes the first contents of the resources that steps may write, so that they can be restored quickly.
void plan_keep_initial_values(Plan *plan);

// The indices of the loops around a step, innermost first. Null outside loops.
typedef struct Turn {
    const char *index;
    uint64_t value;
    bool is_rolled; // only a walk knows its value
    const struct Turn *outer;
} Turn;
// "when k is 3: " inside loops, else "".
const char *turn_text(Arena *arena, const Values *values, const Turn *turn);
// Visits every step but the loops themselves, in the order of running.
void plan_walk(const Plan *plan, void (*visit)(void *, const Step *, const Turn *), void *context);
Launch step_launch(Arena *scratch, const Step *step, const Turn *turn);

// A resource's first contents, where they exist in memory or in a file already; else null.
const Blob *resource_ready_bytes(const Resource *resource);
// Writes them, or a write step's values, with all mip levels into zeroed memory.
void resource_store(Arena *scratch, const Resource *resource, const Values *values, const Turn *turn,
                    uint8_t *bytes);
// The values in their layout. `given` becomes null if every scalar has one.
const uint8_t *values_bytes(Arena *scratch, const Values *values, const Turn *turn, const uint8_t **given);
// Refuses an expectation that could not fail, with the scalars that its values give.
void expectation_check_count(const Expectation *expectation, const uint8_t *given);
