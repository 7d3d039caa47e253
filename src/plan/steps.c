// The tree of steps: unrolling the loops that need it, and finding the resources that each step names.
#include "planner.h"

// Where a list of steps stands.
typedef struct {
    Planner *planner;
    const Turn *turn;
    const Scope *pending_scope, *scope; // while planning, and in the plan
    const char *position;               // "2.1" for the first step of the second
    Steps *into;
} Context;

static Context within_turn(const Context *context, const JobStep *loop, uint64_t value) {
    Planner *planner = context->planner;
    Context inner = *context;
    if (!loop->index.text)
        return inner;
    Turn turn = {loop->index.text, value, !loop->is_unrolled, context->turn};
    inner.turn = arena_copy(planner->arena, &turn, sizeof turn);
    Scope scopes[] = {turn_scope(inner.turn, &planner->scope), turn_scope(inner.turn, &planner->plan->names)};
    inner.pending_scope = arena_copy(planner->arena, scopes, sizeof scopes);
    inner.scope = inner.pending_scope + 1;
    return inner;
}

// A trial plan needs only the types, which one turn tells.
static uint64_t unrolled_turns(const Planner *planner, const JobStep *loop, const Scope *scope) {
    return planner->is_trial
               ? 1
               : expr_whole(loop->turns,
                            "the number of turns of a loop whose index changes a shader, a binding or a file",
                            0, JOB_MAX_STEPS, scope);
}

// Before any shader is compiled, so that too many are refused at once.
static void count_steps(Planner *planner, const JobSteps *steps, const Turn *outer, size_t *count) {
    *count += steps->count;
    if (*count > JOB_MAX_STEPS)
        refuse(steps->items->span,
               "the job has more than the limit of %d steps, counting each turn of a loop whose index "
               "changes a shader, a binding or a file",
               JOB_MAX_STEPS);
    Scope scope = turn_scope(outer, &planner->scope);
    EACH (step, *steps) {
        uint64_t turns =
            step->is_unrolled ? unrolled_turns(planner, step, &scope) : step->kind == STEP_REPEAT;
        for (Turn turn = {.index = step->index.text, .outer = outer}; turn.value < turns; turn.value++)
            count_steps(planner, &step->body, &turn, count);
    }
}

static PendingStep *new_step(const Context *context, const JobStep *spec) {
    Planner *planner = context->planner;
    Step *step = NEW(planner->arena, Step);
    *step = (Step){
        .kind = spec->kind, .index = planner->steps.count, .span = spec->span, .scope = context->scope};
    *APPEND(planner->arena, planner->plan->all_steps) = step;
    *APPEND(planner->arena, *context->into) = step;
    PendingStep *pending = *APPEND(planner->arena, planner->steps) = NEW(planner->arena, PendingStep);
    *pending = (PendingStep){.step = step,
                             .planner = planner,
                             .spec = spec,
                             .turn = context->turn,
                             .scope = context->pending_scope};
    return pending;
}

PendingStep *add_part(PendingStep *whole, const JobStep *spec) {
    Planner *planner = whole->planner;
    Step *loop = whole->step;
    if (loop->kind != STEP_REPEAT)
        loop->turns = expr_parse(planner->arena, json_string_of(planner->arena, "1", NOWHERE));
    loop->kind = STEP_REPEAT;
    whole->module = NULL;
    PendingStep *part =
        new_step(&(Context){planner, whole->turn, whole->scope, loop->scope, "", &loop->body}, spec);
    part->step->label = loop->label;
    part->step->title = loop->title;
    return part;
}

static void add_list(const Context *context, const JobSteps *steps);

static void add_loop(const Context *context, const JobStep *loop) {
    if (loop->is_unrolled) {
        uint64_t turns = unrolled_turns(context->planner, loop, context->pending_scope);
        for (uint64_t turn = 0; turn < turns; turn++) {
            Context inner = within_turn(context, loop, turn);
            add_list(&inner, &loop->body);
        }
        return;
    }
    Step *step = new_step(context, loop)->step;
    step->turns = loop->turns;
    step->loop_index = loop->index.text;
    Context inner = within_turn(context, loop, 0);
    inner.into = &step->body;
    add_list(&inner, &loop->body);
}

