#include "row.h"

#include "vkrun/type.h"

#include <strings.h>

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

Row row_take(const char **at, const char *end) {
    Row row = {*at, *at, LOOSE};
    while (row.end < end && *row.end != '\n' && *row.end != '\r')
        row.end++;
    *at = row.end + (row.end < end);
    // Spreadsheets pad short rows with delimiters, and end a file with the old end-of-file mark.
    while (row.end > row.at &&
           (is_space(row.end[-1]) || row.end[-1] == ',' || row.end[-1] == ';' || row.end[-1] == '\x1A'))
        row.end--;
    return row;
}

static void skip_blanks(Row *row) {
    while (row->at < row->end && is_blank(*row->at) && *row->at != row->delimiter)
        row->at++;
}

static const char *field_end(const Row *row, const char *from) {
    if (row->delimiter != LOOSE) {
        const char *delimiter = memchr(from, row->delimiter, (size_t)(row->end - from));
        return delimiter ? delimiter : row->end;
    }
    while (from < row->end && *from != ',' && !is_blank(*from))
        from++;
    return from;
}

static Field trimmed(const char *from, const char *to, bool quoted) {
    while (from < to && is_space(*from))
        from++;
    while (from < to && is_space(to[-1]))
        to--;
    return (Field){from, (size_t)(to - from), quoted};
}

// Inside quotes, a quote is doubled.
static const char *closing_quote(const char *open, const char *end) {
    const char *close = memchr(open + 1, '"', (size_t)(end - open - 1));
    while (close && close + 1 < end && close[1] == '"')
        close = memchr(close + 2, '"', (size_t)(end - close - 2));
    return close;
}

static bool starts_field(const char *quote, const char *row_start, const char *delimiters) {
    while (quote > row_start && quote[-1] == ' ')
        quote--;
    return quote == row_start || strchr(delimiters, quote[-1]);
}

static bool ends_field(const char *after, const char *end, const char *delimiters) {
    while (after < end && *after == ' ')
        after++;
    return after == end || is_space(*after) || strchr(delimiters, *after);
}

const char *row_take_quoted_lines(Row *row, const char **at, const char *end, const char *delimiters) {
    for (const char *quote = row->at;
         quote < row->end && (quote = memchr(quote, '"', (size_t)(row->end - quote))); quote++) {
        if (!starts_field(quote, row->at, delimiters))
            continue;
        const char *close = closing_quote(quote, end);
        if (!close || (close >= row->end && !ends_field(close + 1, end, delimiters))) {
            *at = close ? close : end;
            return quote;
        }
        if (close >= row->end) {
            *at = close;
            row->end = row_take(at, end).end;
        }
        quote = close;
    }
    return NULL;
}

bool row_next(Row *row, Field *field) {
    skip_blanks(row);
    if (row->at >= row->end)
        return false;
    const char *start = row->at;
    const char *close = *start == '"' ? closing_quote(start, row->end) : NULL;
    row->at = field_end(row, close ? close : start);
    *field = trimmed(start, row->at, false);
    if (close && field->text + field->size == close + 1)
        *field = trimmed(start + 1, close, true);
    skip_blanks(row);
    row->at += row->at < row->end && *row->at == (row->delimiter == LOOSE ? ',' : row->delimiter);
    return true;
}

uint64_t row_count_fields(Row row) {
    uint64_t count = 0;
    for (Field field; row_next(&row, &field);)
        count++;
    return count;
}

char row_delimiter(Row row, char usual) {
    bool quoted = false;
    bool has_tab = false;
    bool tab_beside_comma = false;
    for (const char *c = row.at; c < row.end; c++) {
        quoted ^= *c == '"';
        if (!quoted && *c == ';')
            return ';';
        if (!quoted && *c == '\t') {
            has_tab |= c > row.at;
            tab_beside_comma |= (c > row.at && c[-1] == ',') || (c + 1 < row.end && c[1] == ',');
        }
    }
    if (usual == LOOSE)
        return LOOSE;
    return (char)(has_tab && !tab_beside_comma ? '\t' : usual);
}

