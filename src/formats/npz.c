// NumPy's npz: a zip archive of npy files. libzip knows the archive, and libdeflate, being several times
// faster than the zlib under libzip, unpacks and checks the one member that is wanted.
#include "internal.h"
#include "vkrun/library.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <zip.h>

static Library libzip = {LIBZIP_NAME, "npz", NULL};
#define ZIP(name) LIBRARY_FUNCTION(libzip, name)

// Deflate gives at most so many bytes for one.
enum { HIGHEST_RATIO = 1032 };
#define PIECE_SIZE (8 * MIB)
static const char suffix[] = ".npy";

typedef struct {
    zip_source_t *bytes;
    zip_t *zip; // null once it is closed
    zip_file_t *member;
} Archive;

static void discard(void *argument) {
    const Archive *archive = argument;
    if (archive->member)
        ZIP(zip_fclose)(archive->member);
    if (archive->zip)
        ZIP(zip_discard)(archive->zip);
    ZIP(zip_source_free)(archive->bytes);
}

// When libzip 1.7 changes an archive, it frees the old bytes even if they are not its own. So it gets a copy.
static void *copy_for_libzip(Blob file) {
    void *copy = malloc(file.size);
    if (!copy)
        fail(STATUS_DEVICE, NOWHERE, "there is no memory for a copy of an npz file of %zu bytes", file.size);
    return memcpy(copy, file.data, file.size);
}

static Archive *open_archive(Arena *arena, Blob file, bool will_change, const Blame *blame) {
    Archive *archive = NEW(arena, Archive);
    zip_error_t error;
    ZIP(zip_error_init)(&error);
    arena_defer(arena, discard, archive);
    bool is_copied = will_change && file.size;
    archive->bytes = ZIP(zip_source_buffer_create)(is_copied ? copy_for_libzip(file) : file.data, file.size,
                                                   is_copied, &error);
    archive->zip = archive->bytes ? ZIP(zip_open_from_source)(archive->bytes, 0, &error) : NULL;
    if (!archive->zip) {
        const char *cause = arena_strdup(arena, ZIP(zip_error_strerror)(&error));
        ZIP(zip_error_fini)(&error);
        refuse(blame->span, "%s is not a whole npz file: %s", blame->origin, cause);
    }
    ZIP(zip_source_keep)(archive->bytes);
    return archive;
}

static _Noreturn void refuse_member(const Source *source, const char *cause) {
    refuse(source->span, "%s is damaged: %s", source->label, cause);
}

static uint8_t *read_stored(Arena *arena, Archive *archive, const zip_stat_t *status, const Source *source) {
    archive->member = ZIP(zip_fopen_index)(archive->zip, status->index, ZIP_FL_COMPRESSED);
    if (!archive->member)
        refuse_member(source, ZIP(zip_strerror)(archive->zip));
    uint8_t *stored = arena_alloc(arena, status->comp_size);
    for (uint64_t done = 0; done < status->comp_size; done += PIECE_SIZE) {
        uint64_t size = MIN(PIECE_SIZE, status->comp_size - done);
        if (ZIP(zip_fread)(archive->member, stored + done, size) != (zip_int64_t)size)
            refuse_member(source, "it is cut short");
        blob_release(source->blob);
    }
    return stored;
}

static Blob read_member(Arena *arena, Archive *archive, uint64_t index, const Source *source) {
    zip_stat_t status;
    if (ZIP(zip_stat_index)(archive->zip, index, 0, &status) != 0)
        refuse_member(source, ZIP(zip_strerror)(archive->zip));
    bool is_deflated = status.comp_method == ZIP_CM_DEFLATE;
    if ((!is_deflated && status.comp_method != ZIP_CM_STORE) || status.encryption_method != ZIP_EM_NONE)
        refuse(source->span, "%s is encrypted, or compressed in a way that NumPy does not use",
               source->label);
    if (status.comp_size > source->blob.size || status.size == 0 ||
        status.size > status.comp_size * (is_deflated ? HIGHEST_RATIO : 1))
        refuse_member(source, "its size cannot be right");
    Arena *scratch = arena_new(arena);
    const uint8_t *stored = read_stored(is_deflated ? scratch : arena, archive, &status, source);
    Blob member = {.data = stored, .size = status.size};
    if (is_deflated) {
        uint8_t *inflated = arena_alloc(arena, status.size);
        struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
        bool is_whole =
            decompressor && libdeflate_deflate_decompress(decompressor, stored, status.comp_size, inflated,
                                                          status.size, NULL) == LIBDEFLATE_SUCCESS;
        libdeflate_free_decompressor(decompressor);
        if (!is_whole)
            refuse_member(source, "it cannot be unpacked");
        member.data = inflated;
    }
    arena_reset(scratch);
    if (libdeflate_crc32(0, member.data, member.size) != status.crc)
        refuse_member(source, "its checksum is wrong");
    return member;
}

