// Which resources the formulas read, and in which order their first contents can be computed.
#include "planner.h"

static Entry *input_named(Planner *planner, const Dependency *dependency) {
    Entry *entry = dependency->kind == ON_CONTENTS ? map_find(&planner->by_name, dependency->name) : NULL;
    if (!entry || entry->ordering == DONE)
        return NULL;
    if (entry->is_sampler)
        refuse(dependency->span, "\"%s\" is a sampler, which holds no values", entry->name);
    if (entry->resource->streamed)
        refuse(dependency->span,
               "\"%s\" changes with every record of the stream, so a formula cannot read it", entry->name);
    if (entry->ordering == IN_PROGRESS)
        refuse(dependency->span, "the first values of \"%s\" depend on themselves", entry->name);
    entry->ordering = IN_PROGRESS;
    return entry;
}

// With a stack of its own, so that a chain of formulas may have any length.
void add_formula_inputs(Planner *planner, const Source *source, const Dependencies *dependencies) {
    LIST(Entry *) waiting = {0};
    for (size_t seen = 0; source->kind == SOURCE_FILL && (waiting.count || seen < dependencies->count);) {
        Entry *top = waiting.count ? waiting.items[waiting.count - 1] : NULL;
        const Dependencies *own = top ? &top->spec->source.dependencies : dependencies;
        if (top && (top->resource->source.kind != SOURCE_FILL || top->inputs_seen == own->count)) {
            top->ordering = DONE;
            *APPEND(planner->arena, planner->plan->formula_inputs) = top->resource;
            waiting.count--;
            continue;
        }
        Entry *needed = input_named(planner, &own->items[top ? top->inputs_seen++ : seen++]);
        if (needed)
            *APPEND(planner->arena, waiting) = needed;
    }
}
