// vkrun debug.
#include "cli.h"

#include <inttypes.h>
#include <stdlib.h>

static void read_invocation(const char *text, uint64_t axes[3]) {
    const char *at = text + (*text == '(');
    for (size_t axis = 0; axis < 3 && is_digit(*at); axis++) {
        char *end = NULL;
        axes[axis] = strtoull(at, &end, 10);
        at = end + (axis < 2 && *end == ',' ? 1 + strspn(end + 1, " ") : 0);
        if (at == end && (!*at || (*text == '(' && same_string(at, ")"))))
            return;
    }
    refuse(NOWHERE, "--invocation takes the global invocation as X, X,Y or X,Y,Z, not \"%s\"", text);
}

static TraceRequest *trace_request_of(const Invocation *invocation) {
    if (given(invocation, OPTION_INVOCATION) == given(invocation, OPTION_WHY))
        refuse(NOWHERE, "vkrun debug takes either --invocation X,Y,Z or --why 'NAME[INDEX]'");
    if (given(invocation, OPTION_WHY) && given(invocation, OPTION_STEP))
        refuse(NOWHERE, "--why picks the step itself, so it does not go with --step");
    TraceRequest *trace = NEW(invocation->arena, TraceRequest);
    *trace = (TraceRequest){.step = value_of(invocation, OPTION_STEP),
                            .as_json = given(invocation, OPTION_JSON),
                            .was_found = NEW(invocation->arena, bool)};
    if (given(invocation, OPTION_INVOCATION))
        read_invocation(value_of(invocation, OPTION_INVOCATION), trace->invocation);
    return trace;
}

static void print_trace(Arena *arena, const TraceRequest *trace) {
    Text *head = text_new(arena);
    if (trace->as_json) {
        text_printf(head, "{\"invocation\": [%" PRIu64 ", %" PRIu64 ", %" PRIu64 "], \"events\": [",
                    trace->invocation[0], trace->invocation[1], trace->invocation[2]);
        text_drop_front(trace->text, strlen(","));
        text_add(trace->text, "\n]}\n");
    }
    print_text(head);
    print_text(trace->text);
}

Status command_debug(Invocation *invocation) {
    Arena *arena = invocation->arena;
    const char *path = invocation->operands.items[0];
    TraceRequest *trace = trace_request_of(invocation);
    Overrides overrides = overrides_of(invocation);
    GpuOptions gpu = gpu_options_of(invocation);
    gpu.simulator.trace = trace;
    RunRequest request = {.job = job_to_run(arena, path, &overrides),
                          .overrides = &overrides,
                          .inputs = inputs_for(arena, path),
                          .without_outputs = true};
    Outcome outcome =
        debug_job(open_session(invocation, &gpu), arena, &request, value_of(invocation, OPTION_WHY), trace);
    if (*trace->was_found)
        print_trace(arena, trace);
    print_error_text(outcome.message);
    if (!outcome.status && !*trace->was_found)
        refuse(NOWHERE, "no dispatch%s%s%s has the global invocation (%" PRIu64 ", %" PRIu64 ", %" PRIu64 ")",
               trace->step ? " in a step named or numbered \"" : "", trace->step ? trace->step : "",
               trace->step ? "\"" : "", trace->invocation[0], trace->invocation[1], trace->invocation[2]);
    return outcome.status;
}
