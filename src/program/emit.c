// Adding ops and blocks to a program. Operations on constants are computed at once, which also specialises
// it.
#include "decoder.h"

#include <stdio.h>

// Inlining can multiply a module's size without bound. This many scalars take about a second and 400 MiB.
enum { MOST_WORK = 1 << 22 };

void lacks(const Decoder *decoder, const char *format, ...) {
    char cause[MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const Line *line = decoder->line;
    fail(STATUS_DEVICE, decoder->span, "the simulator cannot run %s, which has %s%s", decoder->kernel->name,
         cause, line ? arena_printf(decoder->scratch, ", at %s:%u", line->file, line->line) : "");
}

void refuse_instruction(const Decoder *decoder) {
    refuse(decoder->span, "%s is not valid SPIR-V: the operands of %s at word %u do not suit it",
           decoder->kernel->name, opcode_name(decoder->scratch, opcode(decoder->instruction)),
           decoder->position);
}

void count_work(Decoder *decoder, uint64_t amount) {
    decoder->work = saturating_add(decoder->work, amount);
    if (decoder->work > MOST_WORK)
        lacks(decoder, "more than %d scalars and operations once its functions are inlined", MOST_WORK);
}

ScalarInfo *scalar_info(const Decoder *decoder, Register value) {
    return &decoder->scalars.items[value >> 1];
}

static uint32_t block_index(const Decoder *decoder) {
    return (uint32_t)decoder->program->blocks.count - 1;
}

Register new_register(Decoder *decoder, ValueKind kind, bool is_wide) {
    *APPEND(decoder->scratch, decoder->scalars) = (ScalarInfo){.kind = kind, .block = block_index(decoder)};
    return (Register)(decoder->scalars.count - 1) << 1 | is_wide;
}

Register constant(Decoder *decoder, bool is_wide, uint64_t bits) {
    uint64_t key[] = {is_wide ? bits : (uint32_t)bits, is_wide};
    Register **known = (Register **)map_slot(decoder->scratch, &decoder->constants, key, sizeof key);
    if (!*known) {
        *known = NEW(decoder->scratch, Register);
        **known = new_register(decoder, VALUE_CONSTANT, is_wide);
        scalar_info(decoder, **known)->bits = key[0];
    }
    return **known;
}

Register integer_like(Decoder *decoder, Register like, uint64_t bits) {
    return constant(decoder, register_is_wide(like), bits);
}

Register float_like(Decoder *decoder, Register like, double value) {
    uint64_t bits = number_real(value).bits;
    return integer_like(decoder, like,
                        register_is_wide(like) ? bits : arithmetic[F_TO_F32][1].on_one(bits, 0, 0));
}

bool is_constant(const Decoder *decoder, Register value, uint64_t *bits) {
    *bits = scalar_info(decoder, value)->bits;
    return scalar_info(decoder, value)->kind == VALUE_CONSTANT;
}

Block *current_block(const Decoder *decoder) {
    return &decoder->program->blocks.items[block_index(decoder)];
}

Op *emit(Decoder *decoder, OpKind kind, uint32_t results, const Register *operands, uint32_t operand_count) {
    count_work(decoder, 1);
    Register *registers = NEW_ARRAY(decoder->scratch, Register, results + operand_count);
    for (uint32_t index = 0; index < results; index++)
        registers[index] = new_register(decoder, VALUE_COMPUTED, false);
    for (uint32_t index = 0; index < operand_count; index++)
        registers[results + index] = operands[index];
    const Line *line = kind == OP_ARITHMETIC || kind == OP_MOVE ? NULL : current_line(decoder);
    Op *op = APPEND(decoder->scratch, current_block(decoder)->ops);
    // The union is left out: `{0}` would zero only its first member.
    *op = (Op){
        kind, results, operand_count, registers, registers + results, line, .position = decoder->position};
    return op;
}

Register result_of(Op *op, bool is_wide) {
    return op->results[0] |= is_wide;
}

// The operand that an operation with this constant gives back unchanged, or 0.
static Register unchanged_operand(const Decoder *decoder, Operator name, Register a, Register b) {
    uint64_t bits = 0;
    bool keeps_with_zero = name == IADD || name == OR || name == XOR;
    if (keeps_with_zero && is_constant(decoder, a, &bits) && bits == 0)
        return b;
    keeps_with_zero |=
        name == ISUB || name == SHIFT_LEFT || name == SHIFT_RIGHT || name == SHIFT_RIGHT_SIGNED;
    if (!is_constant(decoder, b, &bits))
        return 0;
    if (name == AND && (bits == 0 || bits == low_bits(register_is_wide(b) ? 64 : 32)))
        return bits ? a : b;
    return (keeps_with_zero && bits == 0) || (name == IMUL && bits == 1) ? a : 0;
}

Register compute3(Decoder *decoder, Operator name, Register a, Register b, Register c) {
    bool is_wide = register_is_wide(a);
    require(decoder, (!b || register_is_wide(b) == is_wide) && (!c || register_is_wide(c) == is_wide));
    const Arithmetic *row = &arithmetic[name][is_wide];
    uint64_t bits[3];
    if (is_constant(decoder, a, &bits[0]) && is_constant(decoder, b, &bits[1]) &&
        is_constant(decoder, c, &bits[2]))
        return constant(decoder, row->has_wide_result, row->on_one(bits[0], bits[1], bits[2]));
    Register unchanged = unchanged_operand(decoder, name, a, b);
    if (unchanged)
        return unchanged;
    Op *op = emit(decoder, OP_ARITHMETIC, 1, OPERANDS(a, b, c));
    op->arithmetic = row;
    return result_of(op, row->has_wide_result);
}

Register compute2(Decoder *decoder, Operator name, Register a, Register b) {
    return compute3(decoder, name, a, b, 0);
}

Register compute1(Decoder *decoder, Operator name, Register a) {
    return compute3(decoder, name, a, 0, 0);
}

Register compute_with(Decoder *decoder, Operator name, Register a, uint64_t b) {
    return compute2(decoder, name, a, integer_like(decoder, a, b));
}

Register choose(Decoder *decoder, Register condition, Register if_true, Register if_false) {
    uint64_t holds = 0;
    if (is_constant(decoder, condition, &holds) || if_true == if_false)
        return holds ? if_true : if_false;
    return compute3(decoder, SELECT, if_true, if_false,
                    resize(decoder, condition, register_is_wide(if_true), true));
}

Register negation(Decoder *decoder, Register condition) {
    return compute_with(decoder, XOR, condition, LANE_TRUE);
}

Register undefined_if(Decoder *decoder, Register value, Register condition, const char *cause, Register shown,
                      Scalar type) {
    uint64_t holds = 0;
    if (is_constant(decoder, condition, &holds) && !holds)
        return value;
    Op *op = emit(decoder, OP_UNDEFINED_IF, 1, OPERANDS(value, condition, shown));
    op->undefined.cause = cause;
    op->undefined.shown = type;
    return result_of(op, register_is_wide(value));
}

// Within a block a variable is only a name for its latest value, so most loads and stores leave no op.
static ScalarInfo *variable_here(const Decoder *decoder, Register variable) {
    ScalarInfo *info = scalar_info(decoder, variable);
    if (info->block != block_index(decoder))
        *info = (ScalarInfo){.kind = VALUE_VARIABLE, .block = block_index(decoder)};
    return info;
}

// The copy tells on which line an uninitialised variable is read. Where none can be, it is removed later.
Register read_variable(Decoder *decoder, Register variable, const Variable *declared, uint64_t offset) {
    Register current = variable_here(decoder, variable)->current;
    if (current && !(declared && scalar_info(decoder, current)->may_be_uninitialized))
        return current;
    Op *op = emit(decoder, OP_COPY, 1, OPERANDS(current ? current : variable));
    op->local.variable = declared;
    op->local.offset = offset;
    if (!current)
        scalar_info(decoder, variable)->current = result_of(op, register_is_wide(variable));
    return result_of(op, register_is_wide(variable));
}

void assign_variable(Decoder *decoder, Register variable, Register value) {
    require(decoder, register_is_wide(variable) == register_is_wide(value));
    ScalarInfo *info = variable_here(decoder, variable);
    if (!info->is_assigned)
        *APPEND(decoder->scratch, decoder->assigned) = variable;
    info->is_assigned = true;
    info->current = value;
}

uint32_t new_label(Decoder *decoder) {
    *APPEND(decoder->scratch, decoder->labels) = (Label){0};
    return (uint32_t)decoder->labels.count - 1;
}

void begin_block(Decoder *decoder, uint32_t label) {
    count_work(decoder, 1);
    *APPEND(decoder->arena, decoder->program->blocks) = (Block){0};
    decoder->labels.items[label].block = block_index(decoder);
}

void end_block(Decoder *decoder) {
    EACH (variable, decoder->assigned)
        emit(decoder, OP_MOVE, 1, OPERANDS(scalar_info(decoder, *variable)->current))->results[0] = *variable;
    decoder->assigned.count = 0;
}

void end_with_jump(Decoder *decoder, uint32_t label) {
    Op *op = emit(decoder, OP_BRANCH, 0, NULL, 0);
    *APPEND(decoder->arena, op->targets) = (Target){.block = label};
    end_block(decoder);
}
