// Which accesses happen before which: what fences, barriers and atomics make of Vulkan's memory model.
#include "internal.h"

static uint64_t clock_of(const Clocks *clocks, uint32_t lane) {
    return MAX(clocks->all, clocks->lanes[lane]);
}

static void raise_clock(Clocks *clocks, uint32_t lane, uint64_t clock) {
    clocks->lanes[lane] = MAX(clocks->lanes[lane], clock);
    clocks->latest = MAX(clocks->latest, clock);
}

static void raise_all(Clocks *clocks, uint64_t clock) {
    clocks->all = MAX(clocks->all, clock);
    clocks->latest = MAX(clocks->latest, clock);
}

static bool is_everyone(const Sanitizer *sanitizer, Lanes lanes) {
    return lanes.count == sanitizer->now.program->lanes;
}

// `lanes` may be null for all.
static void pass_on(const Sanitizer *sanitizer, Clocks *to, const Clocks *from, const Lanes *lanes) {
    bool is_all = !lanes || is_everyone(sanitizer, *lanes);
    if (is_all)
        raise_all(to, from->all);
    uint32_t count = is_all ? sanitizer->now.program->lanes : lanes->count;
    for (uint32_t index = 0; from->latest > to->all && index < count; index++) {
        uint32_t lane = is_all ? index : lanes->items[index];
        raise_clock(to, lane, clock_of(from, lane));
    }
}

MemoryScope distance_to(const Sanitizer *sanitizer, Record record, uint32_t lane) {
    uint32_t differing = record_lane(record) ^ lane;
    if (record_clock(record) < sanitizer->workgroup_clock)
        return SCOPE_DEVICE;
    if (differing >= sanitizer->now.program->subgroup_size)
        return SCOPE_WORKGROUP;
    return differing ? SCOPE_SUBGROUP : SCOPE_INVOCATION;
}

bool happens_before(Sanitizer *sanitizer, StorageClass storage, Record record, uint32_t lane) {
    Ordering *ordering = &sanitizer->orderings[storage];
    MemoryScope distance = distance_to(sanitizer, record, lane);
    for (MemoryScope scope = MAX(distance, SCOPE_SUBGROUP); scope <= SCOPE_WORKGROUP; scope++)
        if (record_clock(record) < clock_of(&ordering->visible[scope - SCOPE_SUBGROUP], record_lane(record)))
            return true;
    return distance == SCOPE_INVOCATION ||
           (ordering->acquired[lane] &&
            knowledge_covers(sanitizer, &ordering->graph, ordering->acquired[lane], record, distance));
}

// A lane also releases what a subgroup barrier has ordered before it.
static void release_to_barriers(Sanitizer *sanitizer, Ordering *ordering, MemoryScope scope, Lanes lanes) {
    const Program *program = sanitizer->now.program;
    for (MemoryScope level = SCOPE_SUBGROUP; level <= MIN(scope, SCOPE_WORKGROUP); level++) {
        Clocks *released = &ordering->released[level - SCOPE_SUBGROUP];
        if (is_everyone(sanitizer, lanes))
            raise_all(released, sanitizer->clock);
        for (uint32_t index = 0, end = 0; released->all < sanitizer->clock && index < lanes.count; index++) {
            uint32_t lane = lanes.items[index];
            raise_clock(released, lane, sanitizer->clock);
            for (uint32_t other = MAX(end, lane & -program->subgroup_size);
                 other <= (lane | (program->subgroup_size - 1)); end = ++other)
                raise_clock(released, other, clock_of(&ordering->visible[0], other));
        }
    }
}

// A fence with nothing to pass on is not kept, or every atomic after it would add to the graph.
static void release_to_atomics(Sanitizer *sanitizer, Ordering *ordering, MemoryScope scope, Lanes lanes) {
    if (scope == SCOPE_DEVICE)
        ordering->device_release = sanitizer->clock;
    for (const uint16_t *lane = lanes.items; lane < lanes.items + lanes.count; lane++) {
        Release *release = &ordering->releases[*lane];
        MemoryScope earlier = release->clock > sanitizer->workgroup_clock ? release->scope : SCOPE_INVOCATION;
        if (ordering->has_accesses || ordering->acquired[*lane])
            *release = (Release){sanitizer->clock,
                                 clock_of(&ordering->visible[0], *lane),
                                 ordering->visible[1].latest,
                                 ordering->acquired[*lane],
                                 *lane,
                                 (uint8_t)MAX(scope, earlier)};
    }
}

static void acquire(Sanitizer *sanitizer, Ordering *ordering, MemoryScope scope, Lanes lanes) {
    for (MemoryScope level = SCOPE_SUBGROUP; level <= MIN(scope, SCOPE_WORKGROUP); level++)
        pass_on(sanitizer, &ordering->visible[level - SCOPE_SUBGROUP],
                &ordering->arrived[level - SCOPE_SUBGROUP], NULL);
    Knowledge last[3] = {0};
    for (const uint16_t *lane = lanes.items; ordering->has_knowledge && lane < lanes.items + lanes.count;
         lane++) {
        Knowledge *acquired = &ordering->acquired[*lane];
        if (last[0] != *acquired || last[1] != ordering->read[*lane])
            last[2] = knowledge_join(sanitizer, &ordering->graph, last[0] = *acquired,
                                     last[1] = ordering->read[*lane], scope);
        *acquired = last[2];
    }
}

