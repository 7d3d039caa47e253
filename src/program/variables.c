// Variables: where each is kept, and what it holds at first.
#include "decoder.h"

// A larger array would cost more in copies between blocks than it saves in loads.
enum { MOST_SCALARS_IN_REGISTERS = 64, MOST_PASSES = 3 };

static void add_regions(Decoder *decoder, Variable *variable, uint32_t count) {
    count_work(decoder, count);
    variable->first_region = (uint32_t)decoder->program->regions.count;
    variable->regions = count;
    for (uint32_t element = 0; element < count; element++)
        *APPEND(decoder->arena, decoder->program->regions) = (Region){variable, element};
}

static void place_descriptor(Decoder *decoder, Variable *variable, uint32_t id, uint32_t type_id) {
    const Spirv *spirv = decoder->spirv;
    Instruction type = spirv_definition(spirv, type_id);
    variable->is_descriptor = true;
    variable->is_array = opcode(type) == SpvOpTypeArray || opcode(type) == SpvOpTypeRuntimeArray;
    variable->type = type_of(decoder, variable->is_array ? type[2] : type_id, true);
    variable->set = spirv_decoration_value(spirv, id, WHOLE, SpvDecorationDescriptorSet);
    variable->binding = spirv_decoration_value(spirv, id, WHOLE, SpvDecorationBinding);
    uint64_t count = opcode(type) == SpvOpTypeArray ? constant_of(decoder, type[3]) : 1;
    EACH (slot, decoder->kernel->slots)
        if (opcode(type) == SpvOpTypeRuntimeArray && slot->set == variable->set &&
            slot->binding == variable->binding)
            count = slot->count;
    add_regions(decoder, variable, (uint32_t)MIN(count, UINT32_MAX));
}

static const uint8_t *table_of(Decoder *decoder, const Type *type, const Value *value) {
    uint8_t *contents = arena_alloc(decoder->arena, type->size);
    for (uint32_t index = 0; index < value->count; index++) {
        uint64_t bits = 0;
        Place place = type_place(type, index);
        if (!is_constant(decoder, value->scalars[index], &bits))
            return NULL;
        memcpy(contents + place.offset, &bits, place.leaf.size);
    }
    return contents;
}

// glslang copies a constant array to a variable each time that it is indexed. All lanes can share one copy.
static void place_local(Decoder *decoder, DeclaredVariable *declared) {
    Variable *variable = &declared->variable;
    VariableUse *use = &decoder->uses[declared->id];
    const Type *type = variable->type;
    if (!use->is_indexed && (type->scalars > MOST_SCALARS_IN_REGISTERS ||
                             (decoder->pass >= MOST_PASSES && type->role != ROLE_SCALAR)))
        use->is_indexed = decoder->needs_another_pass = true;
    if (!use->is_indexed) {
        declared->registers = NEW_ARRAY(decoder->scratch, Register, type->scalars);
        for (uint64_t index = 0; index < type->scalars; index++)
            declared->registers[index] =
                new_register(decoder, VALUE_VARIABLE, type_place(type, index).leaf.size == sizeof(uint64_t));
        return;
    }
    if (use->constant && !use->is_changed)
        variable->contents = table_of(decoder, type, id_value(decoder, use->constant));
    variable->storage = variable->contents ? STORAGE_CONSTANT : STORAGE_LOCAL;
    add_regions(decoder, variable, 1);
}

