// Sampling, by the formulas of the Vulkan specification. Weights are exact, where a device has 8 bits or so.
#include "machine.h"

// One lane's sample. What is known of the level is kept from lane to lane.
typedef struct {
    Machine *machine;
    const Op *op;
    const uint16_t *lane;
    const Range *range;
    const Sampler *sampler;
    uint32_t axes; // without the layer; a cube's face has two
    double at[3];  // for a cube, within the face
    int64_t offset[3], layer, face;
    bool is_float;
    Undefined undefined;
    const Range *measured; // the range whose level these describe
    uint32_t level, levels;
    uint64_t size[3], layers, start;
} Sample;

// Floats, or the integers of an integer format.
typedef struct {
    double channels[TEXEL_CHANNELS];
} Colour;

static double float_of(uint64_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

ALWAYS_INLINE double float_operand(const Sample *sample, size_t operand) {
    return float_of(lane_value(sample->machine, sample->op->operands[operand], *sample->lane));
}

// A NaN or a huge coordinate still gives some texel.
static int64_t whole(double value) {
    return fabs(value) < 0x1p40 ? (int64_t)value : 0;
}

// For each face, the axis and sign of s, of t and of the face's own direction.
static const struct {
    int axis, sign;
} face_axes[CUBE_FACES][3] = {{{2, -1}, {1, -1}, {0, 1}}, {{2, 1}, {1, -1}, {0, -1}},
                              {{0, 1}, {2, 1}, {1, 1}},   {{0, 1}, {2, -1}, {1, -1}},
                              {{0, 1}, {1, -1}, {2, 1}},  {{0, -1}, {1, -1}, {2, -1}}};

static int64_t face_of(const double direction[3]) {
    int major = fabs(direction[1]) >= fabs(direction[0]);
    major = fabs(direction[2]) >= fabs(direction[major]) ? 2 : major;
    return 2 * major + (direction[major] < 0);
}

static void turn_to_face(int64_t face, const double direction[3], double turned[3]) {
    for (size_t axis = 0; axis < 3; axis++)
        turned[axis] = face_axes[face][axis].sign * direction[face_axes[face][axis].axis];
}

// A depth is compared before it is filtered. CompareOperator has a bit each for less, equal and greater.
ALWAYS_INLINE Colour compared(const Sample *sample, Colour colour) {
    if (!sample->op->operands[SAMPLE_REFERENCE])
        return colour;
    double reference = float_operand(sample, SAMPLE_REFERENCE);
    reference = sample->range->format->numeric == NUMERIC_UNORM ? fmin(fmax(reference, 0), 1) : reference;
    unsigned order = reference < colour.channels[0] ? COMPARE_LESS : COMPARE_GREATER;
    order = reference == colour.channels[0] ? COMPARE_EQUAL : order;
    return (Colour){{(sample->sampler->compare & order) != 0, 0, 0, 1}};
}

ALWAYS_INLINE Colour fetch(Sample *sample, const int64_t at[3], int64_t face) {
    const Range *range = sample->range;
    uint64_t slice = (uint64_t)(sample->layer + face + at[2]);
    uint32_t offset =
        (uint32_t)(sample->start +
                   ((slice * sample->size[1] + (uint64_t)at[1]) * sample->size[0] + (uint64_t)at[0]) *
                       range->format->size);
    uint64_t bits[TEXEL_CHANNELS];
    texel_read(range->codec, range->memory->bytes + offset, bits);
    if (range->memory->undefined || range->memory->access_kinds) {
        sample->machine->offsets[*sample->lane] = offset;
        Accesses access = {range,
                           sample->op->image.site,
                           ACCESS_READ,
                           range->format->size,
                           {sample->lane, 1},
                           sample->machine->offsets,
                           NULL};
        sample->undefined = sample->undefined
                                ? sample->undefined
                                : undefined_at(sample->machine, sample->op, &access, *sample->lane);
        if (range->memory->access_kinds)
            check_races(sample->machine->sanitizer, &access);
    }
    Colour colour;
    for (size_t channel = 0; channel < TEXEL_CHANNELS; channel++)
        colour.channels[channel] =
            sample->is_float ? float_of(bits[channel]) : (double)(uint32_t)bits[channel];
    return compared(sample, colour);
}

static void add_weighted(Colour *sum, Colour colour, double weight) {
    for (size_t channel = 0; channel < TEXEL_CHANNELS; channel++)
        sum->channels[channel] += weight * colour.channels[channel];
}

// A texel past the edge of a face is the one next to it on the neighbouring face. Past a corner there is
// none, and the three that meet there are averaged.
static Colour cube_texel(Sample *sample, int64_t x, int64_t y) {
    int64_t side = (int64_t)sample->size[0];
    int64_t inner[] = {MAX(MIN(x, side - 1), 0), MAX(MIN(y, side - 1), 0), 0};
    if (x == inner[0] && y == inner[1])
        return fetch(sample, inner, sample->face);
    if (x != inner[0] && y != inner[1]) {
        Colour sum = {{0}};
        for (int corner = 0; corner < 3; corner++)
            add_weighted(&sum, cube_texel(sample, corner == 1 ? x : inner[0], corner == 2 ? y : inner[1]),
                         1.0 / 3);
        return sum;
    }
    double own[] = {(double)(2 * x + 1) / (double)side - 1, (double)(2 * y + 1) / (double)side - 1, 1};
    double direction[3];
    for (size_t axis = 0; axis < 3; axis++)
        direction[face_axes[sample->face][axis].axis] = face_axes[sample->face][axis].sign * own[axis];
    int64_t face = face_of(direction);
    turn_to_face(face, direction, own);
    for (size_t axis = 0; axis < 2; axis++)
        inner[axis] = MAX(MIN(whole(floor((own[axis] / own[2] + 1) / 2 * (double)side)), side - 1), 0);
    return fetch(sample, inner, face);
}

// Negative for the border.
static int64_t wrapped(AddressMode mode, int64_t at, int64_t size) {
    if (at >= 0 && at < size)
        return at;
    assert(size > 0);
    int64_t in_two = (at % (2 * size) + 2 * size) % (2 * size);
    switch (mode) {
    case ADDRESS_REPEAT: return in_two % size;
    case ADDRESS_MIRRORED_REPEAT: return in_two < size ? in_two : 2 * size - 1 - in_two;
    case ADDRESS_CLAMP_TO_EDGE: return at < 0 ? 0 : size - 1;
    default: return -1;
    }
}

static Colour border(const Sample *sample) {
    Colour colour = {{0, 0, 0, 1}};
    for (size_t channel = 0; channel < sample->range->format->channels; channel++)
        colour.channels[channel] =
            sample->sampler->border >= (channel == 3 ? BORDER_OPAQUE_BLACK : BORDER_OPAQUE_WHITE);
    return compared(sample, colour);
}

// `corner` has a bit for each axis along which the next texel is meant.
ALWAYS_INLINE Colour texel(Sample *sample, const int64_t first[3], unsigned corner) {
    int64_t at[3] = {0};
    for (uint32_t axis = 0; axis < sample->axes; axis++)
        at[axis] = first[axis] + (corner >> axis & 1);
    if (sample->op->image.shape.dim == DIM_CUBE)
        return cube_texel(sample, at[0], at[1]);
    for (uint32_t axis = 0; axis < sample->axes; axis++)
        if ((at[axis] = wrapped(sample->sampler->address[axis], at[axis], (int64_t)sample->size[axis])) < 0)
            return border(sample);
    return fetch(sample, at, 0);
}

static void measure(Sample *sample, uint32_t level) {
    if (sample->measured == sample->range && sample->level == level)
        return;
    Extent extent = range_extent(sample->range, level);
    sample->measured = sample->range;
    sample->level = level;
    sample->levels = range_levels(sample->range);
    sample->size[0] = extent.width;
    sample->size[1] = extent.height;
    sample->size[2] = extent.depth;
    sample->layers = extent.layers;
    sample->start = range_level_offset(sample->range, level);
    sample->is_float = texel_format_kind(sample->range->format) == 'f';
}

// The first of the texels to blend, and the weight of the next along each axis.
static void find_texels(Sample *sample, uint32_t level, bool is_linear, int64_t first[3], double weights[3]) {
    measure(sample, level);
    for (uint32_t axis = 0; axis < sample->axes; axis++) {
        double at = sample->at[axis] * (sample->sampler->unnormalized ? 1 : (double)sample->size[axis]) -
                    (is_linear ? 0.5 : 0);
        first[axis] = whole(floor(at)) + sample->offset[axis];
        weights[axis] = is_linear && isfinite(at) ? at - floor(at) : 0;
        if (sample->op->image.shape.dim == DIM_CUBE)
            first[axis] = MAX(MIN(first[axis], (int64_t)sample->size[axis] - 1), -(int64_t)is_linear);
    }
}

ALWAYS_INLINE void reduce(const Sample *sample, Colour *sum, Colour colour, double weight) {
    SamplerReduction reduction = sample->sampler->reduction;
    if (reduction == REDUCTION_AVERAGE)
        add_weighted(sum, colour, weight);
    for (size_t channel = 0; reduction != REDUCTION_AVERAGE && channel < TEXEL_CHANNELS; channel++)
        sum->channels[channel] =
            (reduction == REDUCTION_MIN ? fmin : fmax)(sum->channels[channel], colour.channels[channel]);
}

// A texel of no weight is not read: it could be infinite, or never written.
static void add_level(Sample *sample, uint32_t level, double share, Colour *sum) {
    int64_t first[3] = {0};
    double weights[3] = {0};
    find_texels(sample, level, sample->sampler->linear, first, weights);
    for (unsigned corner = 0; corner < (sample->sampler->linear ? 1U << sample->axes : 1); corner++) {
        double weight = share;
        for (uint32_t axis = 0; axis < sample->axes; axis++)
            weight *= corner >> axis & 1 ? weights[axis] : 1 - weights[axis];
        if (weight != 0)
            reduce(sample, sum, texel(sample, first, corner), weight);
    }
}

static Colour gather(Sample *sample) {
    static const unsigned corners[TEXEL_CHANNELS] = {2, 3, 1, 0};
    int64_t first[3] = {0};
    double weights[3] = {0};
    find_texels(sample, 0, true, first, weights);
    Colour colour;
    for (size_t channel = 0; channel < TEXEL_CHANNELS; channel++)
        colour.channels[channel] = texel(sample, first, corners[channel]).channels[sample->op->image.channel];
    return colour;
}

// How many texels of the first level one step along a screen axis covers. `turned` is a cube's direction.
static double footprint(const Sample *sample, size_t operand, const double turned[3]) {
    double change[] = {float_operand(sample, operand), float_operand(sample, operand + 1),
                       float_operand(sample, operand + 2)};
    if (sample->op->image.shape.dim == DIM_CUBE) {
        double own[3];
        turn_to_face(sample->face, change, own);
        for (size_t axis = 0; axis < 3; axis++)
            change[axis] = (own[axis] * turned[2] - turned[axis] * own[2]) / (2 * turned[2] * turned[2]);
    }
    Extent extent = range_extent(sample->range, 0);
    return hypot(hypot(change[0] * (double)extent.width, change[1] * (double)extent.height),
                 change[2] * (double)extent.depth);
}

static Colour filter(Sample *sample, const double turned[3]) {
    const Register *operands = sample->op->operands;
    const Sampler *sampler = sample->sampler;
    double lod = operands[SAMPLE_DX]
                     ? log2(fmax(footprint(sample, SAMPLE_DX, turned), footprint(sample, SAMPLE_DY, turned)))
                     : float_operand(sample, SAMPLE_LOD);
    double least = operands[SAMPLE_MIN_LOD] ? fmax(sampler->min_lod, float_operand(sample, SAMPLE_MIN_LOD))
                                            : sampler->min_lod;
    lod = MIN(MAX(MIN(MAX(lod, least), sampler->max_lod), 0), sample->levels - 1);
    lod = sampler->linear_mipmap ? lod : ceil(lod + 0.5) - 1;
    double next = lod - floor(lod);
    // Adding negative zero leaves every value as it is, and so does taking the least or greatest with a NaN.
    double none = sampler->reduction == REDUCTION_AVERAGE ? -0.0 : NAN;
    Colour sum = {{none, none, none, none}};
    add_level(sample, (uint32_t)lod, 1 - next, &sum);
    if (next != 0)
        add_level(sample, (uint32_t)lod + 1, next, &sum);
    return sum;
}

static Colour take_sample(Sample *sample) {
    ImageShape shape = sample->op->image.shape;
    uint64_t faces = shape.dim == DIM_CUBE ? CUBE_FACES : 1;
    double turned[3] = {0};
    for (size_t axis = 0; axis < 3; axis++) {
        sample->at[axis] = float_operand(sample, SAMPLE_COORDINATE + axis);
        sample->offset[axis] =
            (int32_t)lane_value(sample->machine, sample->op->operands[SAMPLE_OFFSET + axis], *sample->lane);
    }
    sample->axes = shape.dim == DIM_CUBE ? 2 : shape.dim + 1;
    if (shape.dim == DIM_CUBE) {
        turn_to_face(sample->face = face_of(sample->at), sample->at, turned);
        for (size_t axis = 0; axis < 2; axis++)
            sample->at[axis] = (turned[axis] / turned[2] + 1) / 2;
    }
    measure(sample, sample->measured == sample->range ? sample->level : 0);
    uint64_t layers = sample->layers / faces;
    if (shape.arrayed)
        sample->layer =
            (int64_t)faces *
            whole(fmin(fmax(rint(float_operand(sample, SAMPLE_COORDINATE + 3)), 0), (double)(layers - 1)));
    return sample->op->image.gathers ? gather(sample) : filter(sample, turned);
}

// The planner has matched each image to its declaration, but a module that is not valid could pass another.
static bool can_sample(const Op *op, const Range *image, const Range *sampler) {
    return image && sampler && sampler->descriptor && image->codec && image->resource->is_image &&
           image->descriptor->shape.dim == op->image.shape.dim &&
           image->descriptor->shape.arrayed == op->image.shape.arrayed;
}

static void set_result(const Sample *sample, Colour colour) {
    for (size_t channel = 0; channel < TEXEL_CHANNELS; channel++) {
        Register result = sample->op->results[channel];
        if (sample->is_float)
            ((float *)values_of(sample->machine, result))[*sample->lane] = (float)colour.channels[channel];
        else
            set_lane_value(sample->machine, result, *sample->lane, (uint64_t)whole(colour.channels[channel]));
        if (sample->undefined)
            set_lane_undefined(sample->machine, result, *sample->lane, sample->undefined | UNDEFINED_BYTES);
    }
}

void run_sample(Machine *machine, const Op *op) {
    Lanes lanes = active_lanes(machine);
    Sample sample = {.machine = machine, .op = op};
    for (sample.lane = lanes.items; sample.lane < lanes.items + lanes.count; sample.lane++) {
        sample.range = range_of_lane(machine, op, op->operands[SAMPLE_IMAGE], *sample.lane);
        const Range *sampler =
            sample.range ? range_of_lane(machine, op, op->operands[SAMPLE_SAMPLER], *sample.lane) : NULL;
        bool is_there = can_sample(op, sample.range, sampler);
        sample.sampler = is_there ? &sampler->descriptor->sampler : NULL;
        sample.undefined = 0;
        set_result(&sample, is_there ? take_sample(&sample) : (Colour){{0}});
    }
    // An index outside an array of images has been reported, and reads as 0.
    Op coordinates = *op;
    coordinates.operands += SAMPLE_COORDINATE;
    spread_undefined(machine, &coordinates, SAMPLE_OPERANDS - SAMPLE_COORDINATE);
}
