// One stored scalar of any kind, the packed channels of texels included.
#include "vkrun/scalar.h"

enum { SHARED_MANTISSA = 9, SHARED_EXPONENT_SHIFT = 27, SHARED_BIAS = 15 + SHARED_MANTISSA };

Leaf leaf_of(Scalar scalar) {
    return (Leaf){.scalar = (uint8_t)scalar, .size = (uint8_t)scalar_size(scalar)};
}

bool scalar_of(char kind, uint64_t size, Scalar *scalar) {
    Scalar first = kind == 'f' ? SCALAR_F16 : SCALAR_I8;
    first = kind == 'u' ? SCALAR_U8 : first;
    for (*scalar = first; *scalar < first + 4; ++*scalar)
        if (scalar_size(*scalar) == size)
            return kind == 'f' || kind == 'u' || kind == 'i';
    return false;
}

const char *scalar_name(Scalar scalar) {
    static const char *const names[] = {"int8_t",      "int16_t",    "int",      "int64_t",     "uint8_t",
                                        "uint16_t",    "uint",       "uint64_t", "bool",        "address",
                                        "float16_t",   "float",      "double",   "long double", "bfloat16",
                                        "float8_e4m3", "float8_e5m2"};
    return names[scalar];
}

static double shared_channel(uint64_t texel, unsigned shift) {
    return ldexp((double)((texel >> shift) & low_bits(SHARED_MANTISSA)),
                 (int)(texel >> SHARED_EXPONENT_SHIFT) - SHARED_BIAS);
}

// The channels share the smallest exponent that holds the largest of them.
unsigned shared_exponent_store(const double channels[3], uint8_t *place) {
    static const double too_large = 65472; // half a step above the largest value
    double largest = 0;
    for (unsigned channel = 0; channel < 3; channel++) {
        if (!(channels[channel] >= 0 && channels[channel] < too_large))
            return channel;
        largest = fmax(largest, channels[channel]);
    }
    int exponent = 0;
    while (round(ldexp(largest, SHARED_BIAS - exponent)) > (double)low_bits(SHARED_MANTISSA))
        exponent++;
    uint32_t texel = (uint32_t)exponent << SHARED_EXPONENT_SHIFT;
    for (unsigned channel = 0; channel < 3; channel++)
        texel |= (uint32_t)round(ldexp(channels[channel], SHARED_BIAS - exponent))
                 << (channel * SHARED_MANTISSA);
    memcpy(place, &texel, sizeof texel);
    return 3;
}

static bool store_shared(uint64_t *texel, unsigned shift, double value) {
    double channels[3];
    for (unsigned channel = 0; channel < 3; channel++)
        channels[channel] =
            channel * SHARED_MANTISSA == shift ? value : shared_channel(*texel, channel * SHARED_MANTISSA);
    return shared_exponent_store(channels, (uint8_t *)texel) == 3;
}

static Number load_field(Leaf leaf, const uint8_t *place) {
    uint64_t texel = 0;
    memcpy(&texel, place, leaf.size);
    uint64_t code = (texel >> leaf.shift) & low_bits(leaf.bits);
    if (leaf.shared_exponent)
        return number_real(shared_channel(texel, leaf.shift));
    if (scalar_is_float(leaf.scalar))
        return (Number){small_float_magnitude(code, leaf.bits - 5U), NUMBER_REAL};
    return integer_of_code(code, leaf.bits, scalar_is_signed(leaf.scalar));
}

static bool store_field(Leaf leaf, Number value, uint8_t *place) {
    uint64_t texel = 0;
    memcpy(&texel, place, leaf.size);
    uint64_t code = 0;
    bool fits = false;
    if (leaf.shared_exponent)
        fits = store_shared(&texel, leaf.shift, real_of(value));
    else if (scalar_is_float(leaf.scalar))
        fits = !(real_of(value) < 0) &&
               small_float_code(number_real(real_of(value)).bits & ~DOUBLE_SIGN, leaf.bits - 5U, &code);
    else
        fits = code_of_integer(value, leaf.bits, scalar_is_signed(leaf.scalar), &code);
    if (!leaf.shared_exponent)
        texel = (texel & ~(low_bits(leaf.bits) << leaf.shift)) | code << leaf.shift;
    memcpy(place, &texel, leaf.size);
    return fits;
}

Number leaf_load(Leaf leaf, const uint8_t *place) {
    uint8_t turned[sizeof(long double)] = {0};
    if (leaf.swapped) {
        for (unsigned index = 0; index < leaf.size; index++)
            turned[index] = place[leaf.size - 1 - index];
        place = turned;
    }
    if (leaf.bits)
        return load_field(leaf, place);
    if (leaf.scalar == SCALAR_LONG_DOUBLE) {
        long double value = 0;
        memcpy(&value, place, sizeof value);
        return number_real((double)value);
    }
    Number value;
#define LOAD(scalar) value = scalar_load(scalar, place)
    WITH_CONSTANT_SCALAR(leaf.scalar, LOAD)
    return value;
}

bool leaf_store(Leaf leaf, Number value, uint8_t *place) {
    if (leaf.bits)
        return store_field(leaf, value, place);
    bool fits = false;
#define STORE(scalar) fits = scalar_store(scalar, value, place)
    WITH_CONSTANT_SCALAR(leaf.scalar, STORE)
    return fits;
}

static unsigned leaf_bits(Leaf leaf) {
    return leaf.bits ? leaf.bits : 8U * leaf.size;
}

Integer leaf_highest(Leaf leaf) {
    return leaf.scalar == SCALAR_BOOL ? 1 : low_bits(leaf_bits(leaf) - scalar_is_signed(leaf.scalar));
}

static Integer leaf_lowest(Leaf leaf) {
    return scalar_is_signed(leaf.scalar) ? -leaf_highest(leaf) - 1 : 0;
}

// A shared exponent has no order of its own; a lone channel has the precision of a 13-bit small float.
static Leaf ordered(Leaf leaf) {
    leaf.shift = 0;
    leaf.bits = leaf.shared_exponent ? 13 : leaf.bits;
    leaf.shared_exponent = false;
    return leaf;
}

Integer leaf_ordinal(Leaf leaf, Number value) {
    if (!scalar_is_float(leaf.scalar))
        return integer_of(value);
    uint64_t code = 0;
    leaf_store(ordered(leaf), number_real(fabs(real_of(value))), (uint8_t *)&code);
    return real_of(value) < 0 ? -(Integer)code : (Integer)code;
}

Number leaf_from_ordinal(Leaf leaf, Integer ordinal) {
    if (!scalar_is_float(leaf.scalar))
        return number_integer(ordinal);
    uint64_t code = (uint64_t)(ordinal < 0 ? -ordinal : ordinal);
    double magnitude = real_of(leaf_load(ordered(leaf), (const uint8_t *)&code));
    return number_real(ordinal < 0 ? -magnitude : magnitude);
}

const char *leaf_misfit(Arena *arena, Leaf leaf) {
    const char *name =
        leaf.bits ? arena_printf(arena, "a channel of %u bits", leaf.bits) : scalar_name(leaf.scalar);
    if (scalar_is_float(leaf.scalar))
        return arena_printf(arena, "is outside the range of %s", name);
    return arena_printf(arena, "does not fit %s, which holds whole numbers from %s to %s", name,
                        number_text(number_integer(leaf_lowest(leaf)), SCALAR_I64).text,
                        number_text(number_integer(leaf_highest(leaf)), SCALAR_I64).text);
}
