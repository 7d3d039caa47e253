// The table of functions through which a job reaches a device, and the plain data that crosses it. Things
// refer to each other by index. A device and its work belong to one thread at a time.
#pragma once

#include "vkrun/device.h"
#include "vkrun/findings.h"

// ---- What a job asks of a device

enum { MAX_MIP_LEVELS = 32 };
#define NO_RESOURCE UINT32_MAX

typedef struct {
    ImageShape shape;
    Extent extent;
    uint32_t mips;
    bool is_storage, is_sampled, is_cube;
    // In the image's bytes, each level follows the last. The final entry is their size.
    uint64_t level_offsets[MAX_MIP_LEVELS + 1];
} ImageLayout;

typedef struct {
    const char *name;
    Span span;
    uint64_t bytes;            // with all mip levels
    const TexelFormat *format; // of an image or a texel buffer, else null; a row of texel_formats
    bool is_image, addressed;
    bool uninitialized; // its first contents are junk
    ImageLayout image;
} DeviceResource;

typedef struct {
    uint32_t set, binding, count, kind;
} Slot;

typedef struct {
    uint32_t id, size;
    uint64_t bits;
} SpecValue;

// All that makes one pipeline.
typedef struct {
    const char *name, *entry;
    const uint32_t *code;
    size_t words;
    Hash key; // equal for kernels that are alike, in any job
    LIST(SpecValue) constants;
    LIST(Slot) slots;
    uint32_t sets, push_bytes;
    uint32_t subgroup_size; // 0 leaves it to the device
    uint64_t local_size[3];
    bool full_subgroups, has_loops, follows_addresses;
    InlineLines inline_lines;
} DeviceKernel;

typedef enum {
    ADDRESS_REPEAT,
    ADDRESS_MIRRORED_REPEAT,
    ADDRESS_CLAMP_TO_EDGE,
    ADDRESS_CLAMP_TO_BORDER
} AddressMode;
typedef enum { BORDER_TRANSPARENT_BLACK, BORDER_OPAQUE_BLACK, BORDER_OPAQUE_WHITE } Border;

// Both are in Vulkan's order.
typedef enum {
    COMPARE_NEVER,
    COMPARE_LESS,
    COMPARE_EQUAL,
    COMPARE_LESS_OR_EQUAL,
    COMPARE_GREATER,
    COMPARE_NOT_EQUAL,
    COMPARE_GREATER_OR_EQUAL,
    COMPARE_ALWAYS
} CompareOperator;
typedef enum { REDUCTION_AVERAGE, REDUCTION_MIN, REDUCTION_MAX } SamplerReduction;

// Has no padding, so that its bytes can serve as a key.
typedef struct {
    float min_lod, max_lod;
    float anisotropy; // 0 for none
    uint8_t address[3], border;
    bool linear, linear_mipmap, unnormalized, integer_border;
    bool compares;
    uint8_t compare, reduction, unused;
} Sampler;

// Holds no pointer, so that it can be sent as it is.
typedef struct {
    uint32_t set, binding, element;
    DescriptorKind kind;
    ImageShape shape;  // as the shader sees the image
    uint32_t resource; // NO_RESOURCE for a sampler
    uint64_t offset, bytes;
    uint32_t first_mip, mips;
    uint32_t first_layer, layers; // 0 layers are all; one cube has six
    Sampler sampler;
    bool may_write;
} DeviceDescriptor;

// Vulkan has no sRGB storage images, so a shader sees the stored values of one as UNORM.
static inline const TexelFormat *format_as_bound(const TexelFormat *format, DescriptorKind kind) {
    return kind == DESCRIPTOR_STORAGE_IMAGE ? texel_format_without_srgb(format) : format;
}

typedef enum { DEVICE_NOTHING, DEVICE_DISPATCH, DEVICE_COPY } DeviceAction;

// There is one for each step of the plan, at the step's index.
typedef struct {
    DeviceAction action;
    const char *title; // for messages: step 3 ("blur")
    Span span;

    uint32_t kernel;
    LIST(DeviceDescriptor) descriptors;
    uint32_t indirect; // the resource with the workgroup counts, or NO_RESOURCE
    uint64_t indirect_offset;

    uint32_t source, target;
    uint32_t levels; // a copy takes so many mip levels, which are the first `bytes` of both resources
    uint64_t bytes;
} DeviceCommand;

typedef struct {
    LIST(DeviceResource) resources;
    LIST(DeviceKernel) kernels;
    LIST(DeviceCommand) commands;
    Strings extensions; // that the device must have enabled
    double timeout;     // in seconds; 0 for none
    Suppressions suppressions;
} Workload;

// What may differ from one run of a dispatch to the next. The counts may pass maxComputeWorkGroupCount.
typedef struct {
    uint64_t groups[3];
    const uint8_t *push;
} Launch;

// ---- The table

typedef enum {
    CHECKS_NONE,
    CHECKS_ALL,    // the validation layer with its out-of-bounds checks, and printf if it can do both
    CHECKS_PRINTF, // for layers that cannot
} Checks;

enum { MOST_SUBGROUP_SIZES = 8 };

