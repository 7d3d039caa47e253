// Device timestamps around steps, on the host's clock.
#include "vkrun/timing.h"
#include "internal.h"

static void calibrate(GpuWork *work) {
    Gpu *gpu = work->gpu;
    if (!strings_contain(&gpu->extensions, VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME))
        return;
    // The device's clock is read between two readings of the host's, which any driver can do.
    VkCalibratedTimestampInfoEXT info = {.sType = VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT,
                                         .timeDomain = VK_TIME_DOMAIN_DEVICE_EXT};
    PFN_vkGetCalibratedTimestampsEXT read =
        (PFN_vkGetCalibratedTimestampsEXT)vkGetDeviceProcAddr(gpu->device, "vkGetCalibratedTimestampsEXT");
    uint64_t deviation = 0;
    uint64_t before = clock_ns();
    work->calibrated = read(gpu->device, 1, &info, &work->anchor_ticks, &deviation) == VK_SUCCESS;
    work->anchor_ns = before + (clock_ns() - before) / 2;
}

void vulkan_time_commands(void *handle, ReportTime *report, void *context) {
    GpuWork *work = handle;
    Gpu *gpu = work->gpu;
    if (gpu->info.queues.items[gpu->queue_family].timestamp_bits == 0)
        fail(STATUS_DEVICE, NOWHERE, "timing needs timestamps, which the compute queue of %s does not have",
             gpu->info.name);
    vulkan_finish(work);
    for (Submission *submission = gpu->submissions; submission < gpu->submissions + 2; submission++) {
        VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                      .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                      .queryCount = 2 * SUBMISSION_MAX_COMMANDS};
        CHECK(gpu, vkCreateQueryPool, gpu->device, &info, NULL, &submission->queries);
        OWN(work->arena, gpu, QUERY_POOL, submission->queries);
    }
    work->ticks = NEW_ARRAY(work->arena, uint64_t, 2 * (size_t)SUBMISSION_MAX_COMMANDS);
    work->report_time = report;
    work->report_context = context;
    calibrate(work);
}

void step_begin(GpuWork *work, const DeviceCommand *step, double size) {
    Submission *submission = work->current;
    uint32_t query = 2 * (uint32_t)submission->step_count;
    submission->sizes[submission->step_count] = size;
    submission->steps[submission->step_count++] = step;
    if (!submission->timed)
        return;
    vkCmdResetQueryPool(submission->commands, submission->queries, query, 2);
    // Steps that could overlap would each be charged for the other.
    record_barrier(work);
    vkCmdWriteTimestamp(submission->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, submission->queries,
                        query);
}

void step_end(GpuWork *work) {
    const Submission *submission = work->current;
    if (submission->timed)
        vkCmdWriteTimestamp(submission->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, submission->queries,
                            2 * (uint32_t)submission->step_count - 1);
}

// The counter wraps at its valid bits, so a difference is taken in as many.
static int64_t nanoseconds_between(const GpuWork *work, uint64_t from, uint64_t to) {
    const DeviceInfo *info = &work->gpu->info;
    unsigned unused = 64 - info->queues.items[work->gpu->queue_family].timestamp_bits;
    int64_t ticks = (int64_t)((to - from) << unused) >> unused;
    return (int64_t)((double)ticks * real_of(device_property(info, "timestampPeriod")->values[0]));
}

void read_timestamps(GpuWork *work, const Submission *submission, uint64_t finished_ns) {
    uint32_t count = 2 * (uint32_t)submission->step_count;
    CHECK(work->gpu, vkGetQueryPoolResults, work->gpu->device, submission->queries, 0, count,
          count * sizeof(uint64_t), work->ticks, sizeof(uint64_t),
          VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    // Without calibration, the last step is taken to have ended when the host learnt of it.
    if (!work->calibrated) {
        work->anchor_ticks = work->ticks[count - 1];
        work->anchor_ns = finished_ns;
    }
    for (size_t index = 0; index < submission->step_count; index++) {
        const uint64_t *pair = &work->ticks[2 * index];
        uint64_t start = work->anchor_ns + (uint64_t)nanoseconds_between(work, work->anchor_ticks, pair[0]);
        work->report_time(work->report_context, command_index(work, submission->steps[index]), start,
                          start + (uint64_t)MAX(nanoseconds_between(work, pair[0], pair[1]), 1));
    }
}
