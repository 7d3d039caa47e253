// OpenEXR, through OpenEXRCore.
#include "internal.h"
#include "vkrun/library.h"
#include "vkrun/thread.h"

#include <libdeflate.h>
#include <openexr.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static Library openexr = {LIBOPENEXRCORE_NAME, "EXR", NULL};
#define EXR(name) LIBRARY_FUNCTION(openexr, name)

enum { PIXELS_A_THREAD = 1 << 17, ZIP_ROWS = 16 };

// The library says more of a failure to its handler than in its result.
static _Thread_local char last_error[200];

static void keep_error(exr_const_context_t context, exr_result_t code, const char *message) {
    (void)context;
    (void)code;
    if (!*last_error)
        snprintf(last_error, sizeof last_error, "%s", message);
}

static void check(exr_result_t result, const Blame *blame) {
    char cause[sizeof last_error];
    snprintf(cause, sizeof cause, "%s",
             *last_error || !result ? last_error : EXR(exr_get_default_error_message)(result));
    *last_error = '\0';
    if (result && blame)
        refuse(blame->span, "%s cannot be read as EXR: %s", blame->origin, cause);
    if (result)
        fail(STATUS_RUN, NOWHERE, "cannot make an EXR picture: %s", cause);
}

static void finish(void *context) {
    EXR(exr_finish)(context);
}

// ---- Reading

typedef struct {
    exr_context_t context;
    Blob file;
    const Blame *blame;
    Picture picture;
    exr_pixel_type_t type;
    int channels[4];       // the file's channel for each of the picture's, or -1
    int32_t top;           // the first row's number
    uint32_t across, down; // the size of a chunk
    bool is_tiled;
} Reader;

static int64_t read_bytes(exr_const_context_t context, void *reader, void *into, uint64_t size,
                          uint64_t offset, exr_stream_error_func_ptr_t report) {
    (void)context;
    (void)report;
    Blob file = ((const Reader *)reader)->file;
    size = offset < file.size ? MIN(size, file.size - offset) : 0;
    if (size)
        memcpy(into, file.data + offset, size);
    return (int64_t)size;
}

static int64_t file_size(exr_const_context_t context, void *reader) {
    (void)context;
    return (int64_t)((const Reader *)reader)->file.size;
}

static int channel_named(Arena *arena, const exr_attr_chlist_t *list, const char *layer, char letter) {
    const char *name = arena_printf(arena, "%s%c", layer, letter);
    for (int index = 0; index < list->num_channels; index++)
        if (strcasecmp(list->entries[index].name.str, name) == 0)
            return index;
    return -1;
}

// What comes before the last dot of every channel's name, if that is the same for all.
static const char *only_layer(Arena *arena, const exr_attr_chlist_t *list) {
    const char *first = list->entries->name.str;
    const char *dot = strrchr(first, '.');
    const char *layer = arena_copy(arena, first, dot ? (size_t)(dot + 1 - first) : 0);
    for (int index = 0; index < list->num_channels; index++)
        if (!starts_with(list->entries[index].name.str, layer))
            return "";
    return layer;
}

// Colour, else grey, else the only channel, whatever its name.
static void choose_channels(Arena *arena, Reader *reader, const exr_attr_chlist_t *list) {
    const char *layer = only_layer(arena, list);
    int *chosen = reader->channels;
    for (int channel = 0; channel < 4; channel++)
        chosen[channel] = channel_named(arena, list, layer, "RGBA"[channel]);
    reader->picture.channels = 4;
    if (list->num_channels > 1 && (chosen[0] >= 0 || chosen[1] >= 0 || chosen[2] >= 0))
        return;
    chosen[0] = list->num_channels == 1 ? 0 : channel_named(arena, list, layer, 'Y');
    chosen[1] = list->num_channels == 1 ? -1 : chosen[3];
    reader->picture.channels = chosen[1] < 0 ? 1 : 2;
    if (chosen[0] >= 0 && (uint64_t)list->num_channels == reader->picture.channels)
        return;
    Text *names = text_new(arena);
    for (int index = 0; index < MIN(list->num_channels, 12); index++)
        text_printf(names, "%s%s", index ? ", " : "", list->entries[index].name.str);
    refuse(reader->blame->span,
           "%s has the channels %s; vkrun reads R, G, B and A, or Y and A, or a single one",
           reader->blame->origin, text_string(names));
}

