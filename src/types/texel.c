// Texel formats as types, and mip levels.
#include "vkrun/texel.h"
#include "vkrun/thread.h"

#include <math.h>
#include <strings.h>

const TexelFormat texel_formats[] = {
#include "texel_formats.inc"
};
const size_t texel_format_count = COUNT_OF(texel_formats);

#define EACH_FORMAT(format)                                                                                  \
    for (const TexelFormat *(format) = texel_formats; (format) < texel_formats + texel_format_count;         \
         (format)++)

const TexelFormat *texel_format_named(const Json *name) {
    const char *text = json_string(name);
    text += starts_with(text, "VK_FORMAT_") ? strlen("VK_FORMAT_") : 0;
    Suggestion suggestion = {.word = text};
    EACH_FORMAT (format)
        if (strcasecmp(text, format->name) == 0 || same_string(text, format->qualifier))
            return format;
    EACH_FORMAT (format) {
        suggest(&suggestion, format->qualifier);
        suggest(&suggestion, format->name);
    }
    refuse(name->span, "\"%s\" is no uncompressed colour format%s", text, suggestion_phrase(&suggestion));
}

const TexelFormat *texel_format_of_spirv(uint32_t spirv) {
    EACH_FORMAT (format)
        if (spirv && format->spirv == spirv)
            return format;
    return NULL;
}

const TexelFormat *texel_format_with(Numeric numeric, uint64_t bits, uint64_t channels) {
    EACH_FORMAT (format)
        if (format->numeric == numeric && format->channels == channels &&
            format->size * UINT64_C(8) == bits * channels && format->channel[0].bits == bits &&
            format->channel[0].shift == 0)
            return format;
    return NULL;
}

char texel_format_kind(const TexelFormat *format) {
    if (format->numeric == NUMERIC_UINT)
        return 'u';
    return format->numeric == NUMERIC_SINT ? 'i' : 'f';
}

static Type channel_type(Arena *arena, const TexelFormat *format, size_t channel) {
    Numeric numeric = format->numeric;
    uint8_t bits = format->channel[channel].bits;
    bool is_signed = numeric == NUMERIC_SNORM || numeric == NUMERIC_SSCALED || numeric == NUMERIC_SINT;
    bool is_whole_bytes = bits % 8 == 0;
    uint64_t widest = MAX((uint64_t)format->channel[0].bits, format->channel[1].bits);
    Scalar scalar = SCALAR_F32;
    if (numeric != NUMERIC_UFLOAT)
        scalar_of((char)(numeric == NUMERIC_SFLOAT ? 'f' : "ui"[is_signed]), ceil_div(widest, 8), &scalar);
    Leaf leaf = leaf_of(scalar);
    leaf.normalized = numeric <= NUMERIC_SRGB;
    if (!is_whole_bytes) {
        leaf.size = format->size;
        leaf.shift = format->channel[channel].shift;
        leaf.bits = bits;
        leaf.shared_exponent = format->shared_exponent;
    }
    Type type = *type_scalar(arena, leaf);
    type.offset = is_whole_bytes ? format->channel[channel].shift / 8U : 0;
    return type;
}

const Type *texel_type(Arena *arena, const TexelFormat *format) {
    Type *channels = NEW_ARRAY(arena, Type, format->channels);
    for (size_t channel = 0; channel < format->channels; channel++)
        channels[channel] = channel_type(arena, format, channel);
    return format->channels == 1 ? channels : type_compound(arena, ROLE_VECTOR, channels, format->channels);
}

Extent extent_of_level(Extent extent, uint64_t level) {
    return (Extent){MAX(extent.width >> level, 1), MAX(extent.height >> level, 1),
                    MAX(extent.depth >> level, 1), extent.layers};
}

uint64_t extent_texels(Extent extent) {
    return saturating_mul(saturating_mul(extent.width, extent.height),
                          saturating_mul(extent.depth, extent.layers));
}

typedef struct {
    const TexelFormat *format;
    const Type *texel;
    Extent from, to;
    const uint8_t *level;
    uint8_t *next;
} Reduction;

static double srgb_to_linear(double code) {
    code /= UINT8_MAX;
    return code <= 0.04045 ? code / 12.92 : pow((code + 0.055) / 1.055, 2.4);
}

static double linear_to_srgb(double light) {
    return UINT8_MAX * (light <= 0.0031308 ? light * 12.92 : 1.055 * pow(light, 1 / 2.4) - 0.055);
}

// The two texels around the centre of a smaller one, as a linear blit takes them.
typedef struct {
    uint64_t index[2];
    double weight[2];
} Taps;

static Taps taps_at(uint64_t position, uint64_t from, uint64_t to) {
    double centre = ((double)position + 0.5) * (double)from / (double)to - 0.5;
    uint64_t before = (uint64_t)centre;
    return (Taps){{before, MIN(before + 1, from - 1)},
                  {1 - (centre - (double)before), centre - (double)before}};
}

static Number reduce_channel(const Reduction *reduction, uint64_t layer, const Taps *taps, uint64_t channel) {
    Extent from = reduction->from;
    Place place = type_place(reduction->texel, channel);
    bool is_srgb = reduction->format->numeric == NUMERIC_SRGB && channel < 3;
    double sum = 0;
    for (unsigned corner = 0; corner < 8; corner++) {
        unsigned x = corner & 1;
        unsigned y = corner >> 1 & 1;
        unsigned z = corner >> 2;
        double weight = taps[0].weight[x] * taps[1].weight[y] * taps[2].weight[z];
        if (weight == 0)
            continue;
        uint64_t index =
            ((layer * from.depth + taps[2].index[z]) * from.height + taps[1].index[y]) * from.width +
            taps[0].index[x];
        double value =
            real_of(leaf_load(place.leaf, reduction->level + index * reduction->format->size + place.offset));
        sum += weight * (is_srgb ? srgb_to_linear(value) : value);
    }
    sum = is_srgb ? linear_to_srgb(sum) : sum;
    return number_real(scalar_is_float(place.leaf.scalar) ? sum : rint(sum));
}

static void reduce_texels(void *context, uint64_t first, uint64_t count) {
    const Reduction *reduction = context;
    Extent from = reduction->from;
    Extent to = reduction->to;
    for (uint64_t index = first; index < first + count; index++) {
        uint64_t slice = index / to.width / to.height;
        Taps taps[] = {taps_at(index % to.width, from.width, to.width),
                       taps_at(index / to.width % to.height, from.height, to.height),
                       taps_at(slice % to.depth, from.depth, to.depth)};
        Number texel[4] = {0};
        for (uint64_t channel = 0; channel < reduction->format->channels; channel++)
            texel[channel] = reduce_channel(reduction, slice / to.depth, taps, channel);
        values_put(reduction->texel, reduction->next + index * reduction->format->size, 0,
                   reduction->format->channels, texel);
    }
}

// On the host, because a compute queue cannot blit, and so that every device gets the same levels.
void mip_reduce(const TexelFormat *format, const Type *texel, Extent extent, const uint8_t *level,
                uint8_t *next) {
    Reduction reduction = {format, texel, extent, extent_of_level(extent, 1), level, next};
    parallel_for(extent_texels(reduction.to), VALUE_GRAIN / 16, reduce_texels, &reduction);
}