void order_fence(Sanitizer *sanitizer, Semantics semantics, Lanes lanes) {
    if (semantics.releases)
        tick(sanitizer);
    for (unsigned storage = 0; storage < ORDERED_CLASSES; storage++) {
        Ordering *ordering = &sanitizer->orderings[storage];
        MemoryScope scope =
            storage == STORAGE_SHARED ? MIN(semantics.scope, SCOPE_WORKGROUP) : semantics.scope;
        if (!(semantics.classes >> storage & 1))
            continue;
        if (semantics.acquires)
            acquire(sanitizer, ordering, scope, lanes);
        if (semantics.releases)
            release_to_barriers(sanitizer, ordering, scope, lanes);
        if (semantics.releases && sanitizer->now.program->has_atomics)
            release_to_atomics(sanitizer, ordering, scope, lanes);
    }
}

// The lanes of each group of `size` end up knowing what any of them knew.
static void share(Sanitizer *sanitizer, Releases *graph, Knowledge *knowledge, Lanes lanes, uint32_t size) {
    for (uint32_t first = 0, end = 0; first < lanes.count; first = end) {
        Knowledge all = 0;
        for (; end < lanes.count && lanes.items[end] / size == lanes.items[first] / size; end++)
            if (end == first || knowledge[lanes.items[end]] != knowledge[lanes.items[end - 1]])
                all = knowledge_join(sanitizer, graph, all, knowledge[lanes.items[end]], SCOPE_DEVICE);
        for (uint32_t index = first; index < end; index++)
            knowledge[lanes.items[index]] = all;
    }
}

static void meet(Sanitizer *sanitizer, Ordering *ordering, MemoryScope execution, Lanes lanes) {
    const Program *program = sanitizer->now.program;
    for (MemoryScope scope = SCOPE_SUBGROUP; scope <= execution; scope++) {
        size_t level = scope - SCOPE_SUBGROUP;
        pass_on(sanitizer, &ordering->arrived[level], &ordering->released[level], &lanes);
        if (program->barriers_acquire)
            pass_on(sanitizer, &ordering->visible[level], &ordering->arrived[level], NULL);
    }
    uint32_t size = execution == SCOPE_WORKGROUP ? MOST_LANES : program->subgroup_size;
    if (ordering->has_knowledge && execution >= SCOPE_SUBGROUP) {
        share(sanitizer, &ordering->graph, ordering->read, lanes, size);
        share(sanitizer, &ordering->graph, ordering->acquired, lanes, size);
    }
}

// A barrier that lanes are missing from is taken as if they were there, so that one mistake makes one
// finding.
void order_barrier(Sanitizer *sanitizer, const Op *op, Lanes lanes) {
    Semantics semantics = op->barrier.semantics;
    if (op->barrier.execution == SCOPE_WORKGROUP && !is_everyone(sanitizer, lanes)) {
        report_barrier(sanitizer, op, lanes);
        lanes = (Lanes){sanitizer->every_lane, sanitizer->now.program->lanes};
    }
    order_fence(sanitizer, (Semantics){semantics.classes, semantics.scope, semantics.releases, false}, lanes);
    for (unsigned storage = 0; storage < ORDERED_CLASSES; storage++)
        meet(sanitizer, &sanitizer->orderings[storage], op->barrier.execution, lanes);
    order_fence(sanitizer, (Semantics){semantics.classes, semantics.scope, false, semantics.acquires}, lanes);
    if (op->barrier.execution == SCOPE_WORKGROUP) {
        tick(sanitizer);
        sanitizer->barrier_clock = sanitizer->clock;
    }
}

// Null if the lane has released nothing that a barrier has not given to all whom it could reach.
static const Release *pending_release(const Sanitizer *sanitizer, const Ordering *ordering, uint32_t lane) {
    const Release *release = &ordering->releases[lane];
    bool is_spent = release->scope <= SCOPE_WORKGROUP && release->clock <= ordering->visible[1].all;
    return release->clock > sanitizer->workgroup_clock && !is_spent ? release : NULL;
}

bool atomics_order(const Sanitizer *sanitizer) {
    for (const Ordering *ordering = sanitizer->orderings; ordering < sanitizer->orderings + ORDERED_CLASSES;
         ordering++)
        if (ordering->graph.nodes.count || ordering->device_release > sanitizer->workgroup_clock ||
            ordering->released[0].latest > MAX(ordering->visible[1].all, sanitizer->workgroup_clock))
            return true;
    return false;
}

void order_atomic(Sanitizer *sanitizer, const Accesses *access, bool replaces) {
    uint32_t lane = access->lanes.items[0];
    const uint8_t *location = access->range->memory->bytes + access->range->start + access->offsets[lane];
    for (Ordering *ordering = sanitizer->orderings; ordering < sanitizer->orderings + ORDERED_CLASSES;
         ordering++) {
        const Release *release = pending_release(sanitizer, ordering, lane);
        if (!release && !ordering->graph.nodes.count)
            continue;
        Knowledge there = replaces ? 0 : knowledge_at(&ordering->graph, location);
        ordering->read[lane] =
            knowledge_join(sanitizer, &ordering->graph, ordering->read[lane], there, SCOPE_DEVICE);
        ordering->has_knowledge |= there != 0;
        if (access->kind == ACCESS_ATOMIC_WRITE)
            release_at(sanitizer, &ordering->graph, location, release, replaces);
    }
}

void ordering_begin_workgroup(Sanitizer *sanitizer) {
    for (unsigned storage = 0; storage < ORDERED_CLASSES; storage++) {
        Ordering *ordering = &sanitizer->orderings[storage];
        if (ordering->has_knowledge) {
            memset(ordering->read, 0, sizeof ordering->read);
            memset(ordering->acquired, 0, sizeof ordering->acquired);
        }
        ordering->has_accesses = ordering->has_knowledge = false;
        if (storage == STORAGE_SHARED || sanitizer->workgroup_clock == sanitizer->dispatch_clock)
            releases_clear(&ordering->graph);
    }
}
