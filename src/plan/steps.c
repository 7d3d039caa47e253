// The tree of steps: drafting it from the job, then settling each step.
#include "planner.h"

#include <inttypes.h>

// Where a list of steps stands.
typedef struct {
    Planner *planner;
    const Scope *scope;
    const Strings *indices;
    const char *position; // "2.1" for the first step of the second
    Steps *into;
} Context;

const Json *dispatch_key(const Draft *draft, const char *key) {
    const Json *own = json_get(draft->json, key);
    return own ? own : json_get(draft->planner->job->root, key);
}

bool depends_on_index(const Draft *draft, const Json *json) {
    EACH (index, *draft->indices)
        if (json_mentions(json, *index))
            return true;
    return false;
}

static bool is_template_of(const Json *text, const char *index) {
    return json_is(text, JSON_STRING) && strstr(text->text, "${") && json_mentions(text, index);
}

// Whether the index decides more than a turn can change by itself: a pipeline, a range, a file or a rule.
static bool shapes_step(const Json *step, const char *index) {
    static const char *const fixed[] = {"spec_constants", "local_size", "subgroup_size", "at",  "count",
                                        "atol",           "rtol",       "ulp",           "min", "max",
                                        "rmse",           "psnr",       "allow",         NULL};
    bool shapes = json_mentions(json_get(json_get(step, "dispatch"), "offset"), index);
    JSON_EACH (member, step)
        shapes |= word_index(fixed, member->key) >= 0 && json_mentions(member, index);
    JSON_EACH (define, json_get(step, "defines"))
        shapes |= is_template_of(define, index);
    JSON_EACH (folder, json_get(step, "include_dirs"))
        shapes |= is_template_of(folder, index);
    JSON_EACH (bound, json_get(step, "bind"))
        shapes |= bound->kind >= JSON_ARRAY && json_mentions(bound, index);
    return shapes || is_template_of(json_get(step, "shader"), index) ||
           is_template_of(json_get(step, "file"), index);
}

static bool must_unroll(const Planner *planner, const Json *loop);

static bool shapes_steps(const Planner *planner, const Json *steps, const char *index) {
    JSON_EACH (step, steps) {
        if (job_step_kind(step) != STEP_REPEAT ? shapes_step(step, index)
                                               : shapes_steps(planner, json_get(step, "steps"), index))
            return true;
        if (json_mentions(json_get(step, "repeat"), index) && must_unroll(planner, step))
            return true;
    }
    return false;
}

static bool must_unroll(const Planner *planner, const Json *loop) {
    const char *index = json_string(json_get(loop, "index"));
    return index &&
           (shapes_step(planner->job->root, index) || shapes_steps(planner, json_get(loop, "steps"), index));
}

static Draft *add_draft(const Context *context, const Json *json, StepKind kind) {
    Planner *planner = context->planner;
    Draft *draft = NEW(planner->arena, Draft);
    draft->planner = planner;
    draft->json = json;
    draft->indices = context->indices;
    draft->step =
        (Step){.kind = kind, .index = planner->drafts.count, .span = json->span, .scope = context->scope};
    *APPEND(planner->arena, planner->drafts) = draft;
    *APPEND(planner->arena, planner->plan->all_steps) = &draft->step;
    *APPEND(planner->arena, *context->into) = &draft->step;
    return draft;
}

static void draft_list(const Context *context, const Json *steps);

static void draft_loop(const Context *context, const Json *json) {
    Planner *planner = context->planner;
    Arena *arena = planner->arena;
    const Json *index = json_get(json, "index");
    Context inner = *context;
    if (must_unroll(planner, json)) {
        uint64_t turns =
            planner->is_sketch
                ? 1
                : evaluate_whole(
                      json_get(json, "repeat"),
                      "the number of turns of a loop whose index changes a shader, a binding or a file", 0,
                      PLAN_MAX_STEPS, context->scope);
        for (uint64_t turn = 0; turn < turns; turn++) {
            inner.scope = index_scope(planner, index, arena_copy(arena, &turn, sizeof turn), context->scope);
            draft_list(&inner, json_get(json, "steps"));
        }
        return;
    }
    Draft *draft = add_draft(context, json, STEP_REPEAT);
    draft->step.turns = json_get(json, "repeat");
    draft->step.turn = NEW(arena, uint64_t);
    Strings *indices = NEW(arena, Strings);
    EACH (outer, *context->indices)
        *APPEND(arena, *indices) = *outer;
    if (index)
        *APPEND(arena, *indices) = index->text;
    inner = (Context){planner, index_scope(planner, index, draft->step.turn, context->scope), indices,
                      context->position, &draft->step.body};
    draft_list(&inner, json_get(json, "steps"));
}

