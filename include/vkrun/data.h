// A resource's values on their way in and out: sources, file formats and comparison.
#pragma once

#include "vkrun/expr.h"

// ---- Texel formats

typedef enum {
    NUMERIC_UNORM,
    NUMERIC_SNORM,
    NUMERIC_SRGB,
    NUMERIC_USCALED,
    NUMERIC_SSCALED,
    NUMERIC_UINT,
    NUMERIC_SINT,
    NUMERIC_SFLOAT,
    NUMERIC_UFLOAT
} Numeric;

typedef struct {
    const char *name;      // Vulkan's, without the prefix
    const char *qualifier; // GLSL's, or null
    uint32_t vulkan, spirv;
    Numeric numeric;
    uint8_t size, channels;
    struct {
        uint8_t shift, bits;
    } channel[4]; // red first
    bool shared_exponent;
} TexelFormat;

extern const TexelFormat texel_formats[];
extern const size_t texel_format_count;
// Refuses a name that is no format.
const TexelFormat *texel_format_named(const Json *name);
const TexelFormat *texel_format_of_spirv(uint32_t spirv);
// The plain format with such channels, or null.
const TexelFormat *texel_format_with(Numeric numeric, uint64_t bits, uint64_t channels);
// What a shader gets from it: NumPy's letter i, u or f.
char texel_format_kind(const TexelFormat *format);
const Type *texel_type(Arena *arena, const TexelFormat *format);

typedef struct {
    uint64_t width, height, depth, layers;
} Extent;
Extent extent_of_level(Extent extent, uint64_t level);
uint64_t extent_texels(Extent extent);
// Fills the next smaller mip level from one of `extent`.
void mip_reduce(const TexelFormat *format, const Type *texel, Extent extent, const uint8_t *level,
                uint8_t *next);

// ---- How a resource's values are arranged

typedef struct {
    const char *name;
    uint64_t address, bytes;
} AddressRange;
typedef LIST(AddressRange) AddressBook;
// Null for an address in no buffer.
const AddressRange *address_range(const AddressBook *addresses, uint64_t address);

typedef struct {
    const char *name;
    const Type *type;
    uint64_t bytes;
    Shape shape;   // of the elements, where they are more than a flat list
    bool is_image; // then `type` is a flat array of texels
    const AddressBook *addresses;
    uint64_t first_element; // where this is a window on a longer array, from which `i` goes on counting
} Form;

// Whether its elements have more axes than those of a flat list.
static inline bool form_is_shaped(const Form *form) {
    return form->is_image || form->shape.rank > 1;
}

// The type as JSON and reports show it: an image has its axes.
const Type *form_shown_type(Arena *arena, const Form *form);

// ---- Files

typedef enum {
    FORMAT_UNKNOWN,
    FORMAT_RAW,
    FORMAT_NPY,
    FORMAT_JSON,
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_TSV,
    FORMAT_PNG,
    FORMAT_HDR,
    FORMAT_JPEG,
    FORMAT_BMP,
    FORMAT_TGA,
    FORMAT_PNM
} FileFormat;

typedef struct {
    FileFormat format;
    const char *path; // null for none
    Span span;
} Location;
// Splits [FORMAT:]PATH. A relative path is taken from `folder`.
Location source_location(Arena *arena, const char *text, const char *folder, Span span);
// Settles the format of a location that is to be written, or refuses it.
Location destination_of(Location location);
const char *format_name(FileFormat format);
bool format_is_picture(FileFormat format);

// ---- Sources

typedef struct {
    uint64_t width, height, channels;
    Scalar scalar; // U8, U16 or F32
    double white;  // the value of full intensity
    const uint8_t *pixels;
} Picture;
enum { PICTURE_MAX_SIDE = 65535, PICTURE_MAX_PIXELS = 1 << 28 };

typedef enum {
    FEED_ZERO,
    FEED_DATA,
    FEED_FILL,
    FEED_RANDOM,
    FEED_RAW,
    FEED_NPY,
    FEED_TABLE,
    FEED_PICTURE
} FeedKind;

