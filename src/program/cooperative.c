// Cooperative matrices. Vulkan leaves it open which invocation holds which component. Here they are dealt out
// row by row, so that lane l holds components l, l + size, l + 2 * size and so on, as an array.
#include "decoder.h"

enum { A_IS_SIGNED = 1, B_IS_SIGNED = 2, C_IS_SIGNED = 4, RESULT_IS_SIGNED = 8, SATURATES = 16 };
enum { ROW_MAJOR, COLUMN_MAJOR };
// Each row, or column, in memory has to start at a multiple of its own size, up to this.
enum { ROW_ALIGNMENT = 16 };

typedef struct {
    uint32_t component, rows, columns;
} MatrixType;

static bool is_cooperative(const Decoder *decoder, uint32_t type) {
    return (uint32_t)opcode(spirv_definition(decoder->spirv, type)) == OP_TYPE_COOPERATIVE_MATRIX;
}

static MatrixType matrix_type(Decoder *decoder, uint32_t type) {
    require(decoder, is_cooperative(decoder, type));
    Instruction in = spirv_definition(decoder->spirv, type);
    uint64_t rows = constant_of(decoder, in[4]);
    uint64_t columns = constant_of(decoder, in[5]);
    uint64_t components = saturating_mul(rows, columns);
    if (constant_of(decoder, in[3]) != SpvScopeSubgroup)
        lacks(decoder, "a cooperative matrix whose scope is not the subgroup");
    if (!components || components > MOST_COOPERATIVE_COMPONENTS ||
        components % decoder->program->subgroup_size)
        lacks(decoder,
              "a cooperative matrix of %u by %u; it takes up to %d components, in multiples of the "
              "subgroup's %u",
              (unsigned)rows, (unsigned)columns, MOST_COOPERATIVE_COMPONENTS,
              decoder->program->subgroup_size);
    return (MatrixType){in[2], (uint32_t)rows, (uint32_t)columns};
}

uint32_t cooperative_length(Decoder *decoder, uint32_t type) {
    MatrixType matrix = matrix_type(decoder, type);
    return matrix.rows * matrix.columns / decoder->program->subgroup_size;
}

static Register if_whole_subgroup(Decoder *decoder, Register value, Register present) {
    return undefined_if(
        decoder, value, compute_with(decoder, NOT_EQUAL, present, decoder->program->subgroup_size),
        "an operation on a cooperative matrix by only %s invocations of a subgroup", present, SCALAR_U32);
}

static Register present_lanes(Decoder *decoder) {
    return subgroup_reduce(decoder, IADD, constant(decoder, false, 1));
}

// Where a matrix lies in memory.
typedef struct {
    MatrixType matrix;
    const Value *start;
    Pointer component;
    Register first, stride; // in bytes
    bool is_row_major;
} MatrixPlace;

static Register differs_in_subgroup(Decoder *decoder, Register value) {
    return compute2(decoder, NOT_EQUAL, subgroup_reduce(decoder, UMIN, value),
                    subgroup_reduce(decoder, UMAX, value));
}

// What Vulkan leaves undefined makes the first byte's place so, which every access then reports.
static Register checked_start(Decoder *decoder, const MatrixPlace *place, uint64_t line_bytes) {
    Register first = place->first;
    Register varies = compute2(decoder, OR, differs_in_subgroup(decoder, first),
                               differs_in_subgroup(decoder, place->stride));
    Register excess = compute_with(decoder, AND, compute2(decoder, OR, first, place->stride),
                                   MIN(line_bytes & -line_bytes, ROW_ALIGNMENT) - 1);
    first = undefined_if(
        decoder, first, compute_with(decoder, NOT_EQUAL, excess, 0),
        "a cooperative matrix whose place or stride, of %s bytes, is not aligned to 16 or to a row",
        place->stride, register_is_wide(first) ? SCALAR_U64 : SCALAR_U32);
    first =
        undefined_if(decoder, first, varies,
                     "a cooperative matrix whose place or stride differs within the subgroup", 0, SCALAR_U32);
    return if_whole_subgroup(decoder, first, present_lanes(decoder));
}

