// Values as JSON, text and CSV.
#include "internal.h"
#include "vkrun/thread.h"
#include "vkrun/timing.h"

#include <inttypes.h>
#include <math.h>

enum { PIECE_SCALARS = 32 * 1024, PIECES_AT_ONCE = 32, SHOWN_FIRST = 12, SHOWN_LAST = 4, LONG_ARRAY = 64 };

const AddressRange *address_range(const AddressBook *addresses, uint64_t address) {
    const AddressRange *found = NULL;
    // One past the end is an address too, but belongs to a neighbour that starts there.
    EACH (range, *addresses)
        if (address - range->address < range->bytes || (!found && address - range->address == range->bytes))
            found = range;
    return found;
}

static bool print_address(Text *text, uint64_t address, const AddressBook *addresses, const char *quote) {
    const AddressRange *found = address_range(addresses, address);
    if (found)
        text_printf(text, "%s%s.address%s%.0" PRIu64 "%s", quote, found->name,
                    address == found->address ? "" : " + ", address - found->address, quote);
    return found != NULL;
}

void print_scalar(Text *text, Leaf leaf, Number value, const AddressBook *addresses, bool as_json) {
    if (leaf.scalar == SCALAR_ADDRESS && addresses &&
        print_address(text, value.bits, addresses, as_json ? "\"" : ""))
        return;
    bool quoted = as_json && number_is_real(value) && !isfinite(real_of(value));
    if (quoted)
        text_char(text, '"');
    text->size += number_format(value, leaf.scalar, text_reserve(text, NUMBER_TEXT_SIZE));
    if (quoted)
        text_char(text, '"');
}

typedef struct {
    void (*print)(const void *, Text *, uint64_t, uint64_t);
    const void *context;
    uint64_t first, grain;
    Text *texts[PIECES_AT_ONCE];
} Pieces;

static void print_piece(void *context, uint64_t first, uint64_t count) {
    const Pieces *pieces = context;
    // The texts lie side by side, and threads that update neighbours would slow each other down.
    Text *shared = pieces->texts[first / pieces->grain];
    Text text = *shared;
    pieces->print(pieces->context, &text, pieces->first + first, count);
    *shared = text;
}

// Has `print` format pieces of [0, count) on several threads, and writes them in order.
static void print_in_pieces(Arena *arena, Sink *sink, uint64_t count, uint64_t scalars_each,
                            void (*print)(const void *, Text *, uint64_t, uint64_t), const void *context) {
    Pieces pieces = {.print = print, .context = context, .grain = ceil_div(PIECE_SCALARS, scalars_each)};
    for (uint64_t index = 0; index < MIN(PIECES_AT_ONCE, ceil_div(count, pieces.grain)); index++)
        pieces.texts[index] = text_new(arena);
    for (; pieces.first < count; pieces.first += PIECES_AT_ONCE * pieces.grain) {
        uint64_t round = MIN(PIECES_AT_ONCE * pieces.grain, count - pieces.first);
        parallel_for(round, pieces.grain, print_piece, &pieces);
        for (uint64_t index = 0; index < ceil_div(round, pieces.grain); index++) {
            sink_write(sink, pieces.texts[index]->data, pieces.texts[index]->size);
            pieces.texts[index]->size = 0;
        }
        if (!sink_is_terminal(sink))
            progress_show("writing: %" PRIu64 "%%", (pieces.first + round) * 100 / count);
    }
    progress_clear();
}

typedef struct {
    const Type *type;
    const uint8_t *bytes; // where the type's own offset counts from
    const AddressBook *addresses;
    bool shorten;
} Value;

static Value child_value(const Value *value, uint64_t index) {
    Value child = *value;
    child.type = type_child(value->type, index);
    child.bytes += type_child_base(value->type, 0, index);
    return child;
}

static void print_json(Text *text, const Value *value);

static void print_lead_in(Text *text, const Type *type, uint64_t index) {
    if (index) {
        text_char(text, ',');
        text_char(text, ' ');
    }
    if (type->role == ROLE_STRUCT) {
        text_char(text, '"');
        text_add(text, type->members[index].name);
        text_add(text, "\": ");
    }
}

static void print_children(const void *context, Text *text, uint64_t first, uint64_t count) {
    const Value *value = context;
    for (uint64_t index = first; index < first + count; index++) {
        Value child = child_value(value, index);
        print_lead_in(text, value->type, index);
        print_json(text, &child);
    }
}

static void print_json(Text *text, const Value *value) {
    const Type *type = value->type;
    if (type->role == ROLE_SCALAR) {
        print_scalar(text, type->leaf, leaf_load(type->leaf, value->bytes + type->offset), value->addresses,
                     true);
        return;
    }
    text_char(text, type->role == ROLE_STRUCT ? '{' : '[');
    if (value->shorten && type->role == ROLE_ARRAY && type->count > LONG_ARRAY) {
        print_children(value, text, 0, SHOWN_FIRST);
        text_printf(text, ", ... %" PRIu64 " more ...", type->count - SHOWN_FIRST - SHOWN_LAST);
        print_children(value, text, type->count - SHOWN_LAST, SHOWN_LAST);
    } else {
        print_children(value, text, 0, type->count);
    }
    text_char(text, type->role == ROLE_STRUCT ? '}' : ']');
}

// Descends to the arrays whose elements are small, so that no value is ever held whole as text.
static void write_json(Arena *arena, Sink *sink, Text *text, const Value *value) {
    const Type *type = value->type;
    assert(type);
    if (type->scalars <= PIECE_SCALARS || value->shorten) {
        print_json(text, value);
        return;
    }
    text_char(text, type->role == ROLE_STRUCT ? '{' : '[');
    bool in_pieces = type->element && type->element->scalars <= PIECE_SCALARS;
    if (in_pieces) {
        sink_write(sink, text->data, text->size);
        text->size = 0;
        Arena *scratch = arena_new(arena);
        print_in_pieces(scratch, sink, type->count, type->element->scalars, print_children, value);
        arena_reset(scratch);
    }
    for (uint64_t index = 0; !in_pieces && index < type->count; index++) {
        Value child = child_value(value, index);
        print_lead_in(text, type, index);
        write_json(arena, sink, text, &child);
    }
    text_char(text, type->role == ROLE_STRUCT ? '}' : ']');
}

void output_json_value(Arena *scratch, Sink *sink, const Layout *layout, const uint8_t *bytes) {
    Text *text = text_new(scratch);
    write_json(
        scratch, sink, text,
        &(Value){layout_shown_type(scratch, layout), bytes, layout->addresses, sink_is_terminal(sink)});
    sink_write(sink, text->data, text->size);
}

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

void table_write(Arena *arena, Sink *sink, FileFormat format, const Layout *layout, const uint8_t *bytes,
                 bool continues) {
    const Type *type = layout->type;
    const Type *row = row_type(type);
    Table table = {type, bytes, 0, row->scalars, format == FORMAT_CSV ? ',' : '\t'};
    if (format == FORMAT_TEXT)
        table.delimiter = ' ';
    else if (layout->shape.rank > 1 && !type->has_struct)
        table.columns *= layout->shape.dims[layout->shape.rank - 1];
    assert(table.columns);
    Text *head = text_new(arena);
    if (type->role == ROLE_STRUCT && row != type) {
        table.leading = type_tail(type)->first;
        print_rows(&(Table){type, bytes, 0, table.leading, table.delimiter}, head, 0, 1);
    } else if (format != FORMAT_TEXT && row->has_struct && !continues) {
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
