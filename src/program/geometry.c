// Products of vectors and matrices, and the functions of GLSL.std.450 that take whole ones.
#include "decoder.h"

#include <spirv/unified1/GLSL.std.450.h>

// Column by column. A vector is one column.
typedef struct {
    uint32_t columns, rows;
    Register scalars[MOST_MATRIX_SCALARS];
} Matrix;

static Matrix matrix_at(Decoder *decoder, uint32_t position) {
    Matrix matrix = {.columns = 1};
    uint32_t count = widened_all(decoder, position, matrix.scalars);
    const Type *type = type_of(decoder, operand(decoder, position)->type, false);
    matrix.columns = type->role == ROLE_MATRIX ? (uint32_t)type->count : 1;
    matrix.rows = count / matrix.columns;
    require(decoder, matrix.columns <= MOST_COMPONENTS && matrix.rows <= MOST_COMPONENTS);
    return matrix;
}

static void set_matrix(Decoder *decoder, Matrix matrix) {
    set_narrowed_result(decoder, matrix.scalars, matrix.columns * matrix.rows);
}

static Matrix transposed(Matrix matrix) {
    Matrix result = {.columns = matrix.rows, .rows = matrix.columns};
    for (uint32_t column = 0; column < matrix.columns; column++)
        for (uint32_t row = 0; row < matrix.rows; row++)
            result.scalars[row * result.rows + column] = matrix.scalars[column * matrix.rows + row];
    return result;
}

Register dot_product(Decoder *decoder, const Register *a, const Register *b, uint32_t count) {
    Register sum = compute2(decoder, FMUL, a[0], b[0]);
    for (uint32_t index = 1; index < count; index++)
        sum = compute2(decoder, FADD, sum, compute2(decoder, FMUL, a[index], b[index]));
    return sum;
}

static Matrix product(Decoder *decoder, Matrix left, Matrix right) {
    require(decoder, left.columns == right.rows);
    Matrix rows = transposed(left);
    Matrix result = {.columns = right.columns, .rows = left.rows};
    for (size_t column = 0; column < result.columns; column++)
        for (size_t row = 0; row < result.rows; row++)
            result.scalars[column * result.rows + row] = dot_product(
                decoder, rows.scalars + row * rows.rows, right.scalars + column * right.rows, right.rows);
    return result;
}

bool decode_matrix(Decoder *decoder) {
    SpvOp code = opcode(decoder->instruction);
    if (code == SpvOpTranspose) {
        set_matrix(decoder, transposed(matrix_at(decoder, 3)));
        return true;
    }
    if (code < SpvOpVectorTimesMatrix || code > SpvOpDot)
        return false;
    Matrix left = matrix_at(decoder, 3);
    Matrix right = matrix_at(decoder, 4);
    bool starts_with_row = code == SpvOpVectorTimesMatrix || code == SpvOpDot;
    set_matrix(decoder, product(decoder, starts_with_row ? transposed(left) : left,
                                code == SpvOpOuterProduct ? transposed(right) : right));
    return true;
}

static Register determinant(Decoder *decoder, const Matrix *matrix);

static Register cofactor(Decoder *decoder, const Matrix *matrix, uint32_t column, uint32_t row) {
    Matrix minor = {.columns = matrix->columns - 1, .rows = matrix->rows - 1};
    for (uint32_t index = 0, kept = 0; index < matrix->columns * matrix->rows; index++)
        if (index / matrix->rows != column && index % matrix->rows != row)
            minor.scalars[kept++] = matrix->scalars[index];
    Register value = determinant(decoder, &minor);
    return (column + row) % 2 ? compute1(decoder, FNEGATE, value) : value;
}

static Register determinant(Decoder *decoder, const Matrix *matrix) {
    require(decoder, matrix->rows == matrix->columns);
    if (matrix->rows == 1)
        return matrix->scalars[0];
    Register cofactors[MOST_COMPONENTS] = {0};
    for (uint32_t row = 0; row < matrix->rows; row++)
        cofactors[row] = cofactor(decoder, matrix, 0, row);
    return dot_product(decoder, matrix->scalars, cofactors, matrix->rows);
}

static Matrix inverse(Decoder *decoder, Matrix matrix) {
    Register divisor = determinant(decoder, &matrix);
    divisor =
        undefined_if(decoder, divisor, compute2(decoder, FEQUAL, divisor, float_like(decoder, divisor, 0)),
                     "inverting a singular matrix", 0, SCALAR_U32);
    Matrix result = matrix;
    for (uint32_t column = 0; matrix.rows > 1 && column < matrix.columns; column++)
        for (uint32_t row = 0; row < matrix.rows; row++)
            result.scalars[column * matrix.rows + row] =
                compute2(decoder, FDIV, cofactor(decoder, &matrix, row, column), divisor);
    return result;
}

