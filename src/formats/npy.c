// NumPy's .npy format, versions 1 to 3. A header becomes a Type, so byte order, Fortran order and structured
// dtypes all go through the ordinary conversion between layouts.
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAGIC_SIZE = 6, MOST_DIGITS = 20, HEADER_ALIGNMENT = 64, LONGEST_HEADER = 1 << 20 };
static const char magic[] = "\x93NUMPY";

typedef struct {
    Arena *arena;
    const char *at; // in the Python literal
    const Blame *blame;
    int depth;
} Header;

static _Noreturn void refuse_header(const Header *header) {
    refuse(header->blame->span, "%s has a damaged npy header", header->blame->origin);
}

static bool accept(Header *header, const char *word) {
    while (is_space(*header->at))
        header->at++;
    bool found = starts_with(header->at, word);
    header->at += found ? strlen(word) : 0;
    return found;
}

static void require(Header *header, const char *word) {
    if (!accept(header, word))
        refuse_header(header);
}

static const char *parse_string(Header *header) {
    // Python 2 marked Unicode strings.
    accept(header, "u");
    char quote = accept(header, "\"") ? '"' : '\'';
    if (quote == '\'')
        require(header, "'");
    const char *start = header->at;
    const char *end = strchr(start, quote);
    if (!end)
        refuse_header(header);
    header->at = end + 1;
    return arena_copy(header->arena, start, (size_t)(end - start));
}

static Shape parse_shape(Header *header) {
    Shape shape = {0};
    require(header, "(");
    while (!accept(header, ")")) {
        if (!is_digit(*header->at) || shape.rank == MAX_RANK - 1)
            refuse_header(header);
        shape.dims[shape.rank++] = strtoull(header->at, (char **)&header->at, 10);
        accept(header, "L");
        accept(header, ",");
    }
    return shape;
}

// Gives null for padding, whose size goes into `padding`.
static const Type *parse_simple_dtype(Header *header, uint64_t *padding) {
    const char *dtype = parse_string(header);
    const char *code = dtype + (*dtype && strchr("<>|=", *dtype));
    uint64_t size = *code ? strtoull(code + 1, NULL, 10) : 0;
    if (*code == 'V' && padding) {
        *padding = size;
        return NULL;
    }
    bool is_complex = *code == 'c';
    // ml_dtypes saves float8_e5m2 as f1, and its other types as opaque bytes.
    bool is_opaque = *code == 'V' && (size == 1 || size == 2);
    Scalar scalar = is_opaque && size == 2 ? SCALAR_U16 : SCALAR_U8;
    if (*code == 'f' && size == 1)
        scalar = SCALAR_E5M2;
    else if (!(*code == 'b' && size == 1) && !is_opaque &&
             !scalar_of((char)(is_complex ? 'f' : *code), is_complex ? size / 2 : size, &scalar))
        refuse(header->blame->span, "%s has the dtype %.20s, which is not numbers", header->blame->origin,
               dtype);
    Leaf leaf = leaf_of(scalar);
    leaf.opaque = is_opaque;
    leaf.swapped = *dtype == '>' && leaf.size > 1;
    const Type *type = type_scalar(header->arena, leaf);
    return is_complex ? type_list(header->arena, ROLE_VECTOR, type, 2, leaf.size) : type;
}

static const Type *parse_dtype(Header *header, uint64_t *padding);

// ('name', dtype) or ('name', dtype, shape), where the name may be ('title', 'name').
static const Type *parse_field(Header *header, const char **name, uint64_t *padding) {
    require(header, "(");
    bool titled = accept(header, "(");
    *name = parse_string(header);
    if (titled) {
        require(header, ",");
        *name = parse_string(header);
        require(header, ")");
    }
    require(header, ",");
    const Type *type = parse_dtype(header, **name ? NULL : padding);
    if (accept(header, ",") && type) {
        Shape shape = parse_shape(header);
        type = tensor_type(header->arena, type, &shape, false, header->blame);
    }
    require(header, ")");
    return type;
}

