// Where in a shape the failures are.
#include "internal.h"

#include <inttypes.h>

enum { RUNS_SHOWN = 4 };

// The indices along the first `rank` axes.
static void add_indices(Text *text, const Shape *shape, size_t rank, uint64_t position) {
    uint64_t indices[MAX_RANK];
    for (size_t axis = rank; axis-- > 0; position /= shape->dims[axis])
        indices[axis] = position % shape->dims[axis];
    for (size_t axis = 0; axis < rank; axis++)
        text_printf(text, "%s%" PRIu64, axis ? ", " : "[", indices[axis]);
    text_char(text, ']');
}

void add_scalar_name(Text *text, const Layout *layout, uint64_t index) {
    text_add(text, layout->name);
    if (layout->shape.rank < 2) {
        type_path(text, layout->type, index);
        return;
    }
    const Type *element = layout->type->element;
    add_indices(text, &layout->shape, layout->shape.rank, index / element->scalars);
    type_path(text, element, index % element->scalars);
}

// Rows or columns, each with the number of its elements that are wrong.
typedef struct {
    const char *name;
    uint64_t *wrong;
    uint64_t count, length;
    size_t rank; // of the shape's axes that tell one from another
} Lines;

static void add_line(Text *text, const Shape *shape, const Lines *lines, uint64_t line) {
    if (lines->rank > 1)
        add_indices(text, shape, lines->rank, line);
    else
        text_printf(text, "%" PRIu64, line);
}

static void add_wrong_lines(Text *report, const Shape *shape, const Lines *lines) {
    uint64_t whole = 0;
    for (uint64_t line = 0; line < lines->count; line++)
        whole += lines->wrong[line] == lines->length;
    if (whole == 0 || whole == lines->count || lines->length < 2)
        return;
    text_printf(report, "  %" PRIu64 " whole %s%s of %" PRIu64 " %s wrong: ", whole, lines->name,
                whole == 1 ? "" : "s", lines->count, whole == 1 ? "is" : "are");
    size_t runs = 0;
    for (uint64_t line = 0; line < lines->count && runs <= RUNS_SHOWN; line++) {
        if (lines->wrong[line] != lines->length)
            continue;
        text_add(report, runs ? ", " : "");
        if (runs++ == RUNS_SHOWN) {
            text_add(report, "and more");
            break;
        }
        uint64_t first = line;
        while (line + 1 < lines->count && lines->wrong[line + 1] == lines->length)
            line++;
        add_line(report, shape, lines, first);
        if (line > first) {
            text_add(report, " to ");
            add_line(report, shape, lines, line);
        }
    }
    text_char(report, '\n');
}

void describe_lines(Arena *scratch, const Comparison *comparison, const uint8_t *wrong, Text *report) {
    const Shape *shape = &comparison->layout->shape;
    uint64_t each = comparison->layout->type->element->scalars;
    uint64_t width = shape->dims[shape->rank - 1];
    uint64_t height = shape_product(shape) / width;
    Lines rows = {"row", NEW_ARRAY(scratch, uint64_t, height), height, width, shape->rank - 1};
    Lines columns = {"column", NEW_ARRAY(scratch, uint64_t, width), width, height, 1};
    uint64_t last = UINT64_MAX;
    for (uint64_t index = 0; index < comparison->type->scalars; index++) {
        if (!wrong[index] || (comparison->first + index) / each == last)
            continue;
        last = (comparison->first + index) / each;
        rows.wrong[last / width]++;
        columns.wrong[last % width]++;
    }
    add_wrong_lines(report, shape, &rows);
    add_wrong_lines(report, shape, &columns);
}
