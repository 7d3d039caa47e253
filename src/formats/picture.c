// Between a picture's pixels and a resource's values: channels and ranges, and no gamma.
#include "internal.h"
#include "vkrun/thread.h"

#include <inttypes.h>
#include <math.h>

enum { PIXEL_BLOCK = VALUE_BLOCK / 4, PIXEL_GRAIN = VALUE_GRAIN / 4, OPAQUE = -1, BLACK = -2 };

void picture_check_size(uint64_t width, uint64_t height, const Blame *blame) {
    if (!width || !height || width > PICTURE_MAX_SIDE || height > PICTURE_MAX_SIDE ||
        width * height > PICTURE_MAX_PIXELS)
        refuse(blame->span,
               "%s is %" PRIu64 " by %" PRIu64
               " pixels; a picture has 1 to %d on a side and at most %d in all",
               blame->origin, width, height, PICTURE_MAX_SIDE, PICTURE_MAX_PIXELS);
}

// Pictures often have the wrong extension, so a signature counts first. TGA has none.
void picture_open(Arena *arena, Source *source, const Blame *blame) {
    const FileFormat *recognised = format_recognise(source->blob);
    source->format = recognised->decode ? recognised : source->format;
    Picture picture = source->picture = source->format->decode(arena, source->blob, blame);
    source->shape = (Shape){2, {picture.height, picture.width}};
    source->blob =
        (Blob){.data = picture.pixels,
               .size = picture.height * picture.width * picture.channels * leaf_of(picture.scalar).size};
}

bool type_holds_pixels(const Type *type) {
    return type->role == ROLE_ARRAY && type->element->role <= ROLE_VECTOR && type->element->scalars <= 4;
}

bool picture_is_stored_as(const Picture *picture, const Type *type) {
    bool same_range = scalar_is_float(picture->scalar) || picture->scalar == SCALAR_U32 ||
                      picture->white == (double)leaf_highest(type->leaf);
    return type->dense && !type->offset && type->leaf.scalar == picture->scalar && same_range &&
           type->element->scalars == picture->channels && picture->channels != 2;
}

// One channel of the receiving side.
typedef struct {
    int source; // the giving channel, OPAQUE or BLACK
    double multiplier, divisor, opaque;
    bool rounds;    // to a whole number, clamped from 0 to `opaque`
    bool is_signed; // then from -`opaque`
} Mapping;

typedef struct {
    const Type *from, *to; // arrays of pixels
    const uint8_t *bytes;
    uint8_t *into;
    Mapping channels[4];
    const Blame *blame;
} Transfer;

static Number map_channel(const Mapping *mapping, const Number *pixel) {
    if (mapping->source < 0)
        return number_real(mapping->source == OPAQUE ? mapping->opaque : 0);
    double value = real_of(pixel[mapping->source]) * mapping->multiplier / mapping->divisor;
    if (!mapping->rounds)
        return number_real(value);
    if (mapping->is_signed && value < 0)
        return number_integer((int64_t)(MAX(value, -mapping->opaque) - 0.5));
    return number_integer(value > 0 ? (int64_t)(MIN(value, mapping->opaque) + 0.5) : 0);
}

static void transfer_pixels(void *context, uint64_t first, uint64_t count) {
    const Transfer *transfer = context;
    uint64_t giving = transfer->from->element->scalars;
    uint64_t taking = transfer->to->element->scalars;
    Number given[VALUE_BLOCK];
    Number taken[VALUE_BLOCK];
    for (uint64_t end = first + count; first < end; first += PIXEL_BLOCK) {
        uint64_t block = MIN(PIXEL_BLOCK, end - first);
        values_get(transfer->from, transfer->bytes, first * giving, block * giving, given);
        for (uint64_t channel = 0; channel < taking; channel++) {
            Mapping mapping = transfer->channels[channel];
            for (uint64_t pixel = 0; pixel < block; pixel++)
                taken[pixel * taking + channel] = map_channel(&mapping, &given[pixel * giving]);
        }
        values_store(transfer->to, transfer->into, first * taking, block * taking, taken, transfer->blame);
    }
}

static Type pixel_array(const Picture *picture, Type parts[2]) {
    Leaf leaf = leaf_of(picture->scalar);
    parts[0] = (Type){.leaf = leaf, .dense = true, .scalars = 1};
    parts[1] = (Type){.role = ROLE_VECTOR,
                      .leaf = leaf,
                      .dense = true,
                      .scalars = picture->channels,
                      .count = picture->channels,
                      .stride = leaf.size,
                      .element = &parts[0]};
    uint64_t pixels = picture->width * picture->height;
    return (Type){.role = ROLE_ARRAY,
                  .leaf = leaf,
                  .dense = true,
                  .scalars = pixels * picture->channels,
                  .count = pixels,
                  .stride = picture->channels * leaf.size,
                  .element = &parts[1]};
}

// The stored value of full intensity, or 0 for plain integers, which are not scaled.
static double white_of(Leaf leaf) {
    if (scalar_is_float(leaf.scalar))
        return 1;
    return leaf.normalized ? (double)leaf_highest(leaf) : 0;
}

