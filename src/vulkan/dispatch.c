// Recording dispatches: whole, indirect, or in pieces where they pass maxComputeWorkGroupCount.
#include "internal.h"
#include "vkrun/spirv.h"

#include <inttypes.h>

// Enough for 2^32 workgroups along one axis.
#define MOST_PIECES ((uint64_t)1 << 17)
enum { MOST_OVERLAPPING = 8, MOST_OVERLAPPING_GROUPS = 256 };

Access access_of(GpuWork *work, uint32_t resource, bool writes) {
    Storage *storage = work->storage_of[resource];
    storage->last_submission = work->current->serial;
    return (Access){storage->image ? storage->image_hazard : storage->buffer_hazard, writes};
}

// Fills in the work's room for accesses, and gives their number.
static size_t list_accesses(GpuWork *work, const LoadedKernel *loaded, const DeviceCommand *step) {
    size_t count = 0;
    EACH (descriptor, step->descriptors)
        if (descriptor->resource != NO_RESOURCE)
            work->accesses[count++] = access_of(work, descriptor->resource, descriptor->may_write);
    if (step->indirect != NO_RESOURCE)
        work->accesses[count++] = access_of(work, work->checked_counts, false);
    if (loaded->kernel->follows_addresses)
        work->accesses[count++] = (Access){ADDRESSED_HAZARD, true};
    return count;
}

// A long dispatch would have a submission to itself, and one of few workgroups would then leave most of a GPU
// idle. So a few of those that need no barrier between them go together, and run side by side.
static bool can_overlap(GpuWork *work, const LoadedKernel *loaded, const DeviceCommand *step, double size) {
    const Submission *open = work->current;
    if (work->gpu->info.type == DEVICE_CPU || work->gpu->options.checks || !open->recording || open->timed ||
        open->step_count == 0 || open->step_count >= MOST_OVERLAPPING)
        return false;
    for (size_t index = 0; index < open->step_count; index++)
        size += open->sizes[index];
    return size <= MOST_OVERLAPPING_GROUPS &&
           !needs_barrier(work, work->accesses, list_accesses(work, loaded, step));
}

// `offsets` is where a piece's offsets lie in the staging buffer.
static void bind_sets(GpuWork *work, LoadedKernel *loaded, const DeviceCommand *step, uint32_t offsets) {
    const Pipeline *pipeline = loaded->pipeline;
    if (pipeline->sets)
        vkCmdBindDescriptorSets(work->current->commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0,
                                pipeline->sets, descriptor_sets(work, loaded, step), loaded->is_split,
                                &offsets);
}

void bind_kernel(GpuWork *work, LoadedKernel *loaded, const DeviceCommand *step, const uint8_t *push) {
    VkCommandBuffer commands = work->current->commands;
    const Pipeline *pipeline = loaded->pipeline;
    if (work->bound != pipeline->handle)
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
    work->bound = pipeline->handle;
    bind_sets(work, loaded, step, 0);
    if (loaded->kernel->push_bytes)
        vkCmdPushConstants(commands, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                           loaded->kernel->push_bytes, push);
}

// lavapipe compiles a pipeline when it is first dispatched, even with no workgroups. Such a dispatch goes
// ahead by itself, so that a slow or crashing compiler is not taken for a slow or crashing shader.
static void have_compiled(GpuWork *work, LoadedKernel *loaded, const DeviceCommand *step,
                          const uint8_t *push) {
    if (loaded->pipeline->was_dispatched || work->gpu->info.type != DEVICE_CPU)
        return;
    if (work->current->step_count)
        submit_current(work);
    reserve_staging(work, loaded->is_split ? STAGING_ALIGNMENT : 0);
    bind_kernel(work, loaded, step, push);
    vkCmdDispatch(work->current->commands, 0, 0, 0);
    work->current->compiles = loaded->kernel->name;
    loaded->pipeline->was_dispatched = true;
    submit_current(work);
}

static uint64_t count_pieces(const GpuWork *work, const DeviceCommand *step, const uint64_t groups[3]) {
    uint64_t pieces = 1;
    for (size_t axis = 0; axis < 3; axis++)
        pieces = saturating_mul(pieces, ceil_div(groups[axis], work->most_groups[axis]));
    if (pieces > MOST_PIECES)
        fail(STATUS_DEVICE, step->span,
             "%s needs %" PRIu64 " by %" PRIu64 " by %" PRIu64
             " workgroups, which maxComputeWorkGroupCount on %s would split into more "
             "than the limit of %" PRIu64 " dispatches",
             step->title, groups[0], groups[1], groups[2], work->gpu->info.name, MOST_PIECES);
    return pieces;
}

// Piece k has its offsets at `staged` plus k times STAGING_ALIGNMENT.
static void record_pieces(GpuWork *work, LoadedKernel *loaded, const DeviceCommand *step,
                          const uint64_t groups[3], uint64_t pieces, uint64_t staged) {
    for (uint64_t piece = 0; piece < pieces; piece++, staged += STAGING_ALIGNMENT) {
        uint32_t(*offsets)[4] = (uint32_t(*)[4])(work->current->staging.mapped + staged);
        uint32_t counts[3];
        uint64_t rest = piece;
        for (size_t axis = 0; axis < 3; axis++) {
            uint64_t most = work->most_groups[axis];
            uint64_t base = rest % ceil_div(groups[axis], most) * most;
            rest /= ceil_div(groups[axis], most);
            counts[axis] = (uint32_t)MIN(most, groups[axis] - base);
            offsets[SPLIT_WORKGROUP_ID][axis] = (uint32_t)base;
            offsets[SPLIT_GLOBAL_ID][axis] = (uint32_t)(base * loaded->kernel->local_size[axis]);
            offsets[SPLIT_WORKGROUP_COUNT][axis] = (uint32_t)(groups[axis] - counts[axis]);
        }
        bind_sets(work, loaded, step, (uint32_t)staged);
        vkCmdDispatch(work->current->commands, counts[0], counts[1], counts[2]);
    }
}

void vulkan_dispatch(void *handle, uint32_t command, const Launch *launch) {
    GpuWork *work = handle;
    const DeviceCommand *step = &work->workload->commands.items[command];
    const uint64_t *groups = launch->groups;
    bool is_indirect = step->indirect != NO_RESOURCE;
    uint64_t pieces = is_indirect ? 1 : count_pieces(work, step, groups);
    if (pieces == 0)
        return;
    LoadedKernel *loaded = pieces > 1 ? split_kernel(work, step->kernel) : &work->kernels[step->kernel];
    have_compiled(work, loaded, step, launch->push);
    double size = dispatch_size(step, launch);
    reserve_command(work, can_overlap(work, loaded, step, size) ? 0 : step_estimate(work, step, size));
    uint64_t staged = pieces > 1 ? reserve_staging(work, pieces * STAGING_ALIGNMENT) : 0;
    if (is_indirect)
        record_count_check(work, step);
    bind_kernel(work, loaded, step, launch->push);
    step_begin(work, step, size);
    order_accesses(work, work->accesses, list_accesses(work, loaded, step));
    if (is_indirect)
        vkCmdDispatchIndirect(work->current->commands, work->storage_of[work->checked_counts]->buffer.handle,
                              0);
    else if (pieces > 1)
        record_pieces(work, loaded, step, groups, pieces, staged);
    else
        vkCmdDispatch(work->current->commands, (uint32_t)groups[0], (uint32_t)groups[1], (uint32_t)groups[2]);
    step_end(work);
}
