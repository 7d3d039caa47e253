// What formulas need from the plan: the resources that they read, in an order in which their first contents
// can be computed, and the axes that they count along.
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

typedef LIST(NamedAxis) NamedAxes;

// A name that is indexed is a resource's, even if an axis has it too.
static bool look_up_axis(const void *context, const Query *query, Answer *answer) {
    const NamedAxes *axes = context;
    EACH (axis, *axes) {
        if (query->suggestion && query->ask == ASK_VALUE)
            suggest(query->suggestion, axis->name);
        if ((query->ask == ASK_VALUE || query->ask == ASK_TEXT) && !query->has_axis &&
            same_string(axis->name, query->name)) {
            answer->axis = axis;
            return true;
        }
    }
    return false;
}

static NamedAxes axes_of(Arena *arena, const Entry *entry, uint64_t offset) {
    const Layout *layout = &entry->resource->layout;
    size_t named = entry->spec->axes.count;
    size_t outer = MAX(layout->shape.rank, 1);
    Shape lengths = {0};
    type_dims(layout->shape.rank > 1 ? type_shaped(arena, layout->type, &layout->shape) : layout->type,
              &lengths);
    if (named < outer || named > lengths.rank)
        refuse(entry->spec->axes.items->span, "this names %zu ax%cs, but \"%s\" is %s with the shape %s%s",
               named, named == 1 ? 'i' : 'e', entry->name, type_text(arena, layout->type),
               shape_text(arena, &lengths), layout_is_shaped(layout) ? "" : "; a \"shape\" gives it more");
    NamedAxes axes = {0};
    uint64_t stride = layout->type->scalars;
    for (size_t axis = 0; axis < named; axis++) {
        stride /= lengths.dims[axis];
        *APPEND(arena, axes) =
            (NamedAxis){entry->spec->axes.items[axis].text, stride, lengths.dims[axis], offset};
    }
    return axes;
}

const Scope *scope_with_axes(Planner *planner, const Entry *entry, const Source *source, uint64_t offset,
                             const Scope *outer) {
    if (entry->spec->axes.count == 0)
        return outer;
    NamedAxes axes = axes_of(planner->arena, entry, offset);
    if (source->kind != SOURCE_FILL)
        return outer;
    EACH (axis, entry->spec->axes)
        if (scope_ask(outer, &(Query){.ask = ASK_TEXT, .name = axis->text}, &(Answer){0}))
            refuse(axis->span, "\"%s\" cannot name an axis: it is a parameter or a loop's index", axis->text);
    Scope scope = {
        .lookup = look_up_axis, .context = arena_copy(planner->arena, &axes, sizeof axes), .outer = outer};
    return arena_copy(planner->arena, &scope, sizeof scope);
}
