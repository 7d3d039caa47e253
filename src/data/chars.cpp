#include "chars.h"

#include <charconv>

namespace {

template <typename Real> size_t write(Real value, char *text, size_t room) {
    return static_cast<size_t>(std::to_chars(text, text + room, value).ptr - text);
}

template <typename Real> CharsResult read(const char *text, size_t size, Real *value) {
    auto result = std::from_chars(text, text + size, *value);
    if (result.ec == std::errc::invalid_argument || result.ptr != text + size)
        return CHARS_INVALID;
    return result.ec == std::errc() ? CHARS_OK : CHARS_OUT_OF_RANGE;
}

} // namespace

size_t chars_from_float(float value, char *text, size_t room) {
    return write(value, text, room);
}

size_t chars_from_double(double value, char *text, size_t room) {
    return write(value, text, room);
}

CharsResult chars_to_float(const char *text, size_t size, float *value) {
    return read(text, size, value);
}

CharsResult chars_to_double(const char *text, size_t size, double *value) {
    return read(text, size, value);
}
