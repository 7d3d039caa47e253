// A dispatch's push constants and workgroup counts, which a loop may change at every turn.
#include "planner.h"

#include <inttypes.h>
#include <math.h>

enum { INDIRECT_BYTES = 12 };

typedef struct LaunchSpec {
    const Module *module;
    Span shader_span;
    const DeviceInfo *device;
    ExprList counts; // none for an indirect dispatch
    bool counts_threads, may_be_empty;
    const Type *block;
    const Json *layers[2]; // applied in turn
} LaunchSpec;

const Type *push_view(const Type *block, const Json *values) {
    const Type *only = type_unwrap(block);
    return only->role == ROLE_STRUCT && !json_get(values, only->name) ? only : block;
}

// Adds the members without a value, as far down as structs go.
static void find_missing(Arena *arena, const Type *type, const uint8_t *given, const char *path,
                         Strings *missing) {
    if (!memchr(given, 0, type->scalars))
        return;
    for (uint64_t index = 0; type->role == ROLE_STRUCT && index < type->count; index++) {
        const Type *member = &type->members[index];
        find_missing(arena, member, given + member->first, arena_printf(arena, "%s.%s", path, member->name),
                     missing);
    }
    if (type->role != ROLE_STRUCT)
        strings_add_once(arena, missing, path + 1);
}

void check_reads_given(Arena *arena, const Binding *binding, const Type *block, const uint8_t *given,
                       const char *what, const char *shader, Span span) {
    Strings missing = {0};
    EACH (read, binding->reads) {
        const Type *type = block;
        const char *path = "";
        uint64_t first = 0;
        EACH (member, *read) {
            type = &type->members[*member];
            path = arena_printf(arena, "%s.%s", path, type->name);
            first += type->first;
        }
        find_missing(arena, type, given + first, path, &missing);
    }
    Text *list = text_new(arena);
    EACH (name, missing)
        text_printf(list, "%s\"%s\"", list->size ? ", " : "", *name);
    if (missing.count)
        refuse(
            span,
            "%s reads %s of %s, and the job gives %s no value; \"*\": 0 gives one to all that are not named",
            shader, text_string(list), what, missing.count == 1 ? "it" : "them");
}

static const uint8_t *pack_push(Arena *scratch, const LaunchSpec *spec, const Scope *scope) {
    const Type *block = spec->block;
    uint8_t *bytes = arena_alloc(scratch, round_up(type_extent(block), 4));
    uint8_t *given = arena_alloc(scratch, block->scalars);
    Span span = spec->shader_span;
    for (size_t layer = 0; layer < COUNT_OF(spec->layers); layer++) {
        const Json *values = spec->layers[layer];
        if (!values)
            continue;
        Layout layout = {.name = "",
                         .type = values->kind == JSON_OBJECT ? push_view(block, values) : type_unwrap(block)};
        layout.name = layout.type == block ? "" : layout.type->name;
        source_store(scratch, &(Source){.kind = SOURCE_DATA, .json = values}, &layout, scope, bytes, given);
        span = values->span;
    }
    const Module *module = spec->module;
    if (memchr(given, 0, block->scalars))
        check_reads_given(scratch, module->push, block, given, "its push constants", module->name, span);
    return bytes;
}

static uint64_t count_groups(const Step *step, size_t axis, const Scope *scope, Shortfalls *shortfalls) {
    const LaunchSpec *spec = step->dispatch.spec;
    const Expr *count = spec->counts.items[axis];
    uint64_t local = step->dispatch.kernel->local_size[axis];
    uint64_t groups =
        expr_whole(count, spec->counts_threads ? "a number of threads" : "a number of workgroups",
                   spec->may_be_empty ? 0 : 1, INT64_MAX, scope);
    // Threads beyond the limit run as several dispatches.
    if (spec->counts_threads)
        groups = ceil_div(groups, local);
    else if (!device_meets(spec->device, shortfalls, count->span,
                           (Demand){"workgroups", groups, "maxComputeWorkGroupCount", axis}))
        return groups;
    if (saturating_mul(groups, local) > (uint64_t)UINT32_MAX + 1)
        add_shortfall(shortfalls, count->span,
                      "the job needs %" PRIu64 " workgroups of %" PRIu64
                      " along %c, but gl_GlobalInvocationID has 32 bits",
                      groups, local, "xyz"[axis]);
    return groups;
}

