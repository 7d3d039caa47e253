// Outputs: to files, and to standard output.
#include "execution.h"

static void pass_on(void *sink, const uint8_t *bytes, size_t size) {
    sink_write(sink, bytes, size);
}

static void write_tensors(Execution *execution, Arena *scratch, Sink *sink, const Resource *first) {
    LIST(Tensor) tensors = {0};
    for (const Resource *resource = first; resource; resource = resource->next_in_file)
        *APPEND(scratch, tensors) =
            (Tensor){resource->output, &resource->layout, work_read(execution->work, scratch, resource)};
    output_tensors(scratch, sink, tensors.items, tensors.count);
}

static void write_from_device(Execution *execution, Arena *scratch, Sink *sink, const Resource *resource) {
    const FileFormat *format = resource->output.format;
    if (format_holds_several(format)) {
        write_tensors(execution, scratch, sink, resource);
        return;
    }
    uint64_t unchanged = output_begin_bytes(scratch, sink, format, &resource->layout);
    if (unchanged)
        work_read_pieces(execution->work, resource, unchanged, pass_on, sink);
    else
        output_write(scratch, sink, format, &resource->layout, work_read(execution->work, scratch, resource),
                     false);
}

void write_files(Execution *execution) {
    EACH (item, execution->plan->outputs) {
        const Resource *resource = *item;
        if (resource->follows_in_file || is_printed(resource) || has_file_for_records(resource))
            continue;
        // Opening a FIFO waits for its reader, and no file should be begun for a run that then fails.
        work_finish(execution->work);
        Sink *sink = sink_open(execution->scratch, resource->output.path);
        write_from_device(execution, execution->scratch, sink, resource);
        sink_close(sink);
        arena_reset(execution->scratch);
    }
}

void print_results(Execution *execution, Arena *scratch, const Plan *plan, uint8_t *const *bytes_of,
                   bool continues) {
    Text *printed = execution->request->printed;
    Sink *sink = NULL;
    bool is_object = false;
    EACH (item, plan->outputs) {
        const Resource *resource = *item;
        if (!is_printed(resource) || resource->follows_in_file)
            continue;
        if (!sink)
            sink = printed ? sink_into_text(scratch, printed) : sink_open(scratch, "-");
        if (resource->output.format == &format_json) {
            const uint8_t *bytes =
                bytes_of ? bytes_of[resource->index] : work_read(execution->work, scratch, resource);
            sink_add(sink,
                     arena_printf(scratch, "%s\"%s\": ", is_object ? ", " : "{", resource->layout.name));
            output_json_value(scratch, sink, &resource->layout, bytes);
            is_object = true;
        } else if (bytes_of) {
            output_write(scratch, sink, resource->output.format, &resource->layout, bytes_of[resource->index],
                         continues);
        } else {
            write_from_device(execution, scratch, sink, resource);
        }
    }
    if (is_object)
        sink_add(sink, printed ? "}" : "}\n");
    if (sink)
        sink_close(sink);
}
