// KTX 2.0. Its data format descriptor, which ktx2_descriptor.c writes, repeats what Vulkan's format says.
#include "cursor.h"
#include "internal.h"
#include "vkrun/library.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <zstd.h>

static Library libzstd = {LIBZSTD_NAME, "KTX2 with zstd", NULL};

static const char identifier[12] = "\xABKTX 20\xBB\r\n\x1A\n";
enum { SCHEME_NONE = 0, SCHEME_ZSTD = 2, SCHEME_ZLIB = 3 };
// Neither zstd nor zlib gives more bytes than this for one.
enum { HIGHEST_RATIO = 1 << 15 };

typedef struct {
    char identifier[sizeof identifier];
    uint32_t format, type_size, width, height, depth, layers, faces, levels, scheme;
    uint32_t descriptor_offset, descriptor_size, pairs_offset, pairs_size;
    uint64_t global_offset, global_size;
} Header;

typedef struct {
    uint64_t offset, size, unpacked_size;
} Level;

static Texture texture_of(const Header *header, const Cursor *cursor) {
    const Blame *blame = cursor->blame;
    const TexelFormat *format = texel_format_of_vulkan(header->format);
    if (header->format == 0)
        refuse(blame->span,
               "%s has no format of Vulkan, as with Basis Universal; convert it with ktx transcode",
               blame->origin);
    if (!format || format->has_stencil)
        refuse(blame->span, "%s has Vulkan's format %" PRIu32 ", which vkrun does not read", blame->origin,
               header->format);
    if (header->scheme != SCHEME_NONE && header->scheme != SCHEME_ZSTD && header->scheme != SCHEME_ZLIB)
        refuse(blame->span, "%s has the supercompression %" PRIu32 ", and only zstd and zlib are read",
               blame->origin, header->scheme);
    if ((header->faces != 1 && header->faces != CUBE_FACES) || (header->depth && !header->height))
        cursor_refuse(cursor, "its faces or its axes are impossible");
    Extent extent = {header->width, MAX(header->height, 1U), MAX(header->depth, 1U),
                     (uint64_t)MAX(header->layers, 1U) * header->faces};
    Texture texture = {format,
                       extent,
                       MAX(header->levels, 1U),
                       (uint8_t)(1 + (header->height > 0) + (header->depth > 0)),
                       header->layers > 0,
                       header->faces == CUBE_FACES};
    texture_check(&texture, blame);
    return texture;
}

static bool unpack(uint32_t scheme, Blob packed, uint8_t *into, size_t size) {
    if (scheme == SCHEME_ZSTD)
        return LIBRARY_FUNCTION(libzstd, ZSTD_decompress)(into, size, packed.data, packed.size) == size;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool is_whole = decompressor && libdeflate_zlib_decompress(decompressor, packed.data, packed.size, into,
                                                               size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return is_whole;
}

static Blob read_level(Arena *arena, Cursor *cursor, uint32_t scheme, uint64_t size) {
    Level level;
    memcpy(&level, cursor_take(cursor, sizeof level), sizeof level);
    if (saturating_add(level.offset, level.size) > cursor->file.size)
        cursor_refuse(cursor, "it is cut short");
    if (scheme == SCHEME_NONE ? level.size != size
                              : level.unpacked_size != size || size / HIGHEST_RATIO > level.size)
        cursor_refuse(cursor, "a mip level has the wrong number of bytes");
    Blob stored = blob_slice(cursor->file, level.offset, level.size);
    if (scheme == SCHEME_NONE)
        return stored;
    uint8_t *bytes = arena_alloc(arena, size);
    if (!unpack(scheme, stored, bytes, size))
        cursor_refuse(cursor, "a mip level cannot be unpacked");
    return (Blob){.data = bytes, .size = size};
}

static void open_ktx2(Arena *arena, Source *source, const Blame *blame) {
    Cursor cursor = {source->blob, 0, "KTX2 file", blame};
    Header header;
    memcpy(&header, cursor_take(&cursor, sizeof header), sizeof header);
    if (memcmp(header.identifier, identifier, sizeof identifier) != 0)
        cursor_refuse(&cursor, "it does not start as one");
    Texture texture = texture_of(&header, &cursor);
    Blob *levels = NEW_ARRAY(arena, Blob, texture.mips);
    for (uint32_t level = 0; level < texture.mips; level++)
        levels[level] = read_level(arena, &cursor, header.scheme, texture_level_bytes(&texture, level));
    texture_open(arena, source, texture, levels);
}

static Header header_of(const Texture *texture, size_t descriptor_size) {
    const TexelFormat *format = texture->format;
    uint32_t faces = texture->is_cube ? CUBE_FACES : 1;
    uint32_t word = strstr(format->name, "_PACK") ? format->size : format->channel[0].bits / 8U;
    Header header = {.format = format->vulkan,
                     .type_size = texel_format_is_compressed(format) ? 1 : word,
                     .width = (uint32_t)texture->extent.width,
                     .height = texture->axes >= 2 ? (uint32_t)texture->extent.height : 0,
                     .depth = texture->axes == 3 ? (uint32_t)texture->extent.depth : 0,
                     .layers = texture->is_array ? (uint32_t)texture->extent.layers / faces : 0,
                     .faces = faces,
                     .levels = texture->mips,
                     .descriptor_offset = (uint32_t)(sizeof(Header) + texture->mips * sizeof(Level)),
                     .descriptor_size = (uint32_t)descriptor_size};
    memcpy(header.identifier, identifier, sizeof identifier);
    return header;
}

// The smallest level comes first, and each starts at a multiple of both 4 and the block's size.
static void write_ktx2(const Output *output) {
    static const uint8_t padding[128] = {0};
    const Texture *texture = output->layout->texture;
    Blob descriptor = ktx2_descriptor(output->scratch, texture->format);
    Header header = header_of(texture, descriptor.size);
    uint64_t alignment = (uint64_t)texture->format->size << (2 - __builtin_ctz(texture->format->size | 4U));
    Level *levels = NEW_ARRAY(output->scratch, Level, texture->mips);
    uint64_t written = header.descriptor_offset + descriptor.size;
    for (uint64_t level = texture->mips, end = written; level-- > 0;
         end = levels[level].offset + levels[level].size) {
        uint64_t size = texture_level_bytes(texture, (uint32_t)level);
        levels[level] = (Level){round_up(end, alignment), size, size};
    }
    sink_write(output->sink, &header, sizeof header);
    sink_write(output->sink, levels, texture->mips * sizeof(Level));
    sink_write(output->sink, descriptor.data, descriptor.size);
    for (uint32_t level = texture->mips; level-- > 0; written = levels[level].offset + levels[level].size) {
        sink_write(output->sink, padding, levels[level].offset - written);
        sink_write(output->sink, output->bytes + texture_level_offset(texture, level), levels[level].size);
    }
}

static bool is_ktx2(Blob start) {
    return blob_starts_with(start, "\xABKTX 20");
}

const FileFormat format_ktx2 = {
    .names = {"ktx2"},
    .kind = SOURCE_TEXTURE,
    .recognises = is_ktx2,
    .open = open_ktx2,
    .write = write_ktx2,
};
