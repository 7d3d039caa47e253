#include "chars.h"

#include <charconv>

namespace {

template <typename Real> size_t write(Real value, char *text, size_t room) {
    return static_cast<size_t>(std::to_chars(text, text + room, value).ptr - text);
}

template <typename Real> ptrdiff_t read(const char *text, size_t size, Real *value) {
    auto result = std::from_chars(text, text + size, *value);
    return result.ec == std::errc() ? result.ptr - text : text - result.ptr;
}

} // namespace

size_t chars_from_float(float value, char *text, size_t room) {
    return write(value, text, room);
}

size_t chars_from_double(double value, char *text, size_t room) {
    return write(value, text, room);
}

ptrdiff_t chars_to_float(const char *text, size_t size, float *value) {
    return read(text, size, value);
}

ptrdiff_t chars_to_double(const char *text, size_t size, double *value) {
    return read(text, size, value);
}
