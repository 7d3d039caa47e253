// Standard input as a stream of records, in any format that can be read before it ends.
#include "internal.h"
#include "vkrun/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#define READ_SIZE (256 * KIB)
#define SMALLEST_READ_IN_PLACE (32 * KIB)
// Enough to see any signature that cannot be mistaken for the start of a short line of text.
enum { SIGNATURE_SIZE = 6 };

struct RecordReader {
    Arena *arena, *scratch;
    Location location;
    Blame blame;
    const Layout *record;
    Layout open; // the record's layout with any number of elements
    uint64_t stride, record_count;
    Text *input;      // read, and not yet decoded
    Text *elements;   // decoded, and not yet given out
    size_t raw_taken; // from the front of `input`
    bool ended;
    int stop[2]; // a pipe, which records_stop writes to

    TableReader *table;
    const Layout *wide; // of `elements`, if a table's numbers cannot be stored one at a time
    size_t lines_before;
    bool has_failed; // in a table, after the rows that are in `elements`
    Failure failure;
    JsonSplitter splitter;
    const Type *npy_row; // of the array that is being read
    uint64_t npy_rows_left, npy_row_size;
    Arena *npy_arena;
};

static void close_stop(void *reader) {
    close(((RecordReader *)reader)->stop[0]);
    close(((RecordReader *)reader)->stop[1]);
}

RecordReader *records_open(Arena *arena, Location location, const Layout *record,
                           const Lookahead *lookahead) {
    RecordReader *reader = NEW(arena, RecordReader);
    *reader = (RecordReader){.arena = arena,
                             .scratch = arena_new(arena),
                             .npy_arena = arena_new(arena),
                             .location = location,
                             .blame = {"<stdin>", record->name, location.span},
                             .record = record,
                             .open = *record,
                             .input = text_new(arena),
                             .elements = text_new(arena)};
    bool is_array =
        record->type->role == ROLE_ARRAY && !record->type->offset && record->bytes == record->type->size;
    reader->stride = is_array ? record->type->stride : record->bytes;
    reader->record_count = is_array ? record->type->count : 1;
    reader->open.type =
        type_runtime_array(arena, is_array ? record->type->element : record->type, reader->stride);
    if (lookahead->bytes)
        text_append(reader->input, lookahead->bytes->data, lookahead->bytes->size);
    if (pipe2(reader->stop, O_CLOEXEC) != 0)
        fail(STATUS_RUN, NOWHERE, "cannot make a pipe: %s", strerror(errno));
    arena_defer(arena, close_stop, reader);
    platform_widen_pipe(STDIN_FILENO);
    return reader;
}

void records_stop(RecordReader *reader) {
    write_fully(reader->stop[1], "", 1);
}

static size_t read_input(RecordReader *reader, void *into, size_t size) {
    struct pollfd waits[] = {{STDIN_FILENO, POLLIN, 0}, {reader->stop[0], POLLIN, 0}};
    while (poll(waits, COUNT_OF(waits), -1) < 0 && errno == EINTR) {
    }
    if (waits[1].revents)
        fail(STATUS_RUN, NOWHERE, "the stream was stopped");
    size_t got = read_some(STDIN_FILENO, into, size);
    reader->ended = got == 0;
    return got;
}

static void read_more(RecordReader *reader) {
    size_t got = read_input(reader, text_reserve(reader->input, READ_SIZE), READ_SIZE);
    reader->input->size += got;
}

static Blob pending(const RecordReader *reader) {
    return (Blob){.data = (const uint8_t *)reader->input->data, .size = reader->input->size};
}

static _Noreturn void refuse_part(const RecordReader *reader, const char *what) {
    refuse(reader->blame.span, "the input ends inside %s of \"%s\"", what, reader->record->name);
}

static uint8_t *add_elements(RecordReader *reader, uint64_t count) {
    size_t size = count * reader->stride;
    uint8_t *room = memset(text_reserve(reader->elements, size), 0, size);
    reader->elements->size += size;
    return room;
}

static uint64_t elements_ready(const RecordReader *reader) {
    return reader->table ? table_scalars(reader->table) / reader->open.type->element->scalars
                         : reader->elements->size / reader->stride;
}

// The end of the last whole row. Plain numbers need no whole row, so that one endless line can be streamed.
static size_t table_piece_size(const RecordReader *reader) {
    const char *text = reader->input->data;
    size_t size = reader->input->size;
    while (!reader->ended && size && text[size - 1] != '\n' && text[size - 1] != '\r')
        size--;
    if (size == 0 && reader->location.format == &format_text && reader->input->size > READ_SIZE)
        for (size = reader->input->size; size && text[size - 1] != ' ' && text[size - 1] != ',';)
            size--;
    return size;
}

