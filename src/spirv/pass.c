#include "pass.h"

#include <string.h>

static void append_words(Text *text, const uint32_t *words, size_t count) {
    if (count)
        text_append(text, words, count * sizeof *words);
}

static void emit_parts(Text *section, SpvOp op, Operands head, Operands tail) {
    uint32_t first = (uint32_t)(1 + head.count + tail.count) << SpvWordCountShift | op;
    append_words(section, &first, 1);
    append_words(section, head.words, head.count);
    append_words(section, tail.words, tail.count);
}

void pass_emit(Text *section, SpvOp op, Operands operands) {
    emit_parts(section, op, operands, (Operands){0});
}

// Where the id of a type or constant with these operands is kept.
static uint32_t *declared_id(Pass *pass, SpvOp op, Operands operands) {
    uint32_t key[4] = {op};
    assert(operands.count < COUNT_OF(key));
    for (size_t index = 0; index < operands.count; index++)
        key[1 + index] = operands.words[index];
    void **slot = map_slot(pass->arena, &pass->declared, key, (1 + operands.count) * sizeof *key);
    if (!*slot)
        *slot = NEW(pass->arena, uint32_t);
    return *slot;
}

static void collect_declarations(Pass *pass) {
    EACH_INSTRUCTION (in, pass->spirv->code, pass->spirv->words) {
        SpvOp op = opcode(in);
        if (op == SpvOpFunction)
            return;
        if (op == SpvOpConstant && word_count(in) == 4)
            *declared_id(pass, op, OPERANDS(in[1], in[3])) = in[2];
        // A pointer type with a stride is another type than the one without.
        else if ((op >= SpvOpTypeVoid && op <= SpvOpTypeVector) ||
                 (op == SpvOpTypePointer && !pass->spirv->ids[in[1]].decorations))
            *declared_id(pass, op, (Operands){in + 2, word_count(in) - 2}) = in[1];
    }
}

Pass *pass_begin(Arena *arena, Blob code, const char *entry) {
    Spirv *spirv = spirv_index(arena, (const uint32_t *)code.data, code.size / 4, "the shader");
    if (entry)
        spirv_choose_entry(arena, spirv, spirv_entry_named(spirv, entry));
    Pass *pass = NEW(arena, Pass);
    *pass = (Pass){.arena = arena,
                   .spirv = spirv,
                   .next_id = spirv->code[3],
                   .decorations = text_new(arena),
                   .globals = text_new(arena),
                   .functions = text_new(arena)};
    pass->code = pass->functions;
    collect_declarations(pass);
    return pass;
}

void pass_replace(Pass *pass, Instruction instruction) {
    pass->code = text_new(pass->arena);
    *map_slot(pass->arena, &pass->replacements, (const void *)&instruction, sizeof instruction) = pass->code;
}

uint32_t pass_value(Pass *pass, SpvOp op, uint32_t type, Operands operands) {
    uint32_t id = pass_id(pass);
    emit_parts(pass->code, op, OPERANDS(type, id), operands);
    return id;
}

uint32_t pass_repeat(Pass *pass, Instruction instruction) {
    return pass_value(pass, opcode(instruction), instruction[1],
                      (Operands){instruction + 3, word_count(instruction) - 3});
}

uint32_t pass_type(Pass *pass, SpvOp op, Operands operands) {
    uint32_t *id = declared_id(pass, op, operands);
    if (!*id) {
        *id = pass_id(pass);
        emit_parts(pass->globals, op, OPERANDS(*id), operands);
    }
    return *id;
}

uint32_t pass_bool_type(Pass *pass) {
    return pass_type(pass, SpvOpTypeBool, (Operands){0});
}

uint32_t pass_uint_type(Pass *pass) {
    return TYPE(pass, Int, 32, 0);
}

uint32_t pass_uint(Pass *pass, uint32_t value) {
    uint32_t type = pass_uint_type(pass);
    uint32_t *id = declared_id(pass, SpvOpConstant, OPERANDS(type, value));
    if (!*id) {
        *id = pass_id(pass);
        pass_emit(pass->globals, SpvOpConstant, OPERANDS(type, *id, value));
    }
    return *id;
}

static bool entry_lists(Instruction entry, uint32_t variable) {
    for (size_t word = 4 + strlen((const char *)(entry + 3)) / 4; word < word_count(entry); word++)
        if (entry[word] == variable)
            return true;
    return false;
}

// An entry point lists the inputs that it uses and, from SPIR-V 1.4 on, every other global variable.
static uint32_t add_variable(Pass *pass, SpvStorageClass storage, uint32_t type) {
    uint32_t pointer = TYPE(pass, Pointer, storage, type);
    uint32_t variable = pass_id(pass);
    pass_emit(pass->globals, SpvOpVariable, OPERANDS(pointer, variable, storage));
    if (storage == SpvStorageClassInput || pass->spirv->code[1] >= SPIRV_1_4)
        *APPEND(pass->arena, pass->interface) = variable;
    return variable;
}

uint32_t pass_built_in(Pass *pass, SpvBuiltIn built_in, uint32_t *type) {
    const Spirv *spirv = pass->spirv;
    EACH (global, spirv->globals) {
        uint32_t id = (*global)[2];
        if (spirv_decoration_value(spirv, id, WHOLE, SpvDecorationBuiltIn) == built_in &&
            entry_lists(spirv->entry, id)) {
            *type = spirv_pointee(spirv, id);
            return id;
        }
    }
    uint32_t variable = add_variable(pass, SpvStorageClassInput, *type);
    DECORATE(pass, variable, SpvDecorationBuiltIn, built_in);
    return variable;
}

