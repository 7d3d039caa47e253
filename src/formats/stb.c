// JPEG, BMP and TGA, through stb_image.
#include "internal.h"

#include <stb_image.h>
#include <stdlib.h>

// stb_image takes a file that is cut short for a whole one. Reading through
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
    memset(into + size, 0, (size_t)wanted - size);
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
        refuse(blame->span, "%s is not a JPEG, BMP or TGA picture that can be read", blame->origin);
    // A BMP that is stored top down has a negative height.
    picture_check_size((uint64_t)llabs(width), (uint64_t)llabs(height), blame);
    Reader reader = {.file = file};
    uint8_t *pixels = stbi_load_from_callbacks(&callbacks, &reader, &width, &height, &channels, 0);
    arena_defer(arena, stbi_image_free, pixels);
    if (!pixels || reader.starved)
        refuse(blame->span, "%s is not a whole picture: %s", blame->origin,
               reader.starved ? "it is cut short" : stbi_failure_reason());
    return (Picture){(uint64_t)width, (uint64_t)height, (uint64_t)channels, SCALAR_U8, UINT8_MAX, pixels};
}

// stb_image 2.27 writes past a Huffman table that claims more than 256 codes.
static void check_huffman_tables(Blob file, size_t at, size_t end, const Blame *blame) {
    enum { LENGTHS = 16, MOST_CODES = 256 };
    while (at < end) {
        size_t codes = 0;
        for (size_t length = 1; length <= LENGTHS; length++)
            codes += at + length < file.size ? file.data[at + length] : 0;
        if (codes > MOST_CODES)
            refuse(blame->span, "%s is not a whole picture: a Huffman table is damaged", blame->origin);
        at += 1 + LENGTHS + codes;
    }
}

static Picture jpeg_decode(Arena *arena, Blob file, const Blame *blame) {
    enum { MARKER = 0xFF, HUFFMAN_TABLES = 0xC4, FIRST_RESTART = 0xD0, END = 0xD9 };
    for (size_t at = 0; at + 4 <= file.size; at++) {
        unsigned code = file.data[at + 1];
        if (file.data[at] == MARKER && code == END)
            break;
        if (file.data[at] != MARKER || code == 0 || code == MARKER || (code >= FIRST_RESTART && code < END))
            continue;
        size_t end = at + 2 + ((size_t)file.data[at + 2] << 8 | file.data[at + 3]);
        if (code == HUFFMAN_TABLES)
            check_huffman_tables(file, at + 4, end, blame);
        at = end - 1;
    }
    return stb_decode(arena, file, blame);
}

// stb_image heeds only the bit of a TGA's descriptor that puts the top row first.
static Picture tga_decode(Arena *arena, Blob file, const Blame *blame) {
    enum { HAS_PALETTE = 1, FIRST_ENTRY = 3, DESCRIPTOR = 17, RIGHT_TO_LEFT = 0x10, INTERLEAVED = 0xC0 };
    Picture picture = stb_decode(arena, file, blame);
    if (file.data[DESCRIPTOR] & INTERLEAVED)
        refuse(blame->span, "%s has interleaved rows, which cannot be read; convert it to PNG",
               blame->origin);
    if (file.data[HAS_PALETTE] && (file.data[FIRST_ENTRY] || file.data[FIRST_ENTRY + 1]))
        refuse(blame->span,
               "%s has a palette that does not start at 0, which cannot be read; convert it to PNG",
               blame->origin);
    if (!(file.data[DESCRIPTOR] & RIGHT_TO_LEFT))
        return picture;
    uint8_t *mirrored = arena_alloc(arena, picture.width * picture.height * picture.channels);
    for (uint64_t row = 0; row < picture.width * picture.height; row += picture.width)
        for (uint64_t x = 0; x < picture.width; x++)
            memcpy(mirrored + (row + x) * picture.channels,
                   picture.pixels + (row + picture.width - 1 - x) * picture.channels, picture.channels);
    picture.pixels = mirrored;
    return picture;
}

static bool is_jpeg(Blob start) {
    return blob_starts_with(start, "\xFF\xD8\xFF");
}

// A header row may start with BM too, but holds no zero byte.
static bool is_bmp(Blob start) {
    return blob_starts_with(start, "BM") && memchr(start.data, 0, MIN(start.size, 18));
}

const FileFormat format_jpeg = {
    .names = {"jpg", "jpeg"},
    .kind = SOURCE_PICTURE,
    .recognises = is_jpeg,
    .open = picture_open,
    .decode = jpeg_decode,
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
    .decode = tga_decode,
};
