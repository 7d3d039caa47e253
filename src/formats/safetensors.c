// safetensors: the length of a JSON header, the header, and the tensors' bytes.
#include "internal.h"

#include <inttypes.h>

enum { LENGTH_SIZE = 8, LONGEST_HEADER = 100000000 };
static const char metadata_key[] = "__metadata__";

static const struct {
    const char *name;
    Scalar scalar;
} dtypes[] = {
    {"F64", SCALAR_F64},      {"F32", SCALAR_F32},      {"F16", SCALAR_F16}, {"BF16", SCALAR_BF16},
    {"F8_E4M3", SCALAR_E4M3}, {"F8_E5M2", SCALAR_E5M2}, {"I64", SCALAR_I64}, {"I32", SCALAR_I32},
    {"I16", SCALAR_I16},      {"I8", SCALAR_I8},        {"U64", SCALAR_U64}, {"U32", SCALAR_U32},
    {"U16", SCALAR_U16},      {"U8", SCALAR_U8},        {"BOOL", SCALAR_U8}, {"U32", SCALAR_BOOL},
    {"U64", SCALAR_ADDRESS},
};

typedef struct {
    const Json *header;
    uint64_t start; // of the tensors' bytes
    Blame blame;
} File;

static _Noreturn void refuse_header(const File *file, const char *cause) {
    refuse(file->blame.span, "%s has a damaged safetensors header: %s", file->blame.origin, cause);
}

static uint64_t header_length(Blob start) {
    uint64_t length = 0;
    memcpy(&length, start.data, LENGTH_SIZE);
    return length;
}

static bool is_safetensors(Blob start) {
    if (start.size < LENGTH_SIZE + 2 || header_length(start) > LONGEST_HEADER ||
        start.data[LENGTH_SIZE] != '{')
        return false;
    char next = (char)start.data[LENGTH_SIZE + 1];
    return next == '"' || next == '}' || is_space(next);
}

static File read_header(Arena *arena, Blob blob, const Blame *blame) {
    File file = {.blame = *blame};
    if (!is_safetensors(blob))
        refuse(blame->span, "%s is not a safetensors file", blame->origin);
    file.start = LENGTH_SIZE + header_length(blob);
    if (file.start > blob.size)
        refuse_header(&file, "it is cut short");
    const char *name = arena_printf(arena, "%s (its header)", blame->origin);
    file.header =
        json_parse(arena, source_text_of(arena, name, blob.data + LENGTH_SIZE, header_length(blob)));
    return file;
}

static Shape whole_numbers(const File *file, const Json *entry, const char *key) {
    const Json *list = json_get(entry, key);
    Shape numbers = {0};
    if (!json_is(list, JSON_ARRAY) || list->count >= MAX_RANK)
        refuse_header(file, "a tensor lacks its shape or its offsets");
    JSON_EACH (item, list) {
        Number number = {0};
        if (item->kind != JSON_NUMBER || number_parse(item->text, item->count, SCALAR_U64, &number) ||
            number.high)
            refuse_header(file, "a size or an offset is no whole number");
        numbers.dims[numbers.rank++] = number.bits;
    }
    return numbers;
}

// Narrows the source from the whole file to the entry's bytes.
static void place_entry(const File *file, const Json *entry, Source *source) {
    Shape offsets = whole_numbers(file, entry, "data_offsets");
    if (offsets.rank != 2 || offsets.dims[0] > offsets.dims[1])
        refuse_header(file, "a tensor's offsets are no range");
    tensor_place(source, saturating_add(file->start, offsets.dims[0]), offsets.dims[1] - offsets.dims[0]);
}

static Scalar scalar_of_entry(const File *file, const Json *entry, const Source *source) {
    const Json *dtype = json_get(entry, "dtype");
    if (!json_is(dtype, JSON_STRING))
        refuse_header(file, "a tensor lacks its dtype");
    for (size_t index = 0; index < COUNT_OF(dtypes); index++)
        if (same_string(dtypes[index].name, dtype->text))
            return dtypes[index].scalar;
    refuse(source->span, "%s has the dtype %.20s, which cannot be read", source->label, dtype->text);
}

