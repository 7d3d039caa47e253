// The readers and writers behind sources and outputs.
#pragma once

#include "vkrun/formats.h"

// The arguments of output_write.
typedef struct {
    Arena *scratch;
    Sink *sink;
    const FileFormat *format;
    const Layout *layout;
    const uint8_t *bytes;
    bool continues;
} Output;

// A file format. Each is defined in a file of its own, and has a row in location.c.
struct FileFormat {
    const char *names[4]; // serve as prefixes and as extensions; messages use the first
    SourceKind kind;      // what a file becomes once it is open
    bool is_text;
    char delimiter; // that a table is written with

    // Whether a file that starts so is of this format; null if only a name can say so.
    bool (*recognises)(Blob start);
    // Reads what can be read of `source->blob` without knowing who receives it; null if that is nothing.
    void (*open)(Arena *arena, Source *source, const Blame *blame);
    // For a picture that opens with picture_open.
    Picture (*decode)(Arena *arena, Blob file, const Blame *blame);
    // The size of the first file in a growing input, or 0 while it is incomplete; null if it cannot be told.
    size_t (*first_size)(Blob start, const Blame *blame);

    // Null for a format that is only read.
    void (*write)(const Output *output);
    // As output_begin_bytes; null if the format never holds a resource's bytes unchanged.
    uint64_t (*begin_bytes)(Arena *arena, Sink *sink, const Layout *layout);
    // For a picture that is written with picture_write.
    void (*encode)(Arena *arena, Sink *sink, const Picture *picture);
    // What a picture is written with, for values of this kind.
    Scalar (*depth_for)(Leaf leaf);
    // For a format that holds several tensors. Those of `old`, which may be empty, stay unless they are
    // replaced.
    void (*write_tensors)(Arena *arena, Sink *sink, const Tensor *tensors, size_t count, Blob old);
    bool holds_several, holds_no_structs;
};

extern const FileFormat format_raw, format_text, format_csv, format_tsv, format_hdr, format_jpeg, format_bmp,
    format_tga, format_pnm, format_npz, format_safetensors, format_gguf, format_ktx2, format_dds;

// Text, if the first bytes tell no other format.
const FileFormat *format_recognise(Blob start);
// Refuses a file whose first bytes show that it is of another format than it is read as.
void refuse_other_format(const FileFormat *format, Blob start, const Blame *blame);
bool blob_starts_with(Blob blob, const char *signature);

// ---- Text

enum { PIECE_SCALARS = 32 * 1024, SHOWN_FIRST = 12, SHOWN_LAST = 4, LONG_ARRAY = 64 };
// Has `print` format pieces of [0, count) on several threads, and writes them in order.
void print_in_pieces(Arena *arena, Sink *sink, uint64_t count, uint64_t scalars_each,
                     void (*print)(const void *, Text *, uint64_t first, uint64_t count),
                     const void *context);
// The value in a JSON file that is meant for the layout.
const Json *json_value_for(const Json *json, const Layout *layout);

// ---- Tensors

// Gives the position of the tensor that the source asks for, and adds its name to the source's label.
size_t tensor_choose(Arena *arena, Source *source, const Strings *names, const Blame *blame);
const char *tensor_name(const Tensor *tensor);
// An array of that shape, rows first unless `columns_first`; refuses one that is empty or too large.
const Type *tensor_type(Arena *arena, const Type *item, const Shape *shape, bool columns_first,
                        const Blame *blame);
// Points the source at the values that start at `offset` of its file; refuses a file that ends before they
// do.
void tensor_place(Source *source, uint64_t offset, uint64_t size);
// A resource's type with its shape and without padding, and its values in that layout.
const Type *packed_type(Arena *arena, const Layout *layout);
Blob packed_values(Arena *arena, const Layout *layout, const uint8_t *bytes);
// The `write` of a format that has `write_tensors`.
void write_only_tensor(const Output *output);

// ---- npy

// What comes before the values.
Blob npy_header(Arena *arena, const Layout *layout);
// With `may_grow`, the header takes the same room for any length of the first axis.
Blob npy_header_of(Arena *arena, const Type *packed, bool may_grow);
// The size of the header of the npy file that starts with these bytes; 0 if more are needed to tell.
size_t npy_header_size(Blob start, const Blame *blame);
// The layout of the values that follow the header.
const Type *npy_layout(Arena *arena, Blob bytes, Shape *shape, const Blame *blame);
// That layout with its fields in the order of the layout's members; refuses one that does not suit the
// layout.
const Type *npy_match(Arena *arena, const Type *stored, const Layout *layout, const Blame *blame);

// ---- Tables

// What a line of text holds: an array's element, or else the whole value.
const Type *row_type(const Type *type);
// The name of a row's scalar in a header.
const char *column_name(Arena *arena, const Type *row, uint64_t index);
// Text and CSV are read piece by piece, each ending between rows.
typedef struct TableReader TableReader;
TableReader *table_open(Arena *arena, const FileFormat *format, const Layout *layout, bool sized,
                        Text *bytes);
// Gives the number of bytes at the end that were left, because a quoted field goes on. The next piece starts
// with them.
size_t table_read(TableReader *reader, const SourceText *piece, bool is_last);
// Until this holds, the next piece must start with all of the last: a header is read with the first row.
bool table_has_rows(const TableReader *reader);
// After a failure: whether commas in the rows before it may have been misread.
bool table_is_in_doubt(const TableReader *reader);
// Scalars that are in `bytes`; table_drop forgets those that the caller has taken from its front.
uint64_t table_scalars(const TableReader *reader);
void table_drop(TableReader *reader, uint64_t scalars);
// Rows by columns, where a row holds several elements; else rank 0.
Shape table_shape(const TableReader *reader);

// ---- Pictures

void picture_open(Arena *arena, Source *source, const Blame *blame);
void picture_write(const Output *output);
void picture_check_size(uint64_t width, uint64_t height, const Blame *blame);
// Whether the type is an array of scalars or vectors, which pixels can be.
bool type_holds_pixels(const Type *type);
// Whether the picture's bytes are already what the type holds.
bool picture_is_stored_as(const Picture *picture, const Type *type);
void picture_store(const Picture *picture, const Type *type, uint8_t *bytes, const Blame *blame);
// Scales each channel from the range of `from`, an array of texels, to that of `type`.
void texels_store(const Type *from, const uint8_t *texels, const Type *type, uint8_t *bytes,
                  const Blame *blame);

// ---- Textures

// Refuses a texture that no image can be.
void texture_check(const Texture *texture, const Blame *blame);
// Makes the source that of the texture, with a blob for each level.
void texture_open(Arena *arena, Source *source, Texture texture, const Blob *levels);
// Refuses a source and a receiver of which only one is compressed, or both in different ways.
void texture_check_receiver(const Source *source, const Layout *layout);
// For a layout whose members are all mip levels of an image.
static inline bool layout_has_levels(const Layout *layout) {
    return layout->texture && !layout->is_image;
}
void texture_check_levels(const Source *source, const Layout *layout);
void texture_store_levels(Arena *scratch, const Source *source, const Layout *layout, uint8_t *bytes);
// Whether the layout is of depths that might be outside 0 to 1, which Vulkan does not allow.
bool layout_has_float_depth(const Layout *layout);
void check_depths(const Layout *layout, const uint8_t *bytes, const Blame *blame);
Blob ktx2_descriptor(Arena *arena, const TexelFormat *format);
