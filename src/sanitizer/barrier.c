// The check `barrier`. The simulator reconverges all lanes that can meet, so one that is missing at a barrier
// has finished, or is on its way to another barrier or another turn of this one.
#include "internal.h"

void report_barrier(Sanitizer *sanitizer, const Op *op, Lanes lanes) {
    Text *text = finding_begin(sanitizer, CHECK_BARRIER, op->line, NULL, MOST_LANES + 1);
    if (!text)
        return;
    const Program *program = sanitizer->now.program;
    uint32_t missing = 0;
    while (missing < lanes.count && lanes.items[missing] == missing)
        missing++;
    text_printf(text, "only %u of the %u invocations of a workgroup reach this barrier together", lanes.count,
                program->lanes);
    finding_place(sanitizer, "reached", lanes.items[0]);
    text_printf(text, "  not by %s, which has returned, or has taken another branch or turn\n",
                invocation_name(sanitizer->scratch, program, missing, NULL));
}
