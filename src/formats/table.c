// Text, CSV and TSV: writing them. table_read.c reads them.
#include "internal.h"

#include <inttypes.h>

typedef struct {
    const Type *type;
    const uint8_t *bytes;
    uint64_t leading, columns;
    char delimiter;
} Table;

static void print_rows(const void *context, Text *text, uint64_t first_row, uint64_t rows) {
    const Table *table = context;
    Number values[VALUE_BLOCK];
    uint64_t first = table->leading + first_row * table->columns;
    uint64_t column = 0;
    for (uint64_t end = first + rows * table->columns; first < end; first += VALUE_BLOCK) {
        uint64_t block = MIN(VALUE_BLOCK, end - first);
        values_get(table->type, table->bytes, first, block, values);
        for (uint64_t index = 0; index < block; index++) {
            Leaf leaf =
                table->type->has_struct ? type_place(table->type, first + index).leaf : table->type->leaf;
            print_scalar(text, leaf, values[index], NULL, false);
            column = column + 1 < table->columns ? column + 1 : 0;
            text_char(text, (char)(column ? table->delimiter : '\n'));
        }
    }
}

static void write_table(const Output *output) {
    Arena *arena = output->scratch;
    Sink *sink = output->sink;
    const Layout *layout = output->layout;
    bool is_csv = output->format != &format_text;
    const Type *type = layout->type;
    const Type *row = row_type(type);
    Table table = {type, output->bytes, 0, row->scalars, output->format->delimiter};
    if (is_csv && layout->shape.rank > 1 && !type->has_struct)
        table.columns *= layout->shape.dims[layout->shape.rank - 1];
    assert(table.columns);
    Text *head = text_new(arena);
    if (type->role == ROLE_STRUCT && row != type) {
        table.leading = type_tail(type)->first;
        print_rows(&(Table){type, table.bytes, 0, table.leading, table.delimiter}, head, 0, 1);
    } else if (is_csv && row->has_struct && !output->continues) {
        for (uint64_t index = 0; index < row->scalars; index++)
            text_printf(head, "%s%c", column_name(arena, row, index),
                        index + 1 < row->scalars ? table.delimiter : '\n');
    }
    sink_write(sink, head->data, head->size);
    uint64_t rows = (type->scalars - table.leading) / table.columns;
    if (!sink_is_terminal(sink) || rows <= LONG_ARRAY) {
        print_in_pieces(arena, sink, rows, table.columns, print_rows, &table);
        return;
    }
    Text *text = text_new(arena);
    print_rows(&table, text, 0, SHOWN_FIRST);
    text_printf(text, "... %" PRIu64 " more ...\n", rows - SHOWN_FIRST - SHOWN_LAST);
    print_rows(&table, text, rows - SHOWN_LAST, SHOWN_LAST);
    sink_write(sink, text->data, text->size);
}

const FileFormat format_text = {
    .names = {"text", "txt"},
    .kind = SOURCE_TABLE,
    .is_text = true,
    .delimiter = ' ',
    .write = write_table,
};
const FileFormat format_csv = {
    .names = {"csv"},
    .kind = SOURCE_TABLE,
    .is_text = true,
    .delimiter = ',',
    .write = write_table,
};
const FileFormat format_tsv = {
    .names = {"tsv"},
    .kind = SOURCE_TABLE,
    .is_text = true,
    .delimiter = '\t',
    .write = write_table,
};
