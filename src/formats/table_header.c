#include "table_header.h"

#include "internal.h"

#include <ctype.h>

typedef struct {
    Arena *arena;
    Header header;
    const Layout *layout;
    const Type *element;
    Map names;
} Matcher;

// pos.x, pos_x and "Pos X" are one name.
static const char *plain_name(Arena *arena, const char *name, size_t size) {
    char *plain = arena_alloc(arena, size + 1);
    for (size_t index = 0, length = 0; index < size; index++)
        if (isalnum((uint8_t)name[index]))
            plain[length++] = (char)tolower((uint8_t)name[index]);
    return plain;
}

const char *column_name(Arena *arena, const Type *row, uint64_t index) {
    Text *name = text_new(arena);
    type_path(name, row, index);
    return text_string(name) + (*name->data == '.');
}

// A plain array's column is the one with the resource's name.
static const char *wanted_name(const Matcher *matcher, uint64_t scalar) {
    return matcher->element->role == ROLE_SCALAR ? matcher->layout->name
                                                 : column_name(matcher->arena, matcher->element, scalar);
}

static void index_names(Matcher *matcher) {
    for (uint64_t scalar = 0; scalar < matcher->element->scalars; scalar++) {
        const char *name = wanted_name(matcher, scalar);
        const char *plain = plain_name(matcher->arena, name, strlen(name));
        uint64_t *number = arena_copy(matcher->arena, &scalar, sizeof scalar);
        if (!map_find(&matcher->names, plain))
            map_set(matcher->arena, &matcher->names, plain, number);
        map_set(matcher->arena, &matcher->names, name, number);
    }
}

// The exact name counts before the plain one.
static uint64_t scalar_named(const Matcher *matcher, Field field) {
    const uint64_t *found = map_get(&matcher->names, field.text, field.size);
    found = found ? found : map_find(&matcher->names, plain_name(matcher->arena, field.text, field.size));
    return found ? *found : UNUSED_COLUMN;
}

static _Noreturn void refuse_missing(const Matcher *matcher, const bool *taken, Field stranger) {
    Suggestion suggestion = {
        .word = arena_copy(matcher->arena, stranger.text ? stranger.text : "", stranger.size)};
    const char *missing = NULL;
    for (uint64_t scalar = 0; scalar < matcher->element->scalars; scalar++)
        if (!taken[scalar]) {
            suggest(&suggestion, wanted_name(matcher, scalar));
            missing = missing ? missing : wanted_name(matcher, scalar);
        }
    if (stranger.size)
        refuse(span_in(matcher->header.source, stranger.text),
               "there is no column for \"%s\", and the column \"%s\" is no member of %s%s", missing,
               suggestion.word, type_text(matcher->arena, matcher->element),
               suggestion.best ? suggestion_phrase(&suggestion) : "");
    refuse(span_in(matcher->header.source, matcher->header.row.at), "there is no column for \"%s\"", missing);
}

bool header_spans_columns(Header header) {
    return header.row.at && !row_is_comment(header.row) && row_count_fields(header.row) == header.columns;
}

ColumnOrder header_complete_order(Arena *arena, Header header, const Layout *layout, const Type *element,
                                  bool exactly) {
    Matcher matcher = {arena, header, layout, element, {0}};
    const char *first = wanted_name(&matcher, 0);
    // An element may have millions of scalars, whose names are not made for nothing.
    if (row_count_fields(header.row) < element->scalars ||
        (exactly &&
         (!*first || !memmem(header.row.at, (size_t)(header.row.end - header.row.at), first, strlen(first)))))
        return (ColumnOrder){0};
    index_names(&matcher);
    ColumnOrder order = {0};
    bool *taken = NEW_ARRAY(arena, bool, element->scalars);
    for (Field field; row_next(&header.row, &field);) {
        uint64_t scalar = *APPEND(arena, order) = scalar_named(&matcher, field);
        if (scalar != UNUSED_COLUMN)
            taken[scalar] = true;
    }
    return memchr(taken, false, element->scalars) ? (ColumnOrder){0} : order;
}

// "#" and "#id" are names of a first column, where "# a remark" is not.
static bool is_remark(Row row) {
    Field first;
    return row_is_comment(row) && row_next(&row, &first) && memchr(first.text, ' ', first.size);
}

// Other columns are passed over only where a real header has named all that are needed. A title may
// happen to hold their names, and a shape takes every column.
static bool may_have_strangers(const Matcher *matcher) {
    return matcher->header.is_csv && !is_remark(matcher->header.row) && !layout_is_shaped(matcher->layout);
}

// A heading that names any member of a struct must name them all. One that names none is a title, unless it
// has a word for every column: then it is a header that does not tell the order of the members.
ColumnOrder header_order(Arena *arena, Header header, const Layout *layout, const Type *element) {
    if (!header.row.at)
        return (ColumnOrder){0};
    Matcher matcher = {arena, header, layout, element, {0}};
    index_names(&matcher);
    ColumnOrder order = {0};
    bool *taken = NEW_ARRAY(arena, bool, element->scalars);
    uint64_t matched = 0;
    Field stranger = {0};
    Row row = header.row;
    row.at += row_is_comment(row);
    for (Field field; row_next(&row, &field);) {
        uint64_t scalar = *APPEND(arena, order) = scalar_named(&matcher, field);
        if (scalar == UNUSED_COLUMN) {
            stranger = stranger.size ? stranger : field;
            continue;
        }
        if (taken[scalar])
            refuse(span_in(header.source, field.text), "the column \"%s\" is given twice",
                   wanted_name(&matcher, scalar));
        taken[scalar] = true;
        matched++;
    }
    if (matched == element->scalars &&
        (matched < order.count ? may_have_strangers(&matcher) : element->role != ROLE_SCALAR))
        return order;
    if (element->has_struct && !row_is_comment(header.row) &&
        (header_spans_columns(header) || (matched && header.is_csv))) {
        if (matched == element->scalars)
            refuse(span_in(header.source, stranger.text),
                   "this column is no member of %s; only CSV may have others", type_text(arena, element));
        refuse_missing(&matcher, taken, stranger);
    }
    return (ColumnOrder){0};
}
