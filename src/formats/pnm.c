// PGM and PPM. stb_image ignores their maximum value and the byte order of 16-bit samples.
#include "internal.h"

typedef struct {
    Blob file;
    size_t position;
} Scanner;

// Stops at the character that ends the line.
static size_t skip_comment(Blob file, size_t at) {
    if (at < file.size && file.data[at] == '#')
        while (at < file.size && file.data[at] != '\n' && file.data[at] != '\r')
            at++;
    return at;
}

// False at the end of the input, where a number may still be growing.
static bool scan_number(Scanner *scanner, uint64_t *number) {
    const char *text = (const char *)scanner->file.data;
    size_t size = scanner->file.size;
    size_t at = scanner->position;
    while ((at = skip_comment(scanner->file, at)) < size && is_space(text[at]))
        at++;
    size_t start = at;
    for (*number = 0; at < size && is_digit(text[at]); at++)
        *number = saturating_add(saturating_mul(*number, 10), (uint64_t)(text[at] - '0'));
    scanner->position = at;
    return at > start;
}

static _Noreturn void refuse_pnm(const Blame *blame, const char *cause) {
    refuse(blame->span, "%s is not a whole PGM or PPM picture: %s", blame->origin, cause);
}

// False if the input ends inside the header.
static bool scan_header(Scanner *scanner, Picture *picture, const Blame *blame) {
    const uint8_t *start = scanner->file.data;
    if (scanner->file.size < 2)
        return false;
    if (start[0] != 'P' || !start[1] || !strchr("2356", start[1]))
        refuse_pnm(blame, "it does not start with P2, P3, P5 or P6");
    scanner->position = 2;
    uint64_t white = 0;
    bool scanned = scan_number(scanner, &picture->width) && scan_number(scanner, &picture->height) &&
                   scan_number(scanner, &white);
    scanner->position = skip_comment(scanner->file, scanner->position);
    if (scanner->position == scanner->file.size)
        return false;
    if (!scanned || white == 0 || white > UINT16_MAX || !is_space((char)start[scanner->position++]))
        refuse_pnm(blame, "its header is damaged");
    // One character ends the header. But where its other lines end in CRLF, so does the last.
    if (start[scanner->position - 1] == '\r' && scanner->position < scanner->file.size &&
        start[scanner->position] == '\n' && memmem(start, scanner->position, "\r\n", 2))
        scanner->position++;
    picture_check_size(picture->width, picture->height, blame);
    picture->channels = start[1] == '2' || start[1] == '5' ? 1 : 3;
    picture->scalar = white > UINT8_MAX ? SCALAR_U16 : SCALAR_U8;
    picture->white = (double)white;
    return true;
}

static size_t pixel_bytes(const Picture *picture) {
    return picture->width * picture->height * picture->channels * leaf_of(picture->scalar).size;
}

static size_t pnm_file_size(Blob start, const Blame *blame) {
    Scanner scanner = {start, 0};
    Picture picture = {0};
    if (!scan_header(&scanner, &picture, blame) || start.data[1] < '5')
        return 0;
    size_t size = scanner.position + pixel_bytes(&picture);
    return size <= start.size ? size : 0;
}

static Picture pnm_decode(Arena *arena, Blob file, const Blame *blame) {
    Scanner scanner = {file, 0};
    Picture picture = {0};
    bool has_header = scan_header(&scanner, &picture, blame);
    bool is_text = has_header && file.data[1] < '5';
    size_t samples = picture.width * picture.height * picture.channels;
    if (!has_header || file.size - scanner.position < (is_text ? samples : pixel_bytes(&picture)))
        refuse_pnm(blame, "it is cut short");
    picture.pixels = file.data + scanner.position;
    if (!is_text && picture.white == UINT8_MAX)
        return picture;
    Leaf leaf = leaf_of(picture.scalar);
    uint8_t *pixels = arena_alloc(arena, pixel_bytes(&picture));
    for (size_t index = 0; index < samples; index++) {
        const uint8_t *stored = picture.pixels + index * leaf.size;
        uint64_t sample = 0;
        if (!is_text)
            sample = leaf.size == 1 ? stored[0] : (uint64_t)stored[0] << 8 | stored[1];
        else if (!scan_number(&scanner, &sample))
            refuse_pnm(blame, "it is cut short, or holds something that is no number");
        if ((double)sample > picture.white)
            refuse_pnm(blame, "a sample is above the maximum in its header");
        leaf_store(leaf, number_integer(sample), pixels + index * leaf.size);
    }
    picture.pixels = pixels;
    return picture;
}

// A table's title may start with P2 or P3 and a space.
static bool is_pnm(Blob start) {
    if (start.size < 3 || start.data[0] != 'P')
        return false;
    char kind = (char)start.data[1];
    char next = (char)start.data[2];
    if (kind == '5' || kind == '6')
        return is_space(next) || next == '#';
    return (kind == '2' || kind == '3') && (next == '\n' || next == '\r');
}

const FileFormat format_pnm = {
    .names = {"pnm", "ppm", "pgm"},
    .kind = SOURCE_PICTURE,
    .recognises = is_pnm,
    .open = picture_open,
    .decode = pnm_decode,
    .first_size = pnm_file_size,
};
