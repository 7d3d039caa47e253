// Every destination format behind one face.
#include "internal.h"

#include <inttypes.h>

const Type *form_shown_type(Arena *arena, const Form *form) {
    return form->is_image ? type_shaped(arena, form->type, &form->shape) : form->type;
}

bool form_is_picture(const Form *form) {
    return type_holds_pixels(form->type) && form_is_shaped(form);
}

void output_check(const Form *form, Location destination) {
    bool is_binary = destination.format == FORMAT_RAW || destination.format == FORMAT_NPY ||
                     format_is_picture(destination.format);
    if (is_binary && path_is_stdout(destination.path) && stdout_is_terminal())
        refuse(destination.span,
               "\"%s\" as %s is binary data, and standard output is a terminal; redirect it, or name a file",
               form->name, format_name(destination.format));
    if (format_is_picture(destination.format) && !form_is_picture(form))
        refuse(destination.span,
               "\"%s\" is no picture: that takes an image, or an array of scalars or vectors with \"shape\": "
               "[height, width]",
               form->name);
}

static const Type *npy_type(Arena *arena, const Form *form) {
    return type_packed(arena, type_shaped(arena, form->type, &form->shape));
}

uint64_t output_begin_bytes(Arena *scratch, Sink *sink, FileFormat format, const Form *form) {
    if (format == FORMAT_RAW)
        return form->bytes;
    if (format != FORMAT_NPY || !type_same_layout(type_packed(scratch, form->type), form->type))
        return 0;
    const Type *packed = npy_type(scratch, form);
    npy_write_header(scratch, sink, packed);
    return packed->size;
}

static void write_packed(Arena *scratch, Sink *sink, const Form *form, const uint8_t *bytes) {
    const Type *packed = type_packed(scratch, form->type);
    uint8_t *values = arena_alloc(scratch, packed->size);
    values_convert(packed, values, form->type, bytes, &(Blame){.name = form->name});
    npy_write_header(scratch, sink, npy_type(scratch, form));
    sink_write(sink, values, packed->size);
}

void output_write(Arena *scratch, Sink *sink, FileFormat format, const Form *form, const uint8_t *bytes,
                  bool continues) {
    uint64_t unchanged = output_begin_bytes(scratch, sink, format, form);
    if (unchanged) {
        sink_write(sink, bytes, unchanged);
    } else if (format == FORMAT_NPY) {
        write_packed(scratch, sink, form, bytes);
    } else if (format == FORMAT_JSON) {
        output_json_value(scratch, sink, form, bytes);
        sink_add(sink, "\n");
    } else if (format_is_picture(format)) {
        picture_write(scratch, sink, format, form, bytes);
    } else {
        table_write(scratch, sink, format, form, bytes, continues);
    }
}

void output_file(Arena *scratch, Location destination, const Form *form, const uint8_t *bytes) {
    Sink *sink = sink_open(scratch, destination.path);
    output_write(scratch, sink, destination.format, form, bytes, false);
    sink_close(sink);
}
