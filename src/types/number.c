// Numbers from and to text, and exact comparisons between them.
#include "chars.h"
#include "vkrun/scalar.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_INTEGER_DIGITS = 36, MOST_HEX_DIGITS = 16, LONGEST_NUMBER = 1200 };

static const char not_a_number[] = "is not a number";

bool number_whole(Number number, Integer *whole) {
    double value = real_of(number);
    if (!number_is_real(number)) {
        *whole = integer_of(number);
        return true;
    }
    if (fabs(value) < 0x1p63) {
        *whole = (int64_t)value;
        return (double)(int64_t)value == value;
    }
    *whole = fabs(value) < 0x1p126 ? (Integer)value : 0;
    return *whole != 0;
}

int number_compare(Number a, Number b) {
    double x = real_of(a);
    double y = real_of(b);
    if (x != y)
        return isunordered(x, y) ? NUMBERS_UNORDERED : (x > y) - (x < y);
    // Different integers may round to one double.
    Integer p = 0;
    Integer q = 0;
    return number_whole(a, &p) && number_whole(b, &q) ? (p > q) - (p < q) : 0;
}

static bool parse_hexadecimal(const char *text, size_t size, Integer *value) {
    *value = 0;
    for (size_t index = 0; index < size && size <= MOST_HEX_DIGITS; index++) {
        int letter = (text[index] | 0x20) - 'a';
        if (!is_digit(text[index]) && (letter < 0 || letter > 5))
            return false;
        *value = *value * 16 + (is_digit(text[index]) ? text[index] - '0' : letter + 10);
    }
    return size <= MOST_HEX_DIGITS;
}

static bool parse_integer(const char *text, size_t size, Integer *value) {
    if (size > 2 && text[0] == '0' && (text[1] | 0x20) == 'x')
        return parse_hexadecimal(text + 2, size - 2, value);
    *value = 0;
    for (size_t index = 0; index < size; index++) {
        if (!is_digit(text[index]) || size > MOST_INTEGER_DIGITS)
            return false;
        *value = *value * 10 + (text[index] - '0');
    }
    return true;
}

// The C library's wider and directed conversions, for the rare digits that a double does not settle.
static long double parse_wide(const char *text, size_t size, int rounding) {
    char terminated[LONGEST_NUMBER + 1];
    snprintf(terminated, sizeof terminated, "%.*s", (int)size, text);
    fesetround(rounding);
    long double value = strtold(terminated, NULL);
    fesetround(FE_TONEAREST);
    return value;
}

// Digits just beside the midpoint of two floats of 16 or 8 bits may give a double that is exactly on it.
static double move_off_midpoint(const char *text, size_t size, double value) {
    if (number_real(value).bits & low_bits(DOUBLE_MANTISSA - HALF_MANTISSA - 1))
        return value;
    if (parse_wide(text, size, FE_UPWARD) > value)
        return nextafter(value, INFINITY);
    return parse_wide(text, size, FE_DOWNWARD) < value ? nextafter(value, 0) : value;
}

static const char *parse_real(const char *text, size_t size, Scalar target, Number *magnitude) {
    float narrow = 0;
    if (target == SCALAR_F32 && chars_to_float(text, size, &narrow) == (ptrdiff_t)size) {
        *magnitude = number_real(narrow);
        return NULL;
    }
    double value = 0;
    ptrdiff_t length = chars_to_double(text, size, &value);
    if (labs(length) != (ptrdiff_t)size)
        return not_a_number;
    if (length < 0) {
        value = (double)parse_wide(text, size, FE_TONEAREST);
        if (isinf(value))
            return "is too large for any type";
    }
    *magnitude = number_real(
        scalar_is_float(target) && scalar_size(target) <= 2 ? move_off_midpoint(text, size, value) : value);
    if (!scalar_is_float(target) && value >= 0x1p53 && value <= 0x1p64) {
        long double wide = parse_wide(text, size, FE_TONEAREST);
        if (wide != floorl(wide))
            return "is not a whole number";
        *magnitude = number_integer((Integer)wide);
    }
    return NULL;
}

