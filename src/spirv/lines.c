// Layer 1.3.239 finds a line by counting instructions, and its instrumenter counts them as if each had an
// OpLine of its own, and no function had one. This makes that true.
#include "pass.h"

static bool is_merge(SpvOp op) {
    return op == SpvOpLoopMerge || op == SpvOpSelectionMerge;
}

static bool takes_line(SpvOp op) {
    return op != SpvOpPhi && op != SpvOpVariable && op != SpvOpLabel && !is_merge(op) &&
           (op < SpvOpFunction || op > SpvOpFunctionEnd) && (op < SpvOpBranch || op > SpvOpUnreachable);
}

Blob spirv_with_line_for_each(Arena *arena, Blob code) {
    Pass *pass = pass_begin(arena, code, NULL);
    Instruction line = NULL;
    bool is_in_function = false;
    bool line_is_open = false;
    EACH_INSTRUCTION (in, pass->spirv->code, pass->spirv->words) {
        SpvOp op = opcode(in);
        is_in_function |= op == SpvOpFunction;
        if (op == SpvOpLine || op == SpvOpNoLine) {
            line = op == SpvOpLine ? in : NULL;
            pass_replace(pass, in);
            continue;
        }
        bool gets_line = is_in_function && line && takes_line(op);
        if (!gets_line && !line_is_open)
            continue;
        pass_replace(pass, in);
        pass_emit(pass->code, gets_line ? SpvOpLine : SpvOpNoLine,
                  (Operands){line ? line + 1 : NULL, gets_line ? 3 : 0});
        pass_emit(pass->code, op, (Operands){in + 1, word_count(in) - 1});
        line_is_open = gets_line;
    }
    return pass_end(pass);
}
