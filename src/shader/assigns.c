// Which of its global variables a module assigns to.
#include "internal.h"

#include <spirv/unified1/GLSL.std.450.h>

static uint32_t global_named(Arena *arena, const Spirv *spirv, const char *name) {
    EACH (variable, spirv->globals)
        if ((*variable)[3] == SpvStorageClassPrivate &&
            same_string(spirv_name(arena, spirv, (*variable)[2], WHOLE), name))
            return (*variable)[2];
    return 0;
}

static bool writes_to(const Spirv *spirv, Instruction in, uint32_t variable) {
    switch (opcode(in)) {
    case SpvOpStore:
    case SpvOpCopyMemory: return spirv_origin(spirv, in[1]) == variable;
    case SpvOpExtInst:
        return (in[4] == GLSLstd450Modf || in[4] == GLSLstd450Frexp) && word_count(in) == 7 &&
               spirv_origin(spirv, in[6]) == variable;
    case SpvOpFunctionCall:
        for (uint32_t word = 4; word < word_count(in); word++)
            if (spirv_origin(spirv, in[word]) == variable)
                return true;
        return false;
    default: return false;
    }
}

size_t module_assignments(Arena *arena, const Module *module, const char *global) {
    const Spirv *spirv = module->spirv;
    uint32_t variable = global_named(arena, spirv, global);
    size_t count = 0;
    EACH_INSTRUCTION (in, spirv->code, spirv->words)
        count += variable && writes_to(spirv, in, variable);
    return count;
}