PassBuffer pass_buffer(Pass *pass, bool is_uniform, uint32_t binding, uint32_t item_type, uint32_t stride,
                       uint32_t count) {
    // Before SPIR-V 1.3, a storage buffer is a BufferBlock in the Uniform class.
    bool is_buffer_block = !is_uniform && pass->spirv->code[1] < SPIRV_1_3;
    SpvStorageClass storage =
        is_uniform || is_buffer_block ? SpvStorageClassUniform : SpvStorageClassStorageBuffer;
    uint32_t length = pass_uint(pass, count);
    uint32_t array = pass_id(pass);
    uint32_t block = pass_id(pass);
    pass_emit(pass->globals, SpvOpTypeArray, OPERANDS(array, item_type, length));
    pass_emit(pass->globals, SpvOpTypeStruct, OPERANDS(block, array));
    uint32_t variable = add_variable(pass, storage, block);
    DECORATE(pass, array, SpvDecorationArrayStride, stride);
    DECORATE(pass, block, is_buffer_block ? SpvDecorationBufferBlock : SpvDecorationBlock);
    pass_emit(pass->decorations, SpvOpMemberDecorate, OPERANDS(block, 0, SpvDecorationOffset, 0));
    DECORATE(pass, variable, SpvDecorationDescriptorSet, 0);
    DECORATE(pass, variable, SpvDecorationBinding, binding);
    return (PassBuffer){variable, item_type, TYPE(pass, Pointer, storage, item_type)};
}

uint32_t pass_item(Pass *pass, const PassBuffer *buffer, uint32_t index) {
    return VALUE(pass, AccessChain, buffer->item_pointer, buffer->variable, pass_uint(pass, 0), index);
}

uint32_t pass_if(Pass *pass, uint32_t condition) {
    uint32_t then = pass_id(pass);
    uint32_t merge = pass_id(pass);
    EMIT(pass, SelectionMerge, merge, SpvSelectionControlMaskNone);
    EMIT(pass, BranchConditional, condition, then, merge);
    EMIT(pass, Label, then);
    return merge;
}

void pass_end_if(Pass *pass, uint32_t merge) {
    EMIT(pass, Branch, merge);
    EMIT(pass, Label, merge);
}

static bool precedes_types(SpvOp op) {
    return (op >= SpvOpSourceContinued && op <= SpvOpString) || op == SpvOpExtension ||
           op == SpvOpExtInstImport || (op >= SpvOpMemoryModel && op <= SpvOpCapability) ||
           (op >= SpvOpDecorate && op <= SpvOpGroupMemberDecorate) ||
           (op >= SpvOpModuleProcessed && op <= SpvOpDecorateId) || op == SpvOpDecorateString ||
           op == SpvOpMemberDecorateString;
}

static void append_section(Text *out, Text *section) {
    append_words(out, (const uint32_t *)section->data, section->size / 4);
    section->size = 0;
}

static void copy_instruction(const Pass *pass, Text *out, Instruction in) {
    Instruction entry = pass->spirv->entry;
    bool is_mode = opcode(in) == SpvOpExecutionMode || opcode(in) == SpvOpExecutionModeId;
    size_t start = out->size;
    emit_parts(out, opcode(in), (Operands){in + 1, word_count(in) - 1},
               (Operands){pass->interface.items, in == entry ? pass->interface.count : 0});
    if (pass->wrapper && (in == entry || (is_mode && in[1] == entry[2])))
        ((uint32_t *)(out->data + start))[is_mode ? 1 : 2] = pass->wrapper;
}

Blob pass_end(Pass *pass) {
    const Spirv *spirv = pass->spirv;
    Text *out = text_new(pass->arena);
    append_words(out, (uint32_t[]){SpvMagicNumber, spirv->code[1], spirv->code[2], pass->next_id, 0},
                 HEADER_WORDS);
    EACH_INSTRUCTION (in, spirv->code, spirv->words) {
        if (!precedes_types(opcode(in)))
            append_section(out, pass->decorations);
        if (opcode(in) == SpvOpFunction)
            append_section(out, pass->globals);
        Text *replacement = map_get(&pass->replacements, (const void *)&in, sizeof in);
        if (replacement)
            append_section(out, replacement);
        else
            copy_instruction(pass, out, in);
    }
    append_section(out, pass->functions);
    return (Blob){.data = (const uint8_t *)out->data, .size = out->size};
}

uint32_t spirv_free_binding(Arena *arena, Blob code) {
    const Spirv *spirv = spirv_index(arena, (const uint32_t *)code.data, code.size / 4, "the shader");
    bool *taken = NEW_ARRAY(arena, bool, spirv->globals.count + 1);
    EACH (global, spirv->globals) {
        const uint32_t *binding = spirv_decoration(spirv, (*global)[2], WHOLE, SpvDecorationBinding);
        if (binding && *binding < spirv->globals.count &&
            spirv_decoration_value(spirv, (*global)[2], WHOLE, SpvDecorationDescriptorSet) == 0)
            taken[*binding] = true;
    }
    uint32_t binding = 0;
    while (taken[binding])
        binding++;
    return binding;
}