static bool is_one_of(Field field, const char *const *words) {
    for (; *words; words++)
        if (strlen(*words) == field.size && strncasecmp(*words, field.text, field.size) == 0)
            return true;
    return false;
}

// The digits that East Asian keyboards type have three bytes each, and so may a sign before them.
static bool starts_with_full_width_digit(Field field) {
    for (size_t index = 0; index <= 3 && index + 2 < field.size; index++)
        if (memcmp(field.text + index, "\xEF\xBC", 2) == 0 && (uint8_t)(field.text[index + 2] - 0x90) < 10)
            return true;
    return false;
}

bool field_is_value(Field field) {
    static const char *const stand_ins[] = {"true", "false", "na", "n/a", "null", "none", "nil", "?", NULL};
    Number ignored;
    size_t start = 0;
    // Signs, currencies, brackets and typographic minus signs all come before the digits.
    while (start < field.size && !is_word_character(field.text[start]))
        start++;
    return (start < field.size && is_digit(field.text[start])) || (field.size && *field.text == '#') ||
           (field.size == 1 && *field.text == '-') ||
           (start == field.size && starts_with_full_width_digit(field)) || is_one_of(field, stand_ins) ||
           !number_parse(field.text, field.size, SCALAR_F64, &ignored);
}

// "Results for 2027" is a title. "x,2,3" is not, nor is "1O", and neither may vanish.
bool row_is_heading(Row row) {
    size_t words = 0;
    size_t values = 0;
    for (Field field; row_next(&row, &field);) {
        if (!field_is_value(field))
            words += field.size != 0;
        else if (words == 0 || row.delimiter != LOOSE)
            return false;
        else
            values++;
    }
    return words > values;
}

// "about 1.5" in a single column is a value gone wrong, and "Sensor 1" is one only below a heading.
bool row_may_be_value(Row row, bool follows_heading) {
    Field only;
    if (!row_next(&row, &only) || row.at < row.end)
        return false;
    row = (Row){only.text, only.text + only.size, ' '};
    for (Field word; row_next(&row, &word);) {
        Number number;
        if (!number_parse(word.text, word.size, SCALAR_F64, &number) && is_digit(word.text[word.size - 1]) &&
            (follows_heading || number_is_real(number)))
            return true;
    }
    return false;
}

// A spreadsheet's errors, such as #N/A and #DIV/0!, start with the same sign and stand for values.
bool row_is_comment(Row row) {
    static const char *const errors[] = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"};
    if (*row.at != '#')
        return false;
    for (size_t index = 0; index < COUNT_OF(errors); index++)
        if ((size_t)(row.end - row.at) >= strlen(errors[index]) &&
            memcmp(row.at, errors[index], strlen(errors[index])) == 0)
            return false;
    return true;
}

bool looks_like_decimal_comma(const char *text, size_t size) {
    size_t commas = 0;
    size_t start = size && (*text == '-' || *text == '+');
    for (size_t index = start; index < size; index++) {
        commas += text[index] == ',';
        if (!is_digit(text[index]) && (text[index] != ',' || index == start || index + 1 == size))
            return false;
    }
    return commas == 1;
}

bool row_hints_at_decimal_commas(Row row) {
    if (!memchr(row.at, ',', (size_t)(row.end - row.at)))
        return false;
    row.delimiter = memchr(row.at, '\t', (size_t)(row.end - row.at)) ? '\t' : ' ';
    size_t fields = 0;
    size_t with_comma = 0;
    for (Field field; row_next(&row, &field); fields += field.size != 0) {
        bool decimal = looks_like_decimal_comma(field.text, field.size);
        if (!decimal && (memchr(field.text, ',', field.size) || memchr(field.text, '.', field.size)))
            return false;
        with_comma += decimal;
    }
    return fields > 1 && (row.delimiter == '\t' || with_comma == fields);
}