static void decode_rows(void *context) {
    RecordReader *reader = context;
    if (!reader->table) {
        const Layout *layout = layout_scalar_by_scalar(reader->arena, &reader->open);
        reader->wide = layout == &reader->open ? NULL : layout;
        reader->table = table_open(reader->arena, reader->location.format, layout, false, reader->elements);
    }
    size_t size = table_piece_size(reader);
    SourceText piece =
        *source_text_of(reader->scratch, reader->blame.origin, text_string(reader->input), size);
    piece.lines_before = reader->lines_before;
    size -= table_read(reader->table, &piece, reader->ended);
    if (reader->ended && table_scalars(reader->table) % reader->open.type->element->scalars)
        refuse_part(reader, "an element");
    if (!table_has_rows(reader->table) && !reader->ended)
        return;
    for (size_t index = 0; index < size; index++)
        reader->lines_before += reader->input->data[index] == '\n';
    text_drop_front(reader->input, size);
}

// The records before a bad row are given out first, as they would be if it had come in a later read.
static void decode_table(RecordReader *reader) {
    reader->has_failed = reader->has_failed || !attempt(decode_rows, reader, &reader->failure);
    if (reader->has_failed &&
        (!reader->table || table_is_in_doubt(reader->table) || elements_ready(reader) < reader->record_count))
        fail_again(&reader->failure);
}

// Takes a whole JSON value or picture from the front of the input.
static void decode_file(RecordReader *reader, size_t size) {
    Arena *scratch = reader->scratch;
    Source source =
        source_of_file(scratch, reader->location, blob_slice(pending(reader), 0, size), reader->record->name);
    // A value of a type that is no array is one whole record.
    bool is_whole = reader->open.type->element == reader->record->type;
    Layout layout = is_whole ? *reader->record : reader->open;
    uint64_t count = 1;
    if (source_measure(scratch, &source, &layout, false, &count) && !is_whole)
        layout.type = type_with_count(scratch, layout.type, count);
    layout.bytes = type_extent(layout.type);
    if (layout.is_image)
        source_check_shape(scratch, &source, &layout);
    source_store(scratch, &source, &layout, NULL, add_elements(reader, is_whole ? 1 : count), NULL);
    text_drop_front(reader->input, size);
}

static bool only_space_left(const RecordReader *reader) {
    for (size_t index = 0; index < reader->input->size; index++)
        if (!is_space(reader->input->data[index]))
            return false;
    return true;
}

static bool decode_next_file(RecordReader *reader) {
    size_t size = 0;
    if (reader->location.format != &format_json)
        size = reader->location.format->first_size(pending(reader), &reader->blame);
    else if (json_split(&reader->splitter, reader->input->data, reader->input->size))
        size = reader->splitter.position;
    if (size == 0 && reader->ended && !only_space_left(reader))
        refuse_part(reader, reader->location.format == &format_json ? "a JSON value" : "a picture");
    if (size) {
        decode_file(reader, size);
        reader->splitter = (JsonSplitter){0};
    }
    return size != 0;
}

// An array is taken apart along its first axis, a few elements at a time.
static void begin_npy_array(RecordReader *reader, size_t header_size) {
    arena_reset(reader->npy_arena);
    Arena *arena = reader->npy_arena;
    Shape shape = {0};
    const Type *stored =
        npy_layout(arena, blob_slice(pending(reader), 0, header_size), &shape, &reader->blame);
    uint64_t size = stored->size;
    stored = npy_match(arena, stored, &reader->open, &reader->blame);
    uint64_t each = reader->open.type->element->scalars;
    count_of_scalars(&reader->open, stored->scalars, &reader->blame);
    uint64_t rows = 1;
    if (stored->role == ROLE_ARRAY && stored->count * stored->stride == size) {
        uint64_t together = stored->element->scalars % each ? each : 1;
        rows = stored->count % together ? 1 : stored->count / together;
        stored = type_with_count(arena, stored, stored->count / rows);
    }
    reader->npy_row = stored;
    reader->npy_rows_left = rows;
    reader->npy_row_size = size / rows;
    text_drop_front(reader->input, header_size);
}

static bool decode_npy(RecordReader *reader) {
    Blob input = pending(reader);
    size_t header_size = !reader->npy_rows_left && input.size ? npy_header_size(input, &reader->blame) : 0;
    if (header_size && header_size <= input.size) {
        begin_npy_array(reader, header_size);
        return true;
    }
    uint64_t rows = reader->npy_rows_left ? MIN(reader->npy_rows_left, input.size / reader->npy_row_size) : 0;
    if (rows == 0 && reader->ended && (input.size || reader->npy_rows_left))
        refuse_part(reader, "an npy array");
    if (rows == 0)
        return false;
    // A value that does not fit must not cost the records before its own.
    uint64_t missing = (reader->record_count - elements_ready(reader)) * reader->open.type->element->scalars;
    rows = MIN(rows, ceil_div(missing, MAX(reader->npy_row->scalars, 1)));
    const Type *from = type_list(reader->scratch, ROLE_ARRAY, reader->npy_row, rows, reader->npy_row_size);
    const Type *to = type_with_count(reader->scratch, reader->open.type,
                                     from->scalars / reader->open.type->element->scalars);
    values_convert(to, add_elements(reader, to->count), from, input.data, &reader->blame);
    reader->npy_rows_left -= rows;
    text_drop_front(reader->input, rows * reader->npy_row_size);
    return true;
}

