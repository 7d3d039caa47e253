// Makes the SPIR-V that glslang gives for HLSL mean what Microsoft's documentation says.
#include "pass.h"

#include <spirv/unified1/GLSL.std.450.h>

static Instruction component_type(const Spirv *spirv, uint32_t type) {
    Instruction definition = spirv_definition(spirv, type);
    return opcode(definition) == SpvOpTypeVector ? spirv_definition(spirv, definition[2]) : definition;
}

// ---- Operators, which may also stand between specialisation constants

typedef struct {
    SpvOp op;
    uint32_t type, result, left, right;
    bool is_constant;
} Operator;

static Operator operator_of(Instruction in) {
    if (opcode(in) == SpvOpSpecConstantOp)
        return (Operator){(SpvOp)in[3], in[1], in[2], in[4], in[5], true};
    return (Operator){opcode(in), in[1], in[2], in[3], in[4], false};
}

static uint32_t emit_operator(Pass *pass, Operator made) {
    if (made.is_constant)
        EMIT(pass, SpecConstantOp, made.type, made.result, made.op, made.left, made.right);
    else
        pass_emit(pass->code, made.op, OPERANDS(made.type, made.result, made.left, made.right));
    return made.result;
}

// A remainder has the sign of the dividend. Vulkan leaves OpSRem undefined for negative operands.
static void correct_remainder(Pass *pass, Instruction in) {
    Operator old = operator_of(in);
    pass_replace(pass, in);
    if (old.op == SpvOpFMod) {
        EMIT(pass, FRem, old.type, old.result, old.left, old.right);
        return;
    }
    uint32_t quotient = emit_operator(
        pass, (Operator){SpvOpSDiv, old.type, pass_id(pass), old.left, old.right, old.is_constant});
    uint32_t whole = emit_operator(
        pass, (Operator){SpvOpIMul, old.type, pass_id(pass), quotient, old.right, old.is_constant});
    emit_operator(pass, (Operator){SpvOpISub, old.type, old.result, old.left, whole, old.is_constant});
}

static uint32_t emit_mask(Pass *pass, Text *section, uint32_t type, uint32_t value) {
    Instruction definition = spirv_definition(pass->spirv, type);
    Instruction component = component_type(pass->spirv, type);
    uint32_t mask = pass_id(pass);
    pass_emit(section, SpvOpConstant,
              (Operands){(uint32_t[]){component[1], mask, value, 0}, component[2] == 64 ? 4 : 3});
    if (definition == component)
        return mask;
    uint32_t vector = pass_id(pass);
    pass_emit(section, SpvOpConstantComposite,
              (Operands){(uint32_t[]){type, vector, mask, mask, mask, mask}, 2 + definition[3]});
    return vector;
}

// A shift takes only as many bits of its count as can matter.
static void correct_shift(Pass *pass, Instruction in) {
    Operator shift = operator_of(in);
    uint32_t type = pass->spirv->ids[shift.right].type;
    Instruction given = spirv_definition(pass->spirv, shift.right);
    uint32_t width = component_type(pass->spirv, shift.type)[2];
    if (opcode(given) == SpvOpConstant && word_count(given) == 4 && given[3] < width)
        return;
    pass_replace(pass, in);
    uint32_t mask = emit_mask(pass, shift.is_constant ? pass->code : pass->globals, type, width - 1);
    shift.right = emit_operator(
        pass, (Operator){SpvOpBitwiseAnd, type, pass_id(pass), shift.right, mask, shift.is_constant});
    emit_operator(pass, shift);
}

// ---- Marked values

static bool changes_shape(SpvOp op) {
    return op == SpvOpCompositeConstruct || op == SpvOpCompositeExtract || op == SpvOpVectorShuffle;
}

static bool changes_type(SpvOp op) {
    return op == SpvOpConvertUToF || op == SpvOpConvertSToF || op == SpvOpBitcast;
}

static Instruction source_of(const Spirv *spirv, uint32_t id, bool in_any_type) {
    Instruction in = spirv_definition(spirv, id);
    while (changes_shape(opcode(in)) || (in_any_type && changes_type(opcode(in))))
        in = spirv_definition(spirv, in[3]);
    return in;
}

static bool applies_mark(const Spirv *spirv, Instruction in, uint32_t mark) {
    if (opcode(in) != SpvOpIMul && opcode(in) != SpvOpFMul && opcode(in) != SpvOpVectorTimesScalar &&
        opcode(in) != SpvOpMatrixTimesScalar)
        return false;
    Instruction factor = source_of(spirv, in[4], true);
    Instruction counted = opcode(factor) == SpvOpBitCount ? spirv_definition(spirv, factor[3]) : factor;
    return counted != factor && opcode(counted) == SpvOpConstant && counted[3] == mark;
}

static bool is_marked(const Spirv *spirv, uint32_t id, uint32_t mark) {
    return applies_mark(spirv, source_of(spirv, id, false), mark);
}

const char *spirv_hlsl_converted_value(Arena *arena, Blob code) {
    static const char assignment[] = "an assignment such as k[f(i)] *= 0.5 to an integer";
    static const struct {
        SpvOp op;
        uint32_t mark;
        const char *what;
    } conversions[] = {{SpvOpBitcast, HLSL_ARGUMENT_MARK, "mul of unsigned vectors"},
                       {SpvOpFConvert, HLSL_ARGUMENT_MARK, "min, max, clamp, saturate or mul of doubles"},
                       {SpvOpConvertFToS, HLSL_ASSIGNED_MARK, assignment},
                       {SpvOpConvertFToU, HLSL_ASSIGNED_MARK, assignment}};
    const Spirv *spirv = spirv_index(arena, (const uint32_t *)code.data, code.size / 4, "the shader");
    EACH_INSTRUCTION (in, spirv->code, spirv->words)
        for (size_t index = 0; index < COUNT_OF(conversions); index++)
            if (opcode(in) == conversions[index].op && is_marked(spirv, in[3], conversions[index].mark))
                return conversions[index].what;
    return NULL;
}

static void remove_mark(Pass *pass, Instruction in) {
    pass_replace(pass, in);
    EMIT(pass, CopyObject, in[1], in[2], in[3]);
}

// The arguments of mul are marked, so this was *, which goes by components. glslang takes only square ones.
static void correct_matrix_product(Pass *pass, Instruction in) {
    if (is_marked(pass->spirv, in[3], HLSL_ARGUMENT_MARK) ||
        is_marked(pass->spirv, in[4], HLSL_ARGUMENT_MARK))
        return;
    Instruction type = spirv_definition(pass->spirv, in[1]);
    uint32_t words[6] = {in[1], in[2]};
    pass_replace(pass, in);
    for (uint32_t column = 0; column < type[3]; column++) {
        uint32_t left = VALUE(pass, CompositeExtract, type[2], in[3], column);
        uint32_t right = VALUE(pass, CompositeExtract, type[2], in[4], column);
        words[2 + column] = VALUE(pass, FMul, type[2], left, right);
    }
    pass_emit(pass->code, SpvOpCompositeConstruct, (Operands){words, 2 + type[3]});
}

// ---- Intrinsics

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
        if (applies_mark(spirv, in, HLSL_ARGUMENT_MARK))
            remove_mark(pass, in);
        switch (opcode(in) == SpvOpSpecConstantOp ? (SpvOp)in[3] : opcode(in)) {
        case SpvOpMatrixTimesMatrix: correct_matrix_product(pass, in); break;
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
