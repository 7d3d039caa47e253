// Decoding a kernel: its globals, then its entry point, in as many passes as it takes to find out which
// variables can be kept in registers.
#include "decoder.h"

static void decode_extended(Decoder *decoder) {
    Instruction in = decoder->instruction;
    if (is_from_set(decoder, in, "NonSemantic.DebugPrintf"))
        decode_printf(decoder);
    else if (!is_from_set(decoder, in, "GLSL.std.450") ||
             !(decode_glsl_function(decoder, in[4]) || decode_glsl_geometry(decoder, in[4]) ||
               decode_glsl_packing(decoder, in[4])))
        lacks(decoder, "instruction %u of %s", in[4],
              (const char *)(spirv_definition(decoder->spirv, in[3]) + 2));
}

static bool has_no_effect(const Decoder *decoder, Instruction in) {
    return opcode(in) == SpvOpNop || opcode(in) == SpvOpNoLine ||
           is_from_set(decoder, in, "OpenCL.DebugInfo") ||
           (is_from_set(decoder, in, "NonSemantic.") && !is_from_set(decoder, in, "NonSemantic.DebugPrintf"));
}

void set_instruction(Decoder *decoder, Instruction instruction) {
    decoder->instruction = instruction;
    decoder->position = (uint32_t)(instruction - decoder->spirv->code);
    count_work(decoder, 1);
}

static void decode_operation(Decoder *decoder) {
    static bool (*const families[])(Decoder *) = {
        decode_access,     decode_access_chain, decode_composite, decode_cooperative_matrix,
        decode_conversion, decode_arithmetic,   decode_matrix,    decode_atomic,
        decode_barrier,    decode_subgroup,     decode_image,     decode_constant,
        decode_dot_product};
    for (size_t family = 0; family < COUNT_OF(families); family++)
        if (families[family](decoder))
            return;
    lacks(decoder, "%s", opcode_name(decoder->scratch, opcode(decoder->instruction)));
}

void decode_instruction(Decoder *decoder, Instruction in) {
    if (states_line(decoder, in)) {
        set_line(decoder, in);
    } else if (opcode(in) == SpvOpVariable) {
        decode_variable(decoder);
    } else if (!has_no_effect(decoder, in)) {
        note_line(decoder);
        if (opcode(in) == SpvOpFunctionCall)
            decode_call(decoder);
        else if (opcode(in) == SpvOpExtInst)
            decode_extended(decoder);
        else
            decode_operation(decoder);
    }
}

// OpSpecConstantOp wraps another instruction, whose opcode stands after the result.
static void decode_spec_operation(Decoder *decoder, Instruction in) {
    uint32_t *inner = arena_copy(decoder->scratch, in + 1, (word_count(in) - 1) * sizeof *in);
    inner[0] = (word_count(in) - 1) << SpvWordCountShift | (in[3] & SpvOpCodeMask);
    inner[1] = in[1];
    inner[2] = in[2];
    decoder->instruction = inner;
    if (!decode_composite(decoder) && !decode_conversion(decoder) && !decode_arithmetic(decoder) &&
        !decode_cooperative_matrix(decoder))
        lacks(decoder, "%s on constants", opcode_name(decoder->scratch, opcode(inner)));
}

static void check_mode(Decoder *decoder, Instruction mode) {
    if (mode[1] != decoder->spirv->entry[2])
        return;
    if (mode[2] == SpvExecutionModeDenormFlushToZero || mode[2] == SpvExecutionModeRoundingModeRTZ)
        lacks(decoder, "the execution mode %s",
              mode[2] == SpvExecutionModeRoundingModeRTZ ? "RoundingModeRTZ" : "DenormFlushToZero");
}

