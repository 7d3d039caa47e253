// Files that are not what they are read as. Their bytes, taken for values, would be nonsense.
#include "internal.h"

enum { BYTES_LOOKED_AT = 1024 };

#define SIGNATURE(bytes) bytes, sizeof(bytes) - 1
static const char unpack[] = "unpack it first";
static const char as_array[] = "save the values as npy or CSV";
static const char as_picture[] = "convert it to PNG";
static const char as_text[] = "save it as UTF-8";

static const struct {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *what, *cure;
} signatures[] = {
    {0, SIGNATURE("\x1F\x8B\x08"), "compressed with gzip", unpack},
    {0, SIGNATURE("\x28\xB5\x2F\xFD"), "compressed with zstd", unpack},
    {0,
     SIGNATURE("\xFD"
               "7zXZ"),
     "compressed with xz", unpack},
    {4, SIGNATURE("1AY&SY"), "compressed with bzip2", unpack},
    {0, SIGNATURE("\x04\x22\x4D\x18"), "compressed with LZ4", unpack},
    {0, SIGNATURE("7z\xBC\xAF"), "a 7z archive", unpack},
    {257, SIGNATURE("ustar"), "a tar archive", unpack},
    {0, SIGNATURE("\xD0\xCF\x11\xE0"), "an Office document", as_array},
    {0, SIGNATURE("\x89HDF"), "an HDF5 file", as_array},
    {0, SIGNATURE("CDF\x01"), "a NetCDF file", as_array},
    {0, SIGNATURE("CDF\x02"), "a NetCDF file", as_array},
    {0, SIGNATURE("MATLAB "), "a MATLAB file", as_array},
    {0, SIGNATURE("PAR1"), "a Parquet file", as_array},
    {0, SIGNATURE("ARROW1"), "an Arrow file", as_array},
    {0, SIGNATURE("SQLite format"), "an SQLite database", as_array},
    {0, SIGNATURE("\x80\x04\x95"), "a Python pickle", as_array},
    {0, SIGNATURE("\x80\x05\x95"), "a Python pickle", as_array},
    {8, SIGNATURE("WAVE"), "a WAV file", as_array},
    {0, SIGNATURE("fLaC"), "a FLAC file", as_array},
    {0, SIGNATURE("OggS"), "an Ogg file", as_array},
    {0, SIGNATURE("glTF"), "a glTF model", as_array},
    {0, SIGNATURE("%PDF-"), "a PDF document", as_array},
    {0,
     SIGNATURE("\x7F"
               "ELF"),
     "a program", as_array},
    {0, SIGNATURE("\x03\x02\x23\x07"), "a SPIR-V module", "it belongs under \"shader\""},
    {0, SIGNATURE("GIF8"), "a GIF picture", as_picture},
    {0, SIGNATURE("II*\0"), "a TIFF picture", as_picture},
    {0, SIGNATURE("MM\0*"), "a TIFF picture", as_picture},
    {8, SIGNATURE("WEBP"), "a WebP picture", as_picture},
    {4, SIGNATURE("ftyp"), "an AVIF, HEIF or MP4 file", as_picture},
    {4, SIGNATURE("JXL "), "a JPEG XL picture", as_picture},
    {0, SIGNATURE("8BPS"), "a Photoshop picture", as_picture},
    {0, SIGNATURE("qoif"), "a QOI picture", as_picture},
    {0, SIGNATURE("P4\n"), "a PBM picture", as_picture},
    {0, SIGNATURE("P7\n"), "a PAM picture", as_picture},
    {0, SIGNATURE("PF\n"), "a PFM picture", as_array},
    {0, SIGNATURE("Pf\n"), "a PFM picture", as_array},
    {0, SIGNATURE("\xABKTX 11"), "a texture in KTX 1", "convert it to KTX2"},
    {0, SIGNATURE("\xFF\xFE"), "text in UTF-16 or UTF-32", as_text},
    {0, SIGNATURE("\xFE\xFF"), "text in UTF-16", as_text},
};

// A title may start like any of them, but has no control characters after it.
static bool is_binary(Blob start) {
    for (size_t index = 0; index < MIN(start.size, BYTES_LOOKED_AT); index++)
        if (start.data[index] < ' ' && !is_space((char)start.data[index]) && start.data[index] != '\x1A')
            return true;
    return false;
}

void refuse_other_format(const FileFormat *format, Blob start, const Blame *blame) {
    if (blob_starts_with(start, "version https://git-lfs"))
        refuse(blame->span, "%s is only Git LFS's pointer to a file; run git lfs pull", blame->origin);
    if (!is_binary(start) || (format->recognises && format->recognises(start)))
        return;
    const FileFormat *recognised = format_recognise(start);
    if (recognised->decode && format->decode)
        return;
    if (!recognised->is_text)
        refuse(blame->span, "%s is read as %s, but holds %s%s; put %s: before its name", blame->origin,
               format_name(format), format_name(recognised),
               recognised == &format_npz ? " or is another zip archive" : "", format_name(recognised));
    for (size_t index = 0; index < COUNT_OF(signatures); index++) {
        size_t offset = signatures[index].offset;
        if (start.size >= offset + signatures[index].size &&
            memcmp(start.data + offset, signatures[index].bytes, signatures[index].size) == 0)
            refuse(blame->span, "%s is %s; %s", blame->origin, signatures[index].what,
                   signatures[index].cure);
    }
}
