// Access chains, and the other instructions that compute with pointers.
#include "decoder.h"

#include <inttypes.h>

Pointer pointer_of(Decoder *decoder, const Value *value) {
    Instruction type = spirv_definition(decoder->spirv, value->type);
    require(decoder, opcode(type) == SpvOpTypePointer);
    if (value->pointer)
        return *value->pointer;
    if (type[2] != SpvStorageClassPhysicalStorageBuffer && type[2] != SpvStorageClassStorageBuffer &&
        type[2] != SpvStorageClassWorkgroup)
        lacks(decoder, "a variable pointer into the storage class %" PRIu32, type[2]);
    return (Pointer){.type = type_of(decoder, type[3], storage_is_explicit(decoder, type[2])),
                     .type_id = type[3],
                     .storage = type[2],
                     .is_coherent = decoder->has_coherent,
                     .label = ""};
}

// A pointer while a chain is followed. An address takes the place of the offset.
typedef struct {
    Decoder *decoder;
    Pointer pointer;
    Register region, offset;
} Chain;

static void advance(Chain *chain, uint64_t bytes) {
    chain->offset = compute_with(chain->decoder, IADD, chain->offset, bytes);
}

// The nearest signed integer of 32 bits.
static Register saturated(Decoder *decoder, Register value) {
    if (!register_is_wide(value))
        return value;
    value = compute_with(decoder, SMAX, compute_with(decoder, SMIN, value, INT32_MAX), (uint64_t)INT32_MIN);
    return resize(decoder, value, false, true);
}

// SPIR-V takes every index as signed. An address may wrap, but an offset must not come back into its range.
static void advance_unchecked(Chain *chain, Register index, uint64_t stride) {
    Decoder *decoder = chain->decoder;
    bool is_address = register_is_wide(chain->offset);
    index = resize(decoder, is_address ? index : saturated(decoder, index), true, true);
    Register sum = compute2(decoder, IADD, resize(decoder, chain->offset, true, true),
                            compute_with(decoder, IMUL, index, stride));
    chain->offset = is_address ? sum : saturated(decoder, sum);
}

static Register checked_index(Chain *chain, Register base, Register index, uint64_t stride, uint64_t length) {
    Decoder *decoder = chain->decoder;
    uint64_t known = 0;
    index = saturated(decoder, index);
    if (is_constant(decoder, index, &known) && (length ? known < length : known * stride < INT32_MAX / 2))
        return compute_with(decoder, IADD, base, known * stride);
    Op *op = emit(decoder, OP_INDEX, 1, OPERANDS(base, index));
    op->index.stride = stride;
    op->index.length = length;
    op->index.is_followed =
        chain->pointer.type->role == ROLE_VECTOR && storage_class_of(&chain->pointer) == STORAGE_BUFFER;
    op->index.array = arena_printf(decoder->arena, "%s%s",
                                   chain->pointer.storage == SpvStorageClassWorkgroup ? "shared " : "",
                                   chain->pointer.label);
    return op->results[0];
}

static void enter_member(Chain *chain, uint64_t member) {
    Decoder *decoder = chain->decoder;
    Pointer *pointer = &chain->pointer;
    require(decoder, member < pointer->type->count);
    pointer->is_coherent |=
        spirv_decoration(decoder->spirv, pointer->type_id, (int64_t)member, SpvDecorationCoherent) ||
        spirv_decoration(decoder->spirv, pointer->type_id, (int64_t)member, SpvDecorationVolatile);
    pointer->type_id = spirv_definition(decoder->spirv, pointer->type_id)[2 + member];
    pointer->type = &pointer->type->members[member];
    pointer->first += pointer->type->first;
    pointer->label = arena_printf(decoder->scratch, "%s%s%s", pointer->label, *pointer->label ? "." : "",
                                  pointer->type->name);
    advance(chain, pointer->type->offset);
}

static void note_index(Chain *chain, Register index) {
    Pointer *pointer = &chain->pointer;
    uint64_t known = 0;
    if (is_constant(chain->decoder, index, &known) && known < pointer->type->count)
        pointer->first += known * pointer->type->element->scalars;
    else if (pointer->declared && pointer->declared->registers)
        chain->decoder->uses[pointer->declared->id].is_indexed = chain->decoder->needs_another_pass = true;
}