static Launch launch_of(Arena *scratch, const Step *step, const Turn *turn, Shortfalls *shortfalls) {
    const LaunchSpec *spec = step->dispatch.spec;
    Scope scope = turn_scope(turn, step->scope);
    Launch launch = {.push = spec->block ? pack_push(scratch, spec, &scope) : NULL};
    for (size_t axis = 0; axis < 3 && !step->dispatch.indirect; axis++)
        launch.groups[axis] = axis < spec->counts.count ? count_groups(step, axis, &scope, shortfalls) : 1;
    return launch;
}

Launch step_launch(Arena *scratch, const Step *step, const Turn *turn) {
    return launch_of(scratch, step, turn, NULL);
}

static bool is_known(const Json *value, const void *view) {
    return same_string(value->key, "*") || type_member(view, value->key);
}

static void settle_push(PendingStep *pending, LaunchSpec *spec) {
    Arena *arena = pending->planner->arena;
    if (!pending->module->push)
        return;
    spec->block = pending_block_type(pending, pending->module->push);
    if (!check_limit(pending->planner, pending->shader_span, "bytes of push constants",
                     type_extent(spec->block), "maxPushConstantsSize", 0)) {
        spec->block = NULL;
        return;
    }
    const Json *shared = pending->planner->job->shared.push_constants;
    // The job's values serve every shader, so those that this one lacks are left out.
    if (json_is(shared, JSON_OBJECT))
        shared = json_filter(arena, shared, is_known, push_view(spec->block, shared));
    const Json *own = pending->spec->dispatch->own.push_constants;
    bool merges = json_is(shared, JSON_OBJECT) && json_is(own, JSON_OBJECT) &&
                  push_view(spec->block, shared) == push_view(spec->block, own);
    spec->layers[0] = merges || (own && own->kind != JSON_OBJECT) ? NULL : shared;
    spec->layers[1] = merges ? json_merge(arena, shared, own) : own;
}

static void settle_indirect(PendingStep *pending, const JobGroups *groups) {
    Dispatch *dispatch = &pending->step->dispatch;
    const Expr *offset = groups->offset;
    dispatch->indirect = pending->first->resource;
    dispatch->indirect_offset = offset ? expr_whole(offset, "the offset", 0, MAX_BYTES, pending->scope) : 0;
    const Layout *layout = &dispatch->indirect->layout;
    if (layout->is_image || dispatch->indirect_offset % 4 ||
        dispatch->indirect_offset + INDIRECT_BYTES > layout->bytes)
        refuse(groups->span,
               "an indirect dispatch reads three uints from a buffer, at an offset that is a multiple of 4; "
               "\"%s\" has %" PRIu64 " bytes",
               layout->name, layout->bytes);
}

static double flops_of(const PendingStep *pending) {
    const Expr *stated = pending->spec->dispatch->flops;
    double flops = stated ? expr_real(stated, pending->scope) : 0;
    if (stated && !(flops >= 0 && isfinite(flops)))
        refuse(stated->span, "\"flops\" is the number of operations in one run of the step");
    return flops;
}

void settle_launch(PendingStep *pending) {
    Planner *planner = pending->planner;
    Step *step = pending->step;
    const JobGroups *groups = pending->spec->dispatch->groups;
    if (!groups)
        refuse(step->span, "\"dispatch\" is missing: give {\"threads\": N}, or a number of workgroups");
    LaunchSpec *spec = NEW(planner->arena, LaunchSpec);
    *spec = (LaunchSpec){.module = pending->module,
                         .shader_span = pending->shader_span,
                         .device = planner_device(planner),
                         .counts = groups->counts,
                         .counts_threads = groups->counts_threads};
    step->dispatch.spec = spec;
    step->dispatch.flops = flops_of(pending);
    if (groups->indirect.text)
        settle_indirect(pending, groups);
    settle_push(pending, spec);
    Dependencies dependencies = {0};
    for (size_t axis = 0; pending->turn && axis < spec->counts.count; axis++)
        expr_dependencies(planner->arena, spec->counts.items[axis], &dependencies);
    for (size_t layer = 0; pending->turn && layer < COUNT_OF(spec->layers); layer++)
        values_dependencies(planner->arena, spec->layers[layer], &dependencies);
    step->varies = depends_on_index(pending, &dependencies);
    // Doing nothing is a mistake, unless this turn or this last record happens to have no work.
    spec->may_be_empty = step->varies || planner->request->short_record;
    if (!step->varies)
        step->dispatch.launch = launch_of(planner->arena, step, NULL, &planner->shortfalls);
}
