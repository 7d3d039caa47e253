// DDS, with Direct3D 9's codes and bit masks or with a DXGI format.
#include "cursor.h"
#include "internal.h"
#include "vkrun/scalar.h"

#include <inttypes.h>

enum {
    HAS_ALPHA = 0x1,
    ONLY_ALPHA = 0x2,
    HAS_CODE = 0x4,
    IS_RGB = 0x40,
    IS_LUMINANCE = 0x20000,
    IS_SIGNED = 0x80000
};
enum { IS_CUBE = 0x200, ALL_FACES = 0xFC00, IS_VOLUME = 0x200000, DXGI_IS_CUBE = 0x4 };

typedef struct {
    char magic[4];
    uint32_t size, flags, height, width, pitch, depth, levels, reserved[11];
    uint32_t format_size, format_flags;
    char code[4];
    uint32_t bits, masks[4];
    uint32_t caps[4], unused;
} Header;

// Follows where the code is DX10.
typedef struct {
    uint32_t format, dimension, flags, layers, more_flags;
} DxgiHeader;

// By DXGI_FORMAT. A typeless format of 8 bits or of blocks is taken as its first typed one.
static const char *const dxgi_formats[] = {
    [2] = "R32G32B32A32_SFLOAT",
    [3] = "R32G32B32A32_UINT",
    [4] = "R32G32B32A32_SINT",
    [6] = "R32G32B32_SFLOAT",
    [7] = "R32G32B32_UINT",
    [8] = "R32G32B32_SINT",
    [10] = "R16G16B16A16_SFLOAT",
    [11] = "R16G16B16A16_UNORM",
    [12] = "R16G16B16A16_UINT",
    [13] = "R16G16B16A16_SNORM",
    [14] = "R16G16B16A16_SINT",
    [16] = "R32G32_SFLOAT",
    [17] = "R32G32_UINT",
    [18] = "R32G32_SINT",
    [24] = "A2B10G10R10_UNORM_PACK32",
    [25] = "A2B10G10R10_UINT_PACK32",
    [26] = "B10G11R11_UFLOAT_PACK32",
    [27] = "R8G8B8A8_UNORM",
    [28] = "R8G8B8A8_UNORM",
    [29] = "R8G8B8A8_SRGB",
    [30] = "R8G8B8A8_UINT",
    [31] = "R8G8B8A8_SNORM",
    [32] = "R8G8B8A8_SINT",
    [34] = "R16G16_SFLOAT",
    [35] = "R16G16_UNORM",
    [36] = "R16G16_UINT",
    [37] = "R16G16_SNORM",
    [38] = "R16G16_SINT",
    [40] = "D32_SFLOAT",
    [41] = "R32_SFLOAT",
    [42] = "R32_UINT",
    [43] = "R32_SINT",
    [49] = "R8G8_UNORM",
    [50] = "R8G8_UINT",
    [51] = "R8G8_SNORM",
    [52] = "R8G8_SINT",
    [54] = "R16_SFLOAT",
    [55] = "D16_UNORM",
    [56] = "R16_UNORM",
    [57] = "R16_UINT",
    [58] = "R16_SNORM",
    [59] = "R16_SINT",
    [61] = "R8_UNORM",
    [62] = "R8_UINT",
    [63] = "R8_SNORM",
    [64] = "R8_SINT",
    [67] = "E5B9G9R9_UFLOAT_PACK32",
    [70] = "BC1_RGBA_UNORM_BLOCK",
    [71] = "BC1_RGBA_UNORM_BLOCK",
    [72] = "BC1_RGBA_SRGB_BLOCK",
    [73] = "BC2_UNORM_BLOCK",
    [74] = "BC2_UNORM_BLOCK",
    [75] = "BC2_SRGB_BLOCK",
    [76] = "BC3_UNORM_BLOCK",
    [77] = "BC3_UNORM_BLOCK",
    [78] = "BC3_SRGB_BLOCK",
    [79] = "BC4_UNORM_BLOCK",
    [80] = "BC4_UNORM_BLOCK",
    [81] = "BC4_SNORM_BLOCK",
    [82] = "BC5_UNORM_BLOCK",
    [83] = "BC5_UNORM_BLOCK",
    [84] = "BC5_SNORM_BLOCK",
    [85] = "R5G6B5_UNORM_PACK16",
    [86] = "A1R5G5B5_UNORM_PACK16",
    [87] = "B8G8R8A8_UNORM",
    [88] = "B8G8R8A8_UNORM",
    [90] = "B8G8R8A8_UNORM",
    [91] = "B8G8R8A8_SRGB",
    [92] = "B8G8R8A8_UNORM",
    [93] = "B8G8R8A8_SRGB",
    [94] = "BC6H_UFLOAT_BLOCK",
    [95] = "BC6H_UFLOAT_BLOCK",
    [96] = "BC6H_SFLOAT_BLOCK",
    [97] = "BC7_UNORM_BLOCK",
    [98] = "BC7_UNORM_BLOCK",
    [99] = "BC7_SRGB_BLOCK",
    [115] = "A4R4G4B4_UNORM_PACK16",
};