static void choose_type(Reader *reader, const exr_attr_chlist_t *list) {
    unsigned types = 0;
    for (uint64_t channel = 0; channel < reader->picture.channels; channel++) {
        if (reader->channels[channel] < 0)
            continue;
        const exr_attr_chlist_entry_t *entry = &list->entries[reader->channels[channel]];
        if (entry->x_sampling != 1 || entry->y_sampling != 1)
            refuse(reader->blame->span, "%s has subsampled channels, which vkrun does not read",
                   reader->blame->origin);
        types |= 1U << entry->pixel_type;
        reader->type = entry->pixel_type;
    }
    reader->type = __builtin_popcount(types) > 1 ? EXR_PIXEL_FLOAT : reader->type;
    reader->picture.scalar = reader->type == EXR_PIXEL_HALF ? SCALAR_F16 : SCALAR_F32;
    reader->picture.scalar = reader->type == EXR_PIXEL_UINT ? SCALAR_U32 : reader->picture.scalar;
}

static void read_geometry(Reader *reader) {
    exr_storage_t storage = EXR_STORAGE_SCANLINE;
    exr_attr_box2i_t window = {0};
    check(EXR(exr_get_storage)(reader->context, 0, &storage), reader->blame);
    if (storage != EXR_STORAGE_SCANLINE && storage != EXR_STORAGE_TILED)
        refuse(reader->blame->span, "%s is a deep picture, which vkrun does not read", reader->blame->origin);
    check(EXR(exr_get_data_window)(reader->context, 0, &window), reader->blame);
    reader->picture.width = (uint64_t)((int64_t)window.max.x - window.min.x + 1);
    reader->picture.height = (uint64_t)((int64_t)window.max.y - window.min.y + 1);
    picture_check_size(reader->picture.width, reader->picture.height, reader->blame);
    reader->top = window.min.y;
    reader->is_tiled = storage == EXR_STORAGE_TILED;
    reader->across = (uint32_t)reader->picture.width;
    check(reader->is_tiled
              ? EXR(exr_get_tile_descriptor)(reader->context, 0, &reader->across, &reader->down, NULL, NULL)
              : EXR(exr_get_scanlines_per_chunk)(reader->context, 0, (int32_t *)&reader->down),
          reader->blame);
    check((int32_t)reader->across > 0 && (int32_t)reader->down > 0 ? EXR_ERR_SUCCESS
                                                                   : EXR_ERR_FILE_BAD_HEADER,
          reader->blame);
}

static void destroy_decoder(void *decoder) {
    EXR(exr_decoding_destroy)(((exr_decode_pipeline_t *)decoder)->context, decoder);
}

typedef struct {
    const Reader *reader;
    uint64_t first, count;
} Chunks;

// EXR's ZIP deflates the even bytes and then the odd ones, each as its difference from the last. The
// library's own way uses zlib, which takes three times as long. The result goes back to it, so this must not
// fail.
static exr_result_t inflate_chunk(exr_decode_pipeline_t *decoder) {
    size_t size = decoder->chunk.unpacked_size;
    uint8_t *bytes = decoder->unpacked_buffer;
    if (decoder->chunk.packed_size == size) {
        memmove(bytes, decoder->packed_buffer, size);
        return EXR_ERR_SUCCESS;
    }
    uint8_t *differences = malloc(size);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool is_whole =
        differences && decompressor && size % 2 == 0 &&
        libdeflate_zlib_decompress(decompressor, decoder->packed_buffer, decoder->chunk.packed_size,
                                   differences, size, NULL) == LIBDEFLATE_SUCCESS;
    uint8_t last = 128;
    for (size_t half = 0; is_whole && half < 2; half++)
        for (size_t pair = 0; pair < size / 2; pair++)
            bytes[2 * pair + half] = last = (uint8_t)(last + (differences[half * (size / 2) + pair] ^ 128));
    libdeflate_free_decompressor(decompressor);
    free(differences);
    return is_whole ? EXR_ERR_SUCCESS : EXR_ERR_CORRUPT_CHUNK;
}

