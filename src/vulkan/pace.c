// How long commands will take, which sizes the submissions: long enough that submitting costs nothing, and
// far too short for a GPU's watchdog or the job's timeout. Work of unknown cost goes alone.
#include "internal.h"

#include <math.h>

// A cost may be found too high only by this much at a time, since the next turn may be a heavier one.
#define FASTEST_GROWTH 16.0
// As slow as a CPU device copies.
#define COPY_NS_PER_BYTE 0.25
// In a workload of few steps each is measured by itself, which also tells which of them crashed or hung.
enum { FEW_STEPS = 64, ASSUMED_INDIRECT_GROUPS = 1024 };

static size_t pace_index(const GpuWork *work, const DeviceCommand *step) {
    return work->workload->commands.count <= FEW_STEPS ? command_index(work, step) : step->kernel;
}

double dispatch_size(const DeviceCommand *step, const Launch *launch) {
    return step->indirect != NO_RESOURCE
               ? ASSUMED_INDIRECT_GROUPS
               : (double)launch->groups[0] * (double)launch->groups[1] * (double)launch->groups[2];
}

double step_estimate(GpuWork *work, const DeviceCommand *step, double size) {
    if (step->action != DEVICE_DISPATCH)
        return COPY_NS_PER_BYTE * size;
    // The validation layer has a buffer for each dispatch in a submission, and its findings should name one
    // step.
    if (work->gpu->options.checks)
        return SUBMISSION_TARGET_NS;
    double *cost = &work->group_cost_ns[pace_index(work, step)];
    if (*cost == 0)
        *cost = SUBMISSION_TARGET_NS / size;
    return *cost * size;
}

// The submission is estimated anew, because the one before it has corrected the costs since it was recorded.
// Correcting them twice for one error would make them swing ever wider.
void learn_pace(GpuWork *work, const Submission *submission, uint64_t elapsed_ns) {
    double estimate_ns = 0;
    for (size_t index = 0; index < submission->step_count; index++)
        estimate_ns += step_estimate(work, submission->steps[index], submission->sizes[index]);
    for (size_t index = 0; index < submission->step_count; index++) {
        if (submission->steps[index]->action != DEVICE_DISPATCH)
            continue;
        size_t pace = pace_index(work, submission->steps[index]);
        if (work->cost_submission[pace] != submission->serial)
            work->group_cost_ns[pace] *= fmax((double)elapsed_ns / estimate_ns, 1 / FASTEST_GROWTH);
        work->cost_submission[pace] = submission->serial;
    }
}