static void relate(Planner *planner, Entry *a, Entry *b) {
    *APPEND(planner->arena, a->relatives) = b;
    *APPEND(planner->arena, b->relatives) = a;
}

static void note_equals(Planner *planner, Entry *subject, const Json *keys) {
    const Json *name = json_get(keys, "equals");
    if (!name)
        return;
    Entry *other = resource_named(planner, name);
    other->referred = true;
    relate(planner, subject, other);
}

static Entry *overwritten(Planner *planner, const Json *name) {
    Entry *entry = resource_named(planner, name);
    entry->referred = entry->overwritten = entry->resource.written = true;
    return entry;
}

// Gives the step's label.
static const char *draft_transfer(Draft *draft) {
    Planner *planner = draft->planner;
    const Json *json = draft->json;
    switch (draft->step.kind) {
    case STEP_WRITE:
        draft->second = overwritten(planner, json_get(json, "write"));
        *APPEND(planner->arena, draft->second->writes) = json;
        return arena_printf(planner->arena, "write %s", draft->second->name);
    case STEP_EXPECT:
        draft->first = resource_named(planner, json_get(json, "expect"));
        note_equals(planner, draft->first, json);
        return arena_printf(planner->arena, "expect %s", draft->first->name);
    case STEP_COPY:
        draft->first = resource_named(planner, json_get(json, "copy"));
        draft->first->referred = true;
        draft->second = overwritten(planner, json_get(json, "to"));
        break;
    default:
        draft->first = overwritten(planner, json_at(json_get(json, "swap"), 0));
        draft->second = overwritten(planner, json_at(json_get(json, "swap"), 1));
    }
    if (draft->first == draft->second)
        refuse(json->span, "this step names \"%s\" twice", draft->first->name);
    relate(planner, draft->first, draft->second);
    return arena_printf(planner->arena, draft->step.kind == STEP_COPY ? "copy %s to %s" : "swap %s and %s",
                        draft->first->name, draft->second->name);
}

static void draft_step(const Context *context, const Json *json) {
    Arena *arena = context->planner->arena;
    Draft *draft =
        add_draft(context, json, json == context->planner->job->root ? STEP_DISPATCH : job_step_kind(json));
    Step *step = &draft->step;
    const Json *name = json_get(json, "name");
    if (step->kind == STEP_DISPATCH) {
        draft_dispatch(draft);
        name = dispatch_key(draft, "name");
        const char *slash = strrchr(draft->module->name, '/');
        step->label = slash ? slash + 1 : draft->module->name;
        step->label = draft->is_inline ? arena_printf(arena, "dispatch %s", context->position) : step->label;
    } else {
        step->label = draft_transfer(draft);
    }
    bool is_bare = !name && draft->is_inline;
    step->label = name ? name->text : step->label;
    step->title =
        arena_printf(arena, is_bare ? "step %s" : "step %s (\"%s\")", context->position, step->label);
}

static void draft_list(const Context *context, const Json *steps) {
    Context own = *context;
    context->planner->step_count += steps->count;
    if (context->planner->step_count > PLAN_MAX_STEPS)
        refuse(steps->span,
               "the job has more than the limit of %d steps, counting each turn of a loop whose index "
               "changes a shader, a binding or a file",
               PLAN_MAX_STEPS);
    for (size_t index = 0; index < steps->count; index++) {
        const Json *json = json_at(steps, index);
        own.position = arena_printf(context->planner->arena, "%s%s%zu", context->position,
                                    *context->position ? "." : "", index + 1);
        if (job_step_kind(json) == STEP_REPEAT)
            draft_loop(&own, json);
        else
            draft_step(&own, json);
    }
}

void draft_steps(Planner *planner) {
    const Json *root = planner->job->root;
    const Json *steps = json_get(root, "steps");
    Context context = {planner, &planner->scope, NEW(planner->arena, Strings), steps ? "" : "1",
                       &planner->plan->steps};
    note_mentions(planner, root);
    if (steps)
        draft_list(&context, steps);
    else
        draft_step(&context, root);
    for (size_t index = 0; index < planner->entries.count; index++)
        note_equals(planner, planner->entries.items[index],
                    json_get(planner->entries.items[index]->spec, "expect"));
    planner->drafted = true;
}

