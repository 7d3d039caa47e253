// A file that takes the records of a stream as they come, and reads back as one value.
#include "internal.h"

struct RecordWriter {
    Arena *arena;
    Sink *sink;
    Location destination;
    const Layout *record;
    uint64_t records, rows;
};

static bool is_joined(const Layout *layout) {
    return !layout->is_image && layout->type->role == ROLE_ARRAY;
}

// An npy header tells the number of rows, so it is written again at the end. A pipe gets an array a record.
static bool is_one_npy_array(const RecordWriter *writer) {
    return writer->destination.format == &format_npy && sink_is_file(writer->sink);
}

static const Type *npy_row(Arena *arena, const Layout *layout) {
    const Type *whole = packed_type(arena, layout);
    return is_joined(layout) ? whole->element : whole;
}

static void write_npy_header(RecordWriter *writer) {
    const Type *row = npy_row(writer->arena, writer->record);
    Blob header = npy_header_of(writer->arena,
                                type_list(writer->arena, ROLE_ARRAY, row, writer->rows, row->size), true);
    sink_write(writer->sink, header.data, header.size);
}

void record_writer_check(const Layout *record, Location destination) {
    const FileFormat *format = destination.format;
    if (!format->is_text && !format->first_size && format != &format_npy && format != &format_raw)
        refuse(destination.span,
               "%s gets \"%s\" from every record of the stream, and %s holds only one; raw, npy, json, text, "
               "csv, tsv and png hold them all",
               destination.path, record->name, format_name(format));
}

RecordWriter *record_writer_open(Arena *arena, Location destination, const Layout *record) {
    RecordWriter *writer = NEW(arena, RecordWriter);
    *writer = (RecordWriter){arena, sink_open(arena, destination.path), destination, record, 0, 0};
    if (is_one_npy_array(writer))
        write_npy_header(writer);
    if (destination.format == &format_json)
        sink_add(writer->sink, "[");
    return writer;
}

static void add_npy(RecordWriter *writer, Arena *scratch, const Layout *layout, const uint8_t *bytes) {
    if (npy_row(scratch, layout)->size != npy_row(scratch, writer->record)->size)
        refuse(writer->destination.span,
               "in the short last record the rows of \"%s\" have another length, so they make no array with "
               "the rest",
               layout->name);
    writer->rows += is_joined(layout) ? packed_type(scratch, layout)->count : 1;
    Blob values = packed_values(scratch, layout, bytes);
    sink_write(writer->sink, values.data, values.size);
}

static void add_json(RecordWriter *writer, Arena *scratch, const Layout *layout, const uint8_t *bytes) {
    Text *value = text_new(scratch);
    output_json_value(scratch, sink_into_text(scratch, value), layout, bytes);
    size_t bracket = is_joined(layout);
    sink_add(writer->sink, writer->records ? ", " : "");
    sink_write(writer->sink, value->data + bracket, value->size - 2 * bracket);
}

void record_writer_add(RecordWriter *writer, Arena *scratch, const Layout *layout, const uint8_t *bytes) {
    if (is_one_npy_array(writer))
        add_npy(writer, scratch, layout, bytes);
    else if (writer->destination.format == &format_json)
        add_json(writer, scratch, layout, bytes);
    else
        output_write(scratch, writer->sink, writer->destination.format, layout, bytes, writer->records > 0);
    writer->records++;
    if (!sink_is_file(writer->sink))
        sink_flush(writer->sink);
}

void record_writer_close(RecordWriter *writer) {
    if (is_one_npy_array(writer)) {
        sink_rewind(writer->sink);
        write_npy_header(writer);
    }
    if (writer->destination.format == &format_json)
        sink_add(writer->sink, "]\n");
    sink_close(writer->sink);
}
