// Every destination format behind one face.
#include "internal.h"

#include <inttypes.h>

const Type *layout_shown_type(Arena *arena, const Layout *layout) {
    return layout->is_image ? type_shaped(arena, layout->type, &layout->shape) : layout->type;
}

bool layout_is_picture(const Layout *layout) {
    return type_holds_pixels(layout->type) && layout_is_shaped(layout);
}

void output_check(const Layout *layout, Location destination) {
    bool is_binary = destination.format == FORMAT_RAW || destination.format == FORMAT_NPY ||
                     format_is_picture(destination.format);
    if (is_binary && path_is_stdout(destination.path) && stdout_is_terminal())
        refuse(destination.span,
               "\"%s\" as %s is binary data, and standard output is a terminal; redirect it, or name a file",
               layout->name, format_name(destination.format));
    if (format_is_picture(destination.format) && !layout_is_picture(layout))
        refuse(destination.span,
               "\"%s\" is no picture: that takes an image, or an array of scalars or vectors with \"shape\": "
               "[height, width]",
               layout->name);
}

static const Type *npy_type(Arena *arena, const Layout *layout) {
    return type_packed(arena, type_shaped(arena, layout->type, &layout->shape));
}

uint64_t output_begin_bytes(Arena *scratch, Sink *sink, FileFormat format, const Layout *layout) {
    if (format == FORMAT_RAW)
        return layout->bytes;
    if (format != FORMAT_NPY || !type_same_layout(type_packed(scratch, layout->type), layout->type))
        return 0;
    const Type *packed = npy_type(scratch, layout);
    npy_write_header(scratch, sink, packed);
    return packed->size;
}

static void write_packed(Arena *scratch, Sink *sink, const Layout *layout, const uint8_t *bytes) {
    const Type *packed = type_packed(scratch, layout->type);
    uint8_t *values = arena_alloc(scratch, packed->size);
    values_convert(packed, values, layout->type, bytes, &(Blame){.name = layout->name});
    npy_write_header(scratch, sink, npy_type(scratch, layout));
    sink_write(sink, values, packed->size);
}

void output_write(Arena *scratch, Sink *sink, FileFormat format, const Layout *layout, const uint8_t *bytes,
                  bool continues) {
    uint64_t unchanged = output_begin_bytes(scratch, sink, format, layout);
    if (unchanged) {
        sink_write(sink, bytes, unchanged);
    } else if (format == FORMAT_NPY) {
        write_packed(scratch, sink, layout, bytes);
    } else if (format == FORMAT_JSON) {
        output_json_value(scratch, sink, layout, bytes);
        sink_add(sink, "\n");
    } else if (format_is_picture(format)) {
        picture_write(scratch, sink, format, layout, bytes);
    } else {
        table_write(scratch, sink, format, layout, bytes, continues);
    }
}

void output_file(Arena *scratch, Location destination, const Layout *layout, const uint8_t *bytes) {
    Sink *sink = sink_open(scratch, destination.path);
    output_write(scratch, sink, destination.format, layout, bytes, false);
    sink_close(sink);
}
