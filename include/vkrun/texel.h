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
    uint8_t size, channels;
    struct {
        uint8_t shift, bits;
    } channel[4]; // red first
    bool shared_exponent;
} TexelFormat;

extern const TexelFormat texel_formats[];
extern const size_t texel_format_count;
// Refuses a name that is no format.
const TexelFormat *texel_format_named(const Json *name);
const TexelFormat *texel_format_of_spirv(uint32_t spirv);
// The plain format with such channels, or null.
const TexelFormat *texel_format_with(Numeric numeric, uint64_t bits, uint64_t channels);
// What a shader gets from it: NumPy's letter i, u or f.
char texel_format_kind(const TexelFormat *format);
const Type *texel_type(Arena *arena, const TexelFormat *format);

typedef struct {
    uint64_t width, height, depth, layers;
} Extent;
Extent extent_of_level(Extent extent, uint64_t level);
uint64_t extent_texels(Extent extent);
// Fills the next smaller mip level from one of `extent`.
void mip_reduce(const TexelFormat *format, const Type *texel, Extent extent, const uint8_t *level,
                uint8_t *next);
