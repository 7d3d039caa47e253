// Where texels lie in a range, and their names.
#include "internal.h"

#include <inttypes.h>

uint32_t range_levels(const Range *range) {
    return range->resource->is_image ? range->descriptor->mips : 1;
}

Extent range_extent(const Range *range, uint32_t level) {
    if (!range->resource->is_image)
        return (Extent){range->size / range->format->size, 1, 1, 1};
    Extent extent = extent_of_level(range->resource->image.extent, range->descriptor->first_mip + level);
    extent.layers = range->descriptor->layers ? range->descriptor->layers : extent.layers;
    return extent;
}

uint32_t range_level_offset(const Range *range, uint32_t level) {
    if (!range->resource->is_image)
        return 0;
    Extent before = range_extent(range, level);
    before.layers = range->descriptor->first_layer;
    return (uint32_t)(range->resource->image.level_offsets[range->descriptor->first_mip + level] +
                      extent_texels(before) * range->format->size);
}

void write_coordinates(Text *text, ImageShape shape, const int32_t at[3]) {
    text_printf(text, "(%" PRId32, at[0]);
    if (shape.dim != DIM_1D)
        text_printf(text, ", %" PRId32, at[1]);
    if (shape.dim > DIM_2D || shape.arrayed)
        text_printf(text, ", %" PRId32, at[2]);
    text_char(text, ')');
}

void texel_path(Text *text, const Range *range, uint32_t offset) {
    uint32_t level = range_levels(range) - 1;
    while (level && offset < range_level_offset(range, level))
        level--;
    Extent extent = range_extent(range, level);
    uint64_t index = (offset - range_level_offset(range, level)) / range->format->size;
    uint64_t row = index / MAX(extent.width, 1);
    write_coordinates(text,
                      range->resource->is_image ? range->descriptor->shape : (ImageShape){DIM_1D, false},
                      (int32_t[]){(int32_t)(index - row * extent.width), (int32_t)(row % extent.height),
                                  (int32_t)(row / extent.height)});
    if (level)
        text_printf(text, " of mip level %" PRIu32, level);
}
