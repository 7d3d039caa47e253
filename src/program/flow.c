// Control flow: blocks, branches, OpPhi, and the inlining of calls.
#include "decoder.h"

enum { DEEPEST_CALL = 200 };

// One inlining of a function.
struct Call {
    const Call *caller;
    int depth;
    const FunctionBlocks *blocks;
    bool returns_last; // and only there, so the caller goes on in the same block
    uint32_t continuation;
    Value result; // if it returns elsewhere, these scalars are variables
    Map choices;  // by the id of its merge block, the branch of each selection that only chooses
};

static Register *variables_like(Decoder *decoder, uint32_t type_id) {
    const Type *type = type_of(decoder, type_id, false);
    Register *variables = new_value(decoder, type_id).scalars;
    for (uint64_t index = 0; index < type->scalars; index++)
        variables[index] =
            new_register(decoder, VALUE_VARIABLE, type_place(type, index).leaf.size == sizeof(uint64_t));
    return variables;
}

static void assign_all(Decoder *decoder, const Register *variables, uint32_t type, const Value *value) {
    require(decoder, value->count == type_of(decoder, type, false)->scalars);
    for (uint32_t index = 0; index < value->count; index++)
        assign_variable(decoder, variables[index], value->scalars[index]);
}

static void read_all(Decoder *decoder, const Register *variables) {
    Value *result = new_result(decoder);
    for (uint32_t index = 0; index < result->count; index++)
        result->scalars[index] = read_variable(decoder, variables[index], NULL, 0);
}

static const Register *phi_variables(Decoder *decoder, Instruction phi) {
    if (!decoder->phi_variables[phi[2]])
        decoder->phi_variables[phi[2]] = variables_like(decoder, phi[1]);
    return decoder->phi_variables[phi[2]];
}

// Lanes that take another branch assign these too. That does no harm: a phi's variable is read only on
// entering its block, and every way in assigns it.
static void assign_phis(Decoder *decoder, uint32_t from, uint32_t to) {
    Instruction in = spirv_definition(decoder->spirv, to);
    for (in += word_count(in); opcode(in) == SpvOpPhi || opcode(in) == SpvOpLine ||
                               opcode(in) == SpvOpNoLine || is_from_set(decoder, in, "NonSemantic.");
         in += word_count(in))
        for (uint32_t at = 3; opcode(in) == SpvOpPhi && at + 1 < word_count(in); at += 2)
            if (in[at + 1] == from)
                assign_all(decoder, phi_variables(decoder, in), in[1], id_value(decoder, in[at]));
}

static void branch(Decoder *decoder, const FunctionBlock *block) {
    SpvOp code = opcode(block->terminator);
    Register condition = code == SpvOpBranch ? 0 : component(decoder, operand(decoder, 1), 0);
    Op *op = emit(decoder, code == SpvOpSwitch ? OP_SWITCH : OP_BRANCH, 0, &condition, condition != 0);
    op->only_chooses = only_chooses(decoder, block);
    if (op->only_chooses)
        *map_slot(decoder->scratch, &decoder->call->choices, block->merge + 1, sizeof *block->merge) =
            (void *)block->terminator;
    count_work(decoder, block->targets.count);
    EACH (target, block->targets) {
        uint32_t label = decoder->label_of[target->block];
        *APPEND(decoder->arena, op->targets) = (Target){target->literal, label};
        decoder->labels.items[label].is_reached = true;
    }
    end_block(decoder);
}

static void leave(Decoder *decoder) {
    Call *call = decoder->call;
    const Value *value = opcode(decoder->instruction) == SpvOpReturnValue ? operand(decoder, 1) : NULL;
    if (!call->caller) {
        end_block(decoder);
        return;
    }
    trace_return(decoder, value);
    if (call->returns_last) {
        call->result = value ? *value : call->result;
        return;
    }
    if (value)
        assign_all(decoder, call->result.scalars, call->result.type, value);
    end_with_jump(decoder, call->continuation);
}

// Gives true if the next block is the only way on and has no other way in, so that the two can be one.
static bool terminate(Decoder *decoder, const FunctionBlock *block, const FunctionBlock *next) {
    SpvOp code = opcode(block->terminator);
    EACH (target, block->targets)
        assign_phis(decoder, block->label[1], target->block);
    if (code == SpvOpBranch && next && next->label[1] == block->terminator[1] && next->predecessors == 1)
        return true;
    if (block->targets.count) {
        branch(decoder, block);
    } else if (code == SpvOpReturn || code == SpvOpReturnValue) {
        leave(decoder);
    } else {
        emit(decoder, OP_UNREACHABLE, 0, NULL, 0);
        end_block(decoder);
    }
    return false;
}

