// Text and CSV as people and spreadsheets save them. What could be read two ways is refused.
#include "internal.h"
#include "table_header.h"
#include "vkrun/thread.h"
#include "vkrun/timing.h"

#include <inttypes.h>
#include <strings.h>

enum { LONGEST_DECIMAL = 128, PART_SIZE = 1 << 19, PARTS_AT_ONCE = 32 };

struct TableReader {
    Arena *arena;
    const Layout *layout;
    const Type *rows; // the layout's type, or an array of it
    const Type *row;
    uint64_t leading; // scalars before the first row
    bool is_csv, sized;
    char delimiter;
    Text *bytes;
    uint64_t scalars, room; // read so far, and how many `bytes` has place for

    const SourceText *piece;
    Row heading;          // the last row of words before the numbers
    Row doubtful;         // since then, a row that must not be the last before the numbers
    ColumnOrder promised; // by that heading, if it names all columns that are needed, in another order or
                          // among others
    const char *open_row; // a row whose quoted field goes on in the next piece
    bool is_last_piece;
    bool started, has_header;
    uint64_t columns, row_count;
    ColumnOrder order;

    bool has_decimal_point, has_decimal_comma;
    const char *grouped; // the first number whose comma could mark thousands
    const char *paired;  // the first row, while every row could be one number with a decimal comma
};

const Type *row_type(const Type *type) {
    return type->role == ROLE_ARRAY || type_is_open(type) ? type_element(type) : type;
}

TableReader *table_open(Arena *arena, const FileFormat *format, const Layout *layout, bool sized,
                        Text *bytes) {
    const Type *type = layout->type;
    TableReader *reader = NEW(arena, TableReader);
    *reader = (TableReader){.arena = arena,
                            .layout = layout,
                            .rows = type,
                            .row = row_type(type),
                            .is_csv = format != &format_text,
                            .sized = sized,
                            .bytes = bytes};
    if (reader->row == type)
        reader->rows = type_runtime_array(arena, type, type_extent(type));
    else if (type->role == ROLE_STRUCT)
        reader->leading = type_tail(type)->first;
    if (reader->is_csv)
        reader->delimiter = format->delimiter;
    return reader;
}

// Memory comes zeroed and in whole rows, so that padding and packed channels need no care.
static void make_room(TableReader *reader, uint64_t index) {
    const Type *tail = type_tail(reader->rows);
    uint64_t each = reader->row->scalars;
    assert(each);
    uint64_t count = (index - MIN(index, reader->leading)) / each + 1 + VALUE_BLOCK / each;
    uint64_t size = type_tail_start(reader->rows) + count * tail->stride;
    size_t more = size - reader->bytes->size;
    memset(text_reserve(reader->bytes, more), 0, more);
    reader->bytes->size = size;
    reader->room = reader->leading + count * each;
}

static bool could_mark_thousands(Field field, const char *comma) {
    const char *digits = field.text + (*field.text == '-' || *field.text == '+');
    return looks_like_decimal_comma(field.text, field.size) && field.text + field.size - comma == 4 &&
           comma - digits <= 3 && *digits != '0';
}

static const char *parse_with_comma(TableReader *reader, Field field, const char *comma, Scalar target,
                                    Number *value) {
    char pointed[LONGEST_DECIMAL];
    memcpy(pointed, field.text, field.size);
    pointed[comma - field.text] = '.';
    if (number_parse(pointed, field.size, target, value))
        return "is not a number; write it without thousands separators";
    if (reader->delimiter == ';' || !could_mark_thousands(field, comma))
        reader->has_decimal_comma = true;
    else if (!reader->grouped)
        reader->grouped = field.text;
    return NULL;
}

static bool is_word(Field field, const char *word) {
    return field.size == strlen(word) && strncasecmp(field.text, word, field.size) == 0;
}

static bool is_binary(Field field) {
    for (size_t index = 0; index < field.size; index++)
        if ((uint8_t)field.text[index] < ' ' && !is_space(field.text[index]))
            return true;
    return false;
}

static _Noreturn void refuse_binary(const TableReader *reader) {
    refuse_other_format(&format_text,
                        (Blob){.data = (const uint8_t *)reader->piece->text, .size = reader->piece->size},
                        &(Blame){.origin = reader->piece->name});
    refuse(NOWHERE, "%s is not UTF-8 text; if it holds plain bytes, put raw: before its name, as in raw:-",
           reader->piece->name);
}