static void open_safetensors(Arena *arena, Source *source, const Blame *blame) {
    File file = read_header(arena, source->blob, blame);
    Strings names = {0};
    JSON_EACH (entry, file.header)
        if (!same_string(entry->key, metadata_key))
            *APPEND(arena, names) = entry->key;
    size_t chosen = tensor_choose(arena, source, &names, blame);
    assert(names.items);
    const Json *entry = json_get(file.header, names.items[chosen]);
    source->shape = whole_numbers(&file, entry, "shape");
    source->stored = tensor_type(arena, type_scalar(arena, leaf_of(scalar_of_entry(&file, entry, source))),
                                 &source->shape, false, &(Blame){source->label, blame->name, blame->span});
    place_entry(&file, entry, source);
    if (source->blob.size != source->stored->size)
        refuse_header(&file, "a tensor's offsets do not agree with its shape");
}

typedef struct {
    const char *name, *dtype, *shape; // as JSON
    Blob values;
} Entry;
typedef LIST(Entry) Entries;

static const char *as_json(Arena *arena, const Json *json) {
    Text *text = text_new(arena);
    json_write(text, json);
    return text_string(text);
}

static Entry entry_of_tensor(Arena *arena, const Tensor *tensor) {
    Shape shape = {0};
    Scalar scalar = type_dims(packed_type(arena, tensor->layout), &shape)->leaf.scalar;
    size_t row = 0;
    while (dtypes[row].scalar != scalar)
        row++;
    Text *dims = text_new(arena);
    for (size_t axis = 0; axis < shape.rank; axis++)
        text_printf(dims, "%s%" PRIu64, axis ? "," : "", shape.dims[axis]);
    return (Entry){tensor_name(tensor), arena_printf(arena, "\"%s\"", dtypes[row].name),
                   arena_printf(arena, "[%s]", text_string(dims)),
                   packed_values(arena, tensor->layout, tensor->bytes)};
}

// Gives the old file's metadata, or null.
static const Json *keep_others(Arena *arena, Entries *entries, Blob old, Location destination) {
    File file = read_header(arena, old, &(Blame){destination.path, NULL, destination.span});
    Map replaced = {0};
    EACH (entry, *entries)
        map_set(arena, &replaced, entry->name, &replaced);
    JSON_EACH (entry, file.header) {
        if (same_string(entry->key, metadata_key) || map_find(&replaced, entry->key))
            continue;
        Source source = {.span = destination.span, .label = destination.path, .blob = old};
        place_entry(&file, entry, &source);
        if (!json_get(entry, "dtype") || !json_get(entry, "shape"))
            refuse_header(&file, "a tensor lacks its dtype or its shape");
        *APPEND(arena, *entries) = (Entry){entry->key, as_json(arena, json_get(entry, "dtype")),
                                           as_json(arena, json_get(entry, "shape")), source.blob};
    }
    return json_get(file.header, metadata_key);
}

// The format allows no gaps. So that each tensor is aligned all the same, those whose size is a multiple of 8
// come first, then of 4, and so on.
static Entries in_order_of_alignment(Arena *arena, Entries entries) {
    Entries ordered = {0};
    for (int bits = 3; bits >= 0; bits--)
        EACH (entry, entries)
            if (__builtin_ctzll(entry->values.size | 8) == bits)
                *APPEND(arena, ordered) = *entry;
    return ordered;
}

static void write_safetensors(Arena *arena, Sink *sink, const Tensor *tensors, size_t count, Blob old) {
    Entries entries = {0};
    for (size_t index = 0; index < count; index++)
        *APPEND(arena, entries) = entry_of_tensor(arena, &tensors[index]);
    const Json *metadata = old.size ? keep_others(arena, &entries, old, tensors->destination) : NULL;
    entries = in_order_of_alignment(arena, entries);
    Text *header = text_new(arena);
    text_char(header, '{');
    if (metadata)
        text_printf(header, "\"%s\":%s,", metadata_key, as_json(arena, metadata));
    uint64_t offset = 0;
    EACH (entry, entries) {
        text_json(header, entry->name);
        text_printf(header, ":{\"dtype\":%s,\"shape\":%s,\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}%c",
                    entry->dtype, entry->shape, offset, offset + entry->values.size,
                    entry + 1 < entries.items + entries.count ? ',' : '}');
        offset += entry->values.size;
    }
    while (header->size % LENGTH_SIZE)
        text_char(header, ' ');
    sink_write(sink, &(uint64_t){header->size}, LENGTH_SIZE);
    sink_write(sink, header->data, header->size);
    EACH (entry, entries)
        sink_write(sink, entry->values.data, entry->values.size);
}

const FileFormat format_safetensors = {
    .names = {"safetensors"},
    .kind = SOURCE_TENSOR,
    .recognises = is_safetensors,
    .open = open_safetensors,
    .write = write_only_tensor,
    .write_tensors = write_safetensors,
    .holds_several = true,
    .holds_no_structs = true,
};
