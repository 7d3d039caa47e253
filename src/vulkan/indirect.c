// Indirect dispatches. Drivers do not check their counts against the limit.
#include "internal.h"

#include <inttypes.h>

void create_indirect_counts(GpuWork *work) {
    if (work->stages & VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT)
        work->indirect_counts = create_host_buffer(
            work->arena, work->gpu, sizeof(VkDispatchIndirectCommand) * 2 * SUBMISSION_MAX_COMMANDS, 0);
}

static uint64_t counts_offset(const GpuWork *work, const Submission *submission, size_t position) {
    return ((size_t)(submission - work->gpu->submissions) * SUBMISSION_MAX_COMMANDS + position) *
           sizeof(VkDispatchIndirectCommand);
}

void keep_indirect_counts(GpuWork *work, VkBuffer buffer, uint64_t offset) {
    const Submission *submission = work->current;
    VkBufferCopy region = {offset, counts_offset(work, submission, submission->step_count - 1),
                           sizeof(VkDispatchIndirectCommand)};
    vkCmdCopyBuffer(submission->commands, buffer, work->indirect_counts.handle, 1, &region);
}

void check_indirect_counts(const GpuWork *work, const Submission *submission, size_t position) {
    const DeviceCommand *step = submission->steps[position];
    if (step->indirect == NO_RESOURCE)
        return;
    const uint32_t *counts =
        (const uint32_t *)(work->indirect_counts.mapped + counts_offset(work, submission, position));
    for (size_t axis = 0; axis < 3; axis++)
        if (counts[axis] > work->most_groups[axis])
            fail(STATUS_DEVICE, step->span,
                 "\"%s\" asked for %" PRIu32
                 " workgroups in %s, but maxComputeWorkGroupCount[%zu] is %" PRIu64 " on %s",
                 work->workload->resources.items[step->indirect].name, counts[axis], step->title, axis,
                 work->most_groups[axis], work->gpu->info.name);
}