// Word processors and web pages set a minus as U+2212.
static Number parse_field(TableReader *reader, Field field, Scalar target) {
    static const char minus[] = "\xE2\x88\x92";
    size_t sign = strlen(minus);
    if (field.size > sign && memcmp(field.text, minus, sign) == 0 && is_digit(field.text[sign])) {
        Number magnitude = parse_field(reader, (Field){field.text + sign, field.size - sign, false}, target);
        return number_is_real(magnitude) ? number_real(-real_of(magnitude))
                                         : number_integer(-integer_of(magnitude));
    }
    Number value;
    const char *problem = number_parse(field.text, field.size, target, &value);
    const char *comma = problem && field.size < LONGEST_DECIMAL ? memchr(field.text, ',', field.size) : NULL;
    if (comma)
        problem = parse_with_comma(reader, field, comma, target, &value);
    else if (!problem && !reader->has_decimal_point)
        reader->has_decimal_point = memchr(field.text, '.', field.size) != NULL;
    if (reader->has_decimal_point && reader->has_decimal_comma)
        refuse(span_in(reader->piece, field.text),
               "the file has both decimal points and decimal commas, so one of "
               "them may mark thousands; use one kind");
    if (!problem)
        return value;
    if (is_word(field, "true") || is_word(field, "false"))
        return number_integer(is_word(field, "true"));
    if (is_binary(field) && (reader->row_count || reader->heading.at))
        refuse(span_in(reader->piece, field.text), "there is a control character in this value");
    if (is_binary(field))
        refuse_binary(reader);
    if (field.size == 0)
        refuse(span_in(reader->piece, field.text), "a value is missing here");
    refuse(span_in(reader->piece, field.text), "\"%.*s\" %s%s", (int)MIN(field.size, 60), field.text, problem,
           reader->is_csv && memchr(field.text, ' ', field.size)
               ? "; for numbers separated by spaces, put text: before the file's name"
               : "");
}

static void store_field(TableReader *reader, Field field, uint64_t index) {
    if (index >= reader->room)
        make_room(reader, index);
    Place place = type_place(reader->rows, index);
    Number value = parse_field(reader, field, place.leaf.scalar);
    if (!leaf_store(place.leaf, value, (uint8_t *)reader->bytes->data + place.offset))
        refuse_misfit(reader->rows, index, arena_copy(reader->arena, field.text, field.size),
                      &(Blame){.name = reader->layout->name, .span = span_in(reader->piece, field.text)});
}

// In 1,05 and 1,000 the comma is no separator: nobody writes the number 5 as 05.
static void check_separator(const TableReader *reader, const Row *row, Field field) {
    const char *text = field.text;
    if (field.size > 1 && text[0] == '0' && is_digit(text[1]) && text > row->at + 1 && text[-1] == ',' &&
        is_digit(text[-2]) && *row->at != '0')
        refuse(span_in(reader->piece, text - 1),
               "this comma may be a decimal comma or mark thousands; write plain "
               "numbers with decimal points, or separate them with semicolons");
}

static void check_columns(const TableReader *reader, Row row) {
    uint64_t each = reader->row->scalars;
    bool several_allowed = reader->layout->type->role == ROLE_ARRAY && !reader->row->has_struct &&
                           (layout_is_shaped(reader->layout) || (each == 1 && !reader->has_header));
    if (reader->columns != each && !(several_allowed && reader->columns % each == 0))
        refuse(span_in(reader->piece, row.at),
               "this row has %" PRIu64 " values, but a row is one %s of \"%s\", which has %" PRIu64
               "; to read the numbers as they come, put text: before the file's name",
               reader->columns, type_text(reader->arena, reader->row), reader->layout->name, each);
}

static void start_rows(TableReader *reader, Row row) {
    reader->columns = row_count_fields(row);
    Header header = {reader->piece, reader->heading, reader->is_csv, reader->columns};
    header.row.delimiter = reader->delimiter;
    reader->has_header = header_spans_columns(header);
    reader->order = header_order(reader->arena, header, reader->layout, reader->row);
    if (reader->order.count) {
        reader->columns = reader->row->scalars;
        return;
    }
    if (reader->is_csv)
        check_columns(reader, row);
    bool is_float = reader->row->role == ROLE_SCALAR && scalar_is_float(reader->row->leaf.scalar);
    reader->paired = reader->is_csv && is_float && reader->delimiter == ',' && !reader->sized ? row.at : NULL;
}

// Which scalar of the row a column holds, or UNUSED_COLUMN.
static inline uint64_t scalar_of_column(const TableReader *reader, uint64_t column) {
    return column < reader->order.count ? reader->order.items[column] : column;
}

