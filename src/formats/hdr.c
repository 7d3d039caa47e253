// Radiance's HDR. stb_image reads one of its eight orientations, and takes its older run lengths for pixels.
#include "cursor.h"
#include "internal.h"

#include <math.h>
#include <stb_image_write.h>
#include <stdlib.h>

enum { RGBE_SIZE = 4, EXPONENT_BIAS = 128 + 8, LONGEST_LITERAL = 128 };

typedef struct {
    uint64_t length;
    bool is_x, is_reversed; // against the picture's order: left to right, top to bottom
} Axis;

static char *take_line(Arena *arena, Cursor *cursor) {
    const uint8_t *start = cursor->file.data + cursor->position;
    size_t size = 0;
    while (*cursor_take(cursor, 1) != '\n')
        size++;
    return arena_copy(arena, start, size - (size && start[size - 1] == '\r'));
}

// Such as -Y 480.
static Axis parse_axis(const Cursor *cursor, char **text) {
    char *at = *text + strspn(*text, " ");
    if ((at[0] != '-' && at[0] != '+') || (at[1] != 'X' && at[1] != 'Y'))
        cursor_refuse(cursor, "its size is damaged");
    return (Axis){strtoull(at + 2, text, 10), at[1] == 'X', (at[0] == '-') == (at[1] == 'X')};
}

static void read_header(Arena *arena, Cursor *cursor, Axis *outer, Axis *inner) {
    if (!starts_with(take_line(arena, cursor), "#?"))
        cursor_refuse(cursor, "it does not start with #?RADIANCE");
    for (const char *line = take_line(arena, cursor); *line; line = take_line(arena, cursor))
        if (starts_with(line, "FORMAT=") && !strstr(line, "32-bit_rle_rgbe"))
            refuse(cursor->blame->span, "%s has %.40s, and only RGB is read", cursor->blame->origin, line);
    char *size = take_line(arena, cursor);
    *outer = parse_axis(cursor, &size);
    *inner = parse_axis(cursor, &size);
    if (outer->is_x == inner->is_x)
        cursor_refuse(cursor, "its size is damaged");
}

static void read_channel_runs(Cursor *cursor, uint8_t *channel, uint64_t length) {
    for (uint64_t x = 0; x < length;) {
        unsigned code = *cursor_take(cursor, 1);
        bool is_run = code > LONGEST_LITERAL;
        unsigned count = is_run ? code - LONGEST_LITERAL : code;
        if (count > length - x)
            cursor_refuse(cursor, "a run is longer than its row");
        const uint8_t *bytes = cursor_take(cursor, is_run ? 1 : count);
        for (unsigned index = 0; index < count; index++)
            channel[x++ * RGBE_SIZE] = bytes[is_run ? 0 : index];
    }
}

// The pixel 1, 1, 1, n repeats the last one n times, and each such pixel in a row gives the next byte of the
// count.
static void read_pixel_runs(Cursor *cursor, uint8_t *line, uint64_t length) {
    for (uint64_t x = 0, shift = 0; x < length;) {
        const uint8_t *pixel = cursor_take(cursor, RGBE_SIZE);
        bool is_run = memcmp(pixel, "\1\1\1", 3) == 0;
        uint64_t count = is_run ? (uint64_t)pixel[3] << shift : 1;
        if (is_run && (x == 0 || shift > 16 || count > length - x))
            cursor_refuse(cursor, "a run is longer than its row");
        for (; count--; x++)
            memcpy(line + x * RGBE_SIZE, is_run ? line + (x - 1) * RGBE_SIZE : pixel, RGBE_SIZE);
        shift = is_run ? shift + 8 : 0;
    }
}

static void read_line(Cursor *cursor, uint8_t *line, uint64_t length) {
    const uint8_t *start = cursor_take(cursor, RGBE_SIZE);
    if (length < 8 || length > INT16_MAX || start[0] != 2 || start[1] != 2 || start[2] > INT8_MAX) {
        cursor->position -= RGBE_SIZE;
        read_pixel_runs(cursor, line, length);
        return;
    }
    if (((uint64_t)start[2] << 8 | start[3]) != length)
        cursor_refuse(cursor, "a row has another length than its header says");
    for (int channel = 0; channel < RGBE_SIZE; channel++)
        read_channel_runs(cursor, line + channel, length);
}

static uint64_t pixel_offset(Axis axis, uint64_t position, uint64_t width) {
    return (axis.is_reversed ? axis.length - 1 - position : position) * (axis.is_x ? 1 : width);
}

static Picture hdr_decode(Arena *arena, Blob file, const Blame *blame) {
    Cursor cursor = {file, 0, "HDR picture", blame};
    Axis outer;
    Axis inner;
    read_header(arena, &cursor, &outer, &inner);
    uint64_t width = inner.is_x ? inner.length : outer.length;
    uint64_t height = inner.is_x ? outer.length : inner.length;
    picture_check_size(width, height, blame);
    float scales[UINT8_MAX + 1] = {0};
    for (int exponent = 1; exponent <= UINT8_MAX; exponent++)
        scales[exponent] = ldexpf(1, exponent - EXPONENT_BIAS);
    float *pixels = NEW_ARRAY(arena, float, 3 * width * height);
    uint8_t *line = arena_alloc(arena, inner.length * RGBE_SIZE);
    for (uint64_t row = 0; row < outer.length; row++) {
        read_line(&cursor, line, inner.length);
        for (uint64_t x = 0; x < inner.length; x++) {
            float *pixel = pixels + 3 * (pixel_offset(outer, row, width) + pixel_offset(inner, x, width));
            for (uint64_t channel = 0; channel < 3; channel++)
                pixel[channel] = (float)line[x * RGBE_SIZE + channel] * scales[line[x * RGBE_SIZE + 3]];
        }
    }
    return (Picture){width, height, 3, SCALAR_F32, 1, (const uint8_t *)pixels};
}

static void collect(void *text, void *data, int size) {
    text_append(text, data, (size_t)size);
}

static void hdr_encode(Arena *arena, Sink *sink, const Picture *picture) {
    static const float brightest = 0x1.fep126F;
    uint64_t count = picture->width * picture->height * picture->channels;
    float *values = arena_copy(arena, picture->pixels, count * sizeof(float));
    // The format has no sign, infinity or NaN, and the writer would turn them into noise.
    for (uint64_t index = 0; index < count; index++)
        values[index] = values[index] > 0 ? fminf(values[index], brightest) : 0;
    Text *file = text_new(arena);
    if (count > INT32_MAX || !stbi_write_hdr_to_func(collect, file, (int)picture->width, (int)picture->height,
                                                     (int)picture->channels, values))
        fail(STATUS_RUN, NOWHERE, "cannot make an HDR picture of this size");
    sink_write(sink, file->data, file->size);
}

static Scalar hdr_depth(Leaf leaf) {
    (void)leaf;
    return SCALAR_F32;
}

static bool is_hdr(Blob start) {
    return blob_starts_with(start, "#?RADIANCE") || blob_starts_with(start, "#?RGBE");
}

const FileFormat format_hdr = {
    .names = {"hdr"},
    .kind = SOURCE_PICTURE,
    .recognises = is_hdr,
    .open = picture_open,
    .decode = hdr_decode,
    .write = picture_write,
    .encode = hdr_encode,
    .depth_for = hdr_depth,
};
