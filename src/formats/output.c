// Writing a resource in any format.
#include "internal.h"

#include <errno.h>

bool layout_is_picture(const Layout *layout) {
    return type_holds_pixels(layout->type) && layout_is_shaped(layout) &&
           !(layout->texture && texel_format_is_compressed(layout->texture->format));
}

void output_check(const Layout *layout, Location destination) {
    if (!destination.format->is_text && path_is_stdout(destination.path) && stdout_is_terminal())
        refuse(destination.span,
               "\"%s\" as %s is binary data, and standard output is a terminal; redirect it, or name a file",
               layout->name, format_name(destination.format));
    const Texture *texture = layout->texture;
    if (destination.format->kind == SOURCE_PICTURE && texture && texel_format_is_compressed(texture->format))
        refuse(destination.span,
               "\"%s\" is %s, which vkrun does not decompress; write ktx2, or have a shader sample it",
               layout->name, texture->format->name);
    if (destination.format->kind == SOURCE_PICTURE && !layout_is_picture(layout))
        refuse(destination.span,
               "\"%s\" is no picture: that takes an image, or an array of scalars or vectors with \"shape\": "
               "[height, width]",
               layout->name);
    if (destination.format->kind == SOURCE_TEXTURE && (!texture || texture->format->has_stencil))
        refuse(destination.span, "%s takes an image, and one with no stencil, which \"%s\" is not",
               format_name(destination.format), layout->name);
    if (destination.format->holds_no_structs && layout->type->has_struct)
        refuse(destination.span, "\"%s\" has structs, which %s cannot hold; write npz, or give it a \"type\"",
               layout->name, format_name(destination.format));
}

uint64_t output_begin_bytes(Arena *scratch, Sink *sink, const FileFormat *format, const Layout *layout) {
    return format->begin_bytes ? format->begin_bytes(scratch, sink, layout) : 0;
}

void output_write(Arena *scratch, Sink *sink, const FileFormat *format, const Layout *layout,
                  const uint8_t *bytes, bool continues) {
    format->write(&(Output){scratch, sink, format, layout, bytes, continues});
}

void output_tensors(Arena *scratch, Sink *sink, const Tensor *tensors, size_t count) {
    bool keeps_others = false;
    Location destination = tensors->destination;
    for (size_t index = 0; index < count; index++)
        keeps_others |= tensors[index].destination.tensor != NULL;
    Blob old = {0};
    if (keeps_others && sink_is_file(sink) &&
        !file_try_read_unobserved(scratch, destination.path, SOURCE_MAX_BYTES, &old) && errno != ENOENT)
        refuse(destination.span, "cannot read %s, whose other tensors are to stay: %s", destination.path,
               strerror(errno));
    destination.format->write_tensors(scratch, sink, tensors, count, old);
}

void output_tensor_beside(Arena *scratch, Sink *sink, const Tensor *tensor, Blob old) {
    tensor->destination.format->write_tensors(scratch, sink, tensor, 1, old);
}