// Where values come from.
typedef struct {
    FeedKind kind;
    Span span;
    const Json *json;  // of data, fill and random
    const char *label; // the file, for messages
    FileFormat format;
    Blob blob;
    const Type *layout; // of the values in `blob`, once known
    Picture picture;
    Shape shape; // as the source tells it, perhaps with the axes of one element; rank 0 if it does not
} Feed;

// Reads as much of a file as can be read without knowing who receives it.
Feed feed_of_file(Arena *arena, Location location, Blob content, const char *resource);
// Prepares the feed for `form`, whose tail may have any length, and says whether it tells that length.
// `sized` says that the job has given the size itself.
bool feed_measure(Arena *arena, Feed *feed, const Form *form, bool sized, uint64_t *count);
// The axes that a measured source gives to the elements.
Shape feed_element_shape(const Feed *feed, const Type *element);
// Refuses a measured source whose axes contradict the form's.
void feed_check_shape(Arena *arena, const Feed *feed, const Form *form);
// The source's bytes, if they are what the resource must hold; else null.
const Blob *feed_bytes(const Feed *feed, const Form *form);
// Writes into zeroed memory. `given`, if not null, has a byte for each scalar, and those that get a value are
// set.
void feed_store(Arena *scratch, const Feed *feed, const Form *form, const Scope *scope, uint8_t *bytes,
                uint8_t *given);
// Whether feed_store may leave scalars without a value.
bool feed_may_omit(const Feed *feed, const Type *type);
// Only sets `given`, and evaluates nothing.
void feed_mark_given(Arena *scratch, const Feed *feed, const Form *form, uint8_t *given);
// Calls `found` with each string that stands where the type has an address.
void find_references(const Type *type, const Json *value,
                     void (*found)(void *, const Json *, const Type *target), void *context);

// Cuts standard input into records as it arrives.
typedef struct RecordReader RecordReader;
RecordReader *records_open(Arena *arena, Location location, const Form *record);
// Fills `bytes` with up to one record; gives the number of elements, or 0 at the end.
uint64_t records_next(RecordReader *reader, uint8_t *bytes);

// ---- Destinations

// Refuses a format that cannot hold the form.
void output_check(const Form *form, Location destination);
// `continues` says that the sink already holds earlier records.
void output_write(Arena *scratch, Sink *sink, FileFormat format, const Form *form, const uint8_t *bytes,
                  bool continues);
// If the format holds the resource's bytes unchanged, writes what comes before them and gives their number;
// else 0.
uint64_t output_begin_bytes(Arena *scratch, Sink *sink, FileFormat format, const Form *form);
// One JSON value, with no newline.
void output_json_value(Arena *scratch, Sink *sink, const Form *form, const uint8_t *bytes);
void output_file(Arena *scratch, Location destination, const Form *form, const uint8_t *bytes);
// Whether PNG can show the form.
bool form_is_picture(const Form *form);
// A PNG that is black where two pictures agree and brighter the more they differ.
void output_difference(Arena *scratch, const char *path, const Form *form, const uint8_t *a,
                       const uint8_t *b);

// ---- Comparison

typedef struct {
    double atol, rtol;
    uint64_t ulp, allow;
    bool has_tolerance; // any of atol, rtol and ulp was given
    bool bits;
    bool has_min, has_max, has_rmse, has_psnr;
    Number min, max;
    double rmse, psnr;
} Rule;

typedef struct {
    const Type *type;
    const uint8_t *got;
    const uint8_t *expected;   // null where there are only bounds
    const Blob *expected_file; // if `expected` is that; else null
    const uint8_t *given;      // null, or a byte for each scalar that says whether to compare it
    const Rule *rule;
    const Form *form; // the whole resource, for paths
    uint64_t first;   // the index there of the first scalar compared
    const char *got_label, *expected_label;
} Comparison;

// True if the rule holds. Otherwise appends a headline and lines of detail to `report`.
bool compare(Arena *scratch, const Comparison *comparison, Text *report);
