// Loads and stores, one scalar at a time.
#include "decoder.h"

// The memory operands of one pointer.
typedef struct {
    uint32_t alignment;
    MemoryScope available, visible;
    bool is_non_private;
} MemoryOperands;

static MemoryOperands memory_operands(Decoder *decoder, uint32_t *position) {
    MemoryOperands operands = {0};
    uint32_t mask = *position < word_count(decoder->instruction) ? word(decoder, (*position)++) : 0;
    if (mask & SpvMemoryAccessAlignedMask)
        operands.alignment = word(decoder, (*position)++);
    if (mask & SpvMemoryAccessMakePointerAvailableMask)
        operands.available = scope_of(decoder, word(decoder, (*position)++));
    if (mask & SpvMemoryAccessMakePointerVisibleMask)
        operands.visible = scope_of(decoder, word(decoder, (*position)++));
    operands.is_non_private = mask & SpvMemoryAccessNonPrivatePointerMask;
    return operands;
}

void locate(Decoder *decoder, const Value *pointer, uint32_t alignment, Register where[2]) {
    const Register *parts = pointer->scalars;
    if (pointer->count == 1) {
        Op *op = emit(decoder, OP_RESOLVE, 2, pointer->scalars, 1);
        op->resolve.alignment = MAX(alignment, pointer_of(decoder, pointer).type->leaf.size);
        parts = op->results;
    }
    where[0] = parts[0];
    where[1] = parts[1];
}

// The access to scalar `index` of what a pointer points to. A store also takes `value`.
static Op *access_scalar(Decoder *decoder, const Pointer *pointer, const Register where[2], uint32_t index,
                         const MemoryOperands *operands, Register value) {
    Place place = type_place(pointer->type, index);
    Register offset = compute_with(decoder, IADD, where[1], place.offset - pointer->type->offset);
    const Site *site =
        site_of(decoder, pointer, value ? ACCESS_WRITE : ACCESS_READ,
                value ? operands->available : operands->visible, operands->is_non_private, place.leaf.size);
    Op *op = emit(decoder, value ? OP_STORE : OP_LOAD, !value, (Register[]){where[0], offset, value},
                  value ? 3 : 2);
    op->access.site = site;
    op->access.size = place.leaf.size;
    op->access.is_uniform = is_constant(decoder, where[0], &(uint64_t){0}) &&
                            is_constant(decoder, offset, &(uint64_t){0}) && site->storage != STORAGE_LOCAL;
    return op;
}

// An image or a sampler is the number of its region, and a combined one is both.
static Value load_descriptor(Decoder *decoder, const Value *pointer) {
    if (pointer->pointer->is_descriptor_array)
        lacks(decoder, "a load of a whole array of descriptors");
    Value value = new_value(decoder, pointer->pointer->type_id);
    for (uint32_t index = 0; index < value.count; index++)
        value.scalars[index] = pointer->scalars[0];
    value.pointer = pointer->pointer;
    return value;
}

// Whether the next instruction is a swizzle of this load that leaves the component out.
static bool is_swizzled_away(const Decoder *decoder, uint32_t component) {
    Instruction in = decoder->instruction;
    Instruction next = in + word_count(in);
    if (opcode(in) != SpvOpLoad || opcode(next) != SpvOpVectorShuffle || next[3] != in[2] || next[4] != in[2])
        return false;
    for (uint32_t position = 5; position < word_count(next); position++)
        if (next[position] == component)
            return false;
    return true;
}

static Value load(Decoder *decoder, const Value *from, const MemoryOperands *operands) {
    Pointer pointer = pointer_of(decoder, from);
    if (pointer.storage == SpvStorageClassUniformConstant || pointer.is_descriptor_array)
        return load_descriptor(decoder, from);
    Value value = new_value(decoder, pointer.type_id);
    const DeclaredVariable *declared = pointer.declared;
    // A table is always full, so it would hide a read by a lane that has not filled it.
    if (declared && declared->filled_in != declared->declared_in &&
        declared->filled_in != decoder->program->blocks.count)
        note_change(decoder, &pointer);
    Register where[2];
    locate(decoder, from, operands->alignment, where);
    for (uint32_t index = 0; index < value.count; index++) {
        if (declared && declared->registers) {
            value.scalars[index] =
                read_variable(decoder, declared->registers[pointer.first + index], &declared->variable,
                              type_place(declared->variable.type, pointer.first + index).offset);
        } else {
            Op *op = access_scalar(decoder, &pointer, where, index, operands, 0);
            op->access.is_swizzled_away = is_swizzled_away(decoder, index);
            value.scalars[index] = result_of(op, op->access.size == sizeof(uint64_t));
        }
    }
    trace_access(decoder, TRACE_READ, &pointer, where, &value);
    return value;
}

