// Where the values of resources, write steps and expectations come from.
#include "planner.h"

static void claim_stdin(Planner *planner, Location location, const char *resource) {
    Inputs *inputs = planner->request->inputs;
    const char *reader = arena_printf(inputs->arena, "\"%s\"", resource);
    if (inputs->stdin_reader && !same_string(inputs->stdin_reader, reader))
        refuse(location.span, "\"%s\" cannot read standard input: %s already does", resource,
               inputs->stdin_reader);
    inputs->stdin_reader = reader;
}

void inputs_set(Inputs *inputs, const char *path, Blob content) {
    map_set(inputs->arena, &inputs->by_path, path, arena_copy(inputs->arena, &content, sizeof content));
}

static Source source_at(Planner *planner, Location location, const char *resource, FileRole role,
                        Dependencies *dependencies) {
    Inputs *inputs = planner->request->inputs;
    if (path_is_stdin(location.path))
        claim_stdin(planner, location, resource);
    files_add(inputs->files, (FileUse){.role = role,
                                       .path = location.path,
                                       .owner = arena_printf(planner->arena, "\"%s\"", resource)});
    if (!map_find(&inputs->by_path, location.path))
        inputs_set(inputs, location.path,
                   file_read(inputs->arena, location.path, SOURCE_MAX_BYTES, location.span));
    const Blob *content = map_find(&inputs->by_path, location.path);
    Source source = source_of_file(planner->arena, location, *content, resource);
    *dependencies = (Dependencies){0};
    values_dependencies(planner->arena, source.json, dependencies);
    note_mentions(planner, dependencies);
    return source;
}

Source open_source(Planner *planner, const JobSource *spec, const Scope *scope, const char *resource,
                   FileRole role, Dependencies *dependencies) {
    *dependencies = spec->dependencies;
    if (!spec->file.template)
        return (Source){
            .kind = spec->kind, .span = spec->values ? spec->values->span : NOWHERE, .json = spec->values};
    Location location = path_location(planner->arena, spec->file, scope);
    if (path_is_stdin(location.path) && planner->request->overrides->stream)
        refuse(location.span, "with --stream, standard input belongs to the resource that takes the records");
    return source_at(planner, location, resource, role, dependencies);
}

// A stream of pictures tells their size and depth by its first one.
static void take_first_picture(Planner *planner, Entry *entry, Location location) {
    Inputs *inputs = planner->request->inputs;
    const JobResource *spec = entry->spec;
    bool has_size = spec->size.count || spec->shape.count || spec->count || spec->bytes;
    if (has_size && (spec->kind != RESOURCE_IMAGE || !entry->input || inputs->spares_stream))
        return;
    records_look_ahead(inputs->arena, location, entry->name, &inputs->lookahead);
    if (inputs->lookahead.picture.size && !planner->request->short_record)
        entry->resource->source =
            source_of_file(planner->arena, location, inputs->lookahead.picture, entry->name);
}

Source *entry_source(Planner *planner, Entry *entry) {
    Resource *resource = entry->resource;
    const JobSource *spec = &entry->spec->source;
    if (entry->has_source)
        return &resource->source;
    Location location = {0};
    Dependencies dependencies;
    if (entry->input)
        location = source_location(planner->arena, entry->input, "", NOWHERE);
    else if (spec->file.template)
        location = path_location(planner->arena, spec->file, &planner->scope);
    resource->uninitialized = !entry->input && entry->spec->uninitialized;
    resource->streamed = location.path && path_is_stdin(location.path) && planner->request->overrides->stream;
    if (resource->streamed) {
        claim_stdin(planner, location, entry->name);
        resource->stream_source = location;
        resource->follows_record = true;
        planner->plan->streamed = resource;
        take_first_picture(planner, entry, location);
    } else if (location.path) {
        resource->source = source_at(planner, location, entry->name, FILE_INPUT, &dependencies);
    } else {
        resource->source =
            open_source(planner, spec, &planner->scope, entry->name, FILE_INPUT, &dependencies);
    }
    entry->has_source = true;
    return &resource->source;
}

static void open_write(PendingStep *pending) {
    Values *values = &pending->step->values;
    Dependencies dependencies;
    values->source = open_source(pending->planner, &pending->spec->values, pending->scope,
                                 pending->second->name, FILE_INPUT, &dependencies);
    values->varies = pending->step->varies = depends_on_index(pending, &dependencies);
}

void open_sources(Planner *planner) {
    EACH (entry, planner->entries)
        entry_source(planner, *entry);
    EACH (pending, planner->steps)
        if ((*pending)->step->kind == STEP_WRITE)
            open_write(*pending);
}
