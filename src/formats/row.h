// One row of a table: its fields, and what it looks like.
#pragma once

#include "vkrun/base.h"

// As a delimiter: white space and commas both separate.
enum { LOOSE = 0 };

typedef struct {
    const char *at, *end; // without the line's ending
    char delimiter;
} Row;

typedef struct {
    const char *text;
    size_t size;
    bool quoted;
} Field;

// Takes the next line from [*at, end), without white space and delimiters at its end.
Row row_take(const char **at, const char *end);
// Makes the line that was just taken a whole row of CSV, whose quoted fields may hold line breaks.
// `delimiters` are those that may come before a field. Gives null, or a quote that opens such a field and is
// not properly closed;
// `*at` is then `end` if it is never closed.
const char *row_take_quoted_lines(Row *row, const char **at, const char *end, const char *delimiters);
// False at the end of the row.
bool row_next(Row *row, Field *field);
// The delimiter that the row's own punctuation suggests, or `usual`.
char row_delimiter(Row row, char usual);
// Whether the row is words, as a title or a header is, and not numbers with a slip in them.
bool row_is_heading(Row row);
bool row_is_comment(Row row);
// Whether the field is a number, or something that stands for one and must be reported if it is none.
bool field_is_value(Field field);
// Whether the text is digits on both sides of one comma.
bool looks_like_decimal_comma(const char *text, size_t size);
// Whether a row that is split at both commas and spaces may well be numbers with decimal commas.
bool row_hints_at_decimal_commas(Row row);
// Whether a heading could as well be the first value of a single column.
bool row_may_be_value(Row row, bool follows_heading);
uint64_t row_count_fields(Row row);