// `position` is that of the memory layout, which the stride follows. That counts in what the pointer points
// to.
static MatrixPlace place_of(Decoder *decoder, uint32_t type, const Value *start, uint32_t position) {
    uint64_t layout = constant_of(decoder, word(decoder, position));
    if (layout > COLUMN_MAJOR)
        lacks(decoder, "a cooperative matrix that lies in memory neither by rows nor by columns");
    MatrixPlace place = {.matrix = matrix_type(decoder, type),
                         .start = start,
                         .component = pointer_of(decoder, start),
                         .first = component(decoder, start, 1),
                         .is_row_major = layout == ROW_MAJOR};
    require(decoder, !place.component.declared || !place.component.declared->registers);
    Register stride =
        resize(decoder, widened(decoder, position + 1, 0, false), register_is_wide(place.first), false);
    place.stride = compute_with(decoder, IMUL, stride, place.component.type->size);
    place.component.type_id = place.matrix.component;
    place.component.type = type_of(decoder, place.matrix.component, false);
    uint64_t line = place.is_row_major ? place.matrix.columns : place.matrix.rows;
    place.first = checked_start(decoder, &place, line * place.component.type->size);
    return place;
}

// A pointer to the component that each lane holds at this index.
static Value component_pointer(Decoder *decoder, const MatrixPlace *place, uint32_t index) {
    bool is_wide = register_is_wide(place->first);
    Register flat = resize(decoder,
                           compute_with(decoder, IADD, subgroup_lane(decoder),
                                        (uint64_t)index * decoder->program->subgroup_size),
                           is_wide, false);
    Register row = compute_with(decoder, UDIV, flat, place->matrix.columns);
    Register column = compute_with(decoder, UMOD, flat, place->matrix.columns);
    Register offset = compute2(
        decoder, IADD, compute2(decoder, IMUL, place->is_row_major ? row : column, place->stride),
        compute_with(decoder, IMUL, place->is_row_major ? column : row, place->component.type->size));
    Value pointer = *place->start;
    pointer.scalars = arena_copy(decoder->scratch, pointer.scalars, pointer.count * sizeof(Register));
    pointer.scalars[pointer.count - 1] = compute2(decoder, IADD, place->first, offset);
    pointer.pointer = &place->component;
    return pointer;
}

static void load_matrix(Decoder *decoder) {
    MatrixPlace place = place_of(decoder, word(decoder, 1), operand(decoder, 3), 4);
    Value *result = new_result(decoder);
    for (uint32_t index = 0; index < result->count; index++) {
        Value pointer = component_pointer(decoder, &place, index);
        result->scalars[index] = load_as_stated(decoder, &pointer, 6).scalars[0];
    }
}

static void store_matrix(Decoder *decoder) {
    const Value *matrix = operand(decoder, 2);
    MatrixPlace place = place_of(decoder, matrix->type, operand(decoder, 1), 3);
    for (uint32_t index = 0; index < matrix->count; index++) {
        Value pointer = component_pointer(decoder, &place, index);
        store_as_stated(decoder, &pointer, &(Value){place.matrix.component, 1, &matrix->scalars[index], NULL},
                        5);
    }
}

// As a double, or an integer of 64 bits.
static Register at_full_width(Decoder *decoder, const Value *matrix, uint32_t index, bool is_signed) {
    Scalar type = type_of_value(decoder, matrix);
    return scalar_is_float(type)
               ? narrow(decoder, widen(decoder, matrix->scalars[index], type, false), SCALAR_F64)
               : resize(decoder, widen(decoder, matrix->scalars[index], type, is_signed), true, is_signed);
}