static void open_npz(Arena *arena, Source *source, const Blame *blame) {
    Archive *archive = open_archive(arena, source->blob, false, blame);
    Strings names = {0};
    LIST(uint64_t) indices = {0};
    uint64_t members = (uint64_t)ZIP(zip_get_num_entries)(archive->zip, 0);
    for (uint64_t index = 0; index < members; index++) {
        const char *name = ZIP(zip_get_name)(archive->zip, index, 0);
        if (name && same_string(path_extension(name), suffix + 1)) {
            *APPEND(arena, names) = arena_copy(arena, name, strlen(name) - strlen(suffix));
            *APPEND(arena, indices) = index;
        }
    }
    if (!indices.count)
        refuse(source->span,
               "%s is a zip archive with no npy files in it; save a spreadsheet as CSV, and PyTorch's "
               "tensors as safetensors",
               source->label);
    source->blob =
        read_member(arena, archive, indices.items[tensor_choose(arena, source, &names, blame)], source);
    format_npy.open(arena, source, &(Blame){source->label, blame->name, blame->span});
}

static void check_writing(bool succeeded, const Archive *archive) {
    if (!succeeded)
        fail(STATUS_RUN, NOWHERE, "cannot make an npz file: %s",
             archive->zip ? ZIP(zip_strerror)(archive->zip) : "it cannot be read back");
}

// It is stored as numpy.savez stores it, and dated 1980-01-01, so that equal values give equal files.
static void add_member(Arena *arena, Archive *archive, const Tensor *tensor) {
    enum { FIRST_DAY = 1 << 5 | 1 };
    Blob header = npy_header(arena, tensor->layout);
    Blob values = packed_values(arena, tensor->layout, tensor->bytes);
    const char *name = arena_printf(arena, "%s%s", tensor_name(tensor), suffix);
    zip_buffer_fragment_t parts[] = {{(uint8_t *)header.data, header.size},
                                     {(uint8_t *)values.data, values.size}};
    zip_source_t *content = ZIP(zip_source_buffer_fragment)(archive->zip, parts, COUNT_OF(parts), 0);
    zip_int64_t index = content ? ZIP(zip_file_add)(archive->zip, name, content, ZIP_FL_OVERWRITE) : -1;
    if (index < 0)
        ZIP(zip_source_free)(content);
    check_writing(index >= 0 &&
                      ZIP(zip_set_file_compression)(archive->zip, (uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
                      ZIP(zip_file_set_dostime)(archive->zip, (uint64_t)index, 0, FIRST_DAY, 0) == 0,
                  archive);
}

// libzip seeks in what it writes, so the archive is made in memory.
static void write_npz(Arena *arena, Sink *sink, const Tensor *tensors, size_t count, Blob old) {
    Archive *archive =
        open_archive(arena, old, true, &(Blame){tensors->destination.path, NULL, tensors->destination.span});
    for (size_t index = 0; index < count; index++)
        add_member(arena, archive, &tensors[index]);
    check_writing(ZIP(zip_close)(archive->zip) == 0, archive);
    archive->zip = NULL;
    check_writing(ZIP(zip_source_open)(archive->bytes) == 0, archive);
    uint8_t *piece = arena_alloc(arena, MIB);
    for (zip_int64_t size = 0; (size = ZIP(zip_source_read)(archive->bytes, piece, MIB));) {
        check_writing(size > 0, archive);
        sink_write(sink, piece, (size_t)size);
    }
}

static bool is_npz(Blob start) {
    return blob_starts_with(start, "PK\3\4");
}

const FileFormat format_npz = {
    .names = {"npz"},
    .kind = SOURCE_TENSOR,
    .recognises = is_npz,
    .open = open_npz,
    .write = write_only_tensor,
    .write_tensors = write_npz,
    .holds_several = true,
};
