// Makes the SPIR-V that glslang gives for HLSL mean what Microsoft's documentation says.
#include "pass.h"

#include <spirv/unified1/GLSL.std.450.h>

static Instruction component_type(const Spirv *spirv, uint32_t type) {
    Instruction definition = spirv_definition(spirv, type);
    return opcode(definition) == SpvOpTypeVector ? spirv_definition(spirv, definition[2]) : definition;
}

// A remainder has the sign of the dividend. Vulkan leaves OpSRem undefined for negative operands.
static void correct_remainder(Pass *pass, Instruction in) {
    pass_replace(pass, in);
    if (opcode(in) == SpvOpFMod) {
        EMIT(pass, FRem, in[1], in[2], in[3], in[4]);
        return;
    }
    uint32_t quotient = VALUE(pass, SDiv, in[1], in[3], in[4]);
    uint32_t whole = VALUE(pass, IMul, in[1], quotient, in[4]);
    EMIT(pass, ISub, in[1], in[2], in[3], whole);
}

// A shift takes only as many bits of its count as can matter.
static void correct_shift(Pass *pass, Instruction in) {
    uint32_t type = pass->spirv->ids[in[4]].type;
    Instruction definition = spirv_definition(pass->spirv, type);
    Instruction given = spirv_definition(pass->spirv, in[4]);
    uint32_t width = component_type(pass->spirv, in[1])[2];
    if (component_type(pass->spirv, type)[2] != 32 || (opcode(given) == SpvOpConstant && given[3] < width))
        return;
    pass_replace(pass, in);
    uint32_t mask = pass_uint(pass, width - 1);
    if (opcode(definition) == SpvOpTypeVector)
        mask =
            pass_value(pass, SpvOpCompositeConstruct, TYPE(pass, Vector, pass_uint_type(pass), definition[3]),
                       (Operands){(uint32_t[]){mask, mask, mask, mask}, definition[3]});
    uint32_t count = VALUE(pass, BitwiseAnd, type, in[4], mask);
    pass_emit(pass->code, opcode(in), OPERANDS(in[1], in[2], in[3], count));
}

// WavePrefixSum and WavePrefixProduct leave out the lane's own value.
static void correct_scan(Pass *pass, Instruction in) {
    if (in[4] != SpvGroupOperationInclusiveScan)
        return;
    pass_replace(pass, in);
    pass_emit(pass->code, opcode(in), OPERANDS(in[1], in[2], in[3], SpvGroupOperationExclusiveScan, in[5]));
}

// glslang takes the absolute value of an unsigned number as if it were signed.
static void correct_abs(Pass *pass, Instruction in) {
    const char *set = (const char *)(spirv_definition(pass->spirv, in[3]) + 2);
    if (!same_string(set, "GLSL.std.450") || in[4] != GLSLstd450SAbs || component_type(pass->spirv, in[1])[3])
        return;
    pass_replace(pass, in);
    EMIT(pass, CopyObject, in[1], in[2], in[5]);
}

// GetDimensions counts a ByteAddressBuffer in bytes, and glslang counts it in words.
static void correct_length(Pass *pass, Instruction in, const Strings *byte_address_buffers) {
    uint32_t variable = spirv_origin(pass->spirv, in[3]);
    const char *name = (const char *)spirv_decoration(pass->spirv, variable, WHOLE, DECORATION_NAME);
    if (!name || !strings_contain(byte_address_buffers, name))
        return;
    pass_replace(pass, in);
    uint32_t words = pass_repeat(pass, in);
    EMIT(pass, IMul, in[1], in[2], words, pass_uint(pass, sizeof(uint32_t)));
}

Blob spirv_correct_hlsl(Arena *arena, Blob code, const Strings *byte_address_buffers, Span blame) {
    Pass *pass = pass_begin(arena, code, NULL);
    const Spirv *spirv = pass->spirv;
    EACH_INSTRUCTION (in, spirv->code, spirv->words) {
        switch (opcode(in)) {
        case SpvOpFMod:
        case SpvOpSMod: correct_remainder(pass, in); break;
        case SpvOpShiftLeftLogical:
        case SpvOpShiftRightLogical:
        case SpvOpShiftRightArithmetic: correct_shift(pass, in); break;
        case SpvOpGroupNonUniformIAdd:
        case SpvOpGroupNonUniformFAdd:
        case SpvOpGroupNonUniformIMul:
        case SpvOpGroupNonUniformFMul: correct_scan(pass, in); break;
        case SpvOpExtInst: correct_abs(pass, in); break;
        case SpvOpArrayLength: correct_length(pass, in, byte_address_buffers); break;
        case SpvOpGroupNonUniformAllEqual:
            if (opcode(spirv_definition(spirv, spirv->ids[in[4]].type)) == SpvOpTypeVector)
                refuse(blame,
                       "glslang's HLSL gives WaveActiveAllEqual of a vector one answer for all components; "
                       "call it for each");
            break;
        default: break;
        }
    }
    return pass_end(pass);
}
