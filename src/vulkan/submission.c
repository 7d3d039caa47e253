// Recording and submitting submissions of commands, and waiting for them.
#include "internal.h"
#include "vkrun/signals.h"
#include "vkrun/timing.h"

#include <inttypes.h>

#define FIRST_STAGING_SIZE (256 * KIB)

void create_submissions(Gpu *gpu) {
    Arena *arena = gpu->device_arena;
    Submission *submissions = NEW_ARRAY(arena, Submission, 2);
    for (Submission *submission = submissions; submission < submissions + 2; submission++) {
        VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                        .queueFamilyIndex = gpu->queue_family};
        CHECK(gpu, vkCreateCommandPool, gpu->device, &pool, NULL, &submission->pool);
        OWN(arena, gpu, COMMAND_POOL, submission->pool);
        VkCommandBufferAllocateInfo commands = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                .commandPool = submission->pool,
                                                .commandBufferCount = 1};
        CHECK(gpu, vkAllocateCommandBuffers, gpu->device, &commands, &submission->commands);
        CHECK(gpu, vkCreateFence, gpu->device,
              &(VkFenceCreateInfo){.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL, &submission->fence);
        OWN(arena, gpu, FENCE, submission->fence);
        submission->staging_arena = arena_new(arena);
    }
    gpu->submissions = submissions;
}

static Submission *other_submission(const GpuWork *work, const Submission *submission) {
    return &work->gpu->submissions[submission == work->gpu->submissions];
}

static VkResult await_fence(const GpuWork *work, const Submission *submission) {
    static const uint64_t slice_ns = 100000000;
    double timeout = submission_patience(work, submission);
    VkResult result = vkWaitForFences(work->gpu->device, 1, &submission->fence, VK_TRUE, slice_ns);
    while (result == VK_TIMEOUT &&
           (timeout == 0 || (double)(clock_ns() - submission->submitted_ns) < timeout * 1e9)) {
        if (progress_due())
            progress_show("running %s; %" PRIu64 " dispatches and copies done",
                          submission_title(work, submission), work->steps_done);
        result = vkWaitForFences(work->gpu->device, 1, &submission->fence, VK_TRUE, slice_ns);
    }
    return result;
}

static void await_submission(GpuWork *work, Submission *submission) {
    Gpu *gpu = work->gpu;
    if (!submission->running)
        return;
    VkResult result = await_fence(work, submission);
    uint64_t now = clock_ns();
    Span span = submission->step_count ? submission->steps[0]->span : NOWHERE;
    gpu->lost = result != VK_SUCCESS;
    if (result == VK_TIMEOUT)
        fail(STATUS_RUN, span, "%s", submission_timeout(work, submission).text);
    if (result == VK_ERROR_DEVICE_LOST)
        fail(STATUS_RUN, span,
             "the device was lost in %s, as when a dispatch outlasts the GPU's watchdog or makes a bad "
             "access%s",
             submission_title(work, submission), likely_cause(work, submission));
    check_result(gpu, result, "vkWaitForFences");
    // Layer 1.4.309 reports from a thread of its own, which waiting for the fence does not wait for.
    if (gpu->options.checks)
        CHECK(gpu, vkQueueWaitIdle, gpu->queue);
    submission->running = false;
    crash_blame(NULL, NULL);
    work->finished_serial = submission->serial;
    work->steps_done += submission->step_count;
    if (gpu->finding_count)
        validation_check(gpu, submission_title(work, submission));
    for (size_t position = 0; position < submission->step_count; position++) {
        check_guard(work, submission->steps[position]);
        check_indirect_counts(work, submission, position);
    }
    for (const LaterRead *read = submission->reads; read < submission->reads + submission->read_count; read++)
        memcpy(read->into, submission->staging.mapped + read->staged, read->size);
    work->reads_pending -= submission->read_count;
    learn_pace(work, submission, now - submission->submitted_ns);
    if (submission->timed && submission->step_count)
        read_timestamps(work, submission, now);
    if (submission->step_count && progress_due())
        progress_show("running %s; %" PRIu64 " dispatches and copies done",
                      submission_title(work, submission), work->steps_done);
}