// A code is four letters, or a number of D3DFORMAT.
static const struct {
    char code[4];
    uint8_t dxgi;
} codes[] = {{"DXT1", 71}, {"DXT2", 74}, {"DXT3", 74}, {"DXT4", 77}, {"DXT5", 77}, {"ATI1", 80}, {"BC4U", 80},
             {"BC4S", 81}, {"ATI2", 83}, {"BC5U", 83}, {"BC5S", 84}, {{36}, 11},   {{110}, 13},  {{111}, 54},
             {{112}, 34},  {{113}, 10},  {{114}, 41},  {{115}, 16},  {{116}, 2}};

// The file's texels, and if no common format of Vulkan has them, how to widen them to four channels.
typedef struct {
    const TexelFormat *format;
    uint32_t bytes;    // of a texel that is widened, else 0
    uint32_t masks[4]; // red first
} Texels;

static Texels texels_of_dxgi(Arena *arena, uint32_t dxgi, const Blame *blame) {
    if (dxgi >= COUNT_OF(dxgi_formats) || !dxgi_formats[dxgi])
        refuse(blame->span, "%s has the DXGI format %" PRIu32 ", which vkrun does not read", blame->origin,
               dxgi);
    const TexelFormat *format = texel_format_named(json_string_of(arena, dxgi_formats[dxgi], blame->span));
    // In B8G8R8X8, the fourth byte is no alpha.
    if (dxgi == 88 || dxgi == 92 || dxgi == 93)
        return (Texels){texel_format_with(format->numeric, 8, 4), 4, {0xFF0000, 0xFF00, 0xFF, 0}};
    return (Texels){.format = format};
}

static bool has_masks(const TexelFormat *format, const uint32_t masks[4]) {
    for (unsigned channel = 0; channel < 4; channel++)
        if (masks[channel] != low_bits(format->channel[channel].bits) << format->channel[channel].shift)
            return false;
    return true;
}

static Texels texels_of_masks(const Header *header, const Blame *blame) {
    uint32_t flags = header->format_flags;
    Texels texels = {.bytes = header->bits / 8};
    for (unsigned channel = 0; channel < 3 && !(flags & ONLY_ALPHA); channel++)
        texels.masks[channel] = header->masks[flags & IS_LUMINANCE ? 0 : channel];
    texels.masks[3] = flags & (HAS_ALPHA | ONLY_ALPHA | IS_SIGNED) ? header->masks[3] : 0;
    // Pillow writes a mask that lies outside the byte.
    for (unsigned channel = 0; channel < 3 && header->bits == 8 && flags == IS_LUMINANCE; channel++)
        texels.masks[channel] = UINT8_MAX;
    // Few devices have a format of three bytes.
    for (const TexelFormat *format = texel_formats; format < texel_formats + texel_format_count; format++)
        if (8U * format->size == header->bits && header->bits <= 32 && header->bits != 24 &&
            !texel_format_is_compressed(format) &&
            format->numeric == (flags & IS_SIGNED ? NUMERIC_SNORM : NUMERIC_UNORM) &&
            has_masks(format, texels.masks))
            return (Texels){.format = format};
    int widest = 0;
    bool fits = header->bits % 8 == 0 && header->bits <= 32;
    for (unsigned channel = 0; channel < 4; channel++) {
        widest = MAX(widest, __builtin_popcount(texels.masks[channel]));
        fits = fits && texels.masks[channel] <= low_bits(header->bits);
    }
    if (!(flags & (IS_RGB | IS_LUMINANCE | ONLY_ALPHA)) || !fits || widest == 0 || widest > 16)
        refuse(blame->span,
               "%s has pixels that vkrun does not read, such as a palette's, YUV or damaged bit masks",
               blame->origin);
    texels.format = texel_format_with(NUMERIC_UNORM, widest > 8 ? 16 : 8, 4);
    return texels;
}

static Texels texels_of(Arena *arena, const Header *header, const DxgiHeader *dxgi, const Blame *blame) {
    if (dxgi)
        return texels_of_dxgi(arena, dxgi->format, blame);
    if (!(header->format_flags & HAS_CODE))
        return texels_of_masks(header, blame);
    for (size_t index = 0; index < COUNT_OF(codes); index++)
        if (memcmp(codes[index].code, header->code, sizeof header->code) == 0)
            return texels_of_dxgi(arena, codes[index].dxgi, blame);
    const char *code = arena_copy(arena, header->code, sizeof header->code);
    refuse(blame->span, "%s has the format code %s, which vkrun does not read", blame->origin,
           strlen(code) > 1 && is_identifier(code) ? code : arena_printf(arena, "%u", (uint8_t)*code));
}