static void end_row(TableReader *reader, uint64_t fields) {
    reader->scalars += reader->order.count ? reader->row->scalars : fields;
    reader->row_count++;
}

// 0 where rows may be of any length.
static uint64_t row_length(const TableReader *reader) {
    if (reader->order.count)
        return reader->order.count;
    return reader->is_csv ? reader->columns : 0;
}

static void read_row(TableReader *reader, Row row) {
    bool is_leading = reader->scalars < reader->leading;
    if (!reader->columns && !is_leading)
        start_rows(reader, row);
    if (reader->paired && !looks_like_decimal_comma(row.at, (size_t)(row.end - row.at)))
        reader->paired = NULL;
    if (row.delimiter == LOOSE && !reader->sized && scalar_is_float(reader->row->leaf.scalar) &&
        row_hints_at_decimal_commas(row))
        refuse(span_in(reader->piece, row.at),
               "these commas may be decimal commas or separators; write decimal "
               "points, or separate the numbers with semicolons");
    uint64_t wanted = is_leading ? 0 : row_length(reader);
    uint64_t count = 0;
    Row rest = row;
    for (Field field; row_next(&rest, &field); count++) {
        if (scalar_of_column(reader, count) == UNUSED_COLUMN)
            continue;
        check_separator(reader, &row, field);
        store_field(reader, field, reader->scalars + scalar_of_column(reader, count));
    }
    while (scalar_of_column(reader, count) == UNUSED_COLUMN)
        count++;
    if (wanted && count != wanted)
        refuse(span_in(reader->piece, row.at), "this row has %" PRIu64 " values, but %s %" PRIu64, count,
               reader->order.count ? "the header has" : "the others have", wanted);
    end_row(reader, count);
}

static const ColumnOrder *order_so_far(const TableReader *reader) {
    return reader->columns ? &reader->order : &reader->promised;
}

// Where the first column is not needed, it may hold such text as #ff0000.
static bool is_surely_comment(const TableReader *reader, Row row) {
    return row_is_comment(row) &&
           (!order_so_far(reader)->count || order_so_far(reader)->items[0] != UNUSED_COLUMN);
}

static bool is_comment(const TableReader *reader, Row row) {
    const ColumnOrder *order = order_so_far(reader);
    if (!row_is_comment(row) || is_surely_comment(reader, row))
        return row_is_comment(row);
    row.delimiter = (char)(reader->started ? reader->delimiter : reader->heading.delimiter);
    bool is_remark = row.at + 1 < row.end && is_space(row.at[1]);
    const char *piece_end = reader->piece->text + reader->piece->size;
    bool has_columns = row_count_fields(row) > 1 || (row.end < piece_end && *row.end == row.delimiter);
    Field field;
    for (uint64_t column = 0; column < order->count && row_next(&row, &field); column++)
        if (order->items[column] != UNUSED_COLUMN && field_is_value(field))
            return false;
    return is_remark || !has_columns;
}

static bool is_plain_order(ColumnOrder order) {
    for (uint64_t column = 0; column < order.count; column++)
        if (order.items[column] != column)
            return false;
    return true;
}

// A row that names every column that is needed is a header, whatever its words look like. After one that
// decides which column is which, any other row is values.
static bool is_heading(TableReader *reader, Row row) {
    bool is_words = row_is_heading(row);
    Header header = {reader->piece, row, reader->is_csv, 0};
    ColumnOrder order =
        reader->is_csv ? header_complete_order(reader->arena, header, reader->layout, reader->row, !is_words)
                       : (ColumnOrder){0};
    if (!order.count)
        return is_words && !reader->promised.count;
    reader->promised = is_plain_order(order) || layout_is_shaped(reader->layout) ? (ColumnOrder){0} : order;
    return true;
}

// Passes over what comes before the numbers, and settles the delimiter.
static bool is_preamble(TableReader *reader, Row *row) {
    if (!reader->promised.count && is_binary((Field){row->at, (size_t)(row->end - row->at), false}))
        refuse_binary(reader);
    row->delimiter =
        (char)(reader->promised.count ? reader->heading.delimiter : row_delimiter(*row, reader->delimiter));
    bool follows_heading = reader->heading.at && !row_is_comment(reader->heading);
    if (is_comment(reader, *row)) {
        reader->heading = follows_heading ? reader->heading : *row;
        return true;
    }
    // This is how CSV writers spell both a blank row and the missing value of a single column.
    if (row->end - row->at == 2 && memcmp(row->at, "\"\"", 2) == 0) {
        reader->doubtful = *row;
        return true;
    }
    if (is_heading(reader, *row)) {
        reader->heading = *row;
        reader->doubtful = row_may_be_value(*row, follows_heading) ? *row : (Row){0};
        return true;
    }
    if (reader->doubtful.at)
        refuse(
            span_in(reader->piece, reader->doubtful.at),
            "this may be a heading, or a value that is missing or no plain number; start a heading with #");
    reader->delimiter = row->delimiter;
    reader->started = true;
    return false;
}