static const Type *parse_record(Header *header) {
    LIST(Type) fields = {0};
    uint64_t size = 0;
    while (!accept(header, "]")) {
        const char *name = NULL;
        uint64_t gap = 0;
        const Type *type = parse_field(header, &name, &gap);
        if (type) {
            Type *field = APPEND(header->arena, fields);
            *field = *type;
            field->name = name;
            field->offset = size;
        }
        size = saturating_add(size, type ? type->size : gap);
        accept(header, ",");
    }
    if (!fields.count || size > MAX_BYTES)
        refuse_header(header);
    Type *record = type_compound(header->arena, ROLE_STRUCT, fields.items, fields.count);
    record->size = size;
    return record;
}

// (dtype, shape)
static const Type *parse_subarray(Header *header) {
    const Type *item = parse_dtype(header, NULL);
    require(header, ",");
    Shape shape = parse_shape(header);
    require(header, ")");
    return tensor_type(header->arena, item, &shape, false, header->blame);
}

static const Type *parse_dtype(Header *header, uint64_t *padding) {
    bool is_record = accept(header, "[");
    if (!is_record && !accept(header, "("))
        return parse_simple_dtype(header, padding);
    if (++header->depth > MAX_TYPE_DEPTH)
        refuse_header(header);
    const Type *type = is_record ? parse_record(header) : parse_subarray(header);
    header->depth--;
    return type;
}

static size_t length_field_size(Blob start) {
    return start.data[MAGIC_SIZE] == 1 ? 2 : 4;
}

size_t npy_header_size(Blob start, const Blame *blame) {
    if (memcmp(start.data, magic, MIN(start.size, MAGIC_SIZE)) != 0)
        refuse(blame->span, "%s is not an npy file", blame->origin);
    if (start.size < MAGIC_SIZE + 6)
        return 0;
    uint32_t length = 0;
    memcpy(&length, start.data + MAGIC_SIZE + 2, length_field_size(start));
    if (start.data[MAGIC_SIZE] < 1 || start.data[MAGIC_SIZE] > 3 || length > LONGEST_HEADER || length < 2)
        refuse(blame->span, "%s has a damaged npy header, or is of a version after 3", blame->origin);
    return MAGIC_SIZE + 2 + length_field_size(start) + length;
}

const Type *npy_layout(Arena *arena, Blob bytes, Shape *shape, const Blame *blame) {
    size_t start = MAGIC_SIZE + 2 + length_field_size(bytes);
    Header header = {
        .arena = arena, .at = arena_copy(arena, bytes.data + start, bytes.size - start), .blame = blame};
    const Type *item = NULL;
    bool fortran_order = false;
    unsigned seen = 0;
    require(&header, "{");
    while (!accept(&header, "}")) {
        int key = word_index(WORDS("descr", "shape", "fortran_order"), parse_string(&header));
        require(&header, ":");
        if (key == 0)
            item = parse_dtype(&header, NULL);
        else if (key == 1)
            *shape = parse_shape(&header);
        else if (key == 2 && accept(&header, "True"))
            fortran_order = true;
        else if (key != 2 || !accept(&header, "False"))
            refuse_header(&header);
        seen |= 1U << key;
        accept(&header, ",");
    }
    if (seen != 7 || !item)
        refuse_header(&header);
    const Type *stored = tensor_type(arena, item, shape, fortran_order, blame);
    // A complex number is a pair, like one more axis.
    if (item->role == ROLE_VECTOR)
        shape->dims[shape->rank++] = 2;
    return stored;
}

static const Type *innermost(const Type *type) {
    while (type->role == ROLE_ARRAY)
        type = type->element;
    return type;
}

static const Type *match(Arena *arena, const Type *source, const Type *wanted, const Blame *blame);