static void recognise(RecordReader *reader) {
    Text *input = reader->input;
    while (!reader->ended && (only_space_left(reader) ||
                              (input->size < SIGNATURE_SIZE && !memchr(input->data, '\n', input->size))))
        read_more(reader);
    reader->location.format = format_recognise(pending(reader));
}

// Null if the input ends before its header does, which reading the records then reports.
static const Type *first_array(Arena *arena, RecordReader *reader) {
    for (;; read_more(reader)) {
        Blob input = pending(reader);
        size_t size = input.size ? npy_header_size(input, &reader->blame) : 0;
        if (size && size <= input.size)
            return npy_layout(arena, blob_slice(input, 0, size), &(Shape){0}, &reader->blame);
        if (reader->ended)
            return NULL;
    }
}

void records_look_ahead(Arena *arena, Location location, const char *resource, Lookahead *lookahead) {
    if (lookahead->bytes)
        return;
    RecordReader reader = {.location = location,
                           .blame = {"<stdin>", resource, location.span},
                           .input = text_new(arena),
                           .stop = {-1, -1}};
    lookahead->bytes = reader.input;
    if (!location.format)
        recognise(&reader);
    size_t size = 0;
    while (reader.location.format->first_size && !size && (reader.input->size || !reader.ended)) {
        size = reader.input->size ? reader.location.format->first_size(pending(&reader), &reader.blame) : 0;
        if (!size && reader.ended)
            refuse(location.span, "the input ends inside a picture of \"%s\"", resource);
        if (!size)
            read_more(&reader);
    }
    lookahead->picture = (Blob){.data = pending(&reader).data, .size = size};
    if (reader.location.format == &format_npy)
        lookahead->array = first_array(arena, &reader);
}

// False if nothing more can be decoded until more is read.
static bool decode(RecordReader *reader) {
    arena_reset(reader->scratch);
    const FileFormat *format = reader->location.format;
    if (format == &format_npy)
        return decode_npy(reader);
    if (format == &format_json || format->first_size)
        return decode_next_file(reader);
    if (format->kind != SOURCE_TABLE)
        refuse(reader->blame.span, "a stream is raw, npy, json, text, csv, tsv, png or pnm, not %s",
               format_name(format));
    decode_table(reader);
    return false;
}

static uint64_t next_decoded(RecordReader *reader, uint8_t *bytes) {
    while (elements_ready(reader) < reader->record_count) {
        if (decode(reader) || elements_ready(reader) >= reader->record_count)
            continue;
        if (reader->ended)
            break;
        read_more(reader);
    }
    uint64_t count = MIN(elements_ready(reader), reader->record_count);
    const Type *wide = reader->wide ? type_with_count(reader->scratch, reader->wide->type, count) : NULL;
    if (count && wide)
        values_convert(type_with_count(reader->scratch, reader->open.type, count), bytes, wide,
                       (const uint8_t *)reader->elements->data, &reader->blame);
    else if (count)
        memcpy(bytes, reader->elements->data, count * reader->stride);
    text_drop_front(reader->elements, wide ? wide->size : count * reader->stride);
    if (reader->table)
        table_drop(reader->table, count * reader->open.type->element->scalars);
    return count;
}

// Small records are cut from one large read, and large ones are read in place.
static size_t next_raw(RecordReader *reader, uint8_t *bytes, size_t size) {
    size_t done = 0;
    while (done < size && (reader->raw_taken < reader->input->size || !reader->ended)) {
        size_t held = MIN(reader->input->size - reader->raw_taken, size - done);
        if (held) {
            memcpy(bytes + done, reader->input->data + reader->raw_taken, held);
            reader->raw_taken += held;
            done += held;
        } else if (size >= SMALLEST_READ_IN_PLACE) {
            done += read_input(reader, bytes + done, size - done);
        } else {
            reader->input->size = reader->raw_taken = 0;
            read_more(reader);
        }
    }
    return done;
}

uint64_t records_next(RecordReader *reader, uint8_t *bytes) {
    if (!reader->location.format)
        recognise(reader);
    uint64_t count = 0;
    if (reader->location.format != &format_raw) {
        count = next_decoded(reader, bytes);
    } else {
        size_t size = next_raw(reader, bytes, reader->record_count * reader->stride);
        if (size % reader->stride)
            refuse_part(reader, "an element");
        count = size / reader->stride;
    }
    if (count && count < reader->record_count && reader->record->is_image)
        refuse_part(reader, "a picture");
    return count == reader->record_count ? type_count(reader->record->type) : count;
}
