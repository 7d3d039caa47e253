// lavapipe 22.3 gives each invocation one budget of 65,535 turns for all its loops, and once that is spent
// every loop runs once. This wraps the entry point, so that it does not matter how the shader returns:
//
//     mark(STARTED); main(); for (n = 0; n < guard.turns; n++); if (n != 2) mark(CUT); mark(FINISHED);
//
// The lanes of a vector that a workgroup does not fill read zeros and spend the budget too, often all of it.
// Where there are such lanes, main() is called only if a load of each lane's own does not give zero.
//
// A driver may drop all that follows a loop without an exit; that shows as STARTED without FINISHED.
#include "pass.h"

typedef struct {
    Pass *pass;
    PassBuffer words;
    uint32_t uint_type, bool_type;
} Guard;

static uint32_t load_word(const Guard *guard, uint32_t index) {
    return VALUE(guard->pass, Load, guard->uint_type, pass_item(guard->pass, &guard->words, index));
}

// Stores only the first time, so that threads do not fight over the word.
static void mark(const Guard *guard, uint32_t word) {
    Pass *pass = guard->pass;
    uint32_t value = load_word(guard, pass_uint(pass, word));
    uint32_t merge = pass_if(pass, VALUE(pass, IEqual, guard->bool_type, value, pass_uint(pass, 0)));
    EMIT(pass, Store, pass_item(pass, &guard->words, pass_uint(pass, word)), pass_uint(pass, 1));
    pass_end_if(pass, merge);
}

// Gives a boolean that is true if a loop of two turns ends early.
static uint32_t try_loop(const Guard *guard) {
    Pass *pass = guard->pass;
    uint32_t before = pass_id(pass);
    uint32_t header = pass_id(pass);
    uint32_t body = pass_id(pass);
    uint32_t after = pass_id(pass);
    uint32_t next_count = pass_id(pass);
    EMIT(pass, Branch, before);
    EMIT(pass, Label, before);
    uint32_t turns = load_word(guard, pass_uint(pass, GUARD_TURNS));
    EMIT(pass, Branch, header);
    EMIT(pass, Label, header);
    uint32_t count = VALUE(pass, Phi, guard->uint_type, pass_uint(pass, 0), before, next_count, body);
    uint32_t goes_on = VALUE(pass, ULessThan, guard->bool_type, count, turns);
    EMIT(pass, LoopMerge, after, body, SpvLoopControlDontUnrollMask);
    EMIT(pass, BranchConditional, goes_on, body, after);
    EMIT(pass, Label, body);
    EMIT(pass, IAdd, guard->uint_type, next_count, count, pass_uint(pass, 1));
    EMIT(pass, Branch, header);
    EMIT(pass, Label, after);
    // Not `goes_on` again, which a compiler knows to be false here.
    return VALUE(pass, INotEqual, guard->bool_type, count, pass_uint(pass, 2));
}

static uint32_t lane_is_busy(const Guard *guard) {
    Pass *pass = guard->pass;
    uint32_t lane_type = guard->uint_type;
    uint32_t variable = pass_built_in(pass, SpvBuiltInLocalInvocationIndex, &lane_type);
    uint32_t lane = VALUE(pass, Load, lane_type, variable);
    uint32_t turns = load_word(guard, pass_uint(pass, GUARD_TURNS));
    uint32_t zero = VALUE(pass, ISub, guard->uint_type, turns, pass_uint(pass, 2));
    // This is 0, but no compiler can know that it is the same in every lane.
    uint32_t index = VALUE(pass, BitwiseAnd, guard->uint_type, lane, zero);
    return VALUE(pass, INotEqual, guard->bool_type, load_word(guard, index), pass_uint(pass, 0));
}

Blob spirv_with_guard(Arena *arena, Blob code, const char *entry, uint32_t binding, bool has_idle_lanes) {
    Pass *pass = pass_begin(arena, code, entry);
    Instruction main = spirv_definition(pass->spirv, pass->spirv->entry[2]);
    Guard guard = {.pass = pass, .uint_type = pass_uint_type(pass)};
    guard.bool_type = pass_bool_type(pass);
    guard.words = pass_buffer(pass, false, binding, guard.uint_type, sizeof(uint32_t), GUARD_WORDS);
    pass->wrapper = VALUE(pass, Function, main[1], SpvFunctionControlMaskNone, main[4]);
    EMIT(pass, Label, pass_id(pass));
    mark(&guard, GUARD_STARTED);
    uint32_t after_call = has_idle_lanes ? pass_if(pass, lane_is_busy(&guard)) : 0;
    VALUE(pass, FunctionCall, main[1], main[2]);
    if (has_idle_lanes)
        pass_end_if(pass, after_call);
    uint32_t after_cut = pass_if(pass, try_loop(&guard));
    mark(&guard, GUARD_CUT);
    pass_end_if(pass, after_cut);
    mark(&guard, GUARD_FINISHED);
    pass_emit(pass->code, SpvOpReturn, (Operands){0});
    pass_emit(pass->code, SpvOpFunctionEnd, (Operands){0});
    return pass_end(pass);
}
