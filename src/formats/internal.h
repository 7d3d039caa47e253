// The readers and writers behind sources and outputs.
#pragma once

#include "vkrun/formats.h"

// ---- Values written in a job

// Where a source's values go.
typedef struct {
    Arena *scratch;
    const Layout *layout;
    const Scope *scope;
    uint8_t *bytes, *given; // for data, the first may be null too
} Receiver;

// Whether `data` tells the length of the tail; also sets the axes that its nesting tells.
bool data_measure(Arena *arena, const Json *data, const Layout *layout, uint64_t *count, Shape *shape);
void data_store(const Receiver *receiver, const Json *data);
// The value for a block's only member, whether or not it is given by name.
const Json *data_unwrap(const Type *type, const Json *data);
// The struct's member that a key names; refuses any other key.
const Type *data_member(Arena *arena, const Type *type, const Json *value);
void fill_store(const Receiver *receiver, const Json *fill);
void random_store(const Receiver *receiver, const Json *random);

// A setting for each scalar of a type in which the tail has one element: what member-by-member sources give.
typedef struct {
    const Type *sample; // that type
    uint64_t leading;   // scalars before the tail
    uint64_t each;      // scalars of one element
} Pattern;
Pattern pattern_of(Arena *arena, const Type *type);
// Hands each part of `value` to the scalars that it stands for; those left out stay null. An object for
// which `is_setting` holds is a setting itself, not a list of members; with a `key`, that part of it is
// spread on.
const Json **pattern_spread(Arena *arena, const Pattern *pattern, const Json *value,
                            bool (*is_setting)(const Type *, const Json *), const char *key);
const Json **random_settings(Arena *arena, const Pattern *pattern, const Json *random, const char *key);
static inline uint64_t pattern_slot(const Pattern *pattern, uint64_t index) {
    return index < pattern->leading ? index : pattern->leading + (index - pattern->leading) % pattern->each;
}

// ---- Files

FileFormat format_recognise(Blob start);
// Says how many elements so many scalars make, or refuses them.
uint64_t count_of_scalars(const Layout *layout, uint64_t scalars, const Blame *blame);

// The size of the header of the npy file that starts with these bytes; 0 if more are needed to tell.
size_t npy_header_size(Blob start, const Blame *blame);
// The layout of the values that follow the header.
const Type *npy_layout(Arena *arena, Blob bytes, Shape *shape, const Blame *blame);
// That layout with its fields in the order of the layout's members; refuses one that does not suit the
// layout.
const Type *npy_match(Arena *arena, const Type *stored, const Layout *layout, const Blame *blame);
void npy_write_header(Arena *arena, Sink *sink, const Type *packed);

// What a line of text holds: an array's element, or else the whole value.
const Type *row_type(const Type *type);
// The name of a row's scalar in a header.
const char *column_name(Arena *arena, const Type *row, uint64_t index);
// Text and CSV are read piece by piece, each ending between rows.
typedef struct TableReader TableReader;
TableReader *table_open(Arena *arena, FileFormat format, const Layout *layout, bool sized, Text *bytes);
void table_read(TableReader *reader, const SourceText *piece);
// Until this holds, the next piece must start with all of the last: a header is read with the first row.
bool table_has_rows(const TableReader *reader);
// Scalars that are in `bytes`; table_drop forgets those that the caller has taken from its front.
uint64_t table_scalars(const TableReader *reader);
void table_drop(TableReader *reader, uint64_t scalars);
// Rows by columns, where a row holds several elements; else rank 0.
Shape table_shape(const TableReader *reader);
void table_write(Arena *arena, Sink *sink, FileFormat format, const Layout *layout, const uint8_t *bytes,
                 bool continues);

Picture picture_decode(Arena *arena, FileFormat format, Blob file, const Blame *blame);
// The size of the first whole PNG or binary PNM in a growing input, or 0.
size_t picture_file_size(FileFormat format, Blob start, const Blame *blame);
void picture_check_size(uint64_t width, uint64_t height, const Blame *blame);
Picture png_decode(Arena *arena, Blob file, const Blame *blame);
size_t png_file_size(Blob start);
void png_encode(Arena *arena, Sink *sink, const Picture *picture);
Picture pnm_decode(Arena *arena, Blob file, const Blame *blame);
size_t pnm_file_size(Blob start, const Blame *blame);
Picture stb_decode(Arena *arena, Blob file, const Blame *blame);
void hdr_encode(Arena *arena, Sink *sink, const Picture *picture);
// Whether the type is an array of scalars or vectors, which pixels can be.
bool type_holds_pixels(const Type *type);
// Whether the picture's bytes are already what the type holds.
bool picture_is_stored_as(const Picture *picture, const Type *type);
void picture_store(const Picture *picture, const Type *type, uint8_t *bytes, const Blame *blame);
void picture_write(Arena *arena, Sink *sink, FileFormat format, const Layout *layout, const uint8_t *bytes);
