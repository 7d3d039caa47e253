// A job file as typed resources and steps, each with its place. What is left out is null. Only the values of
// data, fill, random and push constants are still JSON, because their meaning depends on the shaders' types.
// Nothing changes a job once it is read, but a long list of values is parsed on demand: see json.h.
#pragma once

#include "vkrun/findings.h"
#include "vkrun/formats.h"

#define JOB_MAX_BYTES (256 * MIB)
enum { JOB_MAX_CASES = 100000, JOB_MAX_STEPS = 200000 };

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
    const char *statements; // of -e, in place of a job; else null
    StreamMode stream;
    bool no_expect, has_timeout;
    double timeout;
} Overrides;

typedef struct {
    const char *text;
    Span span;
} Name;

// A list, or one value that stands for a list of one.
typedef struct {
    const Expr **items;
    size_t count;
    Span span;
} ExprList;

typedef struct {
    const Template *template;
    const char *folder; // where it starts: that of the file which states it
} Path;
typedef LIST(Path) Paths;
const char *path_text(Arena *arena, Path path, const Scope *scope);
// For a path that may have a format before it.
Location path_location(Arena *arena, Path path, const Scope *scope);

// ---- Resources

typedef struct {
    SourceKind kind; // of `values`; SOURCE_ZERO without them
    const Json *values;
    Dependencies dependencies; // of `values`
    Path file;
} JobSource;

typedef struct {
    Span span;
    JobSource source;
    Name equals;
    const Expr *mip, *layer, *at, *count;
    const Expr *atol, *rtol, *ulp, *min, *max, *rmse, *nmse, *psnr, *allow;
    bool bits;
} JobExpectation;

typedef struct {
    Span span;
    bool linear, linear_mipmap, unnormalized;
    uint8_t address[3], border; // in the order of Vulkan's modes and colours
    ExprList border_channels;   // in place of `border`
    const Expr *min_lod, *max_lod, *anisotropy;
    bool compares;
    uint8_t compare, reduction; // in the order of Vulkan's operators and modes
} JobSampler;

typedef enum { RESOURCE_BUFFER, RESOURCE_IMAGE, RESOURCE_SAMPLER, RESOURCE_KINDS } ResourceKind;
// The keys that hold each kind: "buffers" and so on.
extern const char *const resource_groups[];

typedef struct {
    ResourceKind kind;
    Name name;
    const Expr *binding, *set;
    JobSource source;
    bool uninitialized;
    const TexelFormat *format;
    Path output;
    const JobExpectation *expectation;
    LIST(Name) axes;

    const Expr *count, *bytes; // these four are a buffer's
    ExprList shape;
    Name type;

    ExprList size; // these four are an image's
    const Expr *layers, *mips;
    Name sampler;

    JobSampler sampling;
} JobResource;

// ---- Steps

// What `bind` gives to one descriptor.
typedef struct {
    Span span;
    Name resource; // no text for a placeholder
    enum { BOUND_BY_NAME, BOUND_AS_BUFFER, BOUND_AS_IMAGE } form;
    const Expr *offset, *bytes, *mip, *layer;
    bool each_mip; // it stands for one descriptor a level
    Name sampler;
} JobBound;

typedef struct {
    Name key;
    Span span;
    LIST(JobBound) elements;
} JobBinding;

typedef struct {
    Name key;
    const Expr *value;
} JobConstant;

// The keys of a dispatch that are matched to a shader's names. The job has one set of them, and a step
// another.
typedef struct {
    LIST(JobBinding) bindings;
    LIST(JobConstant) constants;
    const Json *push_constants;
} ShaderValues;

typedef struct {
    const char *name;
    const Template *value;
} JobDefine;

typedef struct {
    Span span;
    ExprList counts;
    bool counts_threads;
    Name indirect;
    const Expr *offset;
} JobGroups;

typedef struct {
    ExprList axes; // has only its place if the size is chosen
    bool is_auto;
    bool is_inherited; // from the job
} JobLocalSize;

typedef struct {
    enum { SUBGROUP_ANY, SUBGROUP_MIN, SUBGROUP_MAX, SUBGROUP_STATED } choice;
    const Expr *size;
    bool full;
    Span size_span, full_span;
} JobSubgroups;