static void enter_element(Chain *chain, Register index) {
    Decoder *decoder = chain->decoder;
    Pointer *pointer = &chain->pointer;
    const Type *list = pointer->type;
    if (pointer->is_descriptor_array) {
        assert(pointer->declared);
        chain->region = checked_index(chain, chain->region, index, 1, pointer->declared->variable.regions);
    } else if (!register_is_wide(chain->offset)) {
        note_index(chain, index);
        chain->offset = checked_index(chain, chain->offset, index, list->stride, list->count);
    } else {
        advance_unchecked(
            chain,
            list->runtime ? index : checked_index(chain, constant(decoder, false, 0), index, 1, list->count),
            list->stride);
    }
    pointer->type = pointer->is_descriptor_array ? list : list->element;
    pointer->type_id = spirv_definition(decoder->spirv, pointer->type_id)[2];
    pointer->is_descriptor_array = false;
    pointer->label = arena_printf(decoder->scratch, "%s[]", pointer->label);
}

static uint64_t stride_of_pointer(Decoder *decoder, const Value *value) {
    Pointer pointer = pointer_of(decoder, value);
    uint64_t stride = spirv_decoration_value(decoder->spirv, value->type, WHOLE, SpvDecorationArrayStride);
    if (storage_is_explicit(decoder, pointer.storage))
        return stride ? stride : pointer.type->size;
    return natural_stride(pointer.type);
}

static void follow_chain(Decoder *decoder, bool starts_with_element) {
    const Value *base = operand(decoder, 3);
    Chain chain = {decoder, pointer_of(decoder, base), component(decoder, base, 0),
                   component(decoder, base, 1)};
    uint32_t position = 4;
    if (starts_with_element) {
        require(decoder, !chain.pointer.declared || !chain.pointer.declared->registers);
        advance_unchecked(&chain, widened(decoder, position++, 0, true), stride_of_pointer(decoder, base));
    }
    for (; position < word_count(decoder->instruction); position++) {
        const Type *type = chain.pointer.type;
        require(decoder, chain.pointer.is_descriptor_array || type->role != ROLE_SCALAR);
        if (type->role == ROLE_STRUCT && !chain.pointer.is_descriptor_array)
            enter_member(&chain, constant_of(decoder, word(decoder, position)));
        else
            enter_element(&chain, widened(decoder, position, 0, true));
    }
    Register scalars[] = {chain.region, chain.offset};
    set_result(decoder, scalars + 2 - base->count, base->count);
    decoder->values[word(decoder, 2)].pointer =
        arena_copy(decoder->scratch, &chain.pointer, sizeof chain.pointer);
}

static void array_length(Decoder *decoder) {
    const Value *block = operand(decoder, 3);
    const Type *type = pointer_of(decoder, block).type;
    require(decoder, block->count == 2 && type->members && word(decoder, 4) < type->count);
    const Type *array = &type->members[word(decoder, 4)];
    Op *op = emit(decoder, OP_ARRAY_LENGTH, 1, OPERANDS(block->scalars[0]));
    op->array.start = array->offset;
    op->array.stride = MAX(array->stride, 1);
    Register length = op->results[0];
    set_result(decoder, OPERANDS(narrow(decoder, length, component_type(decoder, word(decoder, 1)))));
}

static void compare_pointers(Decoder *decoder, SpvOp code) {
    const Value *a = operand(decoder, 3);
    const Value *b = operand(decoder, 4);
    Register a_offset = component(decoder, a, 1);
    Register b_offset = component(decoder, b, 1);
    Register result =
        compute2(decoder, AND, compute2(decoder, EQUAL, component(decoder, a, 0), component(decoder, b, 0)),
                 compute2(decoder, EQUAL, a_offset, b_offset));
    result = code == SpvOpPtrNotEqual ? negation(decoder, result) : result;
    if (code == SpvOpPtrDiff) {
        Register bytes = resize(decoder, compute2(decoder, ISUB, a_offset, b_offset), true, true);
        result = narrow(decoder, compute_with(decoder, SDIV, bytes, stride_of_pointer(decoder, a)),
                        component_type(decoder, word(decoder, 1)));
        if (a->count == 2 && b->count == 2)
            result = undefined_if(decoder, result, compute2(decoder, NOT_EQUAL, a->scalars[0], b->scalars[0]),
                                  "subtracting pointers into different variables", 0, SCALAR_U32);
    }
    set_result(decoder, &result, 1);
}

bool decode_access_chain(Decoder *decoder) {
    SpvOp code = opcode(decoder->instruction);
    switch (code) {
    case SpvOpAccessChain:
    case SpvOpInBoundsAccessChain: follow_chain(decoder, false); return true;
    case SpvOpPtrAccessChain:
    case SpvOpInBoundsPtrAccessChain: follow_chain(decoder, true); return true;
    case SpvOpArrayLength: array_length(decoder); return true;
    case SpvOpPtrEqual:
    case SpvOpPtrNotEqual:
    case SpvOpPtrDiff: compare_pointers(decoder, code); return true;
    default: return false;
    }
}
