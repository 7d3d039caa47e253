// Recording and submitting batches of commands, and waiting for them.
#include "internal.h"
#include "vkrun/signals.h"
#include "vkrun/timing.h"

#include <inttypes.h>
#include <math.h>

#define FIRST_STAGING_SIZE (256 * KIB)
enum { MOST_BLAMED = 4 };

void create_batches(Gpu *gpu) {
    Arena *arena = gpu->device_arena;
    Batch *batches = NEW_ARRAY(arena, Batch, 2);
    for (Batch *batch = batches; batch < batches + 2; batch++) {
        VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                        .queueFamilyIndex = gpu->queue_family};
        CHECK(gpu, vkCreateCommandPool, gpu->device, &pool, NULL, &batch->pool);
        OWN(arena, gpu, COMMAND_POOL, batch->pool);
        VkCommandBufferAllocateInfo commands = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                .commandPool = batch->pool,
                                                .commandBufferCount = 1};
        CHECK(gpu, vkAllocateCommandBuffers, gpu->device, &commands, &batch->commands);
        CHECK(gpu, vkCreateFence, gpu->device,
              &(VkFenceCreateInfo){.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL, &batch->fence);
        OWN(arena, gpu, FENCE, batch->fence);
        batch->staging_arena = arena_new(arena);
    }
    gpu->batches = batches;
}

static Batch *other_batch(const Work *work, const Batch *batch) {
    return &work->gpu->batches[batch == work->gpu->batches];
}

// The steps of a batch, for a message.
static const char *blame(const Work *work, const Batch *batch) {
    const Step *named[MOST_BLAMED];
    size_t count = 0;
    Text *text = work->blamed;
    text->size = 0;
    for (size_t index = 0; index < batch->step_count; index++) {
        size_t known = 0;
        while (known < count && named[known] != batch->steps[index])
            known++;
        if (known == MOST_BLAMED) {
            text_add(text, " or a later one");
            break;
        }
        if (known < count)
            continue;
        text_printf(text, "%s%s", count ? " or " : "", batch->steps[index]->title);
        named[count++] = batch->steps[index];
    }
    return count ? text_string(text) : "moving data";
}

static VkResult await_fence(const Work *work, const Batch *batch) {
    static const uint64_t slice_ns = 100000000;
    double timeout = work->program.plan->timeout;
    VkResult result = vkWaitForFences(work->gpu->device, 1, &batch->fence, VK_TRUE, slice_ns);
    while (result == VK_TIMEOUT &&
           (timeout == 0 || (double)(clock_ns() - batch->submitted_ns) < timeout * 1e9)) {
        if (progress_due())
            progress_show("running %s; %" PRIu64 " dispatches and copies done", blame(work, batch),
                          work->steps_done);
        result = vkWaitForFences(work->gpu->device, 1, &batch->fence, VK_TRUE, slice_ns);
    }
    return result;
}

static void batch_wait(Work *work, Batch *batch) {
    Gpu *gpu = work->gpu;
    if (!batch->running)
        return;
    VkResult result = await_fence(work, batch);
    uint64_t now = clock_ns();
    Span span = batch->step_count ? batch->steps[0]->span : NOWHERE;
    gpu->lost = result != VK_SUCCESS;
    if (result == VK_TIMEOUT)
        fail(STATUS_RUN, span,
             "%s did not finish within the timeout of %g s; if it needs longer, raise \"timeout\" or give "
             "--timeout",
             blame(work, batch), work->program.plan->timeout);
    if (result == VK_ERROR_DEVICE_LOST)
        fail(STATUS_RUN, span,
             "the device was lost in %s; the usual causes are a wild address, and a dispatch that outlasts "
             "the GPU's watchdog",
             blame(work, batch));
    check_result(gpu, result, "vkWaitForFences");
    // Layer 1.4.309 reports from a thread of its own, which waiting for the fence does not wait for.
    if (gpu->options.checks)
        CHECK(gpu, vkQueueWaitIdle, gpu->queue);
    batch->running = false;
    crash_blame(NULL, NULL);
    work->finished_serial = batch->serial;
    work->steps_done += batch->step_count;
    if (gpu->finding_count)
        validation_check(gpu, blame(work, batch));
    check_witnesses(work, batch);
    learn_pace(work, batch, now - batch->submitted_ns);
    if (batch->timed && batch->step_count)
        read_timestamps(work, batch, now);
    if (batch->step_count && progress_due())
        progress_show("running %s; %" PRIu64 " dispatches and copies done", blame(work, batch),
                      work->steps_done);
}

