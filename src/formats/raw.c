// The bytes as the device holds them.
#include "internal.h"

static uint64_t begin_raw(Arena *arena, Sink *sink, const Layout *layout) {
    (void)arena;
    (void)sink;
    return layout->bytes;
}

static void write_raw(const Output *output) {
    sink_write(output->sink, output->bytes, output->layout->bytes);
}

const FileFormat format_raw = {
    .names = {"raw", "bin"},
    .kind = SOURCE_RAW,
    .write = write_raw,
    .begin_bytes = begin_raw,
};
