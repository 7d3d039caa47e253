// The clock, and what it tells of a record: which dispatch and workgroup made it.
#include "internal.h"

// So that memory does not grow with a stream, the older half is forgotten when there are this many.
enum { MOST_REMEMBERED = 1 << 16 };

Sanitizer *sanitizer_new(Arena *arena, const Workload *workload) {
    uint64_t bytes = 0;
    EACH (resource, workload->resources)
        bytes = saturating_add(bytes, resource->bytes);
    Sanitizer *sanitizer = NEW(arena, Sanitizer);
    sanitizer->arena = arena;
    sanitizer->scratch = arena_new(arena);
    sanitizer->repeat = text_new(arena);
    sanitizer->watched_lane = MOST_LANES;
    sanitizer->suppressions = workload->suppressions;
    sanitizer->pool = shadow_pool_new(arena, bytes);
    sanitizer->orderings = NEW_ARRAY(arena, Ordering, ORDERED_CLASSES);
    for (unsigned storage = 0; storage < ORDERED_CLASSES; storage++)
        sanitizer->orderings[storage].graph.arena = arena_new(arena);
    for (size_t lane = 0; lane < MOST_LANES; lane++)
        sanitizer->every_lane[lane] = (uint16_t)lane;
    while (sanitizer->origins.count <= NEVER_WRITTEN >> ORIGIN_SHIFT)
        *APPEND(arena, sanitizer->origins) = (Origin){0};
    tick(sanitizer);
    sanitizer->dispatch_clock = sanitizer->clock;
    return sanitizer;
}

void tick(Sanitizer *sanitizer) {
    if (++sanitizer->clock >> (64 - CLOCK_SHIFT))
        fail(STATUS_DEVICE, NOWHERE,
             "the simulator can run 2^%d workgroups, fences and barriers in one job, and this has more",
             64 - CLOCK_SHIFT);
}

void sanitizer_begin_dispatch(Sanitizer *sanitizer, const Program *program, const DeviceCommand *command,
                              const uint64_t groups[3]) {
    if (sanitizer->now.program != program) {
        sanitizer->is_shared_coherent = true;
        EACH (site, program->sites)
            sanitizer->is_shared_coherent &=
                (*site)->storage != STORAGE_SHARED || (*site)->coherence >= SCOPE_WORKGROUP;
    }
    sanitizer->now = (Workgroups){.groups = {groups[0], groups[1]},
                                  .dispatch = sanitizer->now.dispatch + 1,
                                  .program = program,
                                  .command = command};
    sanitizer->dispatch_clock = sanitizer->clock + 1;
}

static void remember_workgroup(Sanitizer *sanitizer) {
    __typeof__(sanitizer->history) *history = &sanitizer->history;
    Workgroups *last = history->count ? &history->items[history->count - 1] : NULL;
    if (last && last->dispatch == sanitizer->now.dispatch &&
        (last->count == 1 || sanitizer->clock == last->clock + last->count * last->ticks)) {
        last->ticks = (sanitizer->clock - last->clock) / last->count;
        last->count++;
        return;
    }
    Workgroups next = sanitizer->now;
    next.first = last && last->dispatch == next.dispatch ? last->first + last->count : 0;
    next.clock = sanitizer->clock;
    next.ticks = next.count = 1;
    if (last && history->count == MOST_REMEMBERED) {
        history->count /= 2;
        memcpy(history->items, history->items + history->count, history->count * sizeof *history->items);
    }
    *APPEND(sanitizer->arena, *history) = next;
}

void sanitizer_begin_workgroup(Sanitizer *sanitizer, const uint32_t id[3]) {
    tick(sanitizer);
    sanitizer->workgroup_clock = sanitizer->clock;
    memcpy(sanitizer->workgroup, id, sizeof sanitizer->workgroup);
    // No undefined value outlasts its workgroup: storing it in a resource is a use.
    sanitizer->origins.count = (NEVER_WRITTEN >> ORIGIN_SHIFT) + 1;
    remember_workgroup(sanitizer);
    ordering_begin_workgroup(sanitizer);
}

const Workgroups *workgroup_of(const Sanitizer *sanitizer, Record record, uint32_t id[3]) {
    uint64_t clock = record_clock(record);
    const Workgroups *found = sanitizer->history.items;
    if (!sanitizer->history.count || clock < found->clock)
        return NULL;
    for (size_t count = sanitizer->history.count; count > 1; count -= count / 2)
        found += found[count / 2].clock <= clock ? count / 2 : 0;
    uint64_t index = found->first + MIN((clock - found->clock) / found->ticks, found->count - 1);
    id[0] = (uint32_t)(index % found->groups[0]);
    id[1] = (uint32_t)(index / found->groups[0] % found->groups[1]);
    id[2] = (uint32_t)(index / found->groups[0] / found->groups[1]);
    return found;
}
