// Counting the invocations that run each line and take each branch. A block only notes its lanes; lines are
// counted when the workgroup ends, so a loop costs next to nothing and an invocation counts once.
#include "machine.h"

typedef struct {
    CoverageCount count;
    uint32_t *lanes; // in this workgroup
    bool is_touched;
} Counter;
typedef LIST(Counter *) CounterList;

typedef struct {
    Counter own;
    CounterList lines, targets;
} BlockCounters;

struct Counters {
    Arena *arena;
    uint32_t words;
    BlockCounters *blocks;
    CounterList all, touched;
    LIST(BlockCounters *) touched_blocks;
    Map known; // while they are made
};

// Each call of a function has blocks of its own, which share their counters.
static Counter *counter_for(Counters *counters, const Line *line, uint32_t position, uint32_t target) {
    uint32_t key[] = {line->index, position, target};
    Counter *counter = map_get(&counters->known, key, sizeof key);
    if (counter)
        return counter;
    counter = *APPEND(counters->arena, counters->all) = NEW(counters->arena, Counter);
    *counter = (Counter){
        {line->file, line->line, 0, target, 0}, NEW_ARRAY(counters->arena, uint32_t, counters->words), false};
    *map_slot(counters->arena, &counters->known, key, sizeof key) = counter;
    if (!position)
        return counter;
    const char *place = arena_printf(counters->arena, "%s:%u", line->file, line->line);
    const Counter *previous = map_find(&counters->known, place);
    counter->count.branch = (previous ? previous->count.branch : 0) + (target == 0);
    map_set(counters->arena, &counters->known, place, counter);
    return counter;
}

Counters *counters_new(Arena *arena, const Program *program) {
    Counters *counters = NEW(arena, Counters);
    *counters = (Counters){.arena = arena,
                           .words = (uint32_t)ceil_div(program->lanes, MASK_BITS),
                           .blocks = NEW_ARRAY(arena, BlockCounters, program->blocks.count)};
    for (size_t index = 0; index < program->blocks.count; index++) {
        BlockCounters *block = &counters->blocks[index];
        block->own.lanes = NEW_ARRAY(arena, uint32_t, counters->words);
        EACH (line, program->blocks.items[index].lines)
            *APPEND(arena, block->lines) = counter_for(counters, *line, 0, 0);
        EACH (op, program->blocks.items[index].ops) {
            bool chooses = (op->kind == OP_BRANCH || op->kind == OP_SWITCH) && op->targets.count > 1 &&
                           op->line->line && !op->line->is_generated;
            for (uint32_t target = 0; chooses && target < op->targets.count; target++)
                *APPEND(arena, block->targets) = counter_for(counters, op->line, op->position, target);
        }
    }
    return counters;
}

// Gives true the first time in a workgroup.
static bool add_lanes(const Counters *counters, Counter *counter, const uint32_t *lanes) {
    for (uint32_t word = 0, words = counters->words; word < words; word++)
        counter->lanes[word] |= lanes[word];
    bool was_touched = counter->is_touched;
    counter->is_touched = true;
    return !was_touched;
}

void count_block(Counters *counters, uint32_t block, const Mask *lanes) {
    if (add_lanes(counters, &counters->blocks[block].own, lanes->words))
        *APPEND(counters->arena, counters->touched_blocks) = &counters->blocks[block];
}

static void count_lanes(Counters *counters, Counter *counter, const uint32_t *lanes) {
    if (add_lanes(counters, counter, lanes))
        *APPEND(counters->arena, counters->touched) = counter;
}

void count_branch(Counters *counters, uint32_t block, size_t target, const Mask *taken) {
    if (target < counters->blocks[block].targets.count)
        count_lanes(counters, counters->blocks[block].targets.items[target], taken->words);
}

static void settle(const Counters *counters, Counter *counter) {
    for (uint32_t word = 0; word < counters->words; word++) {
        counter->count.count += counter->lanes[word] == UINT32_MAX
                                    ? MASK_BITS
                                    : (uint64_t)__builtin_popcount(counter->lanes[word]);
        counter->lanes[word] = 0;
    }
    counter->is_touched = false;
}

void count_workgroup(Counters *counters) {
    EACH (block, counters->touched_blocks) {
        EACH (line, (*block)->lines)
            count_lanes(counters, *line, (*block)->own.lanes);
        settle(counters, &(*block)->own);
    }
    EACH (counter, counters->touched)
        settle(counters, *counter);
    counters->touched.count = counters->touched_blocks.count = 0;
}

// Where one line of a job holds several of its source, the one that ran least stands for them.
void collect_coverage(Counters *counters, Arena *arena, Coverage *coverage) {
    Map lines = {0};
    count_workgroup(counters);
    EACH (counter, counters->all) {
        CoverageCount *count = &(*counter)->count;
        const char *place = arena_printf(counters->arena, "%s:%u", count->file, count->line);
        const CoverageCount *least = count->branch ? NULL : map_find(&lines, place);
        if (!count->branch && (!least || count->count < least->count))
            map_set(counters->arena, &lines, place, count);
    }
    EACH (counter, counters->all) {
        CoverageCount count = (*counter)->count;
        count.file = arena_strdup(arena, count.file);
        if (count.branch || map_find(&lines, arena_printf(counters->arena, "%s:%u", count.file,
                                                          count.line)) == &(*counter)->count)
            *APPEND(arena, *coverage) = count;
    }
}