static Texture texture_of(const Header *header, const DxgiHeader *dxgi, const Cursor *cursor) {
    Texture texture = {
        .extent = {header->width, header->height, 1, 1}, .mips = MAX(header->levels, 1U), .axes = 2};
    if (dxgi && (dxgi->dimension == 1 || dxgi->dimension > 4))
        cursor_refuse(cursor, "it is no texture of one, two or three dimensions");
    if (dxgi) {
        // Some writers leave the dimension 0.
        texture.axes = (uint8_t)(dxgi->dimension ? dxgi->dimension - 1 : 2);
        texture.extent.layers = MAX(dxgi->layers, 1U);
        texture.is_array = dxgi->layers > 1;
        texture.is_cube = dxgi->flags & DXGI_IS_CUBE;
    } else {
        texture.axes = header->caps[1] & IS_VOLUME ? 3 : 2;
        texture.is_cube = header->caps[1] & IS_CUBE;
        if (texture.is_cube && (header->caps[1] & ALL_FACES) != ALL_FACES)
            cursor_refuse(cursor, "it is a cube without all six faces");
    }
    texture.extent.layers *= texture.is_cube ? CUBE_FACES : 1;
    texture.extent.height = texture.axes == 1 ? 1 : texture.extent.height;
    texture.extent.depth = texture.axes == 3 ? header->depth : 1;
    return texture;
}

// Alpha that the file lacks is opaque.
static void widen(const Texels *texels, const uint8_t *stored, uint64_t count, uint8_t *into) {
    size_t size = texels->format->size / 4U;
    uint64_t white = low_bits(8 * (unsigned)size);
    for (unsigned channel = 0; channel < 4; channel++) {
        uint32_t mask = texels->masks[channel];
        int shift = mask ? __builtin_ctz(mask) : 0;
        uint64_t highest = mask >> shift;
        for (uint64_t index = 0; index < count; index++) {
            uint32_t texel = 0;
            for (uint32_t byte = 0; byte < texels->bytes; byte++)
                texel |= (uint32_t)stored[index * texels->bytes + byte] << 8 * byte;
            uint64_t value = mask ? (texel & mask) >> shift : (channel == 3) * white;
            value = mask && highest != white ? (value * white + highest / 2) / highest : value;
            for (size_t byte = 0; byte < size; byte++)
                into[(4 * index + channel) * size + byte] = (uint8_t)(value >> 8 * byte);
        }
    }
}

static uint64_t stored_size(const Texture *texture, const Texels *texels, uint32_t level) {
    uint64_t size = texture_level_bytes(texture, level) / texture->extent.layers;
    return texels->bytes ? size / texture->format->size * texels->bytes : size;
}

// The file has all levels of one layer together, and Vulkan all layers of one level.
static const Blob *read_levels(Arena *arena, Cursor *cursor, const Texture *texture, const Texels *texels) {
    uint64_t layers = texture->extent.layers;
    uint64_t layer_size = 0;
    for (uint32_t level = 0; level < texture->mips; level++)
        layer_size += stored_size(texture, texels, level);
    size_t start = cursor->position;
    cursor_take(cursor, layers * layer_size);
    Blob *levels = NEW_ARRAY(arena, Blob, texture->mips);
    for (uint32_t level = 0; level < texture->mips; start += stored_size(texture, texels, level++)) {
        uint64_t size = texture_level_bytes(texture, level) / layers;
        uint8_t *bytes = layers > 1 || texels->bytes ? arena_alloc(arena, layers * size) : NULL;
        levels[level] =
            bytes ? (Blob){.data = bytes, .size = layers * size} : blob_slice(cursor->file, start, size);
        for (uint64_t layer = 0; bytes && layer < layers; layer++) {
            const uint8_t *stored = cursor->file.data + start + layer * layer_size;
            if (texels->bytes)
                widen(texels, stored, size / texture->format->size, bytes + layer * size);
            else
                memcpy(bytes + layer * size, stored, size);
        }
    }
    return levels;
}

static bool is_dds(Blob start) {
    return blob_starts_with(start, "DDS \x7C") && memchr(start.data, 0, MIN(start.size, 8));
}

static void open_dds(Arena *arena, Source *source, const Blame *blame) {
    Cursor cursor = {source->blob, 0, "DDS file", blame};
    Header header;
    memcpy(&header, cursor_take(&cursor, sizeof header), sizeof header);
    if (!is_dds(source->blob))
        cursor_refuse(&cursor, "it does not start as one");
    const DxgiHeader *dxgi = header.format_flags & HAS_CODE && memcmp(header.code, "DX10", 4) == 0
                                 ? arena_copy(arena, cursor_take(&cursor, sizeof *dxgi), sizeof *dxgi)
                                 : NULL;
    Texels texels = texels_of(arena, &header, dxgi, blame);
    Texture texture = texture_of(&header, dxgi, &cursor);
    texture.format = texels.format;
    texture_check(&texture, blame);
    texture_open(arena, source, texture, read_levels(arena, &cursor, &texture, &texels));
}

const FileFormat format_dds = {
    .names = {"dds"},
    .kind = SOURCE_TEXTURE,
    .recognises = is_dds,
    .open = open_dds,
};
