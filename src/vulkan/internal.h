// What the files of this folder share. A Gpu is opened on a thread of its own, and after that belongs to one
// thread at a time.
#pragma once

#include "hazards.h"
#include "vkrun/backend.h"
#include "vkrun/thread.h"

#include <vulkan/vulkan.h>

typedef struct Gpu Gpu;
typedef struct GpuWork GpuWork;

// ---- Results and ownership

void check_result(Gpu *gpu, VkResult result, const char *call);
#define CHECK(gpu, function, ...) check_result(gpu, function(__VA_ARGS__), #function)
// Destroys the object when the arena ends.
void own_object(Arena *arena, Gpu *gpu, VkObjectType type, uint64_t handle);
#define OWN(arena, gpu, TYPE, handle) own_object(arena, gpu, VK_OBJECT_TYPE_##TYPE, (uint64_t)(handle))

// ---- Feature and property structs, from vk.xml

typedef enum { FIELD_BOOL, FIELD_U32, FIELD_I32, FIELD_U64, FIELD_SIZE, FIELD_F32 } FieldType;

typedef struct {
    const char *name;
    size_t offset;
    FieldType type;
    size_t count;
} StructField;

typedef struct {
    VkStructureType tag;
    size_t size;
    uint32_t minor;        // the version that has it, or else
    const char *extension; // the extension that does; neither for the structs of Vulkan 1.0
    bool is_separate;      // from Vulkan 1.2 on, a struct of that version holds the same
    size_t field_count;
    const StructField *fields;
} StructInfo;

extern const StructInfo feature_structs[];
extern const size_t feature_struct_count;
// The newest version whose structs the headers have.
uint32_t newest_minor(void);

// ---- The device

typedef struct {
    VkDeviceMemory memory;
    uint8_t *mapped; // or null
    uint64_t size;
    uint32_t type;
} MemoryBlock;

typedef struct {
    VkBuffer handle;
    uint8_t *mapped; // or null
    uint64_t size;
    VkDeviceMemory memory;
    uint64_t memory_offset;
} Buffer;

// The alignment is the most that Vulkan asks of a descriptor's offset.
enum { SUBMISSION_MAX_COMMANDS = 4096, STAGING_ALIGNMENT = 256, MOST_LATER_READS = 256 };
#define SUBMISSION_TARGET_NS 50e6
#define STAGING_SIZE (16 * MIB)

typedef struct {
    uint8_t *into;
    uint64_t staged, size;
} LaterRead;

// Commands that are submitted together. While one submission runs, the other is recorded.
typedef struct {
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence;
    VkQueryPool queries;
    Arena *staging_arena;
    Buffer staging;
    uint64_t staged;
    uint64_t staging_serial; // tells its staging buffers apart, as a new one may get an old handle
    bool recording, running;
    uint64_t serial, submitted_ns;
    double estimate_ns;
    size_t command_count, step_count;
    const DeviceCommand *steps[SUBMISSION_MAX_COMMANDS]; // its dispatches and copies
    double sizes[SUBMISSION_MAX_COMMANDS];               // of each, as step_estimate takes it
    LaterRead reads[MOST_LATER_READS];
    size_t read_count;
    bool timed;
    const char *compiles; // the kernel that it only makes the driver compile, or null
} Submission;

typedef struct {
    VkPipeline handle;
    VkPipelineLayout layout;
    VkDescriptorSetLayout *set_layouts;
    // The kernel's own, and those of the code that is added to it.
    LIST(Slot) slots;
    uint32_t sets;
    bool guarded, was_dispatched;
    uint32_t guard_binding, offsets_binding;
} Pipeline;

struct Gpu {
    Arena *arena;        // the instance, and what describes the device
    Arena *device_arena; // the device, and all made on it that outlasts a job
    GpuOptions options;
    Task *opening;
    bool lost, has_unsaved_code;

    VkInstance instance;
    bool delivers_printf;
    bool has_old_layer; // before 1.4
    Text *findings;     // of the validation layer
    size_t finding_count;

    VkPhysicalDevice physical;
    DeviceInfo info;
    Hash driver_identity;
    VkPhysicalDeviceMemoryProperties memory;

    VkDevice device;
    Strings extensions;
    VkQueue queue;
    uint32_t queue_family;
    bool needs_graphics; // of that queue
    Submission *submissions;
    uint64_t staging_buffers; // made so far
    MemoryBlock reused_block; // small jobs come and go without allocating
    Arena *pipeline_arena;
    Map pipelines;
    enum { LOOPS_UNKNOWN, LOOPS_WHOLE, LOOPS_CAPPED } loops;
};

