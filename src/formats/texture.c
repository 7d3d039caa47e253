// What the formats of textures share.
#include "internal.h"

#include <inttypes.h>

void texture_check(const Texture *texture, const Blame *blame) {
    Extent extent = texture->extent;
    if (extent_texels(extent) == 0 || extent.layers >= ALL_LAYERS ||
        texture_level_bytes(texture, 0) > MAX_BYTES ||
        (texture->is_cube && (extent.width != extent.height || texture->axes != 2)) ||
        (texture->axes == 3 && extent.layers > 1))
        refuse(blame->span,
               "%s has %" PRIu64 " layers of %" PRIu64 " by %" PRIu64 " by %" PRIu64
               " texels, which no %s can have",
               blame->origin, extent.layers, extent.width, extent.height, extent.depth,
               texture->is_cube ? "cube" : "image");
    if (texture->mips > extent_most_levels(extent))
        refuse(blame->span, "%s has %" PRIu32 " mip levels, and its size allows %" PRIu32, blame->origin,
               texture->mips, extent_most_levels(extent));
}

void texture_open(Arena *arena, Source *source, Texture texture, const Blob *levels) {
    source->kind = SOURCE_TEXTURE;
    source->texture = texture;
    source->levels = levels;
    source->blob = *levels;
    source->blocks = texel_format_is_compressed(texture.format) ? texture.format->name : NULL;
    source->shape = texture_shape(&texture);
    source->stored = type_list(arena, ROLE_ARRAY, texel_type(arena, texture.format),
                               shape_product(&source->shape), texture.format->size);
}

Source source_part(Arena *arena, const Source *source, uint32_t level, uint32_t layer) {
    uint64_t offset = 0;
    Texture texture = texture_part(&source->texture, level, layer, &offset);
    Blob bytes = blob_slice(source->levels[level], offset, texture_level_bytes(&texture, 0));
    Source part = *source;
    texture_open(arena, &part, texture, arena_copy(arena, &bytes, sizeof bytes));
    return part;
}

// BC1_RGB_SRGB_BLOCK takes the blocks of BC1_RGBA_UNORM_BLOCK, as files often leave that difference to the
// engine.
static bool same_blocks(const TexelFormat *a, const TexelFormat *b) {
    return strncmp(a->name, b->name, strcspn(a->name, "_") + 1) == 0 && a->size == b->size &&
           a->block_width == b->block_width && a->block_height == b->block_height &&
           texel_format_without_srgb(a)->numeric == texel_format_without_srgb(b)->numeric;
}

void texture_check_receiver(const Source *source, const Layout *layout) {
    if (!layout->texture || (source->kind != SOURCE_PICTURE && source->kind != SOURCE_TEXTURE))
        return;
    const TexelFormat *wanted = layout->texture->format;
    if (source->blocks ? !same_blocks(source->texture.format, wanted) : texel_format_is_compressed(wanted))
        refuse(source->span, "%s is %s, but \"%s\" is %s, and vkrun neither compresses nor decompresses%s",
               source->label, source->blocks ? source->blocks : "not compressed", layout->name, wanted->name,
               source->blocks ? "; give the image no format, and sample it" : "");
}

void source_store_level(Arena *scratch, const Source *source, const Layout *layout, uint32_t level,
                        uint8_t *bytes) {
    Source part = source_part(scratch, source, level, ALL_LAYERS);
    const TexelFormat *format = layout->texture->format;
    const Type *texels =
        type_list(scratch, ROLE_ARRAY, texel_type(scratch, format), part.stored->count, format->size);
    source_store(scratch, &part,
                 &(Layout){.name = layout->name,
                           .type = texels,
                           .bytes = texels->size,
                           .is_image = true,
                           .texture = layout->texture},
                 NULL, bytes, NULL);
}

void texture_check_levels(const Source *source, const Layout *layout) {
    Extent given = source->texture.extent;
    Extent wanted = layout->texture->extent;
    if (memcmp(&given, &wanted, sizeof given) != 0)
        refuse(source->span, "%s has another size or number of layers than \"%s\"", source->label,
               layout->name);
    if (source->texture.mips < layout->texture->mips)
        refuse(source->span,
               "%s has %" PRIu32 " of the %" PRIu32
               " mip levels of \"%s\"; with \"mip\", one level is compared",
               source->label, source->texture.mips, layout->texture->mips, layout->name);
}

void texture_store_levels(Arena *scratch, const Source *source, const Layout *layout, uint8_t *bytes) {
    for (uint32_t level = 0; level < layout->texture->mips; level++)
        source_store_level(scratch, source, layout, level,
                           bytes + texture_level_offset(layout->texture, level));
}

bool layout_has_float_depth(const Layout *layout) {
    return layout->is_image && layout->texture && layout->texture->format->is_depth &&
           layout->type->leaf.scalar == SCALAR_F32;
}

void check_depths(const Layout *layout, const uint8_t *bytes, const Blame *blame) {
    for (uint64_t index = 0; index < layout->type->scalars; index++) {
        float depth = 0;
        memcpy(&depth, bytes + index * sizeof depth, sizeof depth);
        if (!(depth >= 0 && depth <= 1))
            refuse(blame->span, "texel %" PRIu64 " of \"%s\" is %g, but depths run from 0 to 1", index,
                   layout->name, (double)depth);
    }
}
