// A workload's memory on the device, and the back end's table.
#include "internal.h"

// Drivers read and fill in whole words, and uniform blocks in whole vec4s.
enum { BUFFER_UNIT = 16 };

Storage create_storage(Allocator *allocator, const DeviceResource *resource, size_t index) {
    // Swaps pass memory from name to name, so every buffer serves every purpose.
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                               VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                               VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT |
                               VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT;
    usage |= resource->addressed ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0U;
    Storage storage = {.resource = resource,
                       .buffer_hazard = resource->addressed ? ADDRESSED_HAZARD : 2 * index + 2,
                       .image_hazard = 2 * index + 1};
    // The validation layer takes any address within the buffer for a good one.
    uint64_t unit = resource->addressed && allocator->gpu->options.checks ? sizeof(uint32_t) : BUFFER_UNIT;
    storage.buffer =
        create_device_buffer(allocator, round_up(resource->bytes, unit), resource->is_image ? 0 : usage);
    if (resource->is_image)
        storage.image = create_image(allocator, resource);
    return storage;
}

static PFN_vkGetBufferDeviceAddress address_function(const Gpu *gpu) {
    return gpu->info.minor > OLDEST_VULKAN_MINOR ? vkGetBufferDeviceAddress
                                                 : (PFN_vkGetBufferDeviceAddress)vkGetDeviceProcAddr(
                                                       gpu->device, "vkGetBufferDeviceAddressKHR");
}

static void load_workload(GpuWork *work, const Workload *workload, uint64_t *addresses) {
    Arena *arena = work->arena;
    work->workload = workload;
    work->sets = work->views = work->samplers = (Map){0};
    work->kernels = NEW_ARRAY(arena, LoadedKernel, workload->kernels.count);
    work->split_kernels = NEW_ARRAY(arena, LoadedKernel, workload->kernels.count);
    for (size_t index = 0; index < workload->kernels.count; index++)
        work->kernels[index].kernel = &workload->kernels.items[index];
    work->group_cost_ns = NEW_ARRAY(arena, double, workload->commands.count);
    work->cost_submission = NEW_ARRAY(arena, uint64_t, workload->commands.count);
    work->stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    size_t most_descriptors = 0;
    EACH (step, workload->commands) {
        work->stages |= step->indirect != NO_RESOURCE ? VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT : 0U;
        most_descriptors = MAX(most_descriptors, step->descriptors.count);
    }
    work->accesses = NEW_ARRAY(arena, Access, most_descriptors + 2);
    for (size_t axis = 0; axis < 3; axis++)
        work->most_groups[axis] = device_limit(&work->gpu->info, "maxComputeWorkGroupCount", axis);
    for (size_t index = 0; index < workload->resources.count; index++) {
        VkBufferDeviceAddressInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                          .buffer = work->storage_of[index]->buffer.handle};
        if (workload->resources.items[index].addressed)
            addresses[index] = address_function(work->gpu)(work->gpu->device, &info);
    }
    load_kernels(work, work->kernels, workload->kernels.count);
    create_guards(work);
    prepare_indirect(work);
    work->may_fail_late = work->guards.mapped || work->count_check.kernel || work->gpu->options.checks;
}

static void undo_swaps(void *handle) {
    GpuWork *work = handle;
    for (size_t index = 0; index < work->storage_count; index++)
        work->storage_of[index] = &work->storages[index];
}

static void *begin(Arena *arena, void *device, const Workload *workload, uint64_t *addresses) {
    Gpu *gpu = device;
    require_for(gpu, workload);
    probe_loops(gpu, arena, workload);
    forget_old_pipelines(gpu);
    size_t count = workload->resources.count;
    GpuWork *work = NEW(arena, GpuWork);
    *work = (GpuWork){.gpu = gpu,
                      .workload = workload,
                      .storages = NEW_ARRAY(arena, Storage, count + 1),
                      .storage_of = NEW_ARRAY(arena, Storage *, count + 1),
                      .storage_count = count + 1,
                      .checked_counts = (uint32_t)count,
                      .hazards = hazards_new(arena, 2 * count + 3),
                      .key = text_new(arena),
                      .blamed = text_new(arena),
                      .current = gpu->submissions};
    work->arena = arena_new(arena);
    arena_defer(arena, abandon_submissions, work);
    work->allocator = (Allocator){.gpu = gpu, .arena = work->arena};
    for (size_t index = 0; index < count; index++)
        work->storages[index] = create_storage(&work->allocator, &workload->resources.items[index], index);
    undo_swaps(work);
    load_workload(work, workload, addresses);
    for (size_t index = 0; index < count; index++)
        if (work->storages[index].image)
            initialise_image(work, &work->storages[index]);
    return work;
}

static void adopt(void *work, const Workload *workload, uint64_t *addresses) {
    vulkan_finish(work);
    load_workload(work, workload, addresses);
}

static void swap(void *handle, uint32_t a, uint32_t b) {
    GpuWork *work = handle;
    Storage *first = work->storage_of[a];
    work->storage_of[a] = work->storage_of[b];
    work->storage_of[b] = first;
}

static bool delivers_printf(void *device) {
    vulkan_describe(device, false);
    return ((const Gpu *)device)->delivers_printf;
}

static bool is_lost(const void *device) {
    return ((const Gpu *)device)->lost;
}

// A driver may save the code that it has compiled only when it is closed.
static bool needs_closing(const void *device) {
    return ((const Gpu *)device)->has_unsaved_code;
}

const Backend vulkan_backend = {.list = vulkan_list,
                                .open = vulkan_open,
                                .describe = vulkan_describe,
                                .delivers_printf = delivers_printf,
                                .is_lost = is_lost,
                                .needs_closing = needs_closing,
                                .begin = begin,
                                .adopt = adopt,
                                .zero = vulkan_zero,
                                .write = vulkan_write,
                                .write_with = vulkan_write_with,
                                .dispatch = vulkan_dispatch,
                                .copy = vulkan_copy,
                                .swap = swap,
                                .undo_swaps = undo_swaps,
                                .read = vulkan_read,
                                .read_later = vulkan_read_later,
                                .view = vulkan_view,
                                .finish = vulkan_finish,
                                .time_commands = vulkan_time_commands,
                                .statistics = vulkan_statistics};
