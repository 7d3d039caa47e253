// lavapipe 22.3 gives each invocation one budget of 65,535 turns for all its loops, and once that is spent
// every loop runs once. This wraps the entry point, so that it does not matter how the shader returns:
//
//     mark(STARTED); main(); for (n = 0; n < guard.turns; n++); if (n != 2) mark(CUT); mark(FINISHED);
//
// The lanes of a vector that a workgroup does not fill read zeros and spend the budget too, often all of it.
// Where there are such lanes, main() is called only if a load of each lane's own does not give zero.
//
// A driver may drop all that follows a loop without an exit; that shows as STARTED without FINISHED.
#include "internal.h"

enum { SPIRV_1_3 = 0x10300, SPIRV_1_4 = 0x10400 };

typedef struct {
    Text *out;
    uint32_t next_id;
    uint32_t entry, void_type, function_type, uint_type, bool_type; // the module's own, or 0
    uint32_t wrapper, variable, block, word_pointer, numbers;       // `numbers` + n is the constant n
    uint32_t storage, binding;
    bool has_idle_lanes;
    uint32_t lane, lane_type; // the built-in LocalInvocationIndex
    bool declares_lane;
} Rewriter;

static void emit_words(Rewriter *rewriter, SpvOp op, const uint32_t *operands, size_t count) {
    uint32_t first = (uint32_t)(count + 1) << SpvWordCountShift | op;
    text_append(rewriter->out, &first, sizeof first);
    text_append(rewriter->out, operands, count * sizeof first);
}
#define EMIT(op, ...)                                                                                        \
    emit_words(rewriter, SpvOp##op, (const uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / 4)

static uint32_t new_ids(Rewriter *rewriter, uint32_t count) {
    rewriter->next_id += count;
    return rewriter->next_id - count;
}

static uint32_t pointee_of(const Module *module, uint32_t pointer_type) {
    EACH_INSTRUCTION (in, module->code, module->words)
        if (opcode(in) == SpvOpTypePointer && in[1] == pointer_type)
            return in[3];
    return 0;
}

static void find_existing(Rewriter *rewriter, const Module *module) {
    EACH_INSTRUCTION (in, module->code, module->words) {
        if (opcode(in) == SpvOpEntryPoint && in[1] == SpvExecutionModelGLCompute &&
            same_string((const char *)(in + 3), module->entry))
            rewriter->entry = in[2];
        if (opcode(in) == SpvOpTypeInt && in[2] == 32 && in[3] == 0)
            rewriter->uint_type = in[1];
        if (opcode(in) == SpvOpDecorate && in[2] == SpvDecorationBuiltIn &&
            in[3] == SpvBuiltInLocalInvocationIndex)
            rewriter->lane = in[1];
        if (opcode(in) == SpvOpVariable && in[2] == rewriter->lane)
            rewriter->lane_type = pointee_of(module, in[1]);
        if (opcode(in) == SpvOpTypeBool)
            rewriter->bool_type = in[1];
        if (opcode(in) == SpvOpFunction && in[2] == rewriter->entry) {
            rewriter->void_type = in[1];
            rewriter->function_type = in[4];
        }
    }
}

static void emit_decorations(Rewriter *rewriter) {
    EMIT(Decorate, rewriter->block,
         rewriter->storage == SpvStorageClassUniform ? SpvDecorationBufferBlock : SpvDecorationBlock);
    EMIT(MemberDecorate, rewriter->block, 0, SpvDecorationOffset, 0);
    EMIT(Decorate, rewriter->block + 1, SpvDecorationArrayStride, 4);
    EMIT(Decorate, rewriter->variable, SpvDecorationDescriptorSet, 0);
    EMIT(Decorate, rewriter->variable, SpvDecorationBinding, rewriter->binding);
    if (rewriter->declares_lane)
        EMIT(Decorate, rewriter->lane, SpvDecorationBuiltIn, SpvBuiltInLocalInvocationIndex);
}

static void emit_globals(Rewriter *rewriter) {
    if (!rewriter->uint_type) {
        rewriter->uint_type = new_ids(rewriter, 1);
        EMIT(TypeInt, rewriter->uint_type, 32, 0);
    }
    if (!rewriter->bool_type) {
        rewriter->bool_type = new_ids(rewriter, 1);
        EMIT(TypeBool, rewriter->bool_type);
    }
    for (uint32_t number = 0; number <= GUARD_WORDS; number++)
        EMIT(Constant, rewriter->uint_type, rewriter->numbers + number, number);
    uint32_t block_pointer = new_ids(rewriter, 1);
    EMIT(TypeArray, rewriter->block + 1, rewriter->uint_type, rewriter->numbers + GUARD_WORDS);
    EMIT(TypeStruct, rewriter->block, rewriter->block + 1);
    EMIT(TypePointer, block_pointer, rewriter->storage, rewriter->block);
    EMIT(TypePointer, rewriter->word_pointer, rewriter->storage, rewriter->uint_type);
    EMIT(Variable, block_pointer, rewriter->variable, rewriter->storage);
    if (!rewriter->declares_lane)
        return;
    uint32_t lane_pointer = new_ids(rewriter, 1);
    rewriter->lane_type = rewriter->uint_type;
    EMIT(TypePointer, lane_pointer, SpvStorageClassInput, rewriter->uint_type);
    EMIT(Variable, lane_pointer, rewriter->lane, SpvStorageClassInput);
}

// Gives the id of the word's value; the id before it is the pointer to the word.
static uint32_t emit_load(Rewriter *rewriter, uint32_t index) {
    uint32_t pointer = new_ids(rewriter, 2);
    EMIT(AccessChain, rewriter->word_pointer, pointer, rewriter->variable, rewriter->numbers, index);
    EMIT(Load, rewriter->uint_type, pointer + 1, pointer);
    return pointer + 1;
}

// Stores only the first time, so that threads do not fight over the word. Gives the block that follows.
static uint32_t emit_mark(Rewriter *rewriter, uint32_t word) {
    uint32_t value = emit_load(rewriter, rewriter->numbers + word);
    uint32_t unset = new_ids(rewriter, 3);
    uint32_t store = unset + 1;
    uint32_t after = unset + 2;
    EMIT(IEqual, rewriter->bool_type, unset, value, rewriter->numbers);
    EMIT(SelectionMerge, after, 0);
    EMIT(BranchConditional, unset, store, after);
    EMIT(Label, store);
    EMIT(Store, value - 1, rewriter->numbers + 1);
    EMIT(Branch, after);
    EMIT(Label, after);
    return after;
}

// Gives the id of a boolean that is true if the loop ended early.
static uint32_t emit_test_loop(Rewriter *rewriter, uint32_t current_block) {
    uint32_t turns = emit_load(rewriter, rewriter->numbers + GUARD_TURNS);
    uint32_t loop = new_ids(rewriter, 7);
    uint32_t body = loop + 1;
    uint32_t after = loop + 2;
    uint32_t count = loop + 3;
    uint32_t next_count = loop + 4;
    uint32_t goes_on = loop + 5;
    uint32_t cut = loop + 6;
    EMIT(Branch, loop);
    EMIT(Label, loop);
    EMIT(Phi, rewriter->uint_type, count, rewriter->numbers, current_block, next_count, body);
    EMIT(ULessThan, rewriter->bool_type, goes_on, count, turns);
    EMIT(LoopMerge, after, body, SpvLoopControlDontUnrollMask);
    EMIT(BranchConditional, goes_on, body, after);
    EMIT(Label, body);
    EMIT(IAdd, rewriter->uint_type, next_count, count, rewriter->numbers + 1);
    EMIT(Branch, loop);
    EMIT(Label, after);
    // Not `goes_on` again, which a compiler knows to be false here.
    EMIT(INotEqual, rewriter->bool_type, cut, count, rewriter->numbers + 2);
    return cut;
}

// Gives the block that follows.
static uint32_t emit_call_in_busy_lanes(Rewriter *rewriter) {
    uint32_t turns = emit_load(rewriter, rewriter->numbers + GUARD_TURNS);
    uint32_t lane = new_ids(rewriter, 7);
    uint32_t zero = lane + 1;
    uint32_t index = lane + 2; // 0, which no compiler can know to be the same in every lane
    uint32_t is_busy = lane + 3;
    uint32_t call = lane + 4;
    uint32_t after = lane + 5;
    EMIT(Load, rewriter->lane_type, lane, rewriter->lane);
    EMIT(ISub, rewriter->uint_type, zero, turns, rewriter->numbers + 2);
    EMIT(BitwiseAnd, rewriter->uint_type, index, lane, zero);
    uint32_t own_load = emit_load(rewriter, index);
    EMIT(INotEqual, rewriter->bool_type, is_busy, own_load, rewriter->numbers);
    EMIT(SelectionMerge, after, 0);
    EMIT(BranchConditional, is_busy, call, after);
    EMIT(Label, call);
    EMIT(FunctionCall, rewriter->void_type, lane + 6, rewriter->entry);
    EMIT(Branch, after);
    EMIT(Label, after);
    return after;
}

static void emit_wrapper(Rewriter *rewriter) {
    uint32_t ids = new_ids(rewriter, 4);
    uint32_t report = ids + 2;
    uint32_t end = ids + 3;
    EMIT(Function, rewriter->void_type, rewriter->wrapper, 0, rewriter->function_type);
    EMIT(Label, ids);
    uint32_t block = emit_mark(rewriter, GUARD_STARTED);
    if (rewriter->has_idle_lanes)
        block = emit_call_in_busy_lanes(rewriter);
    else
        EMIT(FunctionCall, rewriter->void_type, ids + 1, rewriter->entry);
    uint32_t cut = emit_test_loop(rewriter, block);
    EMIT(SelectionMerge, end, 0);
    EMIT(BranchConditional, cut, report, end);
    EMIT(Label, report);
    emit_mark(rewriter, GUARD_CUT);
    EMIT(Branch, end);
    EMIT(Label, end);
    emit_mark(rewriter, GUARD_FINISHED);
    emit_words(rewriter, SpvOpReturn, NULL, 0);
    emit_words(rewriter, SpvOpFunctionEnd, NULL, 0);
}

static bool lists(Instruction entry, uint32_t variable) {
    for (size_t word = 4 + strlen((const char *)(entry + 3)) / 4; word < word_count(entry); word++)
        if (entry[word] == variable)
            return true;
    return false;
}

static void copy_instruction(Rewriter *rewriter, Instruction in, uint32_t version) {
    size_t start = rewriter->out->size;
    text_append(rewriter->out, in, 4 * (size_t)word_count(in));
    bool is_entry = opcode(in) == SpvOpEntryPoint && in[2] == rewriter->entry;
    bool is_mode =
        (opcode(in) == SpvOpExecutionMode || opcode(in) == SpvOpExecutionModeId) && in[1] == rewriter->entry;
    // An entry point lists the inputs that it uses and, from 1.4 on, every other global variable.
    if (is_entry && version >= SPIRV_1_4)
        text_append(rewriter->out, &rewriter->variable, 4);
    if (is_entry && rewriter->has_idle_lanes && !lists(in, rewriter->lane))
        text_append(rewriter->out, &rewriter->lane, 4);
    uint32_t *copy = (uint32_t *)(rewriter->out->data + start);
    copy[0] = (uint32_t)(rewriter->out->size - start) / 4 << SpvWordCountShift | opcode(in);
    if (is_entry || is_mode)
        copy[is_entry ? 2 : 1] = rewriter->wrapper;
}

Blob module_with_guard(Arena *arena, const Module *module, uint32_t binding, bool has_idle_lanes) {
    uint32_t version = module->code[1];
    Rewriter rewriter = {.out = text_new(arena),
                         .next_id = module->code[3],
                         .binding = binding,
                         .has_idle_lanes = has_idle_lanes,
                         .storage =
                             version >= SPIRV_1_3 ? SpvStorageClassStorageBuffer : SpvStorageClassUniform};
    find_existing(&rewriter, module);
    rewriter.declares_lane = has_idle_lanes && !rewriter.lane;
    rewriter.lane = rewriter.declares_lane ? new_ids(&rewriter, 1) : rewriter.lane;
    rewriter.wrapper = new_ids(&rewriter, 1);
    rewriter.variable = new_ids(&rewriter, 1);
    rewriter.block = new_ids(&rewriter, 2);
    rewriter.word_pointer = new_ids(&rewriter, 1);
    rewriter.numbers = new_ids(&rewriter, GUARD_WORDS + 1);
    text_append(rewriter.out, module->code, 4 * (size_t)HEADER_WORDS);
    bool decorated = false;
    bool declared = false;
    EACH_INSTRUCTION (in, module->code, module->words) {
        bool ends_annotations =
            opcode(in) == SpvOpLine || (opcode(in) >= SpvOpTypeVoid && opcode(in) <= SpvOpTypeForwardPointer);
        if (ends_annotations && !decorated)
            emit_decorations(&rewriter);
        if (opcode(in) == SpvOpFunction && !declared)
            emit_globals(&rewriter);
        decorated |= ends_annotations;
        declared |= opcode(in) == SpvOpFunction;
        copy_instruction(&rewriter, in, version);
    }
    emit_wrapper(&rewriter);
    ((uint32_t *)rewriter.out->data)[3] = rewriter.next_id;
    return (Blob){.data = (const uint8_t *)rewriter.out->data, .size = rewriter.out->size};
}
