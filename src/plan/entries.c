// The names that a job declares, and where their values come from.
#include "planner.h"
#include "vkrun/platform.h"

#include <inttypes.h>

// Addresses stand in for the real ones until the device has given those.
#define STAND_IN_ADDRESS(index) (((uint64_t)(index) + 1) << 40)

static Entry *add_entry(Planner *planner, const char *name, const Json *spec, Span span) {
    Entry *entry = NEW(planner->arena, Entry);
    entry->name = name;
    entry->spec = spec;
    entry->resource.span = span;
    entry->resource.scope = &planner->scope;
    entry->resource.layout = (Layout){.name = name, .addresses = &planner->plan->addresses};
    *APPEND(planner->arena, planner->entries) = entry;
    return entry;
}

static void add_resource(Planner *planner, Entry *entry, bool is_image) {
    entry->resource.index = planner->plan->resources.count;
    entry->resource.address = STAND_IN_ADDRESS(entry->resource.index);
    entry->resource.layout.is_image = is_image;
    *APPEND(planner->arena, planner->plan->resources) = &entry->resource;
}

static void claim_slot(Planner *planner, Entry *entry) {
    const Json *binding = json_get(entry->spec, "binding");
    const Json *set = json_get(entry->spec, "set");
    if (set && !binding)
        refuse(set->key_span, "\"set\" goes with \"binding\"");
    if (!binding)
        return;
    uint32_t slot[] = {set ? (uint32_t)evaluate_whole(set, "a set", 0, UINT32_MAX, planner->scope.outer) : 0,
                       (uint32_t)evaluate_whole(binding, "a binding", 0, UINT32_MAX, planner->scope.outer)};
    void **holder = map_slot(planner->arena, &planner->by_slot, slot, sizeof slot);
    if (*holder)
        refuse(binding->span, "\"%s\" already has binding %" PRIu32 " of set %" PRIu32,
               ((Entry *)*holder)->name, slot[1], slot[0]);
    *holder = entry;
}

Entry *entry_named(Planner *planner, const Json *name) {
    Entry *entry = map_find(&planner->by_name, json_string(name));
    if (entry)
        return entry;
    Suggestion suggestion = {.word = name->text};
    EACH (other, planner->entries)
        suggest(&suggestion, (*other)->name);
    refuse(name->span, "there is no resource \"%s\"%s", name->text, suggestion_phrase(&suggestion));
}

Entry *resource_named(Planner *planner, const Json *name) {
    Entry *entry = entry_named(planner, name);
    if (entry->is_sampler)
        refuse(name->span, "\"%s\" is a sampler, which holds no values", entry->name);
    return entry;
}

void declare_entries(Planner *planner) {
    const Job *job = planner->job;
    const Json *groups[] = {job->buffers, job->images, job->samplers};
    for (size_t group = 0; group < COUNT_OF(groups); group++)
        JSON_EACH (spec, groups[group]) {
            Entry *entry = add_entry(planner, spec->key, spec, spec->key_span);
            map_set(planner->arena, &planner->by_name, entry->name, entry);
            entry->is_sampler = groups[group] == job->samplers;
            if (!entry->is_sampler)
                add_resource(planner, entry, groups[group] == job->images);
            claim_slot(planner, entry);
        }
    EACH (input, planner->request->overrides->inputs)
        resource_named(planner, json_string_of(planner->arena, input->name, NOWHERE))->input = input->value;
}

// One serves every step that leaves this declaration unbound.
Entry *new_placeholder(Planner *planner, const Binding *binding, Span span) {
    void **known = map_slot(planner->arena, &planner->placeholders, (const void *)&binding, sizeof(void *));
    if (*known)
        return *known;
    Entry *entry = add_entry(planner, binding->label, NULL, span);
    *known = entry;
    entry->referred = true;
    entry->resource.is_placeholder = true;
    add_resource(planner, entry, !descriptor_is_buffer(binding->kind));
    return entry;
}

static void note_word(void *context, const char *word, size_t length) {
    Planner *planner = context;
    const char *after = word + length + strspn(word + length, " ");
    Entry *entry = *after == '.' || *after == '[' ? map_get(&planner->by_name, word, length) : NULL;
    if (!entry)
        return;
    bool is_address = *after == '.' && starts_with(after + 1 + strspn(after + 1, " "), "address");
    entry->referred = true;
    entry->resource.addressed |= is_address;
    entry->resource.written |= is_address;
}