typedef struct {
    const DeviceInfo *profile; // whose limits and features it has; or null
    uint32_t
        subgroup_sizes[MOST_SUBGROUP_SIZES + 1]; // at which tests run, up to a 0; it starts with the first
    bool has_stated_sizes, counts_coverage;
    const TraceRequest *trace; // or null
} SimulatorOptions;

typedef enum { PRIORITY_DEFAULT, PRIORITY_LOW, PRIORITY_HIGH } Priority;

// Something that the driver tells of the code that it made, in its own words.
typedef struct {
    const char *name;
    Number value;
} Statistic;
typedef LIST(Statistic) Statistics;

typedef struct Backend Backend;

typedef struct {
    const Backend *backend;
    const char *selector;
    Checks checks;
    Priority priority; // of the queue, among all processes
    bool without_robustness, with_statistics;
    bool describe_only;
    uint64_t expected_jobs; // how many the command will run, or 0 if it cannot tell
    // Called as soon as the device is chosen, on any thread. May be null.
    void (*chosen)(const DeviceInfo *device);
    SimulatorOptions simulator;
} GpuOptions;

typedef void StoreBytes(void *context, uint8_t *bytes);
typedef void TakeBytes(void *context, const uint8_t *bytes, size_t size);
typedef void ReportTime(void *context, uint32_t command, uint64_t start_ns, uint64_t end_ns);

// What only a simulated device can do.
typedef struct {
    void (*choose_subgroup_size)(void *device, uint32_t size);
    // Adds all that the work has found and counted, once it is done or has failed.
    void (*collect)(void *work, Arena *arena, Findings *findings, Coverage *coverage);
    // Whether any of these bytes is as an uninitialised resource had it.
    bool (*is_unwritten)(void *work, uint32_t resource, uint64_t offset, uint64_t size);
    // Makes a finding of the job's own use of such bytes, at a place in the job.
    void (*report_unwritten)(void *work, Span span, const char *headline, const char *detail);
    // False if no shader has written that byte since the job did.
    bool (*find_writer)(void *work, Arena *arena, uint32_t resource, uint64_t offset, Writer *writer);
} Inspection;

// `device` is what `open` gave, and `work` what `begin` gave. Any function may fail.
struct Backend {
    DeviceInfos (*list)(Arena *arena, const GpuOptions *options);
    // May return at once and open the device in the background. It is closed with the arena.
    void *(*open)(Arena *arena, const GpuOptions *options);
    // Waits for that, and fails as opening did.
    const DeviceInfo *(*describe)(void *device, bool with_formats);
    bool (*delivers_printf)(void *device);
    // After a timeout or a lost device nothing more can be done with it, not even closing it.
    bool (*is_lost)(const void *device);
    // Whether closing it has an effect that the end of the process would not have.
    bool (*needs_closing)(const void *device);
    // For a device that is reached in a process with a compiler that has run before; else null.
    CompileElsewhere *compile;

    // Makes the workload's memory and pipelines. A device holds one at a time, until the arena ends, and the
    // workload lasts as long. Sets `addresses[k]` for each addressed resource k.
    void *(*begin)(Arena *arena, void *device, const Workload *workload, uint64_t *addresses);
    // Goes on with a workload whose resources are the same, except that buffers may be smaller.
    void (*adopt)(void *work, const Workload *workload, uint64_t *addresses);

    // These take effect in order. The device may still be working when one returns.
    void (*zero)(void *work, uint32_t resource);
    void (*write)(void *work, uint32_t resource, Blob bytes);
    // Has `store` fill zeroed memory with the resource's bytes: its own memory, where the host can reach
    // that.
    void (*write_with)(void *work, Arena *scratch, uint32_t resource, StoreBytes *store, void *context);
    void (*dispatch)(void *work, uint32_t command, const Launch *launch);
    void (*copy)(void *work, uint32_t command);
    // The two resources exchange their memory.
    void (*swap)(void *work, uint32_t a, uint32_t b);
    void (*undo_swaps)(void *work);
    // Hands over the first `size` bytes, in one piece or several. Of an image they may reach into any level.
    void (*read)(void *work, uint32_t resource, uint64_t size, TakeBytes *take, void *context);
    // Asks for `size` bytes, of level 0 at most, to be in `into` after the next `finish`, so that many reads
    // share one wait. False if they must be `read` now. The function may be null.
    bool (*read_later)(void *work, uint32_t resource, uint64_t size, uint8_t *into);
    // Its bytes, or an image's level 0, in place, until the next call that changes the resource; null if they
    // must be `read`.
    const uint8_t *(*view)(void *work, uint32_t resource);
    void (*finish)(void *work);
    // From now on, reports when each dispatch and copy ran, on the host's clock.
    void (*time_commands)(void *work, ReportTime *report, void *context);
    // Empty unless the device was opened with them, and its driver has some. The function may be null.
    Statistics (*statistics)(void *work, Arena *arena, uint32_t kernel);

    const Inspection *inspection; // null for a real device
};

// Vulkan, in this process.
extern const Backend vulkan_backend;
// All devices of the instance that a device of that back end has opened. Another thread may be using the
// device.
DeviceInfos vulkan_list_beside(Arena *arena, const void *device);
// Between jobs: gives back the memory that the device keeps for large transfers.
void vulkan_rest(void *device);
// The simulator, which has no `list`.
extern const Backend simulator_backend;
