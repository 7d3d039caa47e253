// What the files of this folder share.
#pragma once

#include "vkrun/gpu.h"
#include "vkrun/thread.h"

#include <vulkan/vulkan.h>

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
} Buffer;

enum { BATCH_MAX_COMMANDS = 4096 };
#define BATCH_TARGET_NS 50e6
#define STAGING_SIZE (16 * MIB)

// Commands that are submitted together. While one batch runs, the other is recorded.
typedef struct {
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence;
    VkQueryPool queries;
    Arena *staging_arena;
    Buffer staging;
    uint64_t staged;
    bool recording, running;
    uint64_t serial, submitted_ns;
    double estimate_ns;
    size_t command_count, step_count;
    const Step *steps[BATCH_MAX_COMMANDS]; // its dispatches and copies
    double sizes[BATCH_MAX_COMMANDS];      // of each, as step_estimate takes it
    bool timed;
} Batch;

typedef struct {
    VkPipeline handle;
    VkPipelineLayout layout;
    VkDescriptorSetLayout *set_layouts;
} Pipeline;

struct Gpu {
    Arena *arena;        // the instance, and what describes the device
    Arena *device_arena; // the device, and all made on it that outlasts a job
    GpuOptions options;
    Task *opening;
    bool lost, has_unsaved_code;

    VkInstance instance;
    bool delivers_printf;
    Text *findings; // of the validation layer
    size_t finding_count;

    VkPhysicalDevice physical;
    DeviceInfo info;
    Hash driver_identity;
    VkPhysicalDeviceMemoryProperties memory;

    VkDevice device;
    Strings extensions;
    VkQueue queue;
    uint32_t queue_family;
    Batch *batches;
    MemoryBlock reused_block; // small jobs come and go without allocating
    Arena *pipeline_arena;
    Map pipelines;
};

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

void create_device(Gpu *gpu);
// Opens the device anew if it lacks one of these.
void require_extensions(Gpu *gpu, const Strings *extensions);

// ---- Memory

typedef struct {
    Gpu *gpu;
    Arena *arena;
    MemoryBlock block;     // the one that small things are cut from
    uint64_t used, reused; // bytes taken from it, and from the reused block of the device
} Allocator;

Buffer create_device_buffer(Allocator *allocator, uint64_t size, VkBufferUsageFlags usage);
Buffer create_host_buffer(Arena *arena, Gpu *gpu, uint64_t size, VkBufferUsageFlags usage);
VkImage create_image(Allocator *allocator, const Resource *resource);

// ---- Work

// The memory behind a resource. An image's texels pass through its buffer on their way in and out.
typedef struct {
    const Resource *resource; // the one that it was made for
    Buffer buffer;
    VkImage image;
    size_t buffer_hazard, image_hazard;
    uint64_t last_batch; // the serial number of the last batch that used its buffer
} Storage;

typedef struct {
    VkDescriptorPool pool;
    uint32_t room, size; // in whole sets of sets
} SetPool;

// What depends on the plan, and is made anew when another is adopted.
typedef struct {
    const Plan *plan;
    const Pipeline **pipelines; // by kernel
    SetPool *pools;             // by kernel
    Map sets, views, samplers;
    Buffer guards, indirect_counts;
    double *group_cost_ns; // by pace_index; 0 until measured
    uint64_t *cost_batch;  // the last batch that changed it
    VkPipelineStageFlags stages;
    uint64_t most_groups[3];
} Program;

typedef struct {
    size_t hazard;
    bool writes;
} Access;

struct Work {
    Gpu *gpu;
    Arena *arena; // Vulkan objects die with it, once the device is done with them
    Program program;
    Storage *storages;
    Storage **storage_of; // by resource; swaps change it
    size_t storage_count;
    Hazards hazards;
    Text *key, *blamed;
    Access *accesses; // room for those of any step

    Batch *current;
    uint64_t last_serial, finished_serial, steps_done;
    VkPipeline bound;

    void (*report_time)(void *, const Step *, uint64_t, uint64_t);
    void *report_context;
    bool calibrated;
    uint64_t anchor_ticks, anchor_ns;
    uint64_t *ticks;
};

enum { GUARD_STRIDE = 256 };

void create_batches(Gpu *gpu);
// Gives the command buffer, after a submission if this much more work would overfill the batch.
VkCommandBuffer batch_reserve(Work *work, double estimate_ns);
// Space in the current batch's staging buffer, which may start another batch. Gives the offset.
uint64_t batch_stage(Work *work, uint64_t size);
void batch_submit(Work *work);
// Leaves the device idle and the batches empty, whatever state a failure left them in.
void batch_abandon(void *argument);

double dispatch_size(const Step *step, const Launch *launch);
// The size of a dispatch is in workgroups, and that of a copy in bytes.
double step_estimate(Work *work, const Step *step, double size);
void learn_pace(Work *work, const Batch *batch, uint64_t elapsed_ns);
void step_begin(Work *work, const Step *step, double size);
void step_end(Work *work);

void create_witnesses(Work *work);
// Copies the counts of the indirect dispatch that has begun.
void witness_indirect(Work *work, VkBuffer buffer, uint64_t offset);
void check_witnesses(const Work *work, const Batch *batch);

void record_barrier(Work *work);
// Puts a barrier before a command if one of its accesses needs it.
void order_accesses(Work *work, const Access *accesses, size_t count);

void read_timestamps(Work *work, const Batch *batch, uint64_t finished_ns);

void forget_old_pipelines(Gpu *gpu);
void create_pipelines(Work *work);
VkDescriptorType descriptor_type(uint32_t kind);
const VkDescriptorSet *descriptor_sets(Work *work, const Step *step);
void initialise_image(Work *work, const Storage *storage);

static inline Storage *storage_for(const Work *work, const Resource *resource) {
    return work->storage_of[resource->index];
}