static Register dot(Decoder *decoder, Matrix a, Matrix b) {
    return dot_product(decoder, a.scalars, b.scalars, a.rows);
}

static Matrix single(Register scalar) {
    return (Matrix){1, 1, {scalar}};
}

// A single scalar goes with every component.
static Matrix each(Decoder *decoder, Operator name, Matrix a, Matrix b) {
    for (uint32_t index = 0; index < a.rows; index++)
        a.scalars[index] = compute2(decoder, name, a.scalars[index], b.scalars[b.rows == 1 ? 0 : index]);
    return a;
}

static Matrix length(Decoder *decoder, Matrix vector) {
    return single(vector.rows == 1 ? compute1(decoder, FABS, vector.scalars[0])
                                   : compute1(decoder, SQRT, dot(decoder, vector, vector)));
}

static Matrix rotated(Matrix vector, uint32_t by) {
    return (Matrix){
        1, 3, {vector.scalars[by % 3], vector.scalars[(by + 1) % 3], vector.scalars[(by + 2) % 3]}};
}

static Matrix cross(Decoder *decoder, Matrix a, Matrix b) {
    return each(decoder, FSUB, each(decoder, FMUL, rotated(a, 1), rotated(b, 2)),
                each(decoder, FMUL, rotated(a, 2), rotated(b, 1)));
}

static Matrix face_forward(Decoder *decoder, Matrix normal) {
    Register facing = dot(decoder, matrix_at(decoder, 7), matrix_at(decoder, 6));
    Register sign = choose(decoder, compute2(decoder, FLESS, facing, float_like(decoder, facing, 0)),
                           float_like(decoder, facing, 1), float_like(decoder, facing, -1));
    return each(decoder, FMUL, normal, single(sign));
}

static Matrix reflect(Decoder *decoder, Matrix incident, Matrix normal) {
    Register cosine = dot(decoder, normal, incident);
    return each(decoder, FSUB, incident,
                each(decoder, FMUL, normal, single(compute2(decoder, FADD, cosine, cosine))));
}

static Matrix refract(Decoder *decoder, Matrix incident, Matrix normal) {
    Register cosine = dot(decoder, normal, incident);
    Register eta =
        narrow(decoder, widened(decoder, 7, 0, false), register_is_wide(cosine) ? SCALAR_F64 : SCALAR_F32);
    Register zero = float_like(decoder, cosine, 0);
    Register one = float_like(decoder, cosine, 1);
    Register sine_squared = compute2(decoder, FSUB, one, compute2(decoder, FMUL, cosine, cosine));
    Register k = compute2(decoder, FSUB, one,
                          compute2(decoder, FMUL, compute2(decoder, FMUL, eta, eta), sine_squared));
    Register along =
        compute2(decoder, FADD, compute2(decoder, FMUL, eta, cosine), compute1(decoder, SQRT, k));
    Matrix result = each(decoder, FSUB, each(decoder, FMUL, incident, single(eta)),
                         each(decoder, FMUL, normal, single(along)));
    for (uint32_t index = 0; index < result.rows; index++)
        result.scalars[index] =
            choose(decoder, compute2(decoder, FLESS, k, zero), zero, result.scalars[index]);
    return result;
}

bool decode_glsl_geometry(Decoder *decoder, uint32_t function) {
    if ((function < GLSLstd450Length || function > GLSLstd450Refract) && function != GLSLstd450Determinant &&
        function != GLSLstd450MatrixInverse)
        return false;
    Matrix a = matrix_at(decoder, 5);
    Matrix b = word_count(decoder->instruction) > 6 ? matrix_at(decoder, 6) : a;
    switch (function) {
    case GLSLstd450Determinant: set_matrix(decoder, single(determinant(decoder, &a))); break;
    case GLSLstd450MatrixInverse: set_matrix(decoder, inverse(decoder, a)); break;
    case GLSLstd450Length: set_matrix(decoder, length(decoder, a)); break;
    case GLSLstd450Distance: set_matrix(decoder, length(decoder, each(decoder, FSUB, a, b))); break;
    case GLSLstd450Cross: set_matrix(decoder, cross(decoder, a, b)); break;
    case GLSLstd450Normalize: set_matrix(decoder, each(decoder, FDIV, a, length(decoder, a))); break;
    case GLSLstd450FaceForward: set_matrix(decoder, face_forward(decoder, a)); break;
    case GLSLstd450Reflect: set_matrix(decoder, reflect(decoder, a, b)); break;
    default: set_matrix(decoder, refract(decoder, a, b));
    }
    return true;
}