static void relate(Planner *planner, Entry *a, Entry *b) {
    *APPEND(planner->arena, a->relatives) = b;
    *APPEND(planner->arena, b->relatives) = a;
}

static void note_equals(Planner *planner, Entry *subject, const JobExpectation *expectation) {
    if (!expectation || !expectation->equals.text)
        return;
    Entry *other = resource_named(planner, expectation->equals);
    other->referred = true;
    relate(planner, subject, other);
}

static Entry *overwritten(Planner *planner, Name name) {
    Entry *entry = resource_named(planner, name);
    entry->referred = entry->overwritten = entry->resource->written = true;
    return entry;
}

// Gives the step's label.
static const char *link_transfer(PendingStep *pending) {
    Planner *planner = pending->planner;
    const JobStep *spec = pending->spec;
    if (spec->kind == STEP_WRITE) {
        pending->second = overwritten(planner, spec->target);
        *APPEND(planner->arena, pending->second->writes) = pending;
        return arena_printf(planner->arena, "write %s", pending->second->name);
    }
    pending->first =
        spec->kind == STEP_SWAP ? overwritten(planner, spec->source) : resource_named(planner, spec->source);
    if (spec->kind == STEP_EXPECT) {
        note_equals(planner, pending->first, spec->expectation);
        return arena_printf(planner->arena, "expect %s", pending->first->name);
    }
    pending->first->referred = true;
    pending->second = overwritten(planner, spec->target);
    if (pending->first == pending->second)
        refuse(spec->span, "this step names \"%s\" twice", pending->first->name);
    relate(planner, pending->first, pending->second);
    return arena_printf(planner->arena, spec->kind == STEP_COPY ? "copy %s to %s" : "swap %s and %s",
                        pending->first->name, pending->second->name);
}

static void add_step(const Context *context, const JobStep *spec) {
    Arena *arena = context->planner->arena;
    PendingStep *pending = new_step(context, spec);
    Step *step = pending->step;
    bool is_inline = spec->dispatch && !spec->dispatch->shader.template;
    if (spec->dispatch && spec->dispatch->each) {
        step->label = arena_printf(arena, "each %s", context->position);
    } else if (spec->dispatch) {
        link_dispatch(pending);
        const char *slash = strrchr(pending->module->name, '/');
        step->label = slash ? slash + 1 : pending->module->name;
        step->label = is_inline ? arena_printf(arena, "dispatch %s", context->position) : step->label;
    } else {
        step->label = link_transfer(pending);
    }
    step->label = spec->name ? spec->name : step->label;
    step->title = arena_printf(arena, !spec->name && is_inline ? "step %s" : "step %s (\"%s\")",
                               context->position, step->label);
}

static void add_list(const Context *context, const JobSteps *steps) {
    Context own = *context;
    EACH (step, *steps) {
        own.position = arena_printf(context->planner->arena, "%s%s%td", context->position,
                                    *context->position ? "." : "", step - steps->items + 1);
        (step->kind == STEP_REPEAT ? add_loop : add_step)(&own, step);
    }
}

void add_steps(Planner *planner) {
    const Job *job = planner->job;
    note_mentions(planner, &job->mentions);
    count_steps(planner, &job->steps, NULL, &(size_t){0});
    add_list(&(Context){planner, NULL, &planner->scope, &planner->plan->names, "", &planner->plan->steps},
             &job->steps);
    EACH (entry, planner->entries)
        note_equals(planner, *entry, (*entry)->spec->expectation);
    EACH (pending, planner->steps)
        if ((*pending)->spec->dispatch && (*pending)->spec->dispatch->each)
            find_variables(*pending);
    planner->has_all_steps = true;
}
