// SPIR-V's types as type trees, and the names of their parts.
#include "decoder.h"

#include <inttypes.h>

typedef struct {
    Decoder *decoder;
    bool is_explicit;
    uint32_t matrix_stride; // these two come from the member that holds the matrix
    bool is_row_major;
    int depth;
} LayoutRules;

// SPIR-V's own limit on the nesting of structs.
enum { DEEPEST = 255 };

static const Type *build(LayoutRules rules, uint32_t id);

static uint64_t alignment_of(const Type *type) {
    return type->role == ROLE_SCALAR || type->dense ? type->leaf.size : sizeof(uint64_t);
}

uint64_t natural_stride(const Type *element) {
    return round_up(MIN(element->size, MAX_BYTES), alignment_of(element));
}

static const Type *build_matrix(LayoutRules rules, Instruction in) {
    Arena *arena = rules.decoder->arena;
    const Type *column = build(rules, in[2]);
    if (!rules.matrix_stride)
        return type_list(arena, ROLE_MATRIX, column, in[3], column->size);
    if (!rules.is_row_major)
        return type_list(arena, ROLE_MATRIX, column, in[3], rules.matrix_stride);
    column = type_list(arena, ROLE_VECTOR, column->element, column->count, rules.matrix_stride);
    return type_list(arena, ROLE_MATRIX, column, in[3], column->leaf.size);
}

static const Type *build_array(LayoutRules rules, Instruction in) {
    Decoder *decoder = rules.decoder;
    const Type *element = build(rules, in[2]);
    uint64_t stride = rules.is_explicit
                          ? spirv_decoration_value(decoder->spirv, in[1], WHOLE, SpvDecorationArrayStride)
                          : 0;
    stride = stride ? stride : natural_stride(element);
    if (opcode(in) == SpvOpTypeRuntimeArray)
        return type_runtime_array(decoder->arena, element, stride);
    uint64_t length = constant_of(decoder, in[3]);
    if (length == 0 || length > INT32_MAX)
        refuse(decoder->span, "in %s, with these constants an array would have %" PRIu64 " elements",
               decoder->kernel->name, length);
    return type_list(decoder->arena, ROLE_ARRAY, element, length, stride);
}

static const Type *build_struct(LayoutRules rules, Instruction in) {
    const Spirv *spirv = rules.decoder->spirv;
    Arena *arena = rules.decoder->arena;
    uint32_t count = word_count(in) - 2;
    Type *members = NEW_ARRAY(arena, Type, count + 1);
    members->leaf = leaf_of(SCALAR_U32);
    for (uint32_t index = 0; index < count; index++) {
        if (rules.is_explicit) {
            rules.matrix_stride = spirv_decoration_value(spirv, in[1], index, SpvDecorationMatrixStride);
            rules.is_row_major = spirv_decoration(spirv, in[1], index, SpvDecorationRowMajor) != NULL;
        }
        Type *member = &members[index];
        *member = *build(rules, in[2 + index]);
        const char *name = spirv_name(arena, spirv, in[1], index);
        member->name = name ? name : arena_printf(arena, "_%" PRIu32, index);
        uint64_t free_offset = index ? MIN(type_extent(member - 1), MAX_BYTES) : 0;
        member->offset = rules.is_explicit ? spirv_decoration_value(spirv, in[1], index, SpvDecorationOffset)
                                           : round_up(free_offset, alignment_of(member));
    }
    return type_compound(arena, ROLE_STRUCT, members, count);
}

static const Type *build_anew(LayoutRules rules, uint32_t id) {
    Decoder *decoder = rules.decoder;
    Instruction in = spirv_definition(decoder->spirv, id);
    Scalar scalar = SCALAR_U32;
    if (!in)
        refuse_instruction(decoder);
    if (spirv_scalar(decoder->spirv, id, &scalar))
        return type_scalar(decoder->arena, leaf_of(scalar));
    const Type *index = type_scalar(decoder->arena, leaf_of(SCALAR_U32));
    const Type *pair = type_list(decoder->arena, ROLE_VECTOR, index, 2, index->size);
    switch ((uint32_t)opcode(in)) {
    case OP_TYPE_COOPERATIVE_MATRIX: {
        const Type *element = build(rules, in[2]);
        return type_list(decoder->arena, ROLE_ARRAY, element, cooperative_length(decoder, id), element->size);
    }
    case SpvOpTypeVector: {
        const Type *element = build(rules, in[2]);
        return type_list(decoder->arena, ROLE_VECTOR, element, in[3], element->size);
    }
    case SpvOpTypeMatrix: return build_matrix(rules, in);
    case SpvOpTypeArray:
    case SpvOpTypeRuntimeArray: return build_array(rules, in);
    case SpvOpTypeStruct: return build_struct(rules, in);
    case SpvOpTypePointer:
        return in[2] == SpvStorageClassPhysicalStorageBuffer
                   ? type_scalar(decoder->arena, leaf_of(SCALAR_ADDRESS))
                   : pair;
    // An image or a sampler is the number of its region.
    case SpvOpTypeImage:
    case SpvOpTypeSampler: return index;
    case SpvOpTypeSampledImage: return pair;
    case SpvOpTypeVoid: return type_list(decoder->arena, ROLE_ARRAY, index, 0, index->size);
    default: lacks(decoder, "a kind of %s that it does not know", opcode_name(decoder->scratch, opcode(in)));
    }
}