Value load_through(Decoder *decoder, const Value *pointer) {
    return load(decoder, pointer, &(MemoryOperands){0});
}

void note_change(Decoder *decoder, const Pointer *pointer) {
    if (pointer->declared)
        decoder->uses[pointer->declared->id].is_changed = true;
}

// Whether all that is ever stored in a variable is one constant decides whether it is a table.
static void note_store(Decoder *decoder, const Pointer *pointer, uint32_t value_id) {
    Instruction value = value_id ? spirv_definition(decoder->spirv, value_id) : NULL;
    if (!pointer->declared)
        return;
    VariableUse *use = &decoder->uses[pointer->declared->id];
    if (value && (opcode(value) == SpvOpConstantComposite || opcode(value) == SpvOpSpecConstantComposite) &&
        pointer->type == pointer->declared->variable.type && (!use->constant || use->constant == value_id)) {
        use->constant = value_id;
        pointer->declared->filled_in = decoder->program->blocks.count;
    } else {
        note_change(decoder, pointer);
    }
}

static void store(Decoder *decoder, const Value *to, const Value *value, const MemoryOperands *operands) {
    Pointer pointer = pointer_of(decoder, to);
    const DeclaredVariable *declared = pointer.declared;
    require(decoder, value->count == pointer.type->scalars && !pointer.is_descriptor_array);
    SpvOp code = opcode(decoder->instruction);
    bool has_id = code == SpvOpStore || (code == SpvOpVariable && word_count(decoder->instruction) > 4);
    note_store(decoder, &pointer, has_id ? word(decoder, code == SpvOpStore ? 2 : 4) : 0);
    if (declared && declared->variable.contents)
        return;
    require(decoder, storage_class_of(&pointer) != STORAGE_CONSTANT);
    Register where[2];
    locate(decoder, to, operands->alignment, where);
    for (uint32_t index = 0; index < value->count; index++)
        if (declared && declared->registers)
            assign_variable(decoder, declared->registers[pointer.first + index], value->scalars[index]);
        else
            access_scalar(decoder, &pointer, where, index, operands, value->scalars[index]);
    trace_access(decoder, TRACE_ASSIGN, &pointer, where, value);
}

void store_through(Decoder *decoder, const Value *pointer, const Value *value) {
    store(decoder, pointer, value, &(MemoryOperands){0});
}

Value load_as_stated(Decoder *decoder, const Value *pointer, uint32_t position) {
    MemoryOperands operands = memory_operands(decoder, &position);
    operands.alignment = 0;
    return load(decoder, pointer, &operands);
}

void store_as_stated(Decoder *decoder, const Value *pointer, const Value *value, uint32_t position) {
    MemoryOperands operands = memory_operands(decoder, &position);
    operands.alignment = 0;
    store(decoder, pointer, value, &operands);
}

// With one set of memory operands, it holds for both pointers.
static void copy_memory(Decoder *decoder) {
    uint32_t position = 3;
    MemoryOperands target = memory_operands(decoder, &position);
    MemoryOperands source =
        position < word_count(decoder->instruction) ? memory_operands(decoder, &position) : target;
    Value value = load(decoder, operand(decoder, 2), &source);
    store(decoder, operand(decoder, 1), &value, &target);
}

bool decode_access(Decoder *decoder) {
    SpvOp code = opcode(decoder->instruction);
    uint32_t position = code == SpvOpLoad ? 4 : 3;
    if (code == SpvOpCopyMemory) {
        copy_memory(decoder);
    } else if (code == SpvOpLoad) {
        MemoryOperands operands = memory_operands(decoder, &position);
        decoder->values[word(decoder, 2)] = load(decoder, operand(decoder, 3), &operands);
    } else if (code == SpvOpStore) {
        MemoryOperands operands = memory_operands(decoder, &position);
        store(decoder, operand(decoder, 1), operand(decoder, 2), &operands);
    }
    return code == SpvOpLoad || code == SpvOpStore || code == SpvOpCopyMemory;
}