const char *number_parse(const char *text, size_t size, Scalar target, Number *number) {
    bool negative = size && *text == '-';
    size_t sign = negative || (size && *text == '+');
    text += sign;
    size -= sign;
    if (size == 0 || size > LONGEST_NUMBER || *text == '-')
        return not_a_number;
    Integer whole = 0;
    const char *problem = NULL;
    if (parse_integer(text, size, &whole))
        *number = negative && whole == 0 ? number_real(0) : number_integer(whole);
    else
        problem = parse_real(text, size, target, number);
    if (negative && !problem)
        *number =
            number_is_real(*number) ? number_real(-real_of(*number)) : number_integer(-integer_of(*number));
    return problem;
}

size_t number_read_into(const char *text, size_t size, Leaf leaf, uint8_t *place) {
    float narrow = 0;
    if (leaf.scalar == SCALAR_F32 && !leaf.bits) {
        ptrdiff_t length = chars_to_float(text, size, &narrow);
        memcpy(place, &narrow, sizeof narrow);
        return (size_t)MAX(length, 0);
    }
    size_t length = 0;
    while (length < size && text[length] > ',' && text[length] != ';')
        length++;
    Number value;
    return !number_parse(text, length, leaf.scalar, &value) && leaf_store(leaf, value, place) ? length : 0;
}

static size_t format_integer(Integer value, char *text) {
    char digits[NUMBER_TEXT_SIZE];
    char *start = digits + sizeof digits;
    Integer magnitude = value < 0 ? -value : value;
    for (; magnitude > UINT64_MAX; magnitude /= 10)
        *--start = (char)('0' + magnitude % 10);
    uint64_t rest = (uint64_t)magnitude;
    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--start = '-';
    size_t size = (size_t)(digits + sizeof digits - start);
    memcpy(text, start, size);
    return size;
}

// No library prints floats of 16 bits: this finds the float with the fewest digits that rounds to the same
// one.
static float shortest_half(Scalar scalar, double value) {
    uint16_t code = 0;
    uint16_t again = 0;
    scalar_store(scalar, number_real(value), (uint8_t *)&code);
    double scale = 1;
    while (fabs(value) * scale < 0.1)
        scale *= 10;
    while (fabs(value) * scale >= 10 && fabs(value) >= 0x1p24)
        scale /= 10;
    for (int decimals = 0; decimals < 7; decimals++, scale *= 10) {
        double nearest = rint(value * scale);
        // Beside a power of two the gap is wider on one side, so the second nearest may be the one that fits.
        double candidates[] = {nearest, nearest + (nearest < value * scale ? 1 : -1)};
        for (size_t index = 0; index < COUNT_OF(candidates); index++)
            if (scalar_store(scalar, number_real(candidates[index] / scale), (uint8_t *)&again) &&
                again == code)
                return (float)(candidates[index] / scale);
    }
    return (float)value;
}

static size_t copy_word(const char *word, char *text) {
    return (size_t)(stpcpy(text, word) - text);
}

size_t number_format(Number number, Scalar scalar, char *text) {
    if (!number_is_real(number))
        return format_integer(integer_of(number), text);
    double value = real_of(number);
    if (isnan(value))
        return copy_word("nan", text);
    // JSON readers take -0 for the integer 0.
    if (value == 0 && signbit(value))
        return copy_word("-0.0", text);
    bool narrow = scalar_is_float(scalar) && scalar_size(scalar) <= sizeof(float);
    // Whole numbers stay whole, where the shortest form would be 1e+05.
    if (fabs(value) < (narrow ? 0x1p24 : 0x1p53) && (double)(int64_t)value == value)
        return format_integer((int64_t)value, text);
    if (!narrow)
        return chars_from_double(value, text, NUMBER_TEXT_SIZE - 1);
    // A float of 8 bits gets the digits of a float32: in the fewest, 1.25 would be shown as 1.2.
    return chars_from_float(scalar_size(scalar) == 2 && isfinite(value) ? shortest_half(scalar, value)
                                                                        : (float)value,
                            text, NUMBER_TEXT_SIZE - 1);
}

NumberText number_text(Number number, Scalar scalar) {
    NumberText result;
    result.text[number_format(number, scalar, result.text)] = '\0';
    return result;
}
