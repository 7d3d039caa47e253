// Recording dispatches.
#include "internal.h"

static Access access_of(GpuWork *work, uint32_t resource, bool writes) {
    Storage *storage = work->storage_of[resource];
    storage->last_submission = work->current->serial;
    return (Access){storage->image ? storage->image_hazard : storage->buffer_hazard, writes};
}

static void order_dispatch(GpuWork *work, const DeviceCommand *step) {
    size_t count = 0;
    EACH (descriptor, step->descriptors)
        if (descriptor->resource != NO_RESOURCE)
            work->accesses[count++] = access_of(work, descriptor->resource, descriptor->may_write);
    if (step->indirect != NO_RESOURCE)
        work->accesses[count++] = access_of(work, step->indirect, false);
    if (work->workload->kernels.items[step->kernel].follows_addresses)
        work->accesses[count++] = (Access){2 * work->storage_count, true};
    order_accesses(work, work->accesses, count);
}

static void record_groups(VkCommandBuffer commands, const uint64_t groups[3], const uint64_t most[3]) {
    for (uint64_t z = 0; z < groups[2]; z += most[2])
        for (uint64_t y = 0; y < groups[1]; y += most[1])
            for (uint64_t x = 0; x < groups[0]; x += most[0])
                vkCmdDispatchBase(
                    commands, (uint32_t)x, (uint32_t)y, (uint32_t)z, (uint32_t)MIN(most[0], groups[0] - x),
                    (uint32_t)MIN(most[1], groups[1] - y), (uint32_t)MIN(most[2], groups[2] - z));
}

// The copy is an access of its own, since the dispatch may write over its counts.
static void keep_counts(GpuWork *work, const DeviceCommand *step) {
    Access read = access_of(work, step->indirect, false);
    order_accesses(work, &read, 1);
    keep_indirect_counts(work, work->storage_of[step->indirect]->buffer.handle, step->indirect_offset);
}

void vulkan_dispatch(void *handle, uint32_t command, const Launch *launch) {
    GpuWork *work = handle;
    const DeviceCommand *step = &work->workload->commands.items[command];
    const DeviceKernel *kernel = &work->workload->kernels.items[step->kernel];
    const Pipeline *pipeline = work->pipelines[step->kernel];
    bool is_indirect = step->indirect != NO_RESOURCE;
    if (!is_indirect && (!launch->groups[0] || !launch->groups[1] || !launch->groups[2]))
        return;
    double size = dispatch_size(step, launch);
    VkCommandBuffer commands = reserve_command(work, step_estimate(work, step, size));
    if (work->bound != pipeline->handle)
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
    work->bound = pipeline->handle;
    if (pipeline->sets)
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0, pipeline->sets,
                                descriptor_sets(work, step), 0, NULL);
    if (kernel->push_bytes)
        vkCmdPushConstants(commands, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, kernel->push_bytes,
                           launch->push);
    step_begin(work, step, size);
    if (is_indirect)
        keep_counts(work, step);
    order_dispatch(work, step);
    if (is_indirect)
        vkCmdDispatchIndirect(commands, work->storage_of[step->indirect]->buffer.handle,
                              step->indirect_offset);
    else
        record_groups(commands, launch->groups, work->most_groups);
    step_end(work);
}
