// "defines": {"N": "${x.count}"} asks for a count before the shader that gives x its type can be compiled.
// A trial plan answers: it compiles with a made-up count, only to learn x's element type, and lets
// the source tell the rest. The real plan then has to come to the same answer.
#include "planner.h"

// Large enough to survive division by a tile size, and small enough for an array in shared memory.
enum { MADE_UP_COUNT = 1024 };

uint64_t assume_count(Planner *planner, Entry *entry, Span span) {
    if (planner->is_trial && planner->has_all_steps)
        refuse(span, "the size of \"%s\" depends on itself; give it a \"count\"", entry->name);
    if (planner->is_trial)
        return MADE_UP_COUNT;
    if (!planner->trial) {
        planner->trial = planner_new(planner->arena, planner->request);
        planner->trial->is_trial = true;
        planner->trial->stack_start = planner->stack_start;
        add_steps(planner->trial);
        infer_targets(planner->trial);
    }
    Entry *tried = map_find(&planner->trial->by_name, entry->name);
    entry->assumed_count = type_count(entry_layout(planner->trial, tried)->type);
    entry->resource->follows_record |= tried->resource->follows_record;
    return entry->assumed_count;
}

void check_assumed_counts(Planner *planner) {
    EACH (entry, planner->entries) {
        if (!(*entry)->assumed_count)
            continue;
        const Layout *layout = &(*entry)->resource->layout;
        const Entry *tried = map_find(&planner->trial->by_name, (*entry)->name);
        if ((*entry)->assumed_count != type_count(layout->type) ||
            layout->bytes != tried->resource->layout.bytes)
            refuse((*entry)->resource->span,
                   "the size of \"%s\" depends on a shader that depends on that size; give it a \"count\"",
                   (*entry)->name);
    }
}