DeviceInfos vulkan_list(Arena *arena, const GpuOptions *options);
void *vulkan_open(Arena *arena, const GpuOptions *options);
const DeviceInfo *vulkan_describe(void *device, bool with_formats);

// Changes the environment, so it comes before any thread that reads it.
void validation_prepare(Arena *arena);
// Adds the layer to an instance that is about to be created, and then listens to it.
void validation_request(Arena *arena, Gpu *gpu, VkInstanceCreateInfo *info);
void validation_listen(Gpu *gpu);
// Fails if the layer has found anything.
void validation_check(Gpu *gpu, const char *where);

// Enough to choose by; then the rest; then the formats.
DeviceInfo describe_identity(Arena *arena, VkPhysicalDevice physical, uint32_t index, Hash *driver);
void describe_abilities(Arena *arena, VkPhysicalDevice physical, DeviceInfo *info);
void describe_formats(Arena *arena, VkPhysicalDevice physical, DeviceInfo *info);
// One zeroed struct for each that the device knows, chained, and null for the others; then filled by the
// driver.
void **query_features(Arena *arena, VkPhysicalDevice physical, const DeviceInfo *info);

// Enables it, with those that it needs, in the next device that is created, if the device has it.
void add_extension(Gpu *gpu, const char *name);
// What to chain to the queue's create info, or null; and the failure of a device that was created with it.
const void *priority_request(Gpu *gpu);
void priority_check(const Gpu *gpu, VkResult created);
bool captures_statistics(const Gpu *gpu);
void create_device(Gpu *gpu);
// Opens the device anew if it lacks one of these.
void require_for(Gpu *gpu, const Workload *workload);

// ---- Memory

typedef struct {
    Gpu *gpu;
    Arena *arena;
    MemoryBlock block;     // the one that small things are cut from
    uint64_t used, reused; // bytes taken from it, and from the reused block of the device
} Allocator;

Buffer create_device_buffer(Allocator *allocator, uint64_t size, VkBufferUsageFlags usage);
Buffer create_host_buffer(Arena *arena, Gpu *gpu, uint64_t size, VkBufferUsageFlags usage);
// A buffer of exactly this range of another, or the null handle where the driver cannot place one there.
VkBuffer create_alias(Arena *arena, Gpu *gpu, const Buffer *buffer, uint64_t offset, uint64_t size);
// What is copied and viewed.
static inline VkImageAspectFlags aspect_of(const TexelFormat *format) {
    return format->is_depth ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
}
VkImage create_image(Allocator *allocator, const DeviceResource *resource);

// ---- Work

// The memory behind a resource. An image's texels pass through its buffer on their way in and out.
typedef struct {
    const DeviceResource *resource; // the one that it was made for
    Buffer buffer;
    VkImage image;
    size_t buffer_hazard, image_hazard;
    uint64_t last_submission; // the serial number of the last submission that used its buffer
} Storage;

typedef struct {
    VkDescriptorPool pool;
    uint32_t room, size; // in whole sets of sets
} SetPool;

typedef struct {
    const DeviceKernel *kernel;
    bool is_split; // its code is changed to run in pieces
    Pipeline *pipeline;
    SetPool pool;
} LoadedKernel;

// Any shader that follows addresses may reach any addressed buffer, so those count as one.
enum { ADDRESSED_HAZARD };

typedef struct {
    size_t hazard;
    bool writes;
} Access;

struct GpuWork {
    Gpu *gpu;
    Arena *arena; // Vulkan objects die with it, once the device is done with them
    Storage *storages;
    Storage **storage_of; // by resource; swaps change it
    size_t storage_count;
    Allocator allocator;
    Hazards hazards;
    Text *key, *blamed;

    // These are made anew when another workload is adopted.
    const Workload *workload;
    Access *accesses;                      // room for those of any command
    LoadedKernel *kernels, *split_kernels; // the second are loaded when they are first needed
    Map sets, views, samplers;
    Buffer guards;
    double *group_cost_ns;     // by pace_index; 0 until measured
    uint64_t *cost_submission; // the last one that changed it
    VkPipelineStageFlags stages;
    uint64_t most_groups[3];

    uint32_t checked_counts; // one more storage, after the workload's, for indirect dispatches
    LoadedKernel count_check;
    Buffer indirect_counts;

    Submission *current;
    uint64_t last_serial, finished_serial, steps_done, reads_pending;
    bool may_fail_late; // a submission that has finished may yet turn out to have failed
    VkPipeline bound;

    ReportTime *report_time;
    void *report_context;
    bool calibrated;
    uint64_t anchor_ticks, anchor_ns;
    uint64_t *ticks;
};

enum { GUARD_STRIDE = 256 };

