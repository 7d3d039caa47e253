// SPIR-V types as the type tree, and the size of shared memory.
#include "internal.h"

#include <inttypes.h>

typedef struct {
    uint32_t id;
    Type *type;
} Target;

typedef struct {
    Evaluator *evaluator;
    const Spirv *spirv;
    Arena *arena;
    Map structs, targets;
    LIST(Target) unbuilt; // references may be recursive, so what they refer to is built afterwards
    int depth;
} Builder;

// A struct's member carries the layout of the matrices in it, however deep in arrays.
typedef struct {
    uint32_t stride;
    bool row_major;
} MatrixLayout;

static const Type *build(Builder *builder, uint32_t id, MatrixLayout matrices);

static const Type *build_matrix(Builder *builder, Instruction in, MatrixLayout layout) {
    const Type *column = build(builder, in[2], layout);
    if (!layout.row_major)
        return type_list(builder->arena, ROLE_MATRIX, column, in[3],
                         layout.stride ? layout.stride : column->size);
    column = type_list(builder->arena, ROLE_VECTOR, column->element, column->count, layout.stride);
    return type_list(builder->arena, ROLE_MATRIX, column, in[3], column->leaf.size);
}

static const Type *build_array(Builder *builder, Instruction in, MatrixLayout matrices) {
    const Type *element = build(builder, in[2], matrices);
    uint64_t stride = spirv_decoration_value(builder->spirv, in[1], WHOLE, SpvDecorationArrayStride);
    if (stride == 0 || element->scalars == 0 || type_is_open(element))
        refuse_module(builder->evaluator, "an array of %s has no layout", type_text(builder->arena, element));
    if (type_extent(element) > stride && builder->evaluator->constants)
        refuse_module(builder->evaluator,
                      "with these constants the elements of an array of %s would overlap, because its layout "
                      "was fixed with their defaults; size it with a define",
                      type_text(builder->arena, element));
    if (opcode(in) == SpvOpTypeRuntimeArray)
        return type_runtime_array(builder->arena, element, stride);
    return type_list(builder->arena, ROLE_ARRAY, element, array_length(builder->evaluator, in[3]), stride);
}

static void check_overlaps(Builder *builder, const Type *members, uint64_t count, uint64_t index) {
    const Type *member = &members[index];
    if (member->scalars == 0)
        return;
    Place last = type_place(member, member->scalars - 1);
    for (const Type *other = members; other < members + count; other++)
        if (other != member && other->offset >= member->offset &&
            other->offset < last.offset + last.leaf.size)
            refuse_module(builder->evaluator,
                          "with these constants \"%s\" would run into \"%s\", whose offset was fixed with "
                          "their defaults; put it last, or size it with a define",
                          member->name, other->name);
}

static const char *member_name(Builder *builder, uint32_t id, Map *taken, uint32_t index) {
    const char *name = spirv_name(builder->arena, builder->spirv, id, index);
    if (!name || map_find(taken, name))
        name = arena_printf(builder->arena, "%s%" PRIu32, name ? name : "", index);
    map_set(builder->arena, taken, name, name);
    return name;
}

static const Type *build_struct(Builder *builder, Instruction in) {
    const Spirv *spirv = builder->spirv;
    uint32_t id = in[1];
    uint32_t count = word_count(in) - 2;
    const Type *known = map_get(&builder->structs, &id, sizeof id);
    if (known)
        return known;
    if (count == 0)
        refuse_module(builder->evaluator, "a block or struct has no members");
    Type *members = NEW_ARRAY(builder->arena, Type, count);
    Map names = {0};
    for (uint32_t index = 0; index < count; index++) {
        MatrixLayout matrices = {spirv_decoration_value(spirv, id, index, SpvDecorationMatrixStride),
                                 spirv_decoration(spirv, id, index, SpvDecorationRowMajor) != NULL};
        members[index] = *build(builder, in[2 + index], matrices);
        members[index].name = member_name(builder, id, &names, index);
        members[index].offset = spirv_decoration_value(spirv, id, index, SpvDecorationOffset);
        if (type_is_open(&members[index]) && (index + 1 < count || members[index].role == ROLE_STRUCT))
            refuse_module(builder->evaluator,
                          "the array without a length in \"%s\" is not the block's last member",
                          members[index].name);
    }
    for (uint32_t index = 0; builder->evaluator->constants && index < count; index++)
        check_overlaps(builder, members, count, index);
    Type *type = type_compound(builder->arena, ROLE_STRUCT, members, count);
    type->type_name = spirv_name(builder->arena, spirv, id, WHOLE);
    *map_slot(builder->arena, &builder->structs, &id, sizeof id) = type;
    return type;
}

static const Type *build_address(Builder *builder, uint32_t target_id) {
    void **target = map_slot(builder->arena, &builder->targets, &target_id, sizeof target_id);
    if (!*target) {
        *target = NEW(builder->arena, Type);
        *APPEND(builder->arena, builder->unbuilt) = (Target){target_id, *target};
    }
    Type *type = type_scalar(builder->arena, leaf_of(SCALAR_ADDRESS));
    type->target = *target;
    return type;
}