static const Type *match_fields(Arena *arena, const Type *record, const Type *wanted, const Blame *blame) {
    for (uint64_t index = 0; index < record->count; index++) {
        const char *name = record->members[index].name;
        if (type_member(wanted, name))
            continue;
        Suggestion suggestion = {.word = name};
        for (uint64_t other = 0; other < wanted->count; other++)
            suggest(&suggestion, wanted->members[other].name);
        refuse(blame->span, "%s has a field \"%s\", but %s has no such member%s", blame->origin, name,
               type_text(arena, wanted), suggestion_phrase(&suggestion));
    }
    Type *fields = NEW_ARRAY(arena, Type, wanted->count);
    for (uint64_t index = 0; index < wanted->count; index++) {
        const Type *member = &wanted->members[index];
        const Type *field = type_member(record, member->name);
        if (!field)
            refuse(blame->span, "%s has no field for the member \"%s\" of %s", blame->origin, member->name,
                   type_text(arena, wanted));
        if (field->scalars != member->scalars && !member->runtime)
            refuse(blame->span, "the field \"%s\" of %s has %" PRIu64 " numbers, but the member is %s",
                   member->name, blame->origin, field->scalars, type_text(arena, member));
        fields[index] = *match(arena, field, member, blame);
        fields[index].offset = field->offset;
    }
    return type_compound(arena, ROLE_STRUCT, fields, wanted->count);
}

// Fields x, y, z and w go to a vector's components by name; other names go in their order.
static const Type *match_components(Arena *arena, const Type *record, const Type *wanted,
                                    const Blame *blame) {
    if (record->scalars != wanted->scalars)
        refuse(blame->span, "each record of %s has %" PRIu64 " numbers, which do not make one %s",
               blame->origin, record->scalars, type_text(arena, wanted));
    Type *fields = NEW_ARRAY(arena, Type, record->count);
    for (uint64_t index = 0; index < record->count; index++) {
        const Type *field = index < 4 ? type_member(record, (char[]){"xyzw"[index], '\0'}) : NULL;
        if (!field)
            return record;
        fields[index] = *field;
    }
    return type_compound(arena, ROLE_STRUCT, fields, record->count);
}

// Catches (4, 3) for an array of vec4, whose twelve numbers would fit and be wrong.
static void check_axes(Arena *arena, const Type *source, const Type *wanted, const Blame *blame) {
    Shape shape = {0};
    type_dims(source, &shape);
    uint64_t each = (wanted->role == ROLE_ARRAY ? innermost(wanted) : type_element(wanted))->scalars;
    uint64_t trailing = 1;
    for (size_t axis = shape.rank; axis > 0 && trailing < each; axis--)
        trailing *= shape.dims[axis - 1];
    if (trailing != each && !shape_same(&shape, &(Shape){1, {source->scalars}}))
        refuse(blame->span, "%s has the shape %s, but the elements of %s have %" PRIu64 " numbers each",
               blame->origin, shape_text(arena, &shape), type_text(arena, wanted), each);
}

// Opaque items are the receiver's own floats, or their bits.
static const Type *match_opaque(Arena *arena, const Type *source, const Type *wanted, const Blame *blame) {
    if (source->role != ROLE_SCALAR)
        return type_list(arena, source->role, match_opaque(arena, source->element, wanted, blame),
                         source->count, source->stride);
    Leaf leaf = wanted->leaf;
    if (wanted->has_struct || leaf.size != source->leaf.size ||
        (!scalar_is_opaque_to_numpy(leaf.scalar) && leaf.scalar != source->leaf.scalar))
        refuse(blame->span,
               "%s holds opaque items of %d bits, which %s does not take; give \"%s\" the \"type\" %s",
               blame->origin, 8 * source->leaf.size, type_text(arena, wanted), blame->name,
               source->leaf.size == 2 ? "bfloat16" : "float8_e4m3 or float8_e5m2");
    leaf.swapped = source->leaf.swapped;
    return type_scalar(arena, leaf);
}

static const Type *match(Arena *arena, const Type *source, const Type *wanted, const Blame *blame) {
    if (!source->has_struct) {
        check_axes(arena, source, wanted, blame);
        return source->leaf.opaque ? match_opaque(arena, source, wanted, blame) : source;
    }
    if (source->role == ROLE_ARRAY)
        return type_list(arena, ROLE_ARRAY, match(arena, source->element, wanted, blame), source->count,
                         source->stride);
    wanted = innermost(wanted);
    return wanted->role == ROLE_STRUCT ? match_fields(arena, source, wanted, blame)
                                       : match_components(arena, source, wanted, blame);
}