static const Type *build(LayoutRules rules, uint32_t id) {
    Decoder *decoder = rules.decoder;
    require(decoder, id < decoder->spirv->code[3]);
    if (++rules.depth > DEEPEST)
        lacks(decoder, "types that are nested more than %d deep", DEEPEST);
    const Type **known = &decoder->types[rules.is_explicit][id];
    Instruction in = spirv_definition(decoder->spirv, id);
    if (rules.matrix_stride && in && opcode(in) != SpvOpTypeStruct)
        return build_anew(rules, id);
    if (!*known)
        *known = build_anew(rules, id);
    return *known;
}

const Type *type_of(Decoder *decoder, uint32_t id, bool is_explicit) {
    return build((LayoutRules){.decoder = decoder, .is_explicit = is_explicit}, id);
}

bool storage_is_explicit(const Decoder *decoder, SpvStorageClass storage) {
    return storage == SpvStorageClassUniform || storage == SpvStorageClassStorageBuffer ||
           storage == SpvStorageClassPushConstant || storage == SpvStorageClassPhysicalStorageBuffer ||
           (storage == SpvStorageClassWorkgroup && decoder->has_shared_blocks);
}

Scalar component_type(Decoder *decoder, uint32_t type) {
    return type_of(decoder, type, false)->leaf.scalar;
}

// The child of a compound type that holds the offset, which becomes one within that child.
static uint64_t child_at(const Type *type, uint64_t *offset) {
    uint64_t chosen = 0;
    for (uint64_t index = 1; type->members && index < type->count; index++)
        if (type->members[index].offset <= *offset &&
            (type->members[chosen].offset > *offset ||
             type->members[index].offset > type->members[chosen].offset))
            chosen = index;
    if (type->members) {
        *offset -= MIN(*offset, type->members[chosen].offset);
        return chosen;
    }
    // The columns of a row-major matrix are interleaved.
    bool is_row_major = type->role == ROLE_MATRIX && type->element->stride > type->stride;
    chosen = (is_row_major ? *offset % type->element->stride : *offset) / MAX(type->stride, 1);
    *offset -= chosen * type->stride;
    return chosen;
}

static bool has_same_form(const Type *a, const Type *b) {
    return a->role == b->role && a->scalars == b->scalars && a->count == b->count && !a->runtime;
}

// Compilers put a structured buffer's array into a block whose only member has no name, or a made-up one.
static bool is_wrapper(const Type *type) {
    return type->count == 1 &&
           (same_string(type->members->name, "_0") || same_string(type->members->name, "_data"));
}

void variable_path(Text *text, const Region *region, uint64_t offset, const Type *part) {
    const Variable *variable = region->variable;
    size_t start = text->size;
    text_add(text, variable->name);
    if (variable->is_array)
        text_printf(text, "[%" PRIu32 "]", region->element);
    if (variable->storage == STORAGE_IMAGE)
        return;
    for (const Type *type = variable->type; type->role != ROLE_SCALAR && (type->count || type->runtime) &&
                                            !(part && has_same_form(type, part));) {
        uint64_t child = child_at(type, &offset);
        if (type->role == ROLE_STRUCT && !(text->size > start && is_wrapper(type)))
            text_printf(text, "%s%s", text->size > start ? "." : "", type->members[child].name);
        else if (type->role == ROLE_VECTOR && child < MOST_COMPONENTS)
            text_printf(text, ".%c", "xyzw"[child]);
        else if (type->role != ROLE_STRUCT)
            text_printf(text, "[%" PRIu64 "]", child);
        type = type_child(type, child);
    }
}
