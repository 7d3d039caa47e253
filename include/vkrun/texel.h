// Texel formats and mip levels. The table is constant, so threads may share all of it.
#pragma once

#include "vkrun/json.h"
#include "vkrun/type.h"

typedef enum {
    NUMERIC_UNORM,
    NUMERIC_SNORM,
    NUMERIC_SRGB,
    NUMERIC_USCALED,
    NUMERIC_SSCALED,
    NUMERIC_UINT,
    NUMERIC_SINT,
    NUMERIC_SFLOAT,
    NUMERIC_UFLOAT
} Numeric;

typedef struct {
    const char *name;      // Vulkan's, without the prefix
    const char *qualifier; // GLSL's, or null
    uint32_t vulkan, spirv;
    Numeric numeric;
    uint8_t size, channels; // the size is that of a block
    struct {
        uint8_t shift, bits;
    } channel[4]; // red first
    bool shared_exponent;
    uint8_t block_width, block_height; // 1 unless it is compressed
    bool is_depth, has_stencil;        // the stencil is neither filled nor read
} TexelFormat;

static inline bool texel_format_is_compressed(const TexelFormat *format) {
    return format->block_width > 1;
}

extern const TexelFormat texel_formats[];
extern const size_t texel_format_count;
// Refuses a name that is no format.
const TexelFormat *texel_format_named(const Json *name);
const TexelFormat *texel_format_of_spirv(uint32_t spirv);
const TexelFormat *texel_format_of_vulkan(uint32_t vulkan);
// The UNORM format with the bytes of an sRGB one; any other is its own.
const TexelFormat *texel_format_without_srgb(const TexelFormat *format);
// The plain format with such channels, or null.
const TexelFormat *texel_format_with(Numeric numeric, uint64_t bits, uint64_t channels);
// What a shader gets from it: NumPy's letter i, u or f.
char texel_format_kind(const TexelFormat *format);
// Of a compressed format, a block as words of 32 bits.
const Type *texel_type(Arena *arena, const TexelFormat *format);

typedef struct {
    uint64_t width, height, depth, layers;
} Extent;
Extent extent_of_level(Extent extent, uint64_t level);
uint64_t extent_texels(Extent extent);
// The same, counted in the format's blocks.
Extent extent_in_blocks(Extent extent, const TexelFormat *format);
uint32_t extent_most_levels(Extent extent);

enum { CUBE_FACES = 6 };

// An image with its mip levels. In its bytes each level follows the last, and in a level each layer.
typedef struct {
    const TexelFormat *format;
    Extent extent; // a cube's faces are layers
    uint32_t mips;
    uint8_t axes; // 1, 2 or 3
    bool is_array, is_cube;
} Texture;
uint64_t texture_level_bytes(const Texture *texture, uint32_t level);
// For `mips`, the size of the whole.
uint64_t texture_level_offset(const Texture *texture, uint32_t level);
// The axes of level 0 in blocks, rows first.
Shape texture_shape(const Texture *texture);
#define ALL_LAYERS UINT32_MAX
// One level, or one layer of it, as an image of its own; `offset` gets its place in that level.
Texture texture_part(const Texture *texture, uint32_t level, uint32_t layer, uint64_t *offset);

// Between an sRGB channel's code, from 0 to 255, and its light, from 0 to 1.
double srgb_to_linear(double code);
double linear_to_srgb(double light);

// Converts an uncompressed format as a shader's access does. A channel is the bits of a float or an integer.
typedef struct TexelCodec TexelCodec;
enum { TEXEL_CHANNELS = 4 };
const TexelCodec *texel_codec(Arena *arena, const TexelFormat *format);
// Channels that the format lacks read as 0, and alpha as 1.
void texel_read(const TexelCodec *codec, const uint8_t *texel, uint64_t channels[TEXEL_CHANNELS]);
// Writes into zeroed memory. A value that does not fit becomes the nearest that does.
void texel_write(const TexelCodec *codec, const uint64_t channels[TEXEL_CHANNELS], uint8_t *texel);

// Fills the next smaller mip level from one of `extent`.
void mip_reduce(const TexelFormat *format, const Type *texel, Extent extent, const uint8_t *level,
                uint8_t *next);