const Type *npy_match(Arena *arena, const Type *stored, const Layout *layout, const Blame *blame) {
    if (layout->type->role == ROLE_STRUCT && stored->has_struct &&
        stored->scalars != innermost(stored)->scalars)
        refuse(blame->span, "%s holds several records, but \"%s\" is one %s", blame->origin, layout->name,
               type_text(arena, layout->type));
    return match(arena, stored, layout->type, blame);
}

static void describe(Arena *arena, Text *text, const Type *item) {
    if (item->role == ROLE_SCALAR) {
        Scalar scalar = item->leaf.scalar;
        char whole_kind = scalar_is_signed(scalar) ? 'i' : 'u';
        char float_kind = scalar_is_opaque_to_numpy(scalar) ? 'V' : 'f';
        text_printf(text, "'%c%c%u'", item->size == 1 ? '|' : '<',
                    scalar_is_float(scalar) ? float_kind : whole_kind, item->leaf.size);
        return;
    }
    text_char(text, '[');
    for (uint64_t index = 0; index < item->count; index++) {
        Shape shape = {0};
        const Type *inner = type_dims(&item->members[index], &shape);
        text_printf(text, "%s('%s', ", index ? ", " : "", item->members[index].name);
        describe(arena, text, inner);
        text_printf(text, "%s%s)", shape.rank ? ", " : "", shape.rank ? shape_text(arena, &shape) : "");
    }
    text_char(text, ']');
}

Blob npy_header_of(Arena *arena, const Type *packed, bool may_grow) {
    Shape shape = {0};
    Text *text = text_new(arena);
    text_add(text, "{'descr': ");
    describe(arena, text, type_dims(packed, &shape));
    text_printf(text, ", 'fortran_order': False, 'shape': %s, }", shape_text(arena, &shape));
    if (may_grow)
        text_printf(text, "%*s", MOST_DIGITS - (int)strlen(arena_printf(arena, "%" PRIu64, shape.dims[0])),
                    "");
    uint8_t version = text->size + HEADER_ALIGNMENT <= UINT16_MAX ? 1 : 2;
    size_t length_size = version == 1 ? 2 : 4;
    while ((MAGIC_SIZE + 2 + length_size + text->size + 1) % HEADER_ALIGNMENT)
        text_char(text, ' ');
    text_char(text, '\n');
    uint32_t length = (uint32_t)text->size;
    Text *header = text_new(arena);
    text_add(header, magic);
    text_append(header, (uint8_t[]){version, 0}, 2);
    text_append(header, &length, length_size);
    text_append(header, text->data, text->size);
    return text_blob(header);
}

Blob npy_header(Arena *arena, const Layout *layout) {
    return npy_header_of(arena, packed_type(arena, layout), false);
}

static uint64_t begin_npy(Arena *arena, Sink *sink, const Layout *layout) {
    const Type *packed = type_packed(arena, layout->type);
    if (!type_same_layout(packed, layout->type))
        return 0;
    Blob header = npy_header(arena, layout);
    sink_write(sink, header.data, header.size);
    return packed->size;
}

static void write_npy(const Output *output) {
    Blob header = npy_header(output->scratch, output->layout);
    Blob values = packed_values(output->scratch, output->layout, output->bytes);
    sink_write(output->sink, header.data, header.size);
    sink_write(output->sink, values.data, values.size);
}

static bool is_npy(Blob start) {
    return blob_starts_with(start, magic);
}

static void open_npy(Arena *arena, Source *source, const Blame *blame) {
    size_t header = npy_header_size(source->blob, blame);
    if (!header || header > source->blob.size)
        refuse(source->span, "%s ends inside its npy header", source->label);
    source->stored = npy_layout(arena, blob_slice(source->blob, 0, header), &source->shape, blame);
    source->blob = blob_slice(source->blob, header, source->blob.size - header);
    if (source->blob.size != source->stored->size)
        refuse(source->span, "%s is %s: its header promises %" PRIu64 " bytes of values, and there are %zu",
               source->label, source->blob.size < source->stored->size ? "cut short" : "more than one array",
               source->stored->size, source->blob.size);
}

const FileFormat format_npy = {
    .names = {"npy"},
    .kind = SOURCE_TENSOR,
    .recognises = is_npy,
    .open = open_npy,
    .write = write_npy,
    .begin_bytes = begin_npy,
};
