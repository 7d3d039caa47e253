// Reading and writing single texels, of images and of texel buffers.
#include "machine.h"

static const Range *texel_range(Machine *machine, Register region, uint32_t lane) {
    uint64_t index = lane_value(machine, region, lane);
    return index < machine->range_count && machine->ranges[index].codec ? &machine->ranges[index] : NULL;
}

// A range that is no image gives an offset that the access itself refuses.
void run_texel_offset(Machine *machine, const Op *op) {
    const uint32_t *in[] = {values_of(machine, op->operands[1]), values_of(machine, op->operands[2]),
                            values_of(machine, op->operands[3]), values_of(machine, op->operands[4])};
    const Range *last = NULL;
    uint32_t level = 0;
    Extent extent = {0};
    uint64_t start = 0;
    Lanes lanes = active_lanes(machine);
    EACH_LANE (lane, lanes) {
        const Range *range = texel_range(machine, op->operands[0], lane);
        if (range && (range != last || in[3][lane] != level)) {
            last = range;
            level = in[3][lane];
            extent = level < range_levels(range) ? range_extent(range, level) : (Extent){0};
            start = level < range_levels(range) ? range_level_offset(range, level) : 0;
        }
        uint64_t index = (in[2][lane] * extent.height + in[1][lane]) * extent.width + in[0][lane];
        set_lane_value(machine, op->results[0], lane,
                       range ? start + index * range->format->size : UINT32_MAX);
        if (range && (in[0][lane] >= extent.width || in[1][lane] >= extent.height ||
                      in[2][lane] >= extent.depth * extent.layers)) {
            Origin origin = {op, range, lane, level, .details = {in[0][lane], in[1][lane], in[2][lane]}};
            set_lane_undefined(machine, op->results[0], lane,
                               undefined_from(machine->sanitizer, &origin, UNDEFINED_BYTES));
        }
    }
    spread_undefined(machine, op, op->operand_count);
}

static uint8_t *texel_at(const Accesses *accesses, uint32_t lane) {
    return accesses->range->memory->bytes + accesses->range->start + accesses->offsets[lane];
}

static void load_texels(Machine *machine, const Op *op, Accesses *accesses) {
    const Range *range = accesses->range;
    EACH_LANE (lane, accesses->lanes) {
        uint64_t channels[TEXEL_CHANNELS];
        texel_read(range->codec, texel_at(accesses, lane), channels);
        Undefined undefined = undefined_at(machine, op, accesses, lane);
        for (size_t channel = 0; channel < TEXEL_CHANNELS; channel++) {
            set_lane_value(machine, op->results[channel], lane, channels[channel]);
            if (undefined && channel < range->format->channels)
                set_lane_undefined(machine, op->results[channel], lane, undefined | UNDEFINED_BYTES);
        }
    }
    if (range->memory->access_kinds)
        check_races(machine->sanitizer, accesses);
}

void run_texel_load(Machine *machine, const Op *op) {
    access_memory(machine, op, ACCESS_READ, load_texels);
}

// Channels that the format lacks are dropped, so they may be undefined.
static void store_texels(Machine *machine, const Op *op, Accesses *accesses) {
    const Range *range = accesses->range;
    bool is_unchanged[MOST_LANES];
    EACH_LANE (lane, accesses->lanes) {
        uint64_t channels[TEXEL_CHANNELS];
        uint8_t texel[TEXEL_CHANNELS * sizeof(uint64_t)] = {0};
        Undefined undefined = 0;
        for (size_t channel = range->format->channels; channel-- > 0;) {
            Register value = op->operands[2 + channel];
            channels[channel] = lane_value(machine, value, lane);
            undefined = undefined_of(machine, value)[lane]
                            ? undefined_of(machine, value)[lane] | UNDEFINED_BYTES
                            : undefined;
        }
        texel_write(range->codec, channels, texel);
        is_unchanged[lane] = memcmp(texel_at(accesses, lane), texel, accesses->size) == 0;
        memcpy(texel_at(accesses, lane), texel, accesses->size);
        store_undefined(machine, op, accesses, lane, undefined);
    }
    accesses->is_unchanged = is_unchanged;
    check_races(machine->sanitizer, accesses);
    accesses->is_unchanged = NULL;
}

void run_texel_store(Machine *machine, const Op *op) {
    access_memory(machine, op, ACCESS_WRITE, store_texels);
}

void run_image_size(Machine *machine, const Op *op) {
    Lanes lanes = active_lanes(machine);
    EACH_LANE (lane, lanes) {
        const Range *range = texel_range(machine, op->operands[0], lane);
        uint32_t levels = range ? range_levels(range) : 0;
        uint64_t level = lane_value(machine, op->operands[1], lane);
        Extent extent = level < levels ? range_extent(range, (uint32_t)level) : (Extent){0};
        uint64_t sizes[] = {extent.width, extent.height,
                            extent.depth * extent.layers / (op->image.shape.dim == DIM_CUBE ? CUBE_FACES : 1),
                            levels};
        for (size_t index = 0; index < COUNT_OF(sizes); index++)
            set_lane_value(machine, op->results[index], lane, sizes[index]);
    }
    spread_undefined(machine, op, 2);
}
