// What release fences pass on through atomics. A vector clock over a million invocations would be too large,
// so each release is a node that refers to all that came before it, and a question is a search. The nodes of
// one release sequence form a chain, on which the search takes one step.
#include "internal.h"

// Past either limit, an invocation that has acquired anything is taken to come after the access in question.
enum { MOST_NODES = 1 << 17, MOST_STEPS = 1 << 14, EVERYTHING = 1 };

typedef struct ReleaseNode {
    Release release;   // with a clock of 0 if the node only joins two others; then `acquired` is the second
    Knowledge earlier; // all of which it holds, whatever its scope
    Knowledge chain;   // the first node of its release sequence
    uint64_t workgroup_clock, made;
    uint32_t search; // the last that came by
} ReleaseNode;

void releases_clear(Releases *releases) {
    if (!releases->nodes.count)
        return;
    arena_reset(releases->arena);
    *releases = (Releases){.arena = releases->arena};
}

static Knowledge add_node(const Sanitizer *sanitizer, Releases *releases, Release release,
                          Knowledge earlier) {
    while (releases->nodes.count <= EVERYTHING)
        *APPEND(releases->arena, releases->nodes) = (ReleaseNode){0};
    releases->is_full |= releases->nodes.count == MOST_NODES;
    if (releases->is_full)
        return EVERYTHING;
    Knowledge own = (Knowledge)releases->nodes.count;
    Knowledge chain = release.clock && earlier ? releases->nodes.items[earlier].chain : own;
    *APPEND(releases->arena, releases->nodes) =
        (ReleaseNode){release, earlier, chain, sanitizer->workgroup_clock, sanitizer->clock, 0};
    return own;
}

static bool follows_in_chain(const Releases *releases, Knowledge later, Knowledge earlier) {
    return later >= earlier && releases->nodes.items[later].chain == releases->nodes.items[earlier].chain;
}

Knowledge knowledge_join(const Sanitizer *sanitizer, Releases *releases, Knowledge a, Knowledge b,
                         MemoryScope scope) {
    if (!b || scope == SCOPE_INVOCATION || (a && follows_in_chain(releases, a, b)))
        return a;
    if (scope == SCOPE_DEVICE && (!a || follows_in_chain(releases, b, a)))
        return b;
    const ReleaseNode *node = &releases->nodes.items[a];
    if (a && !node->release.clock && node->release.acquired == b && node->release.scope >= scope)
        return a;
    return add_node(sanitizer, releases, (Release){.acquired = b, .scope = (uint8_t)scope}, a);
}

Knowledge knowledge_at(const Releases *releases, const uint8_t *location) {
    const Knowledge *head = map_get(&releases->heads, (const void *)&location, sizeof location);
    return releases->is_full ? EVERYTHING : head ? *head : 0;
}

void release_at(const Sanitizer *sanitizer, Releases *releases, const uint8_t *location,
                const Release *release, bool replaces) {
    if (releases->is_full || (!release && !(replaces && knowledge_at(releases, location))))
        return;
    Knowledge **head =
        (Knowledge **)map_slot(releases->arena, &releases->heads, (const void *)&location, sizeof location);
    *head = *head ? *head : NEW(releases->arena, Knowledge);
    const Release *last = **head ? &releases->nodes.items[**head].release : NULL;
    if (!release)
        **head = 0;
    else if (replaces || !last || last->clock != release->clock || last->lane != release->lane)
        **head = add_node(sanitizer, releases, *release, replaces ? 0 : **head);
}

static void look_at(Releases *releases, Knowledge node, Knowledge target) {
    if (node < target || releases->nodes.items[node].search == releases->search)
        return;
    releases->nodes.items[node].search = releases->search;
    *APPEND(releases->arena, releases->pending) = node;
}

static bool reaches(Releases *releases, Knowledge from, Knowledge target, MemoryScope distance, int *steps) {
    releases->search++;
    releases->pending.count = 0;
    look_at(releases, from, target);
    while (releases->pending.count && --*steps > 0) {
        Knowledge next = releases->pending.items[--releases->pending.count];
        if (follows_in_chain(releases, next, target))
            return true;
        const ReleaseNode *node = &releases->nodes.items[next];
        look_at(releases, node->earlier, target);
        if (node->release.scope >= distance)
            look_at(releases, node->release.acquired, target);
    }
    return false;
}

static bool covers(const Sanitizer *sanitizer, const Release *release, Record record) {
    uint32_t differing = record_lane(record) ^ release->lane;
    uint64_t clock = record_clock(record);
    return clock < release->workgroup_clock || (!differing && clock < release->clock) ||
           (differing < sanitizer->now.program->subgroup_size && clock < release->subgroup_clock);
}

// Nodes are made in the order of the clock, so those that the record's workgroup made after it lie together.
bool knowledge_covers(const Sanitizer *sanitizer, Releases *releases, Knowledge knowledge, Record record,
                      MemoryScope distance) {
    uint64_t clock = record_clock(record);
    Knowledge low = EVERYTHING;
    for (Knowledge high = knowledge + 1; high - low > 1;) {
        Knowledge middle = low + (high - low) / 2;
        *(releases->nodes.items[middle].workgroup_clock <= clock ? &low : &high) = middle;
    }
    int steps = releases->is_full ? 0 : MOST_STEPS;
    for (Knowledge node = low; releases->nodes.items[node].made > clock && --steps > 0; node--) {
        const Release *release = &releases->nodes.items[node].release;
        if (release->scope >= distance && covers(sanitizer, release, record) &&
            reaches(releases, knowledge, node, distance, &steps))
            return true;
    }
    return steps <= 0;
}
