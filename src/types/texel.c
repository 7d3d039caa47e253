// Texel formats, and their texels as types.
#include "vkrun/texel.h"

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
    refuse(name->span, "\"%s\" is no format of an image%s", text, suggestion_phrase(&suggestion));
}

const TexelFormat *texel_format_of_spirv(uint32_t spirv) {
    EACH_FORMAT (format)
        if (spirv && format->spirv == spirv)
            return format;
    return NULL;
}

const TexelFormat *texel_format_of_vulkan(uint32_t vulkan) {
    EACH_FORMAT (format)
        if (format->vulkan == vulkan)
            return format;
    return NULL;
}

// Vulkan numbers the kinds of each layout from UNORM up to SRGB.
const TexelFormat *texel_format_without_srgb(const TexelFormat *format) {
    if (format->numeric == NUMERIC_SRGB)
        while (format->numeric != NUMERIC_UNORM)
            format--;
    return format;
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
    bool is_whole_bytes = bits % 8 == 0 && bits != 24;
    uint64_t widest = MAX((uint64_t)format->channel[0].bits, format->channel[1].bits);
    Scalar scalar = SCALAR_F32;
    if (numeric != NUMERIC_UFLOAT)
        scalar_of((char)(numeric == NUMERIC_SFLOAT ? 'f' : "ui"[is_signed]),
                  ceil_div(widest == 24 ? 32 : widest, 8), &scalar);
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
    if (texel_format_is_compressed(format))
        return type_list(arena, ROLE_VECTOR, type_scalar(arena, leaf_of(SCALAR_U32)), format->size / 4, 4);
    Type *channels = NEW_ARRAY(arena, Type, format->channels);
    for (size_t channel = 0; channel < format->channels; channel++)
        channels[channel] = channel_type(arena, format, channel);
    return format->channels == 1 ? channels : type_compound(arena, ROLE_VECTOR, channels, format->channels);
}
