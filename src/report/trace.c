// Phases as lines for -v, and as a Chrome trace for Perfetto.
#include "vkrun/report.h"

static const char *const tracks[] = {"host", "driver", "device", NULL};

static uint64_t earliest(const Phases *phases) {
    uint64_t start = UINT64_MAX;
    EACH (phase, *phases)
        start = MIN(start, phase->start_ns);
    return start;
}

void phase_table(Text *text, const Phases *phases) {
    uint64_t start = earliest(phases);
    EACH (phase, *phases)
        if (!same_string(phase->track, "device"))
            text_printf(text, "vkrun: %9.2f ms, from %8.2f: %s\n",
                        (double)(phase->end_ns - phase->start_ns) / 1e6,
                        (double)(phase->start_ns - start) / 1e6, phase->name);
}

void chrome_trace(Text *text, const Phases *phases) {
    uint64_t start = earliest(phases);
    text_add(text, TRACE_SIGNATURE ": \"ns\", \"traceEvents\": [");
    for (int track = 0; tracks[track]; track++)
        text_printf(text,
                    "%s\n{\"name\": \"thread_name\", \"ph\": \"M\", \"pid\": 1, \"tid\": %d, \"args\": "
                    "{\"name\": \"%s\"}}",
                    track ? "," : "", track + 1, tracks[track]);
    EACH (phase, *phases) {
        text_add(text, ",\n{\"name\": ");
        text_json(text, phase->name);
        text_printf(text,
                    ", \"cat\": \"%s\", \"ph\": \"X\", \"pid\": 1, \"tid\": %d, \"ts\": %.3f, \"dur\": %.3f}",
                    phase->track, word_index(tracks, phase->track) + 1,
                    (double)(phase->start_ns - start) / 1e3, (double)(phase->end_ns - phase->start_ns) / 1e3);
    }
    text_add(text, "\n]}\n");
}