static void read_chunk(const Reader *reader, uint64_t index, exr_decode_pipeline_t *decoder) {
    const Picture *picture = &reader->picture;
    uint64_t columns = ceil_div(picture->width, reader->across);
    uint64_t left = index % columns * reader->across;
    uint64_t top = index / columns * reader->down;
    exr_chunk_info_t chunk;
    check(reader->is_tiled
              ? EXR(exr_read_tile_chunk_info)(reader->context, 0, (int)(index % columns),
                                              (int)(index / columns), 0, 0, &chunk)
              : EXR(exr_read_scanline_chunk_info)(reader->context, 0, reader->top + (int)top, &chunk),
          reader->blame);
    if (left + (uint64_t)chunk.width > picture->width || top + (uint64_t)chunk.height > picture->height)
        check(EXR_ERR_BAD_CHUNK_LEADER, reader->blame);
    // Writers disagree on the order of such a chunk's bytes.
    if ((chunk.compression == EXR_COMPRESSION_B44 || chunk.compression == EXR_COMPRESSION_B44A) &&
        chunk.packed_size == chunk.unpacked_size)
        refuse(reader->blame->span,
               "%s has a part that B44 did not shrink, which could be read in two ways; save it with ZIP",
               reader->blame->origin);
    check((decoder->channels ? EXR(exr_decoding_update) : EXR(exr_decoding_initialize))(reader->context, 0,
                                                                                        &chunk, decoder),
          reader->blame);
    uint64_t size = leaf_of(picture->scalar).size;
    for (int position = 0; position < decoder->channel_count; position++) {
        exr_coding_channel_info_t *channel = &decoder->channels[position];
        channel->user_data_type = (uint16_t)reader->type;
        channel->user_bytes_per_element = (int16_t)size;
        channel->user_pixel_stride = (int32_t)(picture->channels * size);
        channel->user_line_stride = (int32_t)(picture->width * picture->channels * size);
        channel->decode_to_ptr = NULL;
        for (uint64_t target = 0; target < picture->channels; target++)
            if (reader->channels[target] == position)
                channel->decode_to_ptr = (uint8_t *)picture->pixels +
                                         ((top * picture->width + left) * picture->channels + target) * size;
    }
    check(EXR(exr_decoding_choose_default_routines)(reader->context, 0, decoder), reader->blame);
    if (chunk.compression == EXR_COMPRESSION_ZIP || chunk.compression == EXR_COMPRESSION_ZIPS)
        decoder->decompress_fn = inflate_chunk;
    check(EXR(exr_decoding_run)(reader->context, 0, decoder), reader->blame);
}

static void read_chunks_in(Arena *scratch, void *context) {
    const Chunks *chunks = context;
    exr_decode_pipeline_t *decoder = NEW(scratch, exr_decode_pipeline_t);
    decoder->context = chunks->reader->context;
    arena_defer(scratch, destroy_decoder, decoder);
    for (uint64_t index = chunks->first; index < chunks->first + chunks->count; index++)
        read_chunk(chunks->reader, index, decoder);
}

static void read_chunks(void *reader, uint64_t first, uint64_t count) {
    with_scratch(read_chunks_in, &(Chunks){reader, first, count});
}

