// JPEG, BMP, TGA and HDR through stb_image, and HDR out.
#include "internal.h"

#include <math.h>
#include <stb_image.h>
#include <stb_image_write.h>

// stb_image takes a file that is cut short for a whole one, or loops for ever on it. Reading through
// callbacks shows when it wants more than there is.
typedef struct {
    Blob file;
    size_t position;
    const char *lookahead; // stb_image's own buffer, which it refills without needing all of it
    bool starved;
} Reader;

static int read_bytes(void *context, char *into, int wanted) {
    Reader *reader = context;
    size_t size = MIN((size_t)wanted, reader->file.size - reader->position);
    reader->lookahead = reader->lookahead ? reader->lookahead : into;
    memcpy(into, reader->file.data + reader->position, size);
    reader->position += size;
    if (size == (size_t)wanted || (size && into == reader->lookahead))
        return (int)size;
    reader->starved = true;
    // Zeros would be runs of no length, on which the HDR decoder never gets on.
    memset(into + size, 1, (size_t)wanted - size);
    return wanted;
}

static void skip_bytes(void *context, int count) {
    Reader *reader = context;
    size_t size = MIN((size_t)count, reader->file.size - reader->position);
    reader->starved |= size < (size_t)count;
    reader->position += size;
}

static int at_end(void *context) {
    const Reader *reader = context;
    return reader->starved;
}

static const stbi_io_callbacks callbacks = {read_bytes, skip_bytes, at_end};

static Picture stb_decode(Arena *arena, Blob file, const Blame *blame) {
    int width = 0;
    int height = 0;
    int channels = 0;
    if (file.size > INT32_MAX ||
        !stbi_info_from_memory(file.data, (int)file.size, &width, &height, &channels))
        refuse(blame->span, "%s is not a JPEG, BMP, TGA or HDR picture that can be read", blame->origin);
    // A BMP that is stored top down has a negative height.
    picture_check_size((uint64_t)llabs(width), (uint64_t)llabs(height), blame);
    Reader reader = {.file = file};
    bool has_floats = stbi_is_hdr_from_memory(file.data, (int)file.size);
    void *pixels = has_floats
                       ? (void *)stbi_loadf_from_callbacks(&callbacks, &reader, &width, &height, &channels, 0)
                       : (void *)stbi_load_from_callbacks(&callbacks, &reader, &width, &height, &channels, 0);
    arena_defer(arena, stbi_image_free, pixels);
    if (!pixels || reader.starved)
        refuse(blame->span, "%s is not a whole picture: %s", blame->origin,
               reader.starved ? "it is cut short" : stbi_failure_reason());
    return (Picture){(uint64_t)width,
                     (uint64_t)height,
                     (uint64_t)channels,
                     has_floats ? SCALAR_F32 : SCALAR_U8,
                     has_floats ? 1 : UINT8_MAX,
                     pixels};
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

static bool is_jpeg(Blob start) {
    return blob_starts_with(start, "\xFF\xD8\xFF");
}

// A header row may start with BM too, but holds no zero byte.
static bool is_bmp(Blob start) {
    return blob_starts_with(start, "BM") && memchr(start.data, 0, MIN(start.size, 18));
}

static bool is_hdr(Blob start) {
    return blob_starts_with(start, "#?RADIANCE") || blob_starts_with(start, "#?RGBE");
}

const FileFormat format_jpeg = {
    .names = {"jpg", "jpeg"},
    .kind = SOURCE_PICTURE,
    .recognises = is_jpeg,
    .open = picture_open,
    .decode = stb_decode,
};
const FileFormat format_bmp = {
    .names = {"bmp"},
    .kind = SOURCE_PICTURE,
    .recognises = is_bmp,
    .open = picture_open,
    .decode = stb_decode,
};
const FileFormat format_tga = {
    .names = {"tga"},
    .kind = SOURCE_PICTURE,
    .open = picture_open,
    .decode = stb_decode,
};
const FileFormat format_hdr = {
    .names = {"hdr"},
    .kind = SOURCE_PICTURE,
    .recognises = is_hdr,
    .open = picture_open,
    .decode = stb_decode,
    .write = picture_write,
    .encode = hdr_encode,
    .has_float_pixels = true,
};