static void memory_barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to,
                           VkAccessFlags access) {
    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                               .dstAccessMask = access};
    vkCmdPipelineBarrier(commands, from, to, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void record_barrier(Work *work) {
    VkPipelineStageFlags stages = work->program.stages;
    VkAccessFlags access = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT |
                           VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT |
                           VK_ACCESS_TRANSFER_WRITE_BIT;
    memory_barrier(
        work->current->commands, stages, stages,
        access | (stages & VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT ? VK_ACCESS_INDIRECT_COMMAND_READ_BIT : 0U));
    hazards_clear(&work->hazards);
}

void order_accesses(Work *work, const Access *accesses, size_t count) {
    bool needs_barrier = false;
    for (size_t index = 0; index < count; index++)
        needs_barrier |= hazard_exists(&work->hazards, accesses[index].hazard, accesses[index].writes);
    if (needs_barrier)
        record_barrier(work);
    for (size_t index = 0; index < count; index++)
        hazard_note(&work->hazards, accesses[index].hazard, accesses[index].writes);
}

void batch_submit(Work *work) {
    Gpu *gpu = work->gpu;
    Batch *batch = work->current;
    if (!batch->recording)
        return;
    memory_barrier(batch->commands, work->program.stages, VK_PIPELINE_STAGE_HOST_BIT,
                   VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    batch->recording = false;
    CHECK(gpu, vkEndCommandBuffer, batch->commands);
    batch_wait(work, other_batch(work, batch));
    if (gpu->finding_count)
        validation_check(gpu, blame(work, batch));
    CHECK(gpu, vkResetFences, gpu->device, 1, &batch->fence);
    crash_blame(blame(work, batch),
                batch->step_count ? "; the usual causes are a wild address, and shared memory out of range"
                                  : NULL);
    batch->submitted_ns = clock_ns();
    // The validation layer waits for the device inside the submission, out of the timeout's reach.
    hang_alarm(gpu->options.checks ? (unsigned)MIN(ceil(work->program.plan->timeout), INT32_MAX) : 0);
    VkResult result = vkQueueSubmit(gpu->queue, 1,
                                    &(VkSubmitInfo){.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                                    .commandBufferCount = 1,
                                                    .pCommandBuffers = &batch->commands},
                                    batch->fence);
    hang_alarm(0);
    check_result(gpu, result, "vkQueueSubmit");
    batch->running = true;
    work->current = other_batch(work, batch);
}

static void begin_batch(Work *work) {
    Gpu *gpu = work->gpu;
    Batch *batch = work->current;
    CHECK(gpu, vkResetCommandPool, gpu->device, batch->pool, 0);
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    CHECK(gpu, vkBeginCommandBuffer, batch->commands, &info);
    batch->recording = true;
    batch->serial = ++work->last_serial;
    batch->staged = batch->command_count = batch->step_count = 0;
    batch->estimate_ns = 0;
    batch->timed = work->report_time != NULL;
    work->bound = VK_NULL_HANDLE;
    // The job before may have written the same memory.
    if (batch->serial == 1)
        record_barrier(work);
}

VkCommandBuffer batch_reserve(Work *work, double estimate_ns) {
    const Batch *open = work->current;
    if (open->recording &&
        (open->command_count == BATCH_MAX_COMMANDS ||
         (estimate_ns > 0 && open->estimate_ns > 0 && open->estimate_ns + estimate_ns > BATCH_TARGET_NS)))
        batch_submit(work);
    if (!work->current->recording)
        begin_batch(work);
    work->current->command_count++;
    work->current->estimate_ns += estimate_ns;
    return work->current->commands;
}

uint64_t batch_stage(Work *work, uint64_t size) {
    batch_reserve(work, 0);
    if (work->current->staged && work->current->staged + size > work->current->staging.size) {
        batch_submit(work);
        batch_reserve(work, 0);
    }
    Batch *batch = work->current;
    if (size > batch->staging.size) {
        batch->staging.size = 0;
        arena_reset(batch->staging_arena);
        // With room for twice as much, a stream's record goes in and its result comes out in one batch.
        batch->staging = create_host_buffer(
            batch->staging_arena, work->gpu,
            MAX(FIRST_STAGING_SIZE, MIN(round_up(2 * size, FIRST_STAGING_SIZE), STAGING_SIZE)), 0);
    }
    uint64_t offset = batch->staged;
    batch->staged += round_up(size, 64);
    return offset;
}

void work_finish(Work *work) {
    batch_submit(work);
    batch_wait(work, other_batch(work, work->current));
    progress_clear();
}

void batch_abandon(void *argument) {
    Work *work = argument;
    Gpu *gpu = work->gpu;
    for (Batch *batch = gpu->batches; batch < gpu->batches + 2 && !gpu->lost; batch++) {
        gpu->lost = batch->running && await_fence(work, batch) != VK_SUCCESS;
        batch->running = batch->recording = false;
    }
    crash_blame(NULL, NULL);
    gpu->finding_count = gpu->findings->size = 0;
}
