// The functions of GLSL.std.450 that pack a vector into one scalar, and those that unpack it.
#include "decoder.h"

#include <spirv/unified1/GLSL.std.450.h>

typedef struct {
    enum GLSLstd450 pack, unpack;
    Scalar stored;
    uint32_t count;
    double one; // the integer that stands for 1.0, or 0 if the components are not normalised
} Packing;

static const Packing packings[] = {
    {GLSLstd450PackSnorm4x8, GLSLstd450UnpackSnorm4x8, SCALAR_I8, 4, INT8_MAX},
    {GLSLstd450PackUnorm4x8, GLSLstd450UnpackUnorm4x8, SCALAR_U8, 4, UINT8_MAX},
    {GLSLstd450PackSnorm2x16, GLSLstd450UnpackSnorm2x16, SCALAR_I16, 2, INT16_MAX},
    {GLSLstd450PackUnorm2x16, GLSLstd450UnpackUnorm2x16, SCALAR_U16, 2, UINT16_MAX},
    {GLSLstd450PackHalf2x16, GLSLstd450UnpackHalf2x16, SCALAR_F16, 2, 0},
    {GLSLstd450PackDouble2x32, GLSLstd450UnpackDouble2x32, SCALAR_U32, 2, 0},
};

static Register clamped(Decoder *decoder, const Packing *packing, Register value) {
    Register lowest = float_like(decoder, value, scalar_is_signed(packing->stored) ? -1 : 0);
    return compute2(decoder, FMIN, compute2(decoder, FMAX, value, lowest), float_like(decoder, value, 1));
}

static void pack(Decoder *decoder, const Packing *packing) {
    Register parts[MOST_COMPONENTS];
    for (uint32_t index = 0; index < packing->count; index++) {
        Register value = component(decoder, operand(decoder, 5), index);
        if (packing->one != 0) {
            value = compute2(decoder, FMUL, clamped(decoder, packing, value),
                             float_like(decoder, value, packing->one));
            value = compute1(decoder, F_TO_S32, compute1(decoder, ROUND_EVEN, value));
        }
        parts[index] = narrow(decoder, value, packing->stored);
    }
    Register whole = 0;
    unsigned size = scalar_size(packing->stored);
    repack(decoder, parts, packing->count, size, &whole, packing->count * size);
    set_result(decoder, &whole, 1);
}

static void unpack(Decoder *decoder, const Packing *packing) {
    Register whole = component(decoder, operand(decoder, 5), 0);
    Register parts[MOST_COMPONENTS];
    unsigned size = scalar_size(packing->stored);
    repack(decoder, &whole, 1, packing->count * size, parts, size);
    for (Register *part = parts; part < parts + packing->count; part++) {
        *part = widen(decoder, *part, packing->stored, scalar_is_signed(packing->stored));
        if (packing->one != 0)
            *part = clamped(decoder, packing,
                            compute2(decoder, FDIV, compute1(decoder, S_TO_F32, *part),
                                     float_like(decoder, *part, packing->one)));
    }
    set_result(decoder, parts, packing->count);
}

bool decode_glsl_packing(Decoder *decoder, uint32_t function) {
    for (const Packing *packing = packings; packing < packings + COUNT_OF(packings); packing++)
        if (function == packing->pack || function == packing->unpack) {
            (function == packing->pack ? pack : unpack)(decoder, packing);
            return true;
        }
    return false;
}
