// The shortest exact conversions between floats and text, which only the C++ library offers.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// These give the length of the text, which has no terminator.
size_t chars_from_float(float value, char *text, size_t room);
size_t chars_from_double(double value, char *text, size_t room);

typedef enum { CHARS_OK, CHARS_INVALID, CHARS_OUT_OF_RANGE } CharsResult;
// The whole text must be the number.
CharsResult chars_to_float(const char *text, size_t size, float *value);
CharsResult chars_to_double(const char *text, size_t size, double *value);

#ifdef __cplusplus
}
#endif