static const Type *build_by_kind(Builder *builder, uint32_t id, MatrixLayout matrices) {
    Instruction in = spirv_definition(builder->spirv, id);
    Scalar scalar = SCALAR_U32;
    switch (opcode(in)) {
    case SpvOpTypeVector: {
        const Type *component = build(builder, in[2], matrices);
        return type_list(builder->arena, ROLE_VECTOR, component, in[3], component->size);
    }
    case SpvOpTypeMatrix: return build_matrix(builder, in, matrices);
    case SpvOpTypeArray:
    case SpvOpTypeRuntimeArray: return build_array(builder, in, matrices);
    case SpvOpTypeStruct: return build_struct(builder, in);
    case SpvOpTypePointer: return build_address(builder, in[3]);
    default:
        if (!spirv_scalar(builder->spirv, id, &scalar))
            refuse_module(builder->evaluator, "a block holds a type that is not made of plain numbers");
        return type_scalar(builder->arena, leaf_of(scalar));
    }
}

static void descend(Builder *builder) {
    if (++builder->depth > MAX_TYPE_DEPTH)
        refuse_module(builder->evaluator, "a type is nested deeper than the limit of %d", MAX_TYPE_DEPTH);
}

static const Type *build(Builder *builder, uint32_t id, MatrixLayout matrices) {
    descend(builder);
    const Type *type = build_by_kind(builder, id, matrices);
    builder->depth--;
    return type;
}

const Type *block_type(Evaluator *evaluator, uint32_t id) {
    Builder builder = {.evaluator = evaluator, .spirv = evaluator->module->spirv, .arena = evaluator->arena};
    const Type *type = build(&builder, id, (MatrixLayout){0});
    for (size_t index = 0; index < builder.unbuilt.count; index++) {
        Target target = builder.unbuilt.items[index];
        *target.type = *build(&builder, target.id, (MatrixLayout){0});
    }
    return type;
}

const Type *module_block_type(Arena *arena, const Module *module, const Binding *binding,
                              const Specialisation *constants) {
    if (!binding->specialised)
        return binding->block;
    return block_type(&(Evaluator){.arena = arena, .module = module, .constants = constants},
                      binding->block_id);
}

// Vulkan counts shared memory as if it were laid out by the rules of a storage block, booleans at 32 bits.
typedef struct {
    uint64_t size, alignment;
} Footprint;

static uint64_t aligned(uint64_t size, uint64_t alignment) {
    return saturating_mul(ceil_div(size, alignment), alignment);
}

static Footprint append(Footprint whole, Footprint part) {
    return (Footprint){saturating_add(aligned(whole.size, part.alignment), part.size),
                       MAX(whole.alignment, part.alignment)};
}

static Footprint footprint(Builder *builder, uint32_t id);

static Footprint repeated(Footprint element, uint64_t count) {
    return (Footprint){saturating_mul(aligned(element.size, element.alignment), count), element.alignment};
}

static Footprint footprint_by_kind(Builder *builder, uint32_t id) {
    Instruction in = spirv_definition(builder->spirv, id);
    Footprint result = {0, 1};
    Scalar scalar = SCALAR_U64;
    switch (opcode(in)) {
    case SpvOpTypeVector:
        result = footprint(builder, in[2]);
        return (Footprint){result.size * in[3], result.size * (in[3] == 3 ? 4 : in[3])};
    case SpvOpTypeMatrix: return repeated(footprint(builder, in[2]), in[3]);
    case SpvOpTypeArray: return repeated(footprint(builder, in[2]), array_length(builder->evaluator, in[3]));
    case SpvOpTypeStruct:
        for (uint32_t word = 2; word < word_count(in); word++)
            result = append(result, footprint(builder, in[word]));
        return repeated(result, 1);
    default:
        result.size = spirv_scalar(builder->spirv, id, &scalar) ? leaf_of(scalar).size : sizeof(uint64_t);
        return (Footprint){result.size, result.size};
    }
}

static Footprint footprint(Builder *builder, uint32_t id) {
    const Footprint *known = map_get(&builder->targets, &id, sizeof id);
    if (known)
        return *known;
    descend(builder);
    Footprint result = footprint_by_kind(builder, id);
    builder->depth--;
    *map_slot(builder->arena, &builder->targets, &id, sizeof id) =
        arena_copy(builder->arena, &result, sizeof result);
    return result;
}

uint64_t module_shared_bytes(Arena *arena, const Module *module, const Specialisation *constants) {
    Evaluator evaluator = {.arena = arena, .module = module, .constants = constants};
    const Spirv *spirv = module->spirv;
    Builder builder = {.evaluator = &evaluator, .spirv = spirv, .arena = arena};
    Footprint total = {0, 1};
    uint64_t largest_block = 0; // blocks with a layout of their own all start at the same place
    EACH (variable, spirv->globals) {
        if ((*variable)[3] != SpvStorageClassWorkgroup || !spirv->ids[(*variable)[2]].used)
            continue;
        uint32_t type = spirv_pointee(spirv, (*variable)[2]);
        uint64_t block =
            spirv_decoration(spirv, type, WHOLE, SpvDecorationBlock) ? block_type(&evaluator, type)->size : 0;
        largest_block = MAX(largest_block, block);
        total = block ? total : append(total, footprint(&builder, type));
    }
    return saturating_add(total.size, largest_block);
}
