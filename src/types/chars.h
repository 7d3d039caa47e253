// The shortest exact conversions between floats and text, which only the C++ library offers.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// These give the length of the text, which has no terminator.
size_t chars_from_float(float value, char *text, size_t room);
size_t chars_from_double(double value, char *text, size_t room);

// These read the number that the text starts with, and give its length: 0 if there is none, and negative if
// the type cannot hold it.
ptrdiff_t chars_to_float(const char *text, size_t size, float *value);
ptrdiff_t chars_to_double(const char *text, size_t size, double *value);

#ifdef __cplusplus
}
#endif