static void decode_global(Decoder *decoder, Instruction in) {
    set_instruction(decoder, in);
    keep_source(decoder, in);
    switch (opcode(in)) {
    case SpvOpMemoryModel: decoder->has_vulkan_memory_model = in[2] == SpvMemoryModelVulkan; break;
    case SpvOpExecutionMode: check_mode(decoder, in); break;
    case SpvOpDecorate: decoder->has_coherent |= in[2] == SpvDecorationCoherent; break;
    case SpvOpMemberDecorate: decoder->has_coherent |= in[3] == SpvDecorationCoherent; break;
    case SpvOpSpecConstantOp: decode_spec_operation(decoder, in); break;
    case SpvOpVariable:
        decoder->has_shared_blocks |=
            in[3] == SpvStorageClassWorkgroup &&
            spirv_decoration(decoder->spirv, spirv_pointee(decoder->spirv, in[2]), WHOLE, SpvDecorationBlock);
        break;
    default: decode_constant(decoder);
    }
}

static void decode_globals(Decoder *decoder) {
    const Spirv *spirv = decoder->spirv;
    EACH_INSTRUCTION (in, spirv->code, spirv->words) {
        if (opcode(in) == SpvOpFunction)
            break;
        decode_global(decoder, in);
    }
    find_memory_model(decoder);
    decoder->program->barriers_acquire = !decoder->has_vulkan_memory_model;
    EACH (variable, spirv->globals) {
        set_instruction(decoder, *variable);
        // A shared block that starts as zeros does so for the blocks that alias it too.
        bool zeroes_others = decoder->has_shared_blocks && (*variable)[3] == SpvStorageClassWorkgroup &&
                             word_count(*variable) > 4;
        if (spirv->ids[(*variable)[2]].used || zeroes_others)
            decode_variable(decoder);
    }
}

static Program *new_program(Decoder *decoder) {
    const DeviceKernel *kernel = decoder->kernel;
    Program *program = NEW(decoder->arena, Program);
    uint64_t lanes = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        program->local_size[axis] = (uint32_t)kernel->local_size[axis];
        lanes = saturating_mul(lanes, kernel->local_size[axis]);
    }
    if (lanes == 0 || lanes > MOST_LANES)
        lacks(decoder, "more than %d invocations in a workgroup", MOST_LANES);
    program->name = arena_strdup(decoder->arena, kernel->name);
    program->lanes = (uint32_t)lanes;
    program->subgroup_size = decoder->options->subgroup_size;
    *APPEND(decoder->arena, program->regions) = (Region){0};
    return program;
}

static void decode_pass(Decoder *decoder) {
    Arena *scratch = decoder->scratch;
    uint32_t ids = decoder->spirv->code[3];
    decoder->program = new_program(decoder);
    decoder->values = NEW_ARRAY(scratch, Value, ids);
    decoder->phi_variables = NEW_ARRAY(scratch, Register *, ids);
    decoder->variables = NEW_ARRAY(scratch, DeclaredVariable *, ids);
    decoder->label_of = NEW_ARRAY(scratch, uint32_t, ids);
    decoder->types[false] = NEW_ARRAY(scratch, const Type *, ids);
    decoder->types[true] = NEW_ARRAY(scratch, const Type *, ids);
    begin_block(decoder, new_label(decoder));
    new_register(decoder, VALUE_CONSTANT, false);
    decode_globals(decoder);
    decode_entry_point(decoder);
}

const Program *program_decode(Arena *arena, const DeviceKernel *kernel, const DecodeOptions *options,
                              Span span) {
    Arena *between_passes = arena_new(arena);
    Spirv *spirv = spirv_index(between_passes, kernel->code, kernel->words, kernel->name);
    spirv_choose_entry(between_passes, spirv, spirv_entry_named(spirv, kernel->entry));
    const Decoder start = {.arena = arena_new(arena),
                           .scratch = arena_new(between_passes),
                           .kernel = kernel,
                           .options = options,
                           .span = span,
                           .spirv = spirv,
                           .uses = NEW_ARRAY(between_passes, VariableUse, kernel->code[3])};
    Decoder decoder = start;
    decode_pass(&decoder);
    for (unsigned pass = 1; decoder.needs_another_pass; pass++) {
        arena_reset(start.arena);
        arena_reset(start.scratch);
        decoder = start;
        decoder.pass = pass;
        decode_pass(&decoder);
    }
    remove_dead_ops(&decoder);
    allocate_registers(&decoder);
    arena_reset(between_passes);
    return decoder.program;
}