// Newer versions of glslang put a function's last return on its closing brace, which is no line to cover.
static bool is_closing_brace(const Line *line) {
    const char *text = line && line->text ? line->text + strspn(line->text, " \t") : "";
    return *text == '}' && !text[1 + strspn(text + 1, " \t\r")];
}

static void decode_block(Decoder *decoder, const FunctionBlock *block) {
    uint32_t first = (uint32_t)decoder->program->blocks.count - 1;
    // The jump that ends an `if` or a loop has the line before it, which need not have run.
    bool has_own_line = false;
    Instruction choice = map_get(&decoder->call->choices, block->label + 1, sizeof *block->label);
    if (block->line)
        set_line(decoder, block->line);
    for (Instruction in = block->label + word_count(block->label); in != block->terminator;
         in += word_count(in)) {
        set_instruction(decoder, in);
        has_own_line |= states_line(decoder, in);
        if (opcode(in) == SpvOpPhi)
            read_all(decoder, phi_variables(decoder, in));
        else if (opcode(in) == SpvOpLoopMerge)
            decoder->program->blocks.items[first].loop = current_line(decoder);
        else if (in != block->merge)
            decode_instruction(decoder, in);
        if (choice)
            follow_choice(decoder, block->label, component(decoder, id_value(decoder, choice[1]), 0));
    }
    set_instruction(decoder, block->terminator);
    if ((has_own_line && !is_closing_brace(decoder->line)) || block->targets.count > 1)
        note_line(decoder);
}

static void decode_body(Decoder *decoder, Call *call) {
    const FunctionBlocks *blocks = call->blocks;
    EACH (block, *blocks)
        decoder->label_of[(*block)->label[1]] = new_label(decoder);
    bool goes_on = true;
    for (size_t index = 0; index < blocks->count; index++) {
        const FunctionBlock *block = blocks->items[index];
        uint32_t label = decoder->label_of[block->label[1]];
        bool is_last = index + 1 == blocks->count;
        if (!goes_on && !decoder->labels.items[label].is_reached && !(is_last && call->returns_last))
            continue;
        if (!goes_on)
            begin_block(decoder, label);
        decoder->call = call;
        decode_block(decoder, block);
        goes_on = terminate(decoder, block, is_last ? NULL : blocks->items[index + 1]);
    }
}

static bool returns_last(const FunctionBlocks *blocks) {
    for (size_t index = 0; index < blocks->count; index++) {
        SpvOp code = opcode(blocks->items[index]->terminator);
        if (code == SpvOpReturn || code == SpvOpReturnValue)
            return index + 1 == blocks->count;
    }
    return false;
}

static void pass_arguments(Decoder *decoder, Instruction function, bool is_passed) {
    uint32_t position = 4;
    for (Instruction in = function; opcode(in) != SpvOpLabel; in += word_count(in)) {
        if (opcode(in) != SpvOpFunctionParameter)
            continue;
        Value *value = &decoder->values[in[2]];
        *value = *operand(decoder, position++);
        DeclaredVariable *declared = value->pointer ? value->pointer->declared : NULL;
        const char *name = spirv_name(decoder->arena, decoder->spirv, in[2], WHOLE);
        if (!declared || !declared->is_argument || !name)
            continue;
        Pointer *renamed = arena_copy(decoder->scratch, value->pointer, sizeof *renamed);
        renamed->label = declared->variable.name = name;
        value->pointer = renamed;
        declared->is_passed = is_passed;
    }
}

void decode_call(Decoder *decoder) {
    Instruction in = decoder->instruction;
    Instruction function = spirv_definition(decoder->spirv, word(decoder, 3));
    const Line *line = decoder->line;
    Call *caller = decoder->call;
    Call call = {caller, caller->depth + 1, structured_order(decoder, function),
                 .continuation = new_label(decoder)};
    if (call.depth > DEEPEST_CALL)
        lacks(decoder, "calls that are nested more than %d deep", DEEPEST_CALL);
    call.returns_last = returns_last(call.blocks);
    call.result = (Value){in[1], 0, variables_like(decoder, in[1]), NULL};
    pass_arguments(decoder, function, true);
    trace_call(decoder, function);
    decode_body(decoder, &call);
    decoder->call = caller;
    decoder->line = line;
    set_instruction(decoder, in);
    pass_arguments(decoder, function, false);
    if (call.returns_last) {
        decoder->values[in[2]] = call.result;
    } else {
        begin_block(decoder, call.continuation);
        read_all(decoder, call.result.scalars);
    }
}

void decode_entry_point(Decoder *decoder) {
    Instruction function = spirv_definition(decoder->spirv, decoder->spirv->entry[2]);
    decode_body(decoder, &(Call){.blocks = structured_order(decoder, function)});
    decoder->call = NULL;
}