enum { TARGET_DEFAULT = -1 };

// A dispatch, with the job's keys wherever the step has none of its own.
typedef struct {
    Path shader;
    const Json *source;  // or else: a string, or a list of lines
    const Json *each;    // or else: statements, likewise
    const Json *include; // for `each`: a path, or a list of them
    const char *folder;  // where the includes of those start
    const char *entry, *language;
    Paths compiler; // its words, which know the folder that it runs in
    const Expr *flops;
    LIST(JobDefine) defines;
    Paths include_dirs;
    bool optimize;
    int target_minor;
    const JobGroups *groups;
    JobLocalSize local_size;
    JobSubgroups subgroups;
    ShaderValues own;
} JobDispatch;

typedef enum { STEP_DISPATCH, STEP_COPY, STEP_WRITE, STEP_SWAP, STEP_REPEAT, STEP_EXPECT } StepKind;

typedef struct JobStep JobStep;
typedef LIST(JobStep) JobSteps;
struct JobStep {
    StepKind kind;
    Span span;
    const char *name;
    const JobDispatch *dispatch;
    Name source, target; // of a copy; both sides of a swap; a write has a target, an expectation a source
    JobSource values;    // of a write
    const JobExpectation *expectation;

    const Expr *turns;
    Name index;
    bool is_unrolled; // its index decides a pipeline, a range, a file or a rule, so each turn is planned
    JobSteps body;
};

// ---- The job

typedef enum { JOB_FILE_BASE, JOB_FILE_SHADER, JOB_FILE_INPUT, JOB_FILE_GOLDEN } JobFileRole;
typedef struct {
    JobFileRole role;
    Path path;
} JobFile;

typedef struct {
    const char *name; // for messages
    Span span;
    LIST(JobResource) resources; // buffers, then images, then samplers
    JobSteps steps;              // just one, if the job lists none
    ShaderValues shared;         // for every dispatch
    Dependencies mentions;       // of resources, by any expression
    LIST(JobFile) files;         // that it names for reading
    ExprList requires;
    Settings xfails; // parts of device names, each with the reason why the job is expected to fail there
    Suppressions suppressions;
    const Expr *timeout;
    bool has_expectations;
    const struct Parameters *parameters;
} Job;

const Json *job_parse(Arena *arena, const char *path);
// Whether a JSON file is meant as a job to run: not data, and not abstract.
bool job_is_meant(const Json *root);
const Job *job_of(Arena *arena, const Json *root, const char *folder);
const Job *job_read(Arena *arena, const char *path);
// Reads the job, unless the overrides have statements. Then its resources and parameters are those that they
// name.
const Job *job_to_run(Arena *arena, const char *path, const Overrides *overrides);
// A copy that outlasts the job.
Settings job_xfails(Arena *arena, const Job *job);
// The reason that holds on a device of this name, or null.
const char *xfail_reason(const Settings *xfails, const char *device_name);
// In seconds; 0 for none.
double job_timeout(const Job *job, const Overrides *overrides, const Scope *scope);
// Refuses anything but NAME, or NAME(PARAMETERS).
void check_define_name(const char *name, Span span);

bool job_declares(const Job *job, const char *parameter);
// Whether the parameter takes several values, one for each test.
bool job_varies(const Job *job, const char *parameter);
// The job's parameters as names for expressions, all evaluated. Refuses a setting that the job does not
// declare.
const Scope *job_parameters(Arena *arena, const Job *job, const Settings *settings);

// The job's cases, times the combinations of the matrix that `pinned` leaves open; 1 without either.
size_t job_case_count(const Job *job, const Settings *pinned);
// The values of one case, then one for each axis of the matrix. What comes first changes slowest.
Settings job_case(Arena *arena, const Job *job, const Settings *pinned, size_t index);
// `job.json[n=64,k=0]`, or just the path.
const char *job_case_name(Arena *arena, const char *path, const Settings *axes);
// The overrides with the case's values set.
Overrides overrides_for_case(Arena *arena, const Overrides *overrides, const Settings *axes);