static void memory_barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to,
                           VkAccessFlags access) {
    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                               .dstAccessMask = access};
    vkCmdPipelineBarrier(commands, from, to, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void record_barrier(GpuWork *work) {
    VkPipelineStageFlags stages = work->stages;
    VkAccessFlags access = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT |
                           VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT |
                           VK_ACCESS_TRANSFER_WRITE_BIT;
    memory_barrier(
        work->current->commands, stages, stages,
        access | (stages & VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT ? VK_ACCESS_INDIRECT_COMMAND_READ_BIT : 0U));
    hazards_clear(&work->hazards);
}

bool needs_barrier(const GpuWork *work, const Access *accesses, size_t count) {
    for (size_t index = 0; index < count; index++)
        if (hazard_exists(&work->hazards, accesses[index].hazard, accesses[index].writes))
            return true;
    return false;
}

void order_accesses(GpuWork *work, const Access *accesses, size_t count) {
    if (needs_barrier(work, accesses, count))
        record_barrier(work);
    for (size_t index = 0; index < count; index++)
        hazard_add(&work->hazards, accesses[index].hazard, accesses[index].writes);
}

void submit_current(GpuWork *work) {
    Gpu *gpu = work->gpu;
    Submission *submission = work->current;
    if (!submission->recording)
        return;
    memory_barrier(submission->commands, work->stages, VK_PIPELINE_STAGE_HOST_BIT,
                   VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    submission->recording = false;
    CHECK(gpu, vkEndCommandBuffer, submission->commands);
    await_submission(work, other_submission(work, submission));
    if (gpu->finding_count)
        validation_check(gpu, submission_title(work, submission));
    CHECK(gpu, vkResetFences, gpu->device, 1, &submission->fence);
    blame_submission(work, submission);
    submission->submitted_ns = clock_ns();
    // The validation layer waits for the device inside the submission, out of the timeout's reach.
    if (gpu->options.checks)
        arm_alarm(submission_patience(work, submission), submission_timeout(work, submission));
    VkResult result = vkQueueSubmit(gpu->queue, 1,
                                    &(VkSubmitInfo){.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                                    .commandBufferCount = 1,
                                                    .pCommandBuffers = &submission->commands},
                                    submission->fence);
    if (gpu->options.checks)
        hang_alarm(0, NULL);
    check_result(gpu, result, "vkQueueSubmit");
    submission->running = true;
    work->current = other_submission(work, submission);
}

static void begin_submission(GpuWork *work) {
    Gpu *gpu = work->gpu;
    Submission *submission = work->current;
    CHECK(gpu, vkResetCommandPool, gpu->device, submission->pool, 0);
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    CHECK(gpu, vkBeginCommandBuffer, submission->commands, &info);
    submission->recording = true;
    submission->serial = ++work->last_serial;
    submission->staged = submission->command_count = submission->step_count = submission->read_count = 0;
    submission->estimate_ns = 0;
    submission->compiles = NULL;
    submission->timed = work->report_time != NULL;
    work->bound = VK_NULL_HANDLE;
    // The job before may have written the same memory.
    if (submission->serial == 1)
        record_barrier(work);
}

VkCommandBuffer reserve_command(GpuWork *work, double estimate_ns) {
    const Submission *open = work->current;
    if (open->recording && (open->command_count == SUBMISSION_MAX_COMMANDS ||
                            (estimate_ns > 0 && open->estimate_ns > 0 &&
                             open->estimate_ns + estimate_ns > SUBMISSION_TARGET_NS)))
        submit_current(work);
    if (!work->current->recording)
        begin_submission(work);
    work->current->command_count++;
    work->current->estimate_ns += estimate_ns;
    return work->current->commands;
}

uint64_t reserve_staging(GpuWork *work, uint64_t size) {
    reserve_command(work, 0);
    if (work->current->staged && work->current->staged + size > work->current->staging.size) {
        submit_current(work);
        reserve_command(work, 0);
    }
    Submission *submission = work->current;
    if (size > submission->staging.size) {
        submission->staging.size = 0;
        arena_reset(submission->staging_arena);
        // With room for twice as much, a stream's record goes in and its result comes out in one submission.
        submission->staging =
            create_host_buffer(submission->staging_arena, work->gpu,
                               MAX(size, MIN(round_up(2 * size, FIRST_STAGING_SIZE), STAGING_SIZE)),
                               VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT);
        submission->staging_serial = ++work->gpu->staging_buffers;
    }
    uint64_t offset = submission->staged;
    submission->staged += round_up(size, STAGING_ALIGNMENT);
    return offset;
}

void vulkan_finish(void *handle) {
    GpuWork *work = handle;
    submit_current(work);
    await_submission(work, other_submission(work, work->current));
    if (work->reads_pending)
        fail(STATUS_RUN, NOWHERE, "results were lost with a submission that failed");
}

void abandon_submissions(void *argument) {
    GpuWork *work = argument;
    Gpu *gpu = work->gpu;
    for (Submission *submission = gpu->submissions; submission < gpu->submissions + 2 && !gpu->lost;
         submission++) {
        gpu->lost = submission->running && await_fence(work, submission) != VK_SUCCESS;
        submission->running = submission->recording = false;
    }
    crash_blame(NULL, NULL);
    gpu->finding_count = gpu->findings->size = 0;
}

void vulkan_rest(void *device) {
    Submission *submissions = ((Gpu *)device)->submissions;
    for (size_t index = 0; submissions && index < 2; index++) {
        if (submissions[index].staging.size <= FIRST_STAGING_SIZE)
            continue;
        submissions[index].staging.size = 0;
        arena_reset(submissions[index].staging_arena);
    }
}
