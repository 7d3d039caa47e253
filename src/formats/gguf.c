// GGUF, versions 2 and 3: settings, a list of tensors, and their bytes.
#include "cursor.h"
#include "internal.h"

#include <inttypes.h>

enum {
    VALUE_UINT32 = 4,
    VALUE_STRING = 8,
    VALUE_ARRAY = 9,
    DEFAULT_ALIGNMENT = 32,
    MOST_AXES = 8,
    DEEPEST_ARRAY = 16
};

// The numbers are those of ggml_type.
static const struct {
    uint32_t number;
    Scalar scalar;
} plain_types[] = {{0, SCALAR_F32},  {1, SCALAR_F16},  {24, SCALAR_I8},  {25, SCALAR_I16},
                   {26, SCALAR_I32}, {27, SCALAR_I64}, {28, SCALAR_F64}, {30, SCALAR_BF16}};

typedef struct {
    uint32_t number;
    const char *name;
    uint16_t values, bytes; // in a block
} Quantisation;

static const Quantisation quantisations[] = {
    {2, "Q4_0", 32, 18},      {3, "Q4_1", 32, 20},     {6, "Q5_0", 32, 22},      {7, "Q5_1", 32, 24},
    {8, "Q8_0", 32, 34},      {9, "Q8_1", 32, 36},     {10, "Q2_K", 256, 84},    {11, "Q3_K", 256, 110},
    {12, "Q4_K", 256, 144},   {13, "Q5_K", 256, 176},  {14, "Q6_K", 256, 210},   {15, "Q8_K", 256, 292},
    {16, "IQ2_XXS", 256, 66}, {17, "IQ2_XS", 256, 74}, {18, "IQ3_XXS", 256, 98}, {19, "IQ1_S", 256, 50},
    {20, "IQ4_NL", 32, 18},   {21, "IQ3_S", 256, 110}, {22, "IQ2_S", 256, 82},   {23, "IQ4_XS", 256, 136},
    {29, "IQ1_M", 256, 56},   {34, "TQ1_0", 256, 54},  {35, "TQ2_0", 256, 66},   {39, "MXFP4", 32, 17},
};

typedef struct {
    Shape shape; // rows first
    uint32_t type;
    uint64_t offset;
} Entry;

static void skip_values(Cursor *cursor, uint64_t type, uint64_t count, int depth) {
    static const uint8_t sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    if (type >= COUNT_OF(sizes) || depth > DEEPEST_ARRAY)
        cursor_refuse(cursor, "a setting has no known type");
    cursor_take(cursor, saturating_mul(count, sizes[type]));
    for (uint64_t index = 0; type == VALUE_STRING && index < count; index++)
        cursor_take(cursor, cursor_number(cursor, 8));
    for (uint64_t index = 0; type == VALUE_ARRAY && index < count; index++) {
        uint64_t item_type = cursor_number(cursor, 4);
        skip_values(cursor, item_type, cursor_number(cursor, 8), depth + 1);
    }
}

static const char *take_name(Arena *arena, Cursor *cursor) {
    uint64_t length = cursor_number(cursor, 8);
    if (length > UINT16_MAX)
        cursor_refuse(cursor, "a name is longer than the format allows");
    return arena_copy(arena, cursor_take(cursor, length), length);
}

// The alignment is the only setting that matters here.
static uint64_t read_alignment(Arena *arena, Cursor *cursor, uint64_t settings) {
    uint64_t alignment = DEFAULT_ALIGNMENT;
    for (uint64_t index = 0; index < settings; index++) {
        bool is_alignment = same_string(take_name(arena, cursor), "general.alignment");
        uint64_t type = cursor_number(cursor, 4);
        if (is_alignment)
            alignment = type == VALUE_UINT32 ? cursor_number(cursor, 4) : 0;
        else
            skip_values(cursor, type, 1, 0);
        if (alignment == 0)
            cursor_refuse(cursor, "its alignment is no positive uint32");
    }
    return alignment;
}

static Entry read_entry(Cursor *cursor) {
    Entry entry = {.shape.rank = cursor_number(cursor, 4)};
    if (entry.shape.rank > MOST_AXES)
        cursor_refuse(cursor, "a tensor has too many axes");
    for (size_t axis = entry.shape.rank; axis-- > 0;)
        entry.shape.dims[axis] = cursor_number(cursor, 8);
    entry.type = (uint32_t)cursor_number(cursor, 4);
    entry.offset = cursor_number(cursor, 8);
    return entry;
}

// Gives the size of the blocks, which the source then holds as raw bytes.
static uint64_t describe_blocks(Source *source, const Cursor *cursor, uint32_t type) {
    const Quantisation *found = quantisations;
    while (found < quantisations + COUNT_OF(quantisations) && found->number != type)
        found++;
    if (found == quantisations + COUNT_OF(quantisations))
        refuse(source->span, "%s has ggml's type %" PRIu32 ", whose size vkrun does not know", source->label,
               type);
    if (!source->shape.rank || source->shape.dims[source->shape.rank - 1] % found->values ||
        !shape_product(&source->shape))
        cursor_refuse(cursor, "a tensor's rows are not whole blocks");
    source->kind = SOURCE_RAW;
    source->blocks = found->name;
    return saturating_mul(shape_product(&source->shape) / found->values, found->bytes);
}

static void describe_tensor(Arena *arena, Source *source, const Cursor *cursor, Entry entry, uint64_t start) {
    source->shape = entry.shape;
    for (size_t index = 0; index < COUNT_OF(plain_types); index++)
        if (plain_types[index].number == entry.type)
            source->stored = tensor_type(arena, type_scalar(arena, leaf_of(plain_types[index].scalar)),
                                         &source->shape, false, &(Blame){source->label, NULL, source->span});
    tensor_place(source, saturating_add(start, entry.offset),
                 source->stored ? source->stored->size : describe_blocks(source, cursor, entry.type));
}

static bool is_gguf(Blob start) {
    return blob_starts_with(start, "GGUF") && memchr(start.data, 0, MIN(start.size, 8));
}

static void open_gguf(Arena *arena, Source *source, const Blame *blame) {
    Cursor cursor = {source->blob, 0, "GGUF file", blame};
    if (memcmp(cursor_take(&cursor, 4), "GGUF", 4) != 0)
        cursor_refuse(&cursor, "it does not start with GGUF");
    uint64_t version = cursor_number(&cursor, 4);
    if (version != 2 && version != 3)
        refuse(source->span, "%s is not little-endian GGUF of version 2 or 3", source->label);
    uint64_t tensors = cursor_number(&cursor, 8);
    uint64_t alignment = read_alignment(arena, &cursor, cursor_number(&cursor, 8));
    Strings names = {0};
    LIST(size_t) positions = {0};
    for (uint64_t index = 0; index < tensors; index++) {
        *APPEND(arena, names) = take_name(arena, &cursor);
        *APPEND(arena, positions) = cursor.position;
        read_entry(&cursor);
    }
    uint64_t start = round_up(cursor.position, alignment);
    size_t chosen = tensor_choose(arena, source, &names, blame);
    assert(positions.items);
    cursor.position = positions.items[chosen];
    describe_tensor(arena, source, &cursor, read_entry(&cursor), start);
}

const FileFormat format_gguf = {
    .names = {"gguf"},
    .kind = SOURCE_TENSOR,
    .recognises = is_gguf,
    .open = open_gguf,
    .holds_several = true,
};