static Picture exr_decode(Arena *arena, Blob file, const Blame *blame) {
    Reader *reader = NEW(arena, Reader);
    *reader = (Reader){.file = file, .blame = blame, .picture.white = 1};
    exr_context_initializer_t options = EXR_DEFAULT_CONTEXT_INITIALIZER;
    options.error_handler_fn = keep_error;
    options.user_data = reader;
    options.read_fn = read_bytes;
    options.size_fn = file_size;
    check(EXR(exr_start_read)(&reader->context, blame->origin, &options), blame);
    arena_defer(arena, finish, (void *)&reader->context);
    read_geometry(reader);
    const exr_attr_chlist_t *list = NULL;
    check(EXR(exr_get_channels)(reader->context, 0, &list), blame);
    check(list->num_channels ? EXR_ERR_SUCCESS : EXR_ERR_FILE_BAD_HEADER, blame);
    choose_channels(arena, reader, list);
    choose_type(reader, list);
    Picture *picture = &reader->picture;
    Leaf leaf = leaf_of(picture->scalar);
    uint8_t *pixels = arena_alloc(arena, picture->width * picture->height * picture->channels * leaf.size);
    picture->pixels = pixels;
    parallel_for(ceil_div(picture->width, reader->across) * ceil_div(picture->height, reader->down),
                 ceil_div(PIXELS_A_THREAD, (uint64_t)reader->across * reader->down), read_chunks, reader);
    uint32_t opaque = 0;
    leaf_store(leaf, number_integer(1), (uint8_t *)&opaque);
    for (uint64_t pixel = 0;
         picture->channels == 4 && reader->channels[3] < 0 && pixel < picture->width * picture->height;
         pixel++)
        memcpy(pixels + (4 * pixel + 3) * leaf.size, &opaque, leaf.size);
    return *picture;
}

// ---- Writing

typedef struct {
    const Picture *picture;
    uint64_t row_size;
    uint8_t *chunks; // each in the place of its rows
    size_t *sizes;
    uint64_t index; // in a thread's own copy, the chunk in hand
} Writer;

// A row holds its channels one after another, in the order of their names: A, B, G, R.
static void gather_rows(const Picture *picture, uint64_t top, uint64_t rows, uint8_t *into) {
    size_t size = leaf_of(picture->scalar).size;
    for (uint64_t y = top; y < top + rows; y++)
        for (uint64_t channel = picture->channels; channel-- > 0;)
            for (uint64_t x = 0; x < picture->width; x++, into += size) {
                const uint8_t *sample =
                    picture->pixels + ((y * picture->width + x) * picture->channels + channel) * size;
                size == 2 ? memcpy(into, sample, 2) : memcpy(into, sample, 4);
            }
}

// The reverse of inflate_chunk. The library would compress with zlib, on one thread. A chunk that does not
// shrink is stored as it is.
static void compress_chunk(Arena *scratch, void *context) {
    const Writer *writer = context;
    uint64_t index = writer->index;
    uint64_t rows = MIN(ZIP_ROWS, writer->picture->height - index * ZIP_ROWS);
    size_t size = rows * writer->row_size;
    uint8_t *chunk = writer->chunks + index * ZIP_ROWS * writer->row_size;
    uint8_t *differences = arena_alloc(scratch, size);
    gather_rows(writer->picture, index * ZIP_ROWS, rows, chunk);
    for (size_t pair = 1; pair < size / 2; pair++) {
        differences[pair] = (uint8_t)(chunk[2 * pair] - chunk[2 * pair - 2] + 128);
        differences[size / 2 + pair] = (uint8_t)(chunk[2 * pair + 1] - chunk[2 * pair - 1] + 128);
    }
    differences[0] = chunk[0];
    differences[size / 2] = (uint8_t)(chunk[1] - chunk[size - 2] + 128);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    size_t packed = compressor ? libdeflate_zlib_compress(compressor, differences, size, chunk, size - 1) : 0;
    libdeflate_free_compressor(compressor);
    if (!packed)
        gather_rows(writer->picture, index * ZIP_ROWS, rows, chunk);
    writer->sizes[index] = packed ? packed : size;
}

