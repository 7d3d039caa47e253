// Texels as shaders read and write them.
#include "vkrun/scalar.h"
#include "vkrun/texel.h"

struct TexelCodec {
    const TexelFormat *format;
    Place places[TEXEL_CHANNELS];
    double lowest[TEXEL_CHANNELS], highest[TEXEL_CHANNELS]; // of what is stored
    bool is_float;
    // For channels of one byte, what a shader gets for each. Alpha is never sRGB.
    bool has_bytes;
    uint32_t of_byte[2][UINT8_MAX + 1];
};

static uint32_t bits_of(double value) {
    float single = (float)value;
    uint32_t bits = 0;
    memcpy(&bits, &single, sizeof bits);
    return bits;
}

static uint64_t channel_value(const TexelCodec *codec, size_t channel, const uint8_t *place) {
    Leaf leaf = codec->places[channel].leaf;
    Number stored = leaf_load(leaf, place);
    if (!codec->is_float)
        return stored.bits;
    if (codec->format->numeric == NUMERIC_SRGB && channel < 3)
        return bits_of(srgb_to_linear(real_of(stored)));
    return bits_of(leaf.normalized ? fmax(real_of(stored) / codec->highest[channel], -1) : real_of(stored));
}

// For a float without a sign, the largest that is finite.
static double highest_of(Leaf leaf) {
    if (!scalar_is_float(leaf.scalar))
        return (double)leaf_highest(leaf);
    return leaf.bits ? ldexp(2 - ldexp(1, leaf.shared_exponent ? -8 : 5 - leaf.bits), 15) : INFINITY;
}

const TexelCodec *texel_codec(Arena *arena, const TexelFormat *format) {
    TexelCodec *codec = NEW(arena, TexelCodec);
    const Type *type = texel_type(arena, format);
    codec->format = format;
    codec->is_float = texel_format_kind(format) == 'f';
    codec->has_bytes = format->size == format->channels && format->channel[0].bits == 8;
    for (size_t channel = 0; channel < format->channels; channel++) {
        Leaf leaf = (codec->places[channel] = type_place(type, channel)).leaf;
        codec->highest[channel] = highest_of(leaf);
        codec->lowest[channel] =
            scalar_is_signed(leaf.scalar) ? !leaf.normalized * -1.0 - codec->highest[channel] : 0;
        for (unsigned code = 0; codec->has_bytes && channel % 3 == 0 && code <= UINT8_MAX; code++)
            codec->of_byte[channel / 3][code] =
                (uint32_t)channel_value(codec, channel, &(uint8_t){(uint8_t)code});
    }
    return codec;
}

void texel_read(const TexelCodec *codec, const uint8_t *texel, uint64_t channels[TEXEL_CHANNELS]) {
    channels[1] = channels[2] = 0;
    channels[3] = codec->is_float ? bits_of(1) : 1;
    for (size_t channel = 0; channel < codec->format->channels; channel++) {
        const Place *place = &codec->places[channel];
        uint32_t word = 0;
        if (codec->has_bytes) {
            channels[channel] = codec->of_byte[channel / 3][texel[place->offset]];
        } else if (codec->format->channel[channel].bits == 32) {
            memcpy(&word, texel + place->offset, sizeof word);
            channels[channel] = word;
        } else if (place->leaf.scalar == SCALAR_F16) {
            channels[channel] = bits_of(real_of(scalar_load(SCALAR_F16, texel + place->offset)));
        } else {
            channels[channel] = channel_value(codec, channel, texel + place->offset);
        }
    }
}

// The nearest value that the channel can hold.
static double stored_value(const TexelCodec *codec, size_t channel, uint32_t bits) {
    Leaf leaf = codec->places[channel].leaf;
    double value = real_of(widen_float(bits));
    if (!codec->is_float)
        value = scalar_is_signed(leaf.scalar) ? (double)(int32_t)bits : (double)bits;
    else if (codec->format->numeric == NUMERIC_SRGB && channel < 3)
        value = linear_to_srgb(value);
    else if (leaf.normalized)
        value *= codec->highest[channel];
    if (leaf.scalar == SCALAR_F16)
        return fabs(value) >= 65520 ? value * INFINITY : value;
    if (scalar_is_float(leaf.scalar) && !leaf.shared_exponent && (isnan(value) || value == INFINITY))
        return value;
    value = isnan(value) ? 0 : MIN(MAX(value, codec->lowest[channel]), codec->highest[channel]);
    return scalar_is_float(leaf.scalar) ? value : rint(value);
}

void texel_write(const TexelCodec *codec, const uint64_t channels[TEXEL_CHANNELS], uint8_t *texel) {
    const TexelFormat *format = codec->format;
    double values[TEXEL_CHANNELS] = {0};
    for (size_t channel = 0; channel < format->channels; channel++) {
        const Place *place = &codec->places[channel];
        if (format->channel[channel].bits >= 32) {
            memcpy(texel + place->offset, &channels[channel], place->leaf.size);
            continue;
        }
        values[channel] = stored_value(codec, channel, (uint32_t)channels[channel]);
        if (codec->has_bytes)
            texel[place->offset] = (uint8_t)(int)values[channel];
        else if (!format->shared_exponent)
            leaf_store(place->leaf, number_real(values[channel]), texel + place->offset);
    }
    if (format->shared_exponent)
        shared_exponent_store(values, texel);
}
