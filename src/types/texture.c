// The sizes of images and their parts, and making mip levels.
#include "vkrun/texel.h"
#include "vkrun/thread.h"

#include <math.h>

Extent extent_of_level(Extent extent, uint64_t level) {
    return (Extent){MAX(extent.width >> level, 1), MAX(extent.height >> level, 1),
                    MAX(extent.depth >> level, 1), extent.layers};
}

uint64_t extent_texels(Extent extent) {
    return saturating_mul(saturating_mul(extent.width, extent.height),
                          saturating_mul(extent.depth, extent.layers));
}

Extent extent_in_blocks(Extent extent, const TexelFormat *format) {
    return (Extent){ceil_div(extent.width, format->block_width),
                    ceil_div(extent.height, format->block_height), extent.depth, extent.layers};
}

uint32_t extent_most_levels(Extent extent) {
    return 64 - (uint32_t)__builtin_clzll(extent.width | extent.height | extent.depth);
}

uint64_t texture_level_bytes(const Texture *texture, uint32_t level) {
    return saturating_mul(
        extent_texels(extent_in_blocks(extent_of_level(texture->extent, level), texture->format)),
        texture->format->size);
}

// Vulkan copies from offsets that are multiples of both 4 and the block's size.
uint64_t texture_level_offset(const Texture *texture, uint32_t level) {
    uint64_t offset = 0;
    for (uint32_t before = 0; before < level; before++) {
        uint64_t bytes = MIN(texture_level_bytes(texture, before), 2 * MAX_BYTES);
        offset += before + 1 < texture->mips ? round_up(bytes, UINT64_C(4) * texture->format->size) : bytes;
    }
    return offset;
}

Shape texture_shape(const Texture *texture) {
    Extent blocks = extent_in_blocks(texture->extent, texture->format);
    Shape shape = {0};
    if (texture->is_array || texture->is_cube)
        shape.dims[shape.rank++] = blocks.layers;
    if (texture->axes == 3)
        shape.dims[shape.rank++] = blocks.depth;
    if (texture->axes >= 2)
        shape.dims[shape.rank++] = blocks.height;
    shape.dims[shape.rank++] = blocks.width;
    return shape;
}

Texture texture_part(const Texture *texture, uint32_t level, uint32_t layer, uint64_t *offset) {
    Texture part = *texture;
    part.extent = extent_of_level(texture->extent, level);
    part.mips = 1;
    if (layer != ALL_LAYERS) {
        part.extent.layers = 1;
        part.is_array = part.is_cube = false;
    }
    *offset = layer == ALL_LAYERS ? 0 : layer * texture_level_bytes(&part, 0);
    return part;
}

typedef struct {
    const TexelFormat *format;
    const Type *texel;
    Extent from, to;
    const uint8_t *level;
    uint8_t *next;
} Reduction;

double srgb_to_linear(double code) {
    code /= UINT8_MAX;
    return code <= 0.04045 ? code / 12.92 : pow((code + 0.055) / 1.055, 2.4);
}

double linear_to_srgb(double light) {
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
