// What a crash, a hang or a lost device is blamed on.
#include "internal.h"
#include "vkrun/signals.h"

#include <math.h>
#include <stdio.h>

enum { MOST_BLAMED = 4 };

const char *submission_title(const GpuWork *work, const Submission *submission) {
    const DeviceCommand *named[MOST_BLAMED];
    size_t count = 0;
    Text *text = work->blamed;
    text->size = 0;
    if (submission->compiles) {
        text_printf(text, "compiling %s", submission->compiles);
        return text_string(text);
    }
    for (size_t index = 0; index < submission->step_count; index++) {
        size_t known = 0;
        while (known < count && named[known] != submission->steps[index])
            known++;
        if (known == MOST_BLAMED) {
            text_add(text, " or a later one");
            break;
        }
        if (known < count)
            continue;
        text_printf(text, "%s%s", count ? " or " : "", submission->steps[index]->title);
        named[count++] = submission->steps[index];
    }
    return count ? text_string(text) : "moving data";
}

const char *likely_cause(const GpuWork *work, const Submission *submission) {
    const char *cause = "";
    for (size_t index = 0; index < submission->step_count; index++) {
        const DeviceCommand *step = submission->steps[index];
        if (step->action != DEVICE_DISPATCH)
            continue;
        if (work->workload->kernels.items[step->kernel].follows_addresses)
            return "; the usual cause is a wild address, which --sanitize finds";
        cause = "; either the driver is at fault or an index is out of range where Vulkan does not protect "
                "it, and "
                "--sanitize tells which";
    }
    return cause;
}

void blame_compiler(const GpuWork *work, const char *name) {
    work->blamed->size = 0;
    text_printf(work->blamed, "compiling %s; the code is valid SPIR-V, so the driver is at fault", name);
    crash_blame(text_string(work->blamed), NULL);
}

void blame_submission(const GpuWork *work, const Submission *submission) {
    if (submission->compiles)
        blame_compiler(work, submission->compiles);
    else
        crash_blame(submission_title(work, submission), likely_cause(work, submission));
}

double submission_patience(const GpuWork *work, const Submission *submission) {
    return submission->compiles ? compile_patience(work) : work->workload->timeout;
}

Sentence timeout_sentence(const char *subject, bool is_compiling, double seconds) {
    Sentence sentence;
    snprintf(sentence.text, sizeof sentence.text,
             is_compiling ? "the driver was still compiling %.1000s after %g s; %s"
                          : "%.1000s did not finish within the timeout of %g s; %s",
             subject, seconds, "if it needs longer, raise \"timeout\" or give --timeout");
    return sentence;
}

Sentence submission_timeout(const GpuWork *work, const Submission *submission) {
    return timeout_sentence(submission->compiles ? submission->compiles : submission_title(work, submission),
                            submission->compiles, submission_patience(work, submission));
}

void arm_alarm(double seconds, Sentence sentence) {
    hang_alarm((unsigned)MIN(ceil(seconds), INT32_MAX), sentence.text);
}
