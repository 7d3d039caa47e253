// A dispatch's push constants and workgroup counts, which a loop may change at every turn.
#include "planner.h"

#include <inttypes.h>

enum { INDIRECT_BYTES = 12 };

typedef struct LaunchSpec {
    Draft *draft;
    const Json *counts; // null for an indirect dispatch
    bool counts_threads;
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

static const uint8_t *pack_push(Arena *scratch, const Step *step) {
    const LaunchSpec *spec = step->dispatch.spec;
    const Type *block = spec->block;
    uint8_t *bytes = arena_alloc(scratch, round_up(type_extent(block), 4));
    uint8_t *given = arena_alloc(scratch, block->scalars);
    Span span = spec->draft->shader_span;
    for (size_t layer = 0; layer < COUNT_OF(spec->layers); layer++) {
        const Json *values = spec->layers[layer];
        if (!values)
            continue;
        Layout layout = {.name = "",
                         .type = values->kind == JSON_OBJECT ? push_view(block, values) : type_unwrap(block)};
        layout.name = layout.type == block ? "" : layout.type->name;
        source_store(scratch, &(Source){.kind = SOURCE_DATA, .json = values}, &layout, step->scope, bytes,
                     given);
        span = values->span;
    }
    const Module *module = spec->draft->module;
    if (memchr(given, 0, block->scalars))
        check_reads_given(scratch, module->push, block, given, "its push constants", module->name, span);
    return bytes;
}

static void count_groups(const Step *step, uint64_t groups[3]) {
    const LaunchSpec *spec = step->dispatch.spec;
    Planner *planner = spec->draft->planner;
    // Doing nothing is a mistake, unless this turn or this last record happens to have no work.
    uint64_t least = step->varies || planner->request->short_record ? 0 : 1;
    for (size_t axis = 0; axis < 3; axis++) {
        const Json *count = json_loose_at(spec->counts, axis);
        uint64_t local = step->dispatch.kernel->local_size[axis];
        groups[axis] =
            count ? evaluate_whole(count,
                                   spec->counts_threads ? "a number of threads" : "a number of workgroups",
                                   least, INT64_MAX, step->scope)
                  : 1;
        groups[axis] = spec->counts_threads ? ceil_div(groups[axis], local) : groups[axis];
        if (!count)
            continue;
        bool can_split = spec->counts_threads && !spec->draft->module->reads_group_count;
        if (!can_split)
            check_limit(planner, count->span,
                        spec->counts_threads
                            ? "workgroups in one dispatch, because the shader reads gl_NumWorkGroups"
                            : "workgroups",
                        groups[axis], "maxComputeWorkGroupCount", axis);
        if (saturating_mul(groups[axis], local) > (uint64_t)UINT32_MAX + 1)
            fail(STATUS_DEVICE, count->span,
                 "the job needs %" PRIu64 " workgroups of %" PRIu64
                 " along %c, but gl_GlobalInvocationID has 32 bits",
                 groups[axis], local, "xyz"[axis]);
    }
}

Launch step_launch(Arena *scratch, const Step *step) {
    Launch launch = {.push = step->dispatch.spec->block ? pack_push(scratch, step) : NULL};
    if (!step->dispatch.indirect)
        count_groups(step, launch.groups);
    return launch;
}

static bool is_known(const Json *value, const void *view) {
    return same_string(value->key, "*") || type_member(view, value->key);
}

static void settle_push(Draft *draft, LaunchSpec *spec) {
    Arena *arena = draft->planner->arena;
    const Json *root = draft->planner->job->root;
    if (!draft->module->push)
        return;
    spec->block = draft_block_type(draft, draft->module->push);
    check_limit(draft->planner, draft->shader_span, "bytes of push constants", type_extent(spec->block),
                "maxPushConstantsSize", 0);
    const Json *shared = json_get(root, "push_constants");
    // The job's values serve every shader, so those that this one lacks are left out.
    if (json_is(shared, JSON_OBJECT))
        shared = json_filter(arena, shared, is_known, push_view(spec->block, shared));
    const Json *own = draft->json == root ? NULL : json_get(draft->json, "push_constants");
    bool merges = json_is(shared, JSON_OBJECT) && json_is(own, JSON_OBJECT) &&
                  push_view(spec->block, shared) == push_view(spec->block, own);
    spec->layers[0] = merges || (own && own->kind != JSON_OBJECT) ? NULL : shared;
    spec->layers[1] = merges ? json_merge(arena, shared, own) : own;
}

static void settle_indirect(Draft *draft, const Json *keys) {
    Dispatch *dispatch = &draft->step.dispatch;
    const Json *offset = json_get(keys, "offset");
    json_check_keys(keys, "an indirect dispatch", KEY_LISTS(WORDS("indirect", "offset")));
    dispatch->indirect = &draft->first->resource;
    dispatch->indirect_offset =
        offset ? evaluate_whole(offset, "the offset", 0, MAX_BYTES, draft->step.scope) : 0;
    const Layout *layout = &dispatch->indirect->layout;
    if (layout->is_image || dispatch->indirect_offset % 4 ||
        dispatch->indirect_offset + INDIRECT_BYTES > layout->bytes)
        refuse(keys->span,
               "an indirect dispatch reads three uints from a buffer, at an offset that is a multiple of 4; "
               "\"%s\" has %" PRIu64 " bytes",
               layout->name, layout->bytes);
}

void settle_launch(Draft *draft) {
    Step *step = &draft->step;
    const Json *keys = dispatch_key(draft, "dispatch");
    if (!keys)
        refuse(draft->json->span,
               "\"dispatch\" is missing: give {\"threads\": N}, or a number of workgroups");
    LaunchSpec *spec = NEW(draft->planner->arena, LaunchSpec);
    *spec = (LaunchSpec){.draft = draft, .counts = keys, .counts_threads = keys->kind == JSON_OBJECT};
    step->dispatch.spec = spec;
    if (json_get(keys, "indirect")) {
        settle_indirect(draft, keys);
    } else {
        json_check_keys(spec->counts_threads ? keys : NULL, "\"dispatch\"",
                        KEY_LISTS(WORDS("threads", "indirect")));
        spec->counts = spec->counts_threads ? json_get(keys, "threads") : keys;
        if (json_loose_count(spec->counts) < 1 || json_loose_count(spec->counts) > 3)
            refuse(keys->span, "\"dispatch\" takes one to three numbers of workgroups, or of \"threads\"");
    }
    settle_push(draft, spec);
    step->varies = depends_on_index(draft, keys) || depends_on_index(draft, spec->layers[0]) ||
                   depends_on_index(draft, spec->layers[1]);
    if (!step->varies)
        step->dispatch.launch = step_launch(draft->planner->arena, step);
}
