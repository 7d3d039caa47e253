// A resource's values on their way in and out: sources, file formats and destinations.
// Threads may share a measured source. A record reader belongs to one thread at a time.
#pragma once

#include "vkrun/data.h"
#include "vkrun/file.h"
#include "vkrun/texel.h"

// ---- Files

typedef struct FileFormat FileFormat;
extern const FileFormat format_json, format_npy, format_png, format_exr;

typedef struct {
    const FileFormat *format; // null if neither a prefix nor the extension tells it
    const char *path;         // null for none
    Span span;
    const char *tensor; // the name after #, or null
} Location;
// Splits [FORMAT:]PATH[#TENSOR]. A relative path is taken from `folder`.
Location source_location(Arena *arena, const char *text, const char *folder, Span span);
// Settles the format of a location that is to be written, or refuses it.
Location destination_of(Location location);
const char *format_name(const FileFormat *format);
// Whether one file holds several tensors, by name.
bool format_holds_several(const FileFormat *format);

// ---- Sources

typedef struct {
    uint64_t width, height, channels;
    Scalar scalar; // U8, U16, U32, F16 or F32
    double white;  // the value of full intensity
    const uint8_t *pixels;
} Picture;
enum { PICTURE_MAX_SIDE = 65535, PICTURE_MAX_PIXELS = 1 << 28 };

typedef enum {
    SOURCE_ZERO,
    SOURCE_DATA,
    SOURCE_FILL,
    SOURCE_RANDOM,
    SOURCE_RAW,
    SOURCE_TENSOR, // an array that describes its own layout
    SOURCE_TABLE,
    SOURCE_PICTURE,
    SOURCE_TEXTURE, // texels in a format of Vulkan, with mip levels and layers
} SourceKind;

// Where values come from.
typedef struct {
    SourceKind kind;
    Span span;
    const Json *json;  // of data, fill and random
    const char *label; // the file, for messages
    const FileFormat *format;
    const char *tensor; // that was asked for, or null
    const char *blocks; // the quantisation of raw bytes, or null
    Blob blob;
    const Type *stored; // how the values lie in `blob`, once known
    Picture picture;
    Texture texture;
    const Blob *levels; // of the texture
    Shape shape;        // as the source tells it, perhaps with the axes of one element; rank 0 if it does not
} Source;

// A file is mapped, and only a part of it may be wanted, so it may be larger than memory.
#define SOURCE_MAX_BYTES UINT64_MAX
// Reads as much of a file as can be read without knowing who receives it.
Source source_of_file(Arena *arena, Location location, Blob content, const char *resource);
// Prepares the source for `layout`, whose tail may have any length, and says whether it tells that length.
// `sized` says that the job has given the size itself.
bool source_measure(Arena *arena, Source *source, const Layout *layout, bool sized, uint64_t *count);
// One level of a texture, or one layer of that, as a source that is still to be measured.
Source source_part(Arena *arena, const Source *source, uint32_t level, uint32_t layer);
// The axes that a measured source gives to the elements.
Shape source_element_shape(const Source *source, const Type *element);
// Refuses a measured source whose axes contradict the layout's.
void source_check_shape(Arena *arena, const Source *source, const Layout *layout);
// The source's bytes, if they are what the resource must hold; else null.
const Blob *source_bytes(const Source *source, const Layout *layout);
// Writes into zeroed memory. `given`, if not null, has a byte for each scalar, and those that get a value are
// set.
void source_store(Arena *scratch, const Source *source, const Layout *layout, const Scope *scope,
                  uint8_t *bytes, uint8_t *given);
// Stores a later mip level of a texture for an image whose level 0 has that layout.
void source_store_level(Arena *scratch, const Source *source, const Layout *layout, uint32_t level,
                        uint8_t *bytes);
// Whether source_store may leave scalars without a value.
bool source_may_omit(const Source *source, const Type *type);
// Only sets `given`, and evaluates nothing.
void source_mark_given(Arena *scratch, const Source *source, const Layout *layout, uint8_t *given);

// What planning has read of a stream.
typedef struct {
    Text *bytes;       // null until it has looked
    Blob picture;      // the first, if the stream is one of pictures
    const Type *array; // how the first holds its values, if the stream is one of npy arrays
} Lookahead;
// Reads as far as it takes to find that picture or array, unless that was done before.
void records_look_ahead(Arena *arena, Location location, const char *resource, Lookahead *lookahead);

// Cuts standard input into records as it arrives.
typedef struct RecordReader RecordReader;
RecordReader *records_open(Arena *arena, Location location, const Layout *record, const Lookahead *lookahead);
// Fills `bytes` with up to one record; gives the number of elements, or 0 at the end.
uint64_t records_next(RecordReader *reader, uint8_t *bytes);
// Makes records_next fail instead of waiting for input, now or later. Any thread may call it.
void records_stop(RecordReader *reader);

// ---- Destinations

// Appends a scalar as text does; an address as NAME.address + OFFSET if `addresses` holds it.
void print_scalar(Text *text, Leaf leaf, Number value, const AddressBook *addresses, bool as_json);
// Refuses a format that cannot hold the layout.
void output_check(const Layout *layout, Location destination);
// Whether the format holds all mip levels of an image. Its writer then takes all their bytes.
bool format_holds_levels(const FileFormat *format);
// `continues` says that the sink already holds earlier records.
void output_write(Arena *scratch, Sink *sink, const FileFormat *format, const Layout *layout,
                  const uint8_t *bytes, bool continues);
// If the format holds the resource's bytes unchanged, writes what comes before them and gives their number;
// else 0.
uint64_t output_begin_bytes(Arena *scratch, Sink *sink, const FileFormat *format, const Layout *layout);
// One JSON value, with no newline.
void output_json_value(Arena *scratch, Sink *sink, const Layout *layout, const uint8_t *bytes);
typedef struct {
    Location destination;
    const Layout *layout;
    const uint8_t *bytes;
} Tensor;
// Writes resources to the one destination that they share, whose format holds several. If one is given a name
// after #, the other tensors of a file that is there already stay.
void output_tensors(Arena *scratch, Sink *sink, const Tensor *tensors, size_t count);
// Writes a file that holds this tensor and the others of `old`, which may be empty.
void output_tensor_beside(Arena *scratch, Sink *sink, const Tensor *tensor, Blob old);

// One file for every record of a stream. Arrays are joined along their first axis; anything else gains one.
typedef struct RecordWriter RecordWriter;
// Refuses a format that can hold only one record.
void record_writer_check(const Layout *record, Location destination);
RecordWriter *record_writer_open(Arena *arena, Location destination, const Layout *record);
// The layout is the record's, or that of a short one.
void record_writer_add(RecordWriter *writer, Arena *scratch, const Layout *layout, const uint8_t *bytes);
void record_writer_close(RecordWriter *writer);

// Whether PNG can show the layout.
bool layout_is_picture(const Layout *layout);
// A PNG that is black where two pictures agree and brighter the more they differ.
void output_difference(Arena *scratch, Sink *sink, const Layout *layout, const uint8_t *a, const uint8_t *b);