static void place_variable(Decoder *decoder, DeclaredVariable *declared, SpvStorageClass storage,
                           uint32_t type) {
    Variable *variable = &declared->variable;
    if (storage == SpvStorageClassUniform || storage == SpvStorageClassStorageBuffer ||
        storage == SpvStorageClassUniformConstant) {
        variable->storage = storage == SpvStorageClassUniformConstant ? STORAGE_IMAGE : STORAGE_BUFFER;
        place_descriptor(decoder, variable, declared->id, type);
        return;
    }
    variable->type = type_of(decoder, type, storage_is_explicit(decoder, storage));
    variable->is_push_constant = storage == SpvStorageClassPushConstant;
    if (storage == SpvStorageClassWorkgroup || variable->is_push_constant) {
        variable->storage = variable->is_push_constant ? STORAGE_CONSTANT : STORAGE_SHARED;
        variable->is_aliased = !variable->is_push_constant && decoder->has_shared_blocks;
        variable->is_zeroed = word_count(decoder->instruction) > 4;
        add_regions(decoder, variable, 1);
    } else if (storage == SpvStorageClassFunction || storage == SpvStorageClassPrivate ||
               storage == SpvStorageClassInput) {
        variable->storage = STORAGE_LOCAL;
        place_local(decoder, declared);
    } else {
        lacks(decoder, "a variable in the storage class %u", storage);
    }
}

static DeclaredVariable *declare(Decoder *decoder, uint32_t id, SpvStorageClass storage, uint32_t type) {
    DeclaredVariable *declared = NEW(decoder->arena, DeclaredVariable);
    const char *name = spirv_name(decoder->arena, decoder->spirv, id, WHOLE);
    declared->id = id;
    declared->is_argument = storage == SpvStorageClassFunction && same_string(name, "param");
    place_variable(decoder, declared, storage, type);
    bool is_bare_block = storage_is_explicit(decoder, storage) && !declared->variable.is_array;
    // The user has never seen the names that vkrun gives to blocks and indices around an `each`.
    if (!name || same_string(name, "vkrun_at") || (is_bare_block && starts_with(name, "vkrun_")))
        name = is_bare_block ? "" : arena_printf(decoder->arena, "%%%u", id);
    declared->variable.name = name;
    return declared;
}

static void initialise(Decoder *decoder, const DeclaredVariable *declared, const Value *pointer,
                       uint32_t type) {
    const uint32_t *built_in = spirv_decoration(decoder->spirv, declared->id, WHOLE, SpvDecorationBuiltIn);
    if (built_in) {
        Value value = built_in_value(decoder, *built_in, type);
        store_through(decoder, pointer, &value);
    } else if (word_count(decoder->instruction) > 4) {
        store_through(decoder, pointer, operand(decoder, 4));
    } else if (declared->registers) {
        Value value = uninitialized_value(decoder, type);
        for (uint32_t index = 0; index < value.count; index++)
            assign_variable(decoder, declared->registers[index], value.scalars[index]);
    } else {
        emit(decoder, OP_FORGET, 0, NULL, 0)->local.variable = &declared->variable;
    }
}

void decode_variable(Decoder *decoder) {
    const Spirv *spirv = decoder->spirv;
    uint32_t id = word(decoder, 2);
    SpvStorageClass storage = word(decoder, 3);
    uint32_t type = spirv_pointee(spirv, id);
    if (!decoder->variables[id])
        decoder->variables[id] = declare(decoder, id, storage, type);
    DeclaredVariable *declared = decoder->variables[id];
    declared->declared_in = decoder->program->blocks.count;
    declared->filled_in = 0;
    const Variable *variable = &declared->variable;
    Pointer pointer = {.declared = declared,
                       .type = variable->type,
                       .type_id = type,
                       .storage = storage,
                       .is_coherent = spirv_decoration(spirv, id, WHOLE, SpvDecorationCoherent) ||
                                      spirv_decoration(spirv, id, WHOLE, SpvDecorationVolatile),
                       .is_descriptor_array = variable->is_array,
                       .label = variable->name};
    set_result(decoder,
               OPERANDS(constant(decoder, false, variable->first_region), constant(decoder, false, 0)));
    decoder->values[id].pointer = arena_copy(decoder->scratch, &pointer, sizeof pointer);
    if (variable->storage == STORAGE_LOCAL)
        initialise(decoder, declared, &decoder->values[id], type);
}
