// Mesa 22.3 refuses an OpCopyLogical between structs whose names differ, as they do in Slang's modules.
#include "pass.h"

Blob spirv_without_struct_names(Arena *arena, Blob code) {
    bool copies = false;
    EACH_INSTRUCTION (in, (const uint32_t *)code.data, code.size / 4)
        copies |= opcode(in) == SpvOpCopyLogical;
    if (!copies)
        return code;
    Pass *pass = pass_begin(arena, code, NULL);
    EACH_INSTRUCTION (in, pass->spirv->code, pass->spirv->words)
        if (opcode(in) == SpvOpMemberName ||
            (opcode(in) == SpvOpName && opcode(spirv_definition(pass->spirv, in[1])) == SpvOpTypeStruct))
            pass_replace(pass, in);
    return pass_end(pass);
}
