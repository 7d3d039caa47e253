// PNG. libspng reads it, because it checks every checksum and stb_image takes damaged files for whole ones.
// Writing is nearly all compression, at which libdeflate is several times faster than the zlib under libspng.
#include "internal.h"
#include "vkrun/thread.h"

#include <libdeflate.h>
#include <spng.h>

enum { SIGNATURE_SIZE = 8, CHUNK_FRAME = 12, LONGEST_CHUNK = 1 << 20 };

static void free_context(void *context) {
    spng_ctx_free(context);
}

static void check_decoding(int error, const Blame *blame) {
    if (error)
        refuse(blame->span, "%s is not a whole PNG: %s", blame->origin, spng_strerror(error));
}

static Picture png_decode(Arena *arena, Blob file, const Blame *blame) {
    spng_ctx *context = spng_ctx_new(0);
    arena_defer(arena, free_context, context);
    struct spng_ihdr header = {0};
    struct spng_trns transparency;
    check_decoding(spng_set_crc_action(context, SPNG_CRC_ERROR, SPNG_CRC_ERROR), blame);
    check_decoding(spng_set_png_buffer(context, file.data, file.size), blame);
    check_decoding(spng_get_ihdr(context, &header), blame);
    picture_check_size(header.width, header.height, blame);
    bool deep = header.bit_depth == 16;
    Picture picture = {
        header.width, header.height, 4, deep ? SCALAR_U16 : SCALAR_U8, deep ? UINT16_MAX : UINT8_MAX, NULL};
    int format = deep ? SPNG_FMT_RGBA16 : SPNG_FMT_RGBA8;
    int lookup = spng_get_trns(context, &transparency);
    check_decoding(lookup == SPNG_ECHUNKAVAIL ? 0 : lookup, blame);
    if (header.color_type == SPNG_COLOR_TYPE_GRAYSCALE && header.bit_depth >= 8 &&
        lookup == SPNG_ECHUNKAVAIL) {
        format = SPNG_FMT_PNG;
        picture.channels = 1;
    }
    size_t size = 0;
    check_decoding(spng_decoded_image_size(context, format, &size), blame);
    uint8_t *pixels = arena_alloc(arena, size);
    check_decoding(spng_decode_image(context, pixels, size, format, SPNG_DECODE_TRNS), blame);
    // The last checksum of the pixels comes after them.
    check_decoding(spng_decode_chunks(context), blame);
    // libspng stretches grey of under 8 bits to 255, and an integer format must get the values that are
    // stored.
    if (header.color_type == SPNG_COLOR_TYPE_GRAYSCALE && header.bit_depth < 8) {
        picture.white = (1 << header.bit_depth) - 1;
        for (size_t index = 0; index < size; index++)
            pixels[index] = (uint8_t)(pixels[index] >> (8 - header.bit_depth));
    }
    picture.pixels = pixels;
    return picture;
}

static size_t png_file_size(Blob start, const Blame *blame) {
    (void)blame;
    for (size_t position = SIGNATURE_SIZE; position + CHUNK_FRAME <= start.size;) {
        const uint8_t *chunk = start.data + position;
        position += CHUNK_FRAME +
                    ((size_t)chunk[0] << 24 | (size_t)chunk[1] << 16 | (size_t)chunk[2] << 8 | chunk[3]);
        if (memcmp(chunk + 4, "IEND", 4) == 0)
            return position <= start.size ? position : 0;
    }
    return 0;
}

static void put_big_endian(uint8_t *into, uint64_t value) {
    for (int index = 0; index < 4; index++)
        into[index] = (uint8_t)(value >> (24 - 8 * index));
}

static void write_chunk(Sink *sink, const char *kind, const uint8_t *data, size_t size) {
    uint8_t word[4];
    put_big_endian(word, size);
    sink_write(sink, word, sizeof word);
    sink_add(sink, kind);
    sink_write(sink, data, size);
    put_big_endian(word, libdeflate_crc32(libdeflate_crc32(0, kind, 4), data, size));
    sink_write(sink, word, sizeof word);
}

typedef struct {
    const Picture *picture;
    size_t row_size;
    uint8_t *rows; // each after its filter's number
} Filtering;

// Each row is stored as its difference from the one above, with samples of 16 bits high byte first.
static void filter_rows(void *context, uint64_t first, uint64_t count) {
    const Filtering *filtering = context;
    size_t size = filtering->row_size;
    for (uint64_t y = first; y < first + count; y++) {
        const uint8_t *row = filtering->picture->pixels + y * size;
        uint8_t *out = filtering->rows + y * (size + 1);
        *out++ = y ? SPNG_FILTER_UP : SPNG_FILTER_NONE;
        const uint8_t *above = y ? row - size : out;
        for (size_t x = 0; x < size; x++)
            out[x] = (uint8_t)(row[x] - above[x]);
        for (size_t x = 0; filtering->picture->scalar == SCALAR_U16 && x < size; x += 2) {
            uint8_t low = out[x];
            out[x] = out[x + 1];
            out[x + 1] = low;
        }
    }
}

static void png_encode(Arena *arena, Sink *sink, const Picture *picture) {
    static const uint8_t colour_types[] = {0, SPNG_COLOR_TYPE_GRAYSCALE, 0, SPNG_COLOR_TYPE_TRUECOLOR,
                                           SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
    uint8_t sample_size = leaf_of(picture->scalar).size;
    Filtering filtering = {picture, picture->width * picture->channels * sample_size, NULL};
    size_t size = picture->height * (filtering.row_size + 1);
    filtering.rows = arena_alloc(arena, size);
    parallel_for(picture->height, ceil_div(MIB, filtering.row_size), filter_rows, &filtering);
    size_t room = libdeflate_zlib_compress_bound(NULL, size);
    uint8_t *compressed = arena_alloc(arena, room);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    size = compressor ? libdeflate_zlib_compress(compressor, filtering.rows, size, compressed, room) : 0;
    libdeflate_free_compressor(compressor);
    if (size == 0)
        fail(STATUS_RUN, NOWHERE, "cannot compress a PNG");
    uint8_t header[13] = {[8] = (uint8_t)(8 * sample_size), [9] = colour_types[picture->channels]};
    put_big_endian(header, picture->width);
    put_big_endian(header + 4, picture->height);
    sink_add(sink, "\x89PNG\r\n\x1A\n");
    write_chunk(sink, "IHDR", header, sizeof header);
    for (size_t done = 0; done < size; done += LONGEST_CHUNK)
        write_chunk(sink, "IDAT", compressed + done, MIN(LONGEST_CHUNK, size - done));
    write_chunk(sink, "IEND", header, 0);
}

static Scalar png_depth(Leaf leaf) {
    return leaf_of(leaf.scalar).size == 1 && !scalar_is_float(leaf.scalar) ? SCALAR_U8 : SCALAR_U16;
}

static bool is_png(Blob start) {
    return blob_starts_with(start, "\x89PNG");
}

const FileFormat format_png = {
    .names = {"png"},
    .kind = SOURCE_PICTURE,
    .recognises = is_png,
    .open = picture_open,
    .decode = png_decode,
    .first_size = png_file_size,
    .write = picture_write,
    .encode = png_encode,
    .depth_for = png_depth,
};