static void compress_chunks(void *shared, uint64_t first, uint64_t count) {
    Writer writer = *(const Writer *)shared;
    for (writer.index = first; writer.index < first + count; writer.index++)
        with_scratch(compress_chunk, &writer);
}

// The text has room for the whole file, so that this cannot fail inside the library.
static int64_t write_bytes(exr_const_context_t context, void *text, const void *bytes, uint64_t size,
                           uint64_t offset, exr_stream_error_func_ptr_t report) {
    (void)context;
    (void)report;
    Text *file = text;
    if (offset + size > file->capacity)
        return -1;
    memcpy(file->data + offset, bytes, size);
    file->size = MAX(file->size, offset + size);
    return (int64_t)size;
}

static void write_header(exr_context_t context, const Picture *picture) {
    int part = 0;
    exr_pixel_type_t type = picture->scalar == SCALAR_F16 ? EXR_PIXEL_HALF : EXR_PIXEL_FLOAT;
    check(EXR(exr_add_part)(context, NULL, EXR_STORAGE_SCANLINE, &part), NULL);
    check(EXR(exr_initialize_required_attr_simple)(context, part, (int32_t)picture->width,
                                                   (int32_t)picture->height, EXR_COMPRESSION_ZIP),
          NULL);
    for (uint64_t channel = 0; channel < picture->channels; channel++)
        check(EXR(exr_add_channel)(
                  context, part, picture->channels == 1 ? "Y" : WORDS("R", "G", "B", "A")[channel],
                  picture->scalar == SCALAR_U32 ? EXR_PIXEL_UINT : type, EXR_PERCEPTUALLY_LOGARITHMIC, 1, 1),
              NULL);
    check(EXR(exr_write_header)(context), NULL);
}

static void exr_encode(Arena *arena, Sink *sink, const Picture *picture) {
    enum { CHUNK_FRAME = 16, LONGEST_HEADER = 4096 };
    uint64_t count = ceil_div(picture->height, ZIP_ROWS);
    Writer writer = {picture, picture->width * picture->channels * leaf_of(picture->scalar).size, NULL,
                     NEW_ARRAY(arena, size_t, count), 0};
    writer.chunks = arena_alloc(arena, picture->height * writer.row_size);
    parallel_for(count, ceil_div(PIXELS_A_THREAD, ZIP_ROWS * picture->width), compress_chunks, &writer);
    Text *file = text_new(arena);
    text_reserve(file, LONGEST_HEADER + count * CHUNK_FRAME + picture->height * writer.row_size);
    exr_context_initializer_t options = EXR_DEFAULT_CONTEXT_INITIALIZER;
    options.error_handler_fn = keep_error;
    options.user_data = file;
    options.write_fn = write_bytes;
    exr_context_t *context = NEW(arena, exr_context_t);
    check(EXR(exr_start_write)(context, "output", EXR_WRITE_FILE_DIRECTLY, &options), NULL);
    arena_defer(arena, finish, (void *)context);
    write_header(*context, picture);
    for (uint64_t index = 0; index < count; index++)
        check(EXR(exr_write_scanline_chunk)(*context, 0, (int)(index * ZIP_ROWS),
                                            writer.chunks + index * ZIP_ROWS * writer.row_size,
                                            writer.sizes[index]),
              NULL);
    check(EXR(exr_finish)(context), NULL);
    sink_write(sink, file->data, file->size);
}

static Scalar exr_depth(Leaf leaf) {
    return (leaf.scalar == SCALAR_F16 || leaf.scalar == SCALAR_U32) && !leaf.normalized ? leaf.scalar
                                                                                        : SCALAR_F32;
}

static bool is_exr(Blob start) {
    return blob_starts_with(start, "\x76\x2F\x31\x01");
}

const FileFormat format_exr = {
    .names = {"exr"},
    .kind = SOURCE_PICTURE,
    .recognises = is_exr,
    .open = picture_open,
    .decode = exr_decode,
    .write = picture_write,
    .encode = exr_encode,
    .depth_for = exr_depth,
};