void create_submissions(Gpu *gpu);
// Gives the command buffer, after a submission if this much more work would overfill the submission.
VkCommandBuffer reserve_command(GpuWork *work, double estimate_ns);
// Space in the current submission's staging buffer, which may start another submission. Gives the offset.
uint64_t reserve_staging(GpuWork *work, uint64_t size);
void submit_current(GpuWork *work);
// Leaves the device idle and the submissions empty, whatever state a failure left them in.
void abandon_submissions(void *argument);

// The steps of a submission, for a message; it lasts until the next of these calls.
const char *submission_title(const GpuWork *work, const Submission *submission);
// The end of a sentence about a crash or a lost device.
const char *likely_cause(const GpuWork *work, const Submission *submission);
void blame_compiler(const GpuWork *work, const char *name);
void blame_submission(const GpuWork *work, const Submission *submission);
// In seconds; 0 for ever.
double submission_patience(const GpuWork *work, const Submission *submission);
typedef struct {
    char text[1200];
} Sentence;
Sentence timeout_sentence(const char *subject, bool is_compiling, double seconds);
Sentence submission_timeout(const GpuWork *work, const Submission *submission);
// For a call that cannot be given a timeout.
void arm_alarm(double seconds, Sentence sentence);

double dispatch_size(const DeviceCommand *step, const Launch *launch);
// The size of a dispatch is in workgroups, and that of a copy in bytes.
double step_estimate(GpuWork *work, const DeviceCommand *step, double size);
void learn_pace(GpuWork *work, const Submission *submission, uint64_t elapsed_ns);
void step_begin(GpuWork *work, const DeviceCommand *step, double size);
void step_end(GpuWork *work);

// Finds out whether the driver ends long loops early, if that matters to the workload.
void probe_loops(Gpu *gpu, Arena *arena, const Workload *workload);
void create_guards(GpuWork *work);
void check_guard(const GpuWork *work, const DeviceCommand *step);

void prepare_indirect(GpuWork *work);
// Fills the checked counts for the indirect dispatch that comes next.
void record_count_check(GpuWork *work, const DeviceCommand *step);
void check_indirect_counts(const GpuWork *work, const Submission *submission, size_t position);

Access access_of(GpuWork *work, uint32_t resource, bool writes);
void record_barrier(GpuWork *work);
bool needs_barrier(const GpuWork *work, const Access *accesses, size_t count);
// Puts a barrier before a command if one of its accesses needs it.
void order_accesses(GpuWork *work, const Access *accesses, size_t count);

void read_timestamps(GpuWork *work, const Submission *submission, uint64_t finished_ns);

// `body` is the assembly of a main function that has one buffer of words.
DeviceKernel own_kernel(Arena *arena, const char *name, const char *body);
void forget_old_pipelines(Gpu *gpu);
// Gives each its pipeline. Those that are not at hand are compiled side by side.
void load_kernels(GpuWork *work, LoadedKernel *kernels, size_t count);
LoadedKernel *split_kernel(GpuWork *work, uint32_t kernel);
// How long a driver may take to compile one pipeline, in seconds; 0 for ever.
double compile_patience(const GpuWork *work);
void bind_kernel(GpuWork *work, LoadedKernel *loaded, const DeviceCommand *step, const uint8_t *push);
// The kind of slot that holds the offsets of a split dispatch.
enum { DESCRIPTOR_DYNAMIC_UNIFORMS = DESCRIPTOR_KINDS };
VkDescriptorType descriptor_type(uint32_t kind);
const VkDescriptorSet *descriptor_sets(GpuWork *work, LoadedKernel *loaded, const DeviceCommand *step);
Storage create_storage(Allocator *allocator, const DeviceResource *resource, size_t index);
void initialise_image(GpuWork *work, const Storage *storage);

static inline uint32_t command_index(const GpuWork *work, const DeviceCommand *step) {
    return (uint32_t)(step - work->workload->commands.items);
}

// The back end's functions that are not beside its table.
void vulkan_zero(void *handle, uint32_t resource);
void vulkan_write(void *handle, uint32_t resource, Blob bytes);
void vulkan_write_with(void *handle, Arena *scratch, uint32_t resource, StoreBytes *store, void *context);
void vulkan_dispatch(void *handle, uint32_t command, const Launch *launch);
void vulkan_copy(void *handle, uint32_t command);
void vulkan_read(void *handle, uint32_t resource, uint64_t size, TakeBytes *take, void *context);
bool vulkan_read_later(void *handle, uint32_t resource, uint64_t size, uint8_t *into);
const uint8_t *vulkan_view(void *handle, uint32_t resource);
Statistics vulkan_statistics(void *handle, Arena *arena, uint32_t kernel);
void vulkan_finish(void *handle);
void vulkan_time_commands(void *handle, ReportTime *report, void *context);
