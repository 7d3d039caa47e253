// What goes wrong without a word from the driver, and shows only in what the device leaves for the host:
// loops that were cut short, and indirect dispatches beyond the limit.
#include "internal.h"

#include <inttypes.h>

static void create_guards(Work *work) {
    const Plan *plan = work->program.plan;
    bool any = false;
    EACH (kernel, plan->kernels)
        any |= (*kernel)->guarded;
    if (!any)
        return;
    Buffer guards = create_host_buffer(work->arena, work->gpu, plan->all_steps.count * GUARD_STRIDE,
                                       VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    memset(guards.mapped, 0, guards.size);
    for (size_t index = 0; index < plan->all_steps.count; index++)
        ((uint32_t *)(guards.mapped + index * GUARD_STRIDE))[GUARD_TURNS] = 2;
    work->program.guards = guards;
}

void create_witnesses(Work *work) {
    create_guards(work);
    if (work->program.stages & VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT)
        work->program.indirect_counts = create_host_buffer(
            work->arena, work->gpu, sizeof(VkDispatchIndirectCommand) * 2 * BATCH_MAX_COMMANDS, 0);
}

static uint64_t counts_offset(const Work *work, const Batch *batch, size_t position) {
    return ((size_t)(batch - work->gpu->batches) * BATCH_MAX_COMMANDS + position) *
           sizeof(VkDispatchIndirectCommand);
}

void witness_indirect(Work *work, VkBuffer buffer, uint64_t offset) {
    const Batch *batch = work->current;
    VkBufferCopy region = {offset, counts_offset(work, batch, batch->step_count - 1),
                           sizeof(VkDispatchIndirectCommand)};
    vkCmdCopyBuffer(batch->commands, buffer, work->program.indirect_counts.handle, 1, &region);
}

static void check_indirect(const Work *work, const Step *step, uint64_t offset) {
    const Program *program = &work->program;
    const uint32_t *counts = (const uint32_t *)(program->indirect_counts.mapped + offset);
    for (size_t axis = 0; axis < 3; axis++)
        if (counts[axis] > program->most_groups[axis])
            fail(STATUS_DEVICE, step->span,
                 "\"%s\" asked for %" PRIu32
                 " workgroups in %s, but maxComputeWorkGroupCount[%zu] is %" PRIu64 " on %s",
                 step->dispatch.indirect->layout.name, counts[axis], step->title, axis,
                 program->most_groups[axis], work->gpu->info.name);
}

static void check_guard(const Work *work, const Step *step) {
    const uint32_t *guard = (const uint32_t *)(work->program.guards.mapped + step->index * GUARD_STRIDE);
    if (guard[GUARD_CUT] || guard[GUARD_STARTED] > guard[GUARD_FINISHED])
        fail(STATUS_DEVICE, step->span,
             "%s cut a loop short in %s, so the results would be wrong: this driver (%s) ends an "
             "invocation's loops after 65,535 turns in all. "
             "Use a current Mesa or another device, or spread the work over more invocations or "
             "dispatches",
             work->gpu->info.name, step->title, work->gpu->info.driver);
}

void check_witnesses(const Work *work, const Batch *batch) {
    for (size_t position = 0; position < batch->step_count; position++) {
        const Step *step = batch->steps[position];
        if (work->program.guards.mapped)
            check_guard(work, step);
        if (step->dispatch.indirect)
            check_indirect(work, step, counts_offset(work, batch, position));
    }
}