static void check_ambiguities(const TableReader *reader) {
    if (reader->grouped && !reader->has_decimal_comma)
        refuse(span_in(reader->piece, reader->grouped),
               "this comma may be a decimal comma or mark thousands; write "
               "the number with a decimal point, or without separators");
    if (reader->paired)
        refuse(span_in(reader->piece, reader->paired),
               "each row may be one number with a decimal comma, or two numbers; write decimal points, or "
               "give \"%s\" a \"shape\"",
               reader->layout->name);
}

static inline size_t read_plain_number(TableReader *reader, uint64_t index, const char *at, const char *end) {
    if (index >= reader->room)
        make_room(reader, index);
    Place place = type_place(reader->rows, index);
    size_t length =
        number_read_into(at, (size_t)(end - at), place.leaf, (uint8_t *)reader->bytes->data + place.offset);
    if (length > 1 && at[0] == '0' && is_digit(at[1]))
        return 0;
    reader->has_decimal_point = reader->has_decimal_point || memchr(at, '.', length);
    return length;
}

static size_t plain_word_length(const char *at, const char *end) {
    const char *start = at;
    while (at < end && (is_word_character(*at) || *at == '.' || *at == '-'))
        at++;
    return (size_t)(at - start);
}

// Nearly every row is plain numbers with one delimiter between them, and is read here in one pass. Gives the
// next line, or null for any other row, which is then read with care.
static const char *read_plain_row(TableReader *reader, const char *at, const char *end) {
    uint64_t wanted = row_length(reader);
    char delimiter = (char)(reader->delimiter == LOOSE ? ' ' : reader->delimiter);
    uint64_t count = 0;
    for (bool goes_on = true; goes_on; at += at < end) {
        if (count == wanted && wanted)
            return NULL;
        uint64_t scalar = scalar_of_column(reader, count);
        size_t length = scalar == UNUSED_COLUMN
                            ? plain_word_length(at, end)
                            : read_plain_number(reader, reader->scalars + scalar, at, end);
        if (length == 0)
            return NULL;
        at += length;
        count++;
        goes_on = at < end && *at != '\n' && *at != '\r';
        if (goes_on ? *at != delimiter : count < wanted)
            return NULL;
    }
    end_row(reader, count);
    return at + (at < end && *at == '\n');
}

// False if the row's end is still to come.
static bool take_quoted_lines(TableReader *reader, Row *row, const char **at, const char *end) {
    char delimiter[] = {reader->delimiter, '\0'};
    const char *quote = row_take_quoted_lines(row, at, end, reader->started ? delimiter : ",;\t");
    if (quote && (reader->is_last_piece || *at != end))
        refuse(span_in(reader->piece, quote),
               "this quote opens a field that %s; inside a field, a quote is written \"\"",
               *at == end ? "is never closed" : "does not end at its closing quote");
    reader->open_row = quote ? row->at : NULL;
    return !quote;
}

static const char *read_line(TableReader *reader, const char *at, const char *end) {
    const char *next = reader->columns && !reader->paired && !reader->has_decimal_comma
                           ? read_plain_row(reader, at, end)
                           : NULL;
    if (next)
        return next;
    Row row = row_take(&at, end);
    row.delimiter = reader->delimiter;
    if (row.at == row.end)
        return at;
    if (reader->is_csv && !is_surely_comment(reader, row) && !take_quoted_lines(reader, &row, &at, end))
        return end;
    if (reader->started ? !is_comment(reader, row) : !is_preamble(reader, &row))
        read_row(reader, row);
    return at;
}

// A stretch of whole lines, read by a copy of the reader as if an element started there.
typedef struct {
    TableReader reader;
    const char *at, *end;
} Part;
typedef LIST(Part) Parts;

static void read_parts_from(void *context, uint64_t first, uint64_t count) {
    for (Part *part = &((Parts *)context)->items[first]; count--; part++) {
        TableReader reader = part->reader;
        for (const char *at = part->at; at < part->end;)
            at = read_line(&reader, at, part->end);
        part->reader = reader;
    }
}

