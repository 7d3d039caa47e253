// Matching the columns of a table to the scalars of an element, by the names in its header.
#pragma once

#include "row.h"
#include "vkrun/formats.h"

#define UNUSED_COLUMN UINT64_MAX

// The last heading or comment before the numbers.
typedef struct {
    const SourceText *source;
    Row row; // at null if there is none
    bool is_csv;
    uint64_t columns; // in the first row of numbers
} Header;

// For each column, its scalar in the element; empty for the plain order.
typedef LIST(uint64_t) ColumnOrder;

bool header_spans_columns(Header header);
// The order, if the row names every scalar of the element; else an empty one. It refuses nothing.
ColumnOrder header_complete_order(Arena *arena, Header header, const Layout *layout, const Type *element,
                                  bool exactly);
ColumnOrder header_order(Arena *arena, Header header, const Layout *layout, const Type *element);
