// PNG through libspng, which checks every checksum; stb_image takes damaged files for whole ones.
#include "formats.h"

#include <spng.h>
#include <stdlib.h>

enum { SIGNATURE_SIZE = 8, CHUNK_FRAME = 12 };

static void free_context(void *context) {
    spng_ctx_free(context);
}

static spng_ctx *new_context(Arena *arena, int flags) {
    spng_ctx *context = spng_ctx_new(flags);
    if (!context)
        fail(STATUS_RUN, NOWHERE, "libspng could not start");
    arena_defer(arena, free_context, context);
    return context;
}

static void check_decoding(int error, const Blame *blame) {
    if (error)
        refuse(blame->span, "%s is not a whole PNG: %s", blame->origin, spng_strerror(error));
}

Picture png_decode(Arena *arena, Blob file, const Blame *blame) {
    spng_ctx *context = new_context(arena, 0);
    struct spng_ihdr header = {0};
    struct spng_trns transparency;
    check_decoding(spng_set_crc_action(context, SPNG_CRC_ERROR, SPNG_CRC_ERROR), blame);
    check_decoding(spng_set_png_buffer(context, file.data, file.size), blame);
    check_decoding(spng_get_ihdr(context, &header), blame);
    picture_check_size(header.width, header.height, blame);
    bool deep = header.bit_depth == 16;
    Picture picture = {header.width, header.height, 4, deep ? SCALAR_U16 : SCALAR_U8, deep ? UINT16_MAX : UINT8_MAX, NULL};
    int format = deep ? SPNG_FMT_RGBA16 : SPNG_FMT_RGBA8;
    int lookup = spng_get_trns(context, &transparency);
    check_decoding(lookup == SPNG_ECHUNKAVAIL ? 0 : lookup, blame);
    if (header.color_type == SPNG_COLOR_TYPE_GRAYSCALE && header.bit_depth >= 8 && lookup == SPNG_ECHUNKAVAIL) {
        format = SPNG_FMT_PNG;
        picture.channels = 1;
    }
    size_t size = 0;
    check_decoding(spng_decoded_image_size(context, format, &size), blame);
    uint8_t *pixels = arena_alloc(arena, size);
    check_decoding(spng_decode_image(context, pixels, size, format, SPNG_DECODE_TRNS), blame);
    // The last checksum of the pixels comes after them.
    check_decoding(spng_decode_chunks(context), blame);
    picture.pixels = pixels;
    return picture;
}

size_t png_file_size(Blob start) {
    for (size_t position = SIGNATURE_SIZE; position + CHUNK_FRAME <= start.size;) {
        const uint8_t *chunk = start.data + position;
        position += CHUNK_FRAME + ((size_t)chunk[0] << 24 | (size_t)chunk[1] << 16 | (size_t)chunk[2] << 8 | chunk[3]);
        if (memcmp(chunk + 4, "IEND", 4) == 0)
            return position <= start.size ? position : 0;
    }
    return 0;
}

static void check_encoding(int error) {
    if (error)
        fail(STATUS_RUN, NOWHERE, "cannot make a PNG: %s", spng_strerror(error));
}

void png_encode(Arena *arena, Sink *sink, const Picture *picture) {
    static const uint8_t colour_types[] = {0, SPNG_COLOR_TYPE_GRAYSCALE, 0, SPNG_COLOR_TYPE_TRUECOLOR, SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
    uint8_t sample_size = leaf_of(picture->scalar).size;
    struct spng_ihdr header = {.width = (uint32_t)picture->width, .height = (uint32_t)picture->height,
                               .bit_depth = (uint8_t)(8 * sample_size), .color_type = colour_types[picture->channels]};
    spng_ctx *context = new_context(arena, SPNG_CTX_ENCODER);
    check_encoding(spng_set_option(context, SPNG_ENCODE_TO_BUFFER, 1));
    check_encoding(spng_set_ihdr(context, &header));
    // The defaults take several times as long, for a slightly smaller file.
    check_encoding(spng_set_option(context, SPNG_IMG_COMPRESSION_LEVEL, 1));
    check_encoding(spng_set_option(context, SPNG_FILTER_CHOICE, SPNG_FILTER_CHOICE_UP));
    size_t size = picture->width * picture->height * picture->channels * sample_size;
    check_encoding(spng_encode_image(context, picture->pixels, size, SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE));
    int error = 0;
    void *file = spng_get_png_buffer(context, &size, &error);
    arena_defer(arena, free, file);
    check_encoding(error);
    sink_write(sink, file, size);
}
