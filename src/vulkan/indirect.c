// Indirect dispatches. Counts beyond maxComputeWorkGroupCount are undefined behaviour that no driver checks
// for. So a dispatch takes its counts from a copy, which a small kernel has emptied if they were too large.
// The host gets a second copy, from which it reports that afterwards.
#include "internal.h"

// The buffer has the three counts, and then their three limits.
enum { CHECKED_COUNTS_SIZE = 2 * sizeof(VkDispatchIndirectCommand) };

#define WITHIN_LIMIT(axis, count)                                                                            \
    "%count_at_" axis " = OpAccessChain %word_pointer %buffer %zero " count "\n"                             \
    "%limit_index_" axis " = OpIAdd %uint %three " count "\n"                                                \
    "%limit_at_" axis " = OpAccessChain %word_pointer %buffer %zero %limit_index_" axis "\n"                 \
    "%count_" axis " = OpLoad %uint %count_at_" axis "\n"                                                    \
    "%limit_" axis " = OpLoad %uint %limit_at_" axis "\n"                                                    \
    "%fits_" axis " = OpULessThanEqual %bool %count_" axis " %limit_" axis "\n"                              \
    "%kept_" axis " = OpSelect %uint %fits_" axis " %count_" axis " %zero\n"                                 \
    "OpStore %count_at_" axis " %kept_" axis "\n"

static const char check_text[] = "%start = OpLabel\n" WITHIN_LIMIT("x", "%zero") WITHIN_LIMIT("y", "%one")
    WITHIN_LIMIT("z", "%two") "OpReturn\nOpFunctionEnd\n";

void prepare_indirect(GpuWork *work) {
    if (!(work->stages & VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT) || work->count_check.kernel)
        return;
    Arena *arena = work->arena;
    DeviceKernel kernel = own_kernel(arena, "the check of indirect counts", check_text);
    work->count_check.kernel = arena_copy(arena, &kernel, sizeof kernel);
    load_kernels(work, &work->count_check, 1);
    work->indirect_counts = create_host_buffer(
        arena, work->gpu, sizeof(VkDispatchIndirectCommand) * 2 * SUBMISSION_MAX_COMMANDS, 0);
    uint32_t words[CHECKED_COUNTS_SIZE / 4] = {0};
    for (size_t axis = 0; axis < 3; axis++)
        words[3 + axis] = (uint32_t)work->most_groups[axis];
    static const DeviceResource counts = {.name = "the indirect counts", .bytes = CHECKED_COUNTS_SIZE};
    work->storages[work->checked_counts] = create_storage(&work->allocator, &counts, work->checked_counts);
    vulkan_write(work, work->checked_counts, (Blob){.data = (const uint8_t *)words, .size = sizeof words});
}

static uint64_t counts_offset(const GpuWork *work, const Submission *submission, size_t position) {
    return ((size_t)(submission - work->gpu->submissions) * SUBMISSION_MAX_COMMANDS + position) *
           sizeof(VkDispatchIndirectCommand);
}

void record_count_check(GpuWork *work, const DeviceCommand *step) {
    const Submission *submission = work->current;
    VkBuffer source = work->storage_of[step->indirect]->buffer.handle;
    VkBufferCopy region = {step->indirect_offset, 0, sizeof(VkDispatchIndirectCommand)};
    Access accesses[] = {access_of(work, work->checked_counts, true), access_of(work, step->indirect, false)};
    order_accesses(work, accesses, 2);
    vkCmdCopyBuffer(submission->commands, source, work->storage_of[work->checked_counts]->buffer.handle, 1,
                    &region);
    region.dstOffset = counts_offset(work, submission, submission->step_count);
    vkCmdCopyBuffer(submission->commands, source, work->indirect_counts.handle, 1, &region);
    DeviceDescriptor counts = {.resource = work->checked_counts, .bytes = CHECKED_COUNTS_SIZE};
    bind_kernel(work, &work->count_check, &(DeviceCommand){.descriptors = {&counts, 1, 1}}, NULL);
    order_accesses(work, accesses, 1);
    vkCmdDispatch(submission->commands, 1, 1, 1);
}

void check_indirect_counts(const GpuWork *work, const Submission *submission, size_t position) {
    const DeviceCommand *step = submission->steps[position];
    if (step->indirect == NO_RESOURCE)
        return;
    const uint32_t *counts =
        (const uint32_t *)(work->indirect_counts.mapped + counts_offset(work, submission, position));
    for (size_t axis = 0; axis < 3; axis++)
        if (counts[axis] > work->most_groups[axis])
            device_refuse_count(&work->gpu->info, step->span, step->title,
                                work->workload->resources.items[step->indirect].name, axis, counts[axis]);
}
