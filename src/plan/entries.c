// The names that a job declares.
#include "planner.h"

#include <inttypes.h>

// Addresses stand in for the real ones until the device has given those.
#define STAND_IN_ADDRESS(index) (((uint64_t)(index) + 1) << 40)

static Entry *add_entry(Planner *planner, const char *name, const JobResource *spec, Span span) {
    Entry *entry = NEW(planner->arena, Entry);
    entry->resource = NEW(planner->arena, Resource);
    entry->name = name;
    entry->spec = spec;
    entry->resource->span = span;
    entry->resource->scope = &planner->plan->names;
    entry->resource->layout = (Layout){.name = name, .addresses = &planner->plan->addresses};
    *APPEND(planner->arena, planner->entries) = entry;
    return entry;
}

static void add_resource(Planner *planner, Entry *entry, bool is_image) {
    entry->resource->index = planner->plan->resources.count;
    entry->resource->address = STAND_IN_ADDRESS(entry->resource->index);
    entry->resource->layout.is_image = is_image;
    *APPEND(planner->arena, planner->plan->resources) = entry->resource;
}

static void claim_slot(Planner *planner, Entry *entry) {
    const Expr *binding = entry->spec->binding;
    const Expr *set = entry->spec->set;
    if (!binding)
        return;
    uint32_t slot[] = {set ? (uint32_t)expr_whole(set, "a set", 0, UINT32_MAX, planner->scope.outer) : 0,
                       (uint32_t)expr_whole(binding, "a binding", 0, UINT32_MAX, planner->scope.outer)};
    void **holder = map_slot(planner->arena, &planner->by_slot, slot, sizeof slot);
    if (*holder)
        refuse(binding->span, "\"%s\" already has binding %" PRIu32 " of set %" PRIu32,
               ((Entry *)*holder)->name, slot[1], slot[0]);
    *holder = entry;
}

Entry *entry_named(Planner *planner, Name name) {
    Entry *entry = map_find(&planner->by_name, name.text);
    if (entry)
        return entry;
    Suggestion suggestion = {.word = name.text};
    EACH (other, planner->entries)
        suggest(&suggestion, (*other)->name);
    refuse(name.span, "there is no resource \"%s\"%s", name.text, suggestion_phrase(&suggestion));
}

Entry *resource_named(Planner *planner, Name name) {
    Entry *entry = entry_named(planner, name);
    if (entry->is_sampler)
        refuse(name.span, "\"%s\" is a sampler, which holds no values", entry->name);
    return entry;
}

void declare_entries(Planner *planner) {
    EACH (spec, planner->job->resources) {
        Entry *entry = add_entry(planner, spec->name.text, spec, spec->name.span);
        map_set(planner->arena, &planner->by_name, entry->name, entry);
        entry->is_sampler = spec->kind == RESOURCE_SAMPLER;
        if (!entry->is_sampler) {
            add_resource(planner, entry, spec->kind == RESOURCE_IMAGE);
            map_set(planner->arena, &planner->plan->resources_by_name, entry->name, entry->resource);
        }
        claim_slot(planner, entry);
    }
    EACH (input, planner->request->overrides->inputs)
        resource_named(planner, (Name){input->name, NOWHERE})->input = input->value;
}

// One serves every step that leaves this declaration unbound.
Entry *new_placeholder(Planner *planner, const Binding *binding, Span span) {
    void **known = map_slot(planner->arena, &planner->placeholders, (const void *)&binding, sizeof(void *));
    if (*known)
        return *known;
    Entry *entry = add_entry(planner, binding->label, NEW(planner->arena, JobResource), span);
    *known = entry;
    entry->referred = true;
    entry->resource->is_placeholder = true;
    add_resource(planner, entry, !descriptor_is_buffer(binding->kind));
    return entry;
}

// A shader may write through any address that it is given.
void note_mentions(Planner *planner, const Dependencies *dependencies) {
    EACH (dependency, *dependencies) {
        Entry *entry = dependency->kind == ON_VALUE ? NULL : map_find(&planner->by_name, dependency->name);
        if (!entry)
            continue;
        entry->referred = true;
        entry->resource->addressed |= dependency->kind == ON_ADDRESS;
        entry->resource->written |= dependency->kind == ON_ADDRESS;
    }
}

// That takes no shader.
static bool compares_source_with_file(const JobResource *spec) {
    return (spec->source.values || spec->source.file.template) && spec->expectation &&
           spec->expectation->source.file.template;
}

void check_all_referred(Planner *planner) {
    EACH (entry, planner->entries) {
        if ((*entry)->referred || compares_source_with_file((*entry)->spec))
            continue;
        Suggestion suggestion = {.word = (*entry)->name};
        EACH (pending, planner->steps)
            if ((*pending)->module)
                EACH (binding, (*pending)->module->bindings)
                    suggest(&suggestion, binding->label);
        refuse((*entry)->resource->span,
               "nothing refers to \"%s\": no shader has a descriptor of its name or binding, and no step "
               "uses it%s",
               (*entry)->name,
               suggestion.best && !same_string(suggestion.best, (*entry)->name)
                   ? suggestion_phrase(&suggestion)
                   : "");
    }
}
