// The data format descriptor that a KTX2 file must have, by the Khronos Data Format Specification 1.3.
#include "internal.h"
#include "vkrun/scalar.h"

enum { MODEL_RGBSDA = 1, PRIMARIES_BT709 = 1, TRANSFER_LINEAR = 1, TRANSFER_SRGB = 2, VERSION = 2 };
enum {
    CHANNEL_DEPTH = 14,
    CHANNEL_ALPHA = 15,
    IS_LINEAR = 0x10,
    IS_EXPONENT = 0x20,
    IS_SIGNED = 0x40,
    IS_FLOAT = 0x80
};
#define FLOAT_ONE 0x3F800000U
#define FLOAT_MINUS_ONE 0xBF800000U

typedef struct {
    uint16_t first_bit;
    uint8_t last_bit, channel; // the last bit counts from the first
    uint8_t position[4];
    uint32_t lowest, highest; // the values that stand for 0 or -1, and for 1
} Sample;

typedef struct {
    uint32_t total_size, vendor_and_type;
    uint16_t version, block_size;
    uint8_t model, primaries, transfer, flags, last_texel[4], plane_bytes[8];
    Sample samples[6];
} Descriptor;

// The first row whose name a format's starts with counts.
static const struct {
    const char *name;
    uint8_t model, samples, channels[2];
} compressions[] = {
    {"BC1_RGBA", 128, 1, {1}},
    {"BC1", 128, 1, {0}},
    {"BC2", 129, 2, {CHANNEL_ALPHA, 0}},
    {"BC3", 130, 2, {CHANNEL_ALPHA, 0}},
    {"BC4", 131, 1, {0}},
    {"BC5", 132, 2, {0, 1}},
    {"BC6H", 133, 1, {0}},
    {"BC7", 134, 1, {0}},
    {"ETC2_R8G8B8A1", 161, 2, {2, CHANNEL_ALPHA}},
    {"ETC2_R8G8B8A8", 161, 2, {CHANNEL_ALPHA, 2}},
    {"ETC2", 161, 1, {2}},
    {"EAC_R11G11", 161, 2, {0, 1}},
    {"EAC", 161, 1, {0}},
    {"", 162, 1, {0}},
};

static Sample sample_of(Numeric numeric, unsigned channel, unsigned first_bit, unsigned bits) {
    Sample sample = {(uint16_t)first_bit, (uint8_t)(bits - 1), (uint8_t)channel, {0}, 0, 1};
    bool is_signed = numeric == NUMERIC_SNORM || numeric == NUMERIC_SSCALED || numeric == NUMERIC_SINT ||
                     numeric == NUMERIC_SFLOAT;
    bool is_float = numeric == NUMERIC_SFLOAT || numeric == NUMERIC_UFLOAT;
    if (numeric == NUMERIC_UNORM || numeric == NUMERIC_SNORM || numeric == NUMERIC_SRGB)
        sample.highest = (uint32_t)low_bits(MIN(bits, 32U) - is_signed);
    sample.lowest = is_signed ? -sample.highest - (numeric == NUMERIC_SNORM && bits > 32) : 0;
    if (is_float) {
        sample.highest = FLOAT_ONE;
        sample.lowest = is_signed ? FLOAT_MINUS_ONE : 0;
    }
    sample.channel |= (uint8_t)(is_signed * IS_SIGNED | is_float * IS_FLOAT |
                                (numeric == NUMERIC_SRGB && channel == CHANNEL_ALPHA) * IS_LINEAR);
    return sample;
}

static size_t describe_blocks(Descriptor *descriptor, const TexelFormat *format) {
    size_t row = 0;
    while (!starts_with(format->name, compressions[row].name))
        row++;
    unsigned count = compressions[row].samples;
    unsigned bits = count == 2 ? 64 : 8U * format->size;
    descriptor->model = compressions[row].model;
    // In a block of 64 bits, two samples are the same bits.
    for (unsigned index = 0; index < count; index++)
        descriptor->samples[index] = sample_of(format->numeric, compressions[row].channels[index],
                                               index * bits % (8U * format->size), bits);
    return count;
}

// Samples are listed in the order of their bits.
static size_t describe_texels(Descriptor *descriptor, const TexelFormat *format) {
    Sample *sample = descriptor->samples;
    for (unsigned bit = 0; bit < 8U * format->size; bit++)
        for (unsigned channel = 0; channel < format->channels; channel++) {
            if (format->channel[channel].shift != bit)
                continue;
            unsigned colour = channel == 3 ? CHANNEL_ALPHA : channel;
            *sample++ = sample_of(format->numeric, format->is_depth ? CHANNEL_DEPTH : colour, bit,
                                  format->channel[channel].bits);
            if (format->shared_exponent) {
                sample[-1] = (Sample){(uint16_t)bit, 8, (uint8_t)channel, {0}, 0, 8448};
                *sample++ = (Sample){27, 4, (uint8_t)(channel | IS_EXPONENT), {0}, 15, 31};
            }
        }
    return (size_t)(sample - descriptor->samples);
}

Blob ktx2_descriptor(Arena *arena, const TexelFormat *format) {
    Descriptor *descriptor = NEW(arena, Descriptor);
    *descriptor =
        (Descriptor){.version = VERSION,
                     .model = MODEL_RGBSDA,
                     .primaries = format->is_depth ? 0 : PRIMARIES_BT709,
                     .transfer = format->numeric == NUMERIC_SRGB ? TRANSFER_SRGB : TRANSFER_LINEAR,
                     .last_texel = {(uint8_t)(format->block_width - 1), (uint8_t)(format->block_height - 1)},
                     .plane_bytes = {format->size}};
    size_t samples =
        (texel_format_is_compressed(format) ? describe_blocks : describe_texels)(descriptor, format);
    descriptor->total_size = (uint32_t)(offsetof(Descriptor, samples) + samples * sizeof(Sample));
    descriptor->block_size = (uint16_t)(descriptor->total_size - sizeof descriptor->total_size);
    return (Blob){.data = (const uint8_t *)descriptor, .size = descriptor->total_size};
}