static void read_parts(void *parts) {
    parallel_for(((Parts *)parts)->count, 1, read_parts_from, parts);
}

static Parts split(const TableReader *reader, Arena *scratch, const char *at, const char *end) {
    Parts parts = {0};
    while (at < end && parts.count < PARTS_AT_ONCE) {
        const char *newline =
            end - at > PART_SIZE ? memchr(at + PART_SIZE, '\n', (size_t)(end - at - PART_SIZE)) : NULL;
        Part *part = APPEND(scratch, parts);
        *part = (Part){*reader, at, newline ? newline + 1 : end};
        part->reader.is_last_piece = true;
        part->reader.arena = arena_new(scratch);
        part->reader.bytes = text_new(part->reader.arena);
        part->reader.rows = type_runtime_array(scratch, reader->row, type_tail(reader->rows)->stride);
        part->reader.leading = part->reader.scalars = part->reader.room = part->reader.row_count = 0;
        at = part->end;
    }
    return parts;
}

// False if the part started inside an element, or if it and the rows before it disagree on the decimal mark.
static bool join(TableReader *reader, const TableReader *part) {
    uint64_t each = reader->row->scalars;
    uint64_t before = reader->scalars - reader->leading;
    if (before % each || ((reader->has_decimal_point || part->has_decimal_point) &&
                          (reader->has_decimal_comma || part->has_decimal_comma)))
        return false;
    uint64_t stride = type_tail(reader->rows)->stride;
    reader->bytes->size = type_tail_start(reader->rows) + before / each * stride;
    text_append(reader->bytes, part->bytes->data, ceil_div(part->scalars, each) * stride);
    reader->scalars += part->scalars;
    reader->room = reader->scalars - part->scalars + round_up(part->scalars, each);
    reader->row_count += part->row_count;
    reader->has_decimal_point |= part->has_decimal_point;
    reader->has_decimal_comma |= part->has_decimal_comma;
    reader->grouped = reader->grouped ? reader->grouped : part->grouped;
    reader->paired = part->paired ? reader->paired : NULL;
    return true;
}

// Gives where to go on. At the first part that fails or does not fit, the rest is left to be read in
// order, which finds any mistake again, with the right index for its message.
static const char *read_in_parallel(TableReader *reader, const char *at, const char *end) {
    Arena *scratch = arena_new(reader->arena);
    for (bool fits = true; fits && end - at > PART_SIZE; arena_reset(scratch)) {
        Parts parts = split(reader, scratch, at, end);
        Failure ignored;
        fits = attempt(read_parts, &parts, &ignored);
        for (size_t index = 0; fits && index < parts.count; index++) {
            fits = join(reader, &parts.items[index].reader);
            at = fits ? parts.items[index].end : at;
        }
        progress_show("reading %s: %d%%", reader->piece->name,
                      (int)((at - reader->piece->text) * 100 / (end - reader->piece->text)));
    }
    progress_clear();
    return at;
}

size_t table_read(TableReader *reader, const SourceText *piece, bool is_last) {
    reader->piece = piece;
    reader->is_last_piece = is_last;
    reader->open_row = NULL;
    reader->promised = reader->started ? reader->promised : (ColumnOrder){0};
    // A stream gives the lines before the numbers again, until the numbers have come.
    reader->heading = reader->doubtful = (Row){0};
    const char *at = piece->text;
    const char *end = piece->text + piece->size;
    while (at < end && !reader->columns)
        at = read_line(reader, at, end);
    if (end - at > 2 * (ptrdiff_t)PART_SIZE)
        at = read_in_parallel(reader, at, end);
    while (at < end)
        at = read_line(reader, at, end);
    check_ambiguities(reader);
    reader->grouped = NULL;
    return reader->open_row ? (size_t)(end - reader->open_row) : 0;
}

uint64_t table_scalars(const TableReader *reader) {
    return reader->scalars;
}

void table_drop(TableReader *reader, uint64_t scalars) {
    reader->scalars -= scalars;
    reader->room -= scalars;
}

Shape table_shape(const TableReader *reader) {
    uint64_t across = reader->columns / reader->row->scalars;
    return reader->is_csv && across > 1 ? (Shape){2, {reader->row_count, across}} : (Shape){0};
}

bool table_has_rows(const TableReader *reader) {
    return reader->started;
}

bool table_is_in_doubt(const TableReader *reader) {
    return (reader->grouped && !reader->has_decimal_comma) || reader->paired ||
           (reader->has_decimal_point && reader->has_decimal_comma);
}