void picture_store(const Picture *picture, const Type *type, uint8_t *bytes, const Blame *blame) {
    Type parts[2];
    Type pixels = pixel_array(picture, parts);
    Transfer transfer = {
        .from = &pixels, .to = type, .bytes = picture->pixels, .into = bytes, .blame = blame};
    int alpha = picture->channels % 2 == 0 ? (int)picture->channels - 1 : OPAQUE;
    for (uint64_t channel = 0; channel < type->element->scalars; channel++) {
        Leaf leaf = type_place(type->element, channel).leaf;
        int colour = picture->channels < 3 ? 0 : (int)channel;
        Mapping mapping = {channel == 3 ? alpha : colour,
                           white_of(leaf),
                           picture->white,
                           white_of(leaf),
                           leaf.normalized,
                           false};
        if (white_of(leaf) == 0)
            mapping = (Mapping){mapping.source, 1,    1, MIN(picture->white, (double)leaf_highest(leaf)),
                                false,          false};
        transfer.channels[channel] = mapping;
    }
    parallel_for(type->count, PIXEL_GRAIN, transfer_pixels, &transfer);
}

// A channel that a texel lacks is 0, or 1 for alpha, as it is for a shader.
void texels_store(const Type *from, const uint8_t *texels, const Type *type, uint8_t *bytes,
                  const Blame *blame) {
    Transfer transfer = {.from = from, .to = type, .bytes = texels, .into = bytes, .blame = blame};
    for (uint64_t channel = 0; channel < type->element->scalars; channel++) {
        Leaf leaf = type_place(type->element, channel).leaf;
        bool is_given = channel < from->element->scalars;
        double given_white = is_given ? white_of(type_place(from->element, channel).leaf) : 0;
        int missing = channel == 3 ? OPAQUE : BLACK;
        Mapping mapping = {is_given ? (int)channel : missing, 1, 1, MAX(white_of(leaf), 1.0), false, false};
        if (given_white != 0 && white_of(leaf) != 0)
            mapping = (Mapping){(int)channel,   white_of(leaf),  given_white,
                                white_of(leaf), leaf.normalized, scalar_is_signed(leaf.scalar)};
        transfer.channels[channel] = mapping;
    }
    parallel_for(type->count, PIXEL_GRAIN, transfer_pixels, &transfer);
}

static Picture blank_picture(const Layout *layout, Scalar scalar, uint64_t channels) {
    uint64_t width = layout->shape.rank ? layout->shape.dims[layout->shape.rank - 1] : layout->type->count;
    assert(width);
    double white = scalar_is_float(scalar) ? 1 : (double)leaf_highest(leaf_of(scalar));
    return (Picture){width, layout->type->count / width, channels, scalar, white, NULL};
}

static void fill_picture(Arena *arena, Picture *picture, const Layout *layout, const uint8_t *bytes) {
    const Type *texel = layout->type->element;
    Type parts[2];
    Type pixels = pixel_array(picture, parts);
    Blame blame = {"the picture cannot hold it", layout->name, NOWHERE};
    Transfer transfer = {layout->type, &pixels, bytes, arena_alloc(arena, pixels.count * pixels.stride),
                         .blame = &blame};
    for (uint64_t channel = 0; channel < picture->channels; channel++) {
        double white = white_of(type_place(texel, MIN(channel, texel->scalars - 1)).leaf);
        int source = channel < texel->scalars ? (int)channel : BLACK;
        transfer.channels[channel] =
            white != 0
                ? (Mapping){source, picture->white, white, picture->white, !scalar_is_float(picture->scalar),
                            false}
                : (Mapping){source, 1, 1, 0, false, false};
    }
    parallel_for(pixels.count, PIXEL_GRAIN, transfer_pixels, &transfer);
    picture->pixels = transfer.into;
}

void picture_write(const Output *output) {
    const Layout *layout = output->layout;
    uint64_t channels = layout->type->element->scalars;
    // Two channels are red and green, which a picture's grey and alpha are not.
    Picture picture =
        blank_picture(layout, output->format->depth_for(layout->type->leaf), channels == 2 ? 3 : channels);
    picture.pixels = output->bytes;
    if (!picture_is_stored_as(&picture, layout->type))
        fill_picture(output->scratch, &picture, layout, output->bytes);
    output->format->encode(output->scratch, output->sink, &picture);
}

static float pixel_difference(const Type *type, const uint8_t *a, const uint8_t *b, uint64_t pixel) {
    uint64_t channels = type->element->scalars;
    Number first[4];
    Number second[4];
    values_get(type, a, pixel * channels, channels, first);
    values_get(type, b, pixel * channels, channels, second);
    float largest = 0;
    for (uint64_t channel = 0; channel < channels; channel++) {
        double x = real_of(first[channel]);
        double y = real_of(second[channel]);
        if (x != y && !(isnan(x) && isnan(y)))
            largest = isfinite(x - y) ? fmaxf(largest, (float)fabs(x - y)) : INFINITY;
    }
    return largest;
}

void output_difference(Arena *scratch, Sink *sink, const Layout *layout, const uint8_t *a, const uint8_t *b) {
    // Even the smallest difference must be visible.
    static const float faintest = 64;
    uint64_t count = layout->type->count;
    float *differences = NEW_ARRAY(scratch, float, count);
    float largest = 0;
    for (uint64_t pixel = 0; pixel < count; pixel++) {
        differences[pixel] = pixel_difference(layout->type, a, b, pixel);
        largest = isfinite(differences[pixel]) ? fmaxf(largest, differences[pixel]) : largest;
    }
    uint8_t *grey = arena_alloc(scratch, count);
    for (uint64_t pixel = 0; pixel < count; pixel++)
        if (differences[pixel] > 0)
            grey[pixel] =
                (uint8_t)(faintest + (UINT8_MAX - faintest) * fminf(differences[pixel] / largest, 1));
    Picture picture = blank_picture(layout, SCALAR_U8, 1);
    picture.pixels = grey;
    format_png.encode(scratch, sink, &picture);
}