// Gives the components of A times B, at full width.
static const Register *multiply(Decoder *decoder, MatrixType result, uint32_t flags, bool is_float) {
    const Value *a = operand(decoder, 3);
    const Value *b = operand(decoder, 4);
    MatrixType left = matrix_type(decoder, a->type);
    MatrixType right = matrix_type(decoder, b->type);
    require(decoder, left.rows == result.rows && left.columns == right.rows &&
                         right.columns == result.columns &&
                         scalar_is_float(type_of_value(decoder, a)) == is_float &&
                         scalar_is_float(type_of_value(decoder, b)) == is_float);
    Register *operands = NEW_ARRAY(decoder->scratch, Register, a->count + b->count);
    for (uint32_t index = 0; index < a->count; index++)
        operands[index] = at_full_width(decoder, a, index, flags & A_IS_SIGNED);
    for (uint32_t index = 0; index < b->count; index++)
        operands[a->count + index] = at_full_width(decoder, b, index, flags & B_IS_SIGNED);
    Op *op = emit(decoder, OP_MATRIX_PRODUCT, cooperative_length(decoder, word(decoder, 1)), operands,
                  a->count + b->count);
    op->product = (MatrixProduct){left.rows, left.columns, right.columns, is_float};
    for (uint32_t index = 0; index < op->result_count; index++)
        op->results[index] |= 1;
    return op->results;
}

static Register clamped(Decoder *decoder, Register value, Scalar type, bool is_signed) {
    uint64_t highest = low_bits(8 * scalar_size(type) - is_signed);
    if (!is_signed)
        return compute_with(decoder, UMIN, value, highest);
    return compute_with(decoder, SMAX, compute_with(decoder, SMIN, value, highest), ~highest);
}

// Only the last addition may overflow.
static Register saturated(Decoder *decoder, Register product, Register addend, Scalar type, bool is_signed) {
    return undefined_if(
        decoder, clamped(decoder, saturating_sum(decoder, product, addend, is_signed), type, is_signed),
        compute2(decoder, NOT_EQUAL, product, clamped(decoder, product, type, is_signed)),
        "a saturating product of matrices whose %s overflows before its last addition", product,
        is_signed ? SCALAR_I64 : SCALAR_U64);
}

// Vulkan leaves the precision of the sums open, and they are rounded once here.
static void multiply_and_add(Decoder *decoder) {
    uint32_t flags = word_count(decoder->instruction) > 6 ? word(decoder, 6) : 0;
    Scalar type = component_type(decoder, word(decoder, 1));
    bool is_float = scalar_is_float(type);
    const Register *products = multiply(decoder, matrix_type(decoder, word(decoder, 1)), flags, is_float);
    const Value *c = operand(decoder, 5);
    Register present = present_lanes(decoder);
    Value *result = new_result(decoder);
    require(decoder, c->count == result->count);
    for (uint32_t index = 0; index < result->count; index++) {
        Register addend = at_full_width(decoder, c, index, flags & C_IS_SIGNED);
        Register sum = flags & SATURATES && !is_float
                           ? saturated(decoder, products[index], addend, type, flags & RESULT_IS_SIGNED)
                           : compute2(decoder, is_float ? FADD : IADD, products[index], addend);
        result->scalars[index] = if_whole_subgroup(decoder, narrow(decoder, sum, type), present);
    }
}

// Only a cooperative matrix can be one of integers.
static bool scale_integers(Decoder *decoder) {
    if (scalar_is_float(component_type(decoder, word(decoder, 1))))
        return false;
    Value *result = new_result(decoder);
    for (uint32_t index = 0; index < result->count; index++)
        result->scalars[index] =
            narrow(decoder,
                   compute2(decoder, IMUL, widened(decoder, 3, index, false), widened(decoder, 4, 0, false)),
                   type_of_value(decoder, result));
    return true;
}

bool decode_cooperative_matrix(Decoder *decoder) {
    switch ((uint32_t)opcode(decoder->instruction)) {
    case OP_COOPERATIVE_MATRIX_LOAD: load_matrix(decoder); return true;
    case OP_COOPERATIVE_MATRIX_STORE: store_matrix(decoder); return true;
    case OP_COOPERATIVE_MATRIX_MUL_ADD: multiply_and_add(decoder); return true;
    case OP_COOPERATIVE_MATRIX_LENGTH:
        set_result(decoder,
                   OPERANDS(constant(decoder, false, cooperative_length(decoder, word(decoder, 3)))));
        return true;
    case SpvOpMatrixTimesScalar: return scale_integers(decoder);
    default: return false;
    }
}