static void settle_copy(Draft *draft) {
    assert(draft->first && draft->second);
    Arena *arena = draft->planner->arena;
    const Layout *from = &draft->first->resource.layout;
    const Layout *to = &draft->second->resource.layout;
    if (from->bytes != to->bytes)
        refuse(draft->step.span,
               "\"%s\" has %" PRIu64 " bytes and \"%s\" has %" PRIu64 "; both must have the same size",
               from->name, from->bytes, to->name, to->bytes);
    bool reinterprets = draft->step.kind == STEP_COPY &&
                        (json_get(draft->first->spec, "type") || json_get(draft->second->spec, "type"));
    if (!reinterprets && !type_same_layout(from->type, to->type))
        refuse(draft->step.span, "\"%s\" is %s and \"%s\" is %s, and they are laid out differently%s",
               from->name, type_text(arena, from->type), to->name, type_text(arena, to->type),
               draft->step.kind == STEP_COPY ? "; to copy the bytes all the same, give one a \"type\"" : "");
}

static void settle_swap(Draft *draft) {
    assert(draft->first && draft->second);
    const Resource *a = &draft->first->resource;
    const Resource *b = &draft->second->resource;
    settle_copy(draft);
    if (a->addressed || b->addressed)
        refuse(draft->step.span, "\"%s\" cannot be swapped, because its address is taken",
               (a->addressed ? a : b)->layout.name);
    bool same_images = a->format == b->format && a->image.mips == b->image.mips &&
                       a->image.shape.dim == b->image.shape.dim &&
                       memcmp(&a->image.extent, &b->image.extent, sizeof(Extent)) == 0;
    if (a->layout.is_image != b->layout.is_image || (a->layout.is_image && !same_images))
        refuse(
            draft->step.span,
            "\"%s\" and \"%s\" must be two buffers, or two images of one format, size and number of levels",
            a->layout.name, b->layout.name);
}

static void settle_write(Draft *draft) {
    assert(draft->second);
    Planner *planner = draft->planner;
    Values *values = &draft->step.values;
    values->layout = draft->second->resource.layout;
    values->scope = write_step_scope(planner, draft->step.scope);
    values->source = source_of_keys(planner, draft->json, draft->step.scope, values->layout.name);
    values->varies = draft->step.varies =
        !values->source.label && depends_on_index(draft, values->source.json);
    uint64_t count = 0;
    if (source_measure(planner->arena, &values->source, &values->layout, true, &count) &&
        count != type_count(values->layout.type))
        refuse(values->source.span, "this gives %" PRIu64 " elements, but \"%s\" has %" PRIu64, count,
               values->layout.name, type_count(values->layout.type));
    source_check_shape(planner->arena, &values->source, &values->layout);
}

static void settle_step(Draft *draft) {
    Step *step = &draft->step;
    step->source = draft->first ? &draft->first->resource : NULL;
    step->target = draft->second ? &draft->second->resource : NULL;
    switch (step->kind) {
    case STEP_DISPATCH:
        step->dispatch.kernel = settle_kernel(draft);
        settle_descriptors(draft);
        settle_launch(draft);
        break;
    case STEP_COPY: settle_copy(draft); break;
    case STEP_SWAP: settle_swap(draft); break;
    case STEP_WRITE: settle_write(draft); break;
    case STEP_EXPECT:
        if (draft->planner->request->overrides->no_expect)
            break;
        step->expectation = plan_expectation(draft->planner, draft->first, draft->json, step->scope);
        step->expectation->values.varies = step->varies =
            !step->expectation->golden.path && depends_on_index(draft, step->expectation->values.source.json);
        break;
    case STEP_REPEAT:
        step->varies = depends_on_index(draft, step->turns);
        if (!step->varies)
            evaluate_whole(step->turns, "the number of turns", 0, INT64_MAX, step->scope);
        break;
    }
}

// Whatever memory a name holds after swaps must serve all of that name's uses.
static bool share_image_uses(const Draft *swap) {
    ImageLayout *a = &swap->first->resource.image;
    ImageLayout *b = &swap->second->resource.image;
    bool changed =
        a->is_storage != b->is_storage || a->is_sampled != b->is_sampled || a->is_cube != b->is_cube;
    a->is_storage = b->is_storage = a->is_storage || b->is_storage;
    a->is_sampled = b->is_sampled = a->is_sampled || b->is_sampled;
    a->is_cube = b->is_cube = a->is_cube || b->is_cube;
    return changed;
}

void settle_steps(Planner *planner) {
    EACH (draft, planner->drafts)
        settle_step(*draft);
    for (bool changed = true; changed;) {
        changed = false;
        EACH (draft, planner->drafts)
            changed |= (*draft)->step.kind == STEP_SWAP && share_image_uses(*draft);
    }
}