// Looks at the text, because values are evaluated only after their resources have been given memory.
void note_mentions(Planner *planner, const Json *json) {
    static const char *const prose[] = {"source", "shader",       "description", "name",
                                        "xfail",  "include_dirs", "$schema",     NULL};
    JSON_EACH (member, json) {
        bool is_path = member->key &&
                       (same_string(member->key, "file") || same_string(member->key, "output")) &&
                       member->kind == JSON_STRING;
        if (same_string(member->key, "buffers") || same_string(member->key, "images") ||
            same_string(member->key, "steps"))
            JSON_EACH (owner, member)
                note_mentions(planner, owner);
        else if (word_index(prose, member->key) < 0 && (!is_path || strstr(member->text, "${")))
            json_words(member, note_word, planner);
    }
}

void check_all_referred(Planner *planner) {
    EACH (entry, planner->entries) {
        if ((*entry)->referred)
            continue;
        Suggestion suggestion = {.word = (*entry)->name};
        EACH (draft, planner->drafts)
            if ((*draft)->module)
                EACH (binding, (*draft)->module->bindings)
                    suggest(&suggestion, binding->label);
        refuse((*entry)->resource.span,
               "nothing refers to \"%s\": no shader has a descriptor of its name or binding, and no step "
               "uses it%s",
               (*entry)->name,
               suggestion.best && !same_string(suggestion.best, (*entry)->name)
                   ? suggestion_phrase(&suggestion)
                   : "");
    }
}

static void claim_stdin(Planner *planner, Location location, const char *resource) {
    Inputs *inputs = planner->request->inputs;
    const char *reader = arena_printf(inputs->arena, "\"%s\"", resource);
    if (inputs->stdin_reader && !same_string(inputs->stdin_reader, reader))
        refuse(location.span, "\"%s\" cannot read standard input: %s already does", resource,
               inputs->stdin_reader);
    inputs->stdin_reader = reader;
}

static Source source_at(Planner *planner, Location location, const char *resource) {
    Inputs *inputs = planner->request->inputs;
    if (path_is_stdin(location.path))
        claim_stdin(planner, location, resource);
    const Blob *content = map_find(&inputs->by_path, location.path);
    if (!content) {
        Blob read = file_read(inputs->arena, location.path, platform_memory_bytes(), location.span);
        content = arena_copy(inputs->arena, &read, sizeof read);
        map_set(inputs->arena, &inputs->by_path, location.path, content);
    }
    Source source = source_of_file(planner->arena, location, *content, resource);
    if (source.json && memmem(content->data, content->size, "address", strlen("address")))
        json_words(source.json, note_word, planner);
    return source;
}

Location location_of(Planner *planner, const Json *path, const Scope *scope) {
    return source_location(planner->arena, interpolate(planner->arena, path, scope), planner->job->folder,
                           path->span);
}

Source source_of_keys(Planner *planner, const Json *keys, const Scope *scope, const char *resource) {
    const Json *file = json_get(keys, "file");
    if (file) {
        Location location = location_of(planner, file, scope);
        if (path_is_stdin(location.path) && planner->request->overrides->stream)
            refuse(file->span,
                   "with --stream, standard input belongs to the resource that takes the records");
        return source_at(planner, location, resource);
    }
    static const struct {
        const char *key;
        SourceKind kind;
    } kinds[] = {{"data", SOURCE_DATA}, {"fill", SOURCE_FILL}, {"random", SOURCE_RANDOM}};
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        const Json *json = json_get(keys, kinds[index].key);
        if (json)
            return (Source){.kind = kinds[index].kind,
                            .span = json->span,
                            .json =
                                kinds[index].kind == SOURCE_RANDOM ? json_expect(json, JSON_OBJECT) : json};
    }
    return (Source){.kind = SOURCE_ZERO};
}

Source *entry_source(Planner *planner, Entry *entry) {
    Resource *resource = &entry->resource;
    if (entry->has_source)
        return &resource->source;
    const Json *file = json_get(entry->spec, "file");
    Location location = {0};
    if (entry->input)
        location = source_location(planner->arena, entry->input, "", NOWHERE);
    else if (file)
        location = location_of(planner, file, &planner->scope);
    resource->uninitialized = !entry->input && json_bool(json_get(entry->spec, "uninitialized"));
    resource->streamed = location.path && path_is_stdin(location.path) && planner->request->overrides->stream;
    if (resource->streamed) {
        claim_stdin(planner, location, entry->name);
        resource->stream_source = location;
        planner->plan->streamed = resource;
    } else {
        resource->source = location.path ? source_at(planner, location, entry->name)
                                         : source_of_keys(planner, entry->spec, &planner->scope, entry->name);
    }
    entry->has_source = true;
    return &resource->source;
}
