// Going through the steps in the order of running.
#include "planner.h"

typedef struct {
    void (*visit)(void *, const Step *, const Turn *);
    void *context;
    bool only_varying; // a loop with nothing in it that varies is passed over
    uint64_t turns_left;
} Walk;

// Looking further ahead would hold up the start; later turns are checked as they come.
enum { TURNS_TRIED = 1 << 20 };

static bool any_varies(const Steps *steps) {
    EACH (step, *steps)
        if ((*step)->varies || any_varies(&(*step)->body))
            return true;
    return false;
}

static void walk_steps(Walk *walk, const Steps *steps, const Turn *outer) {
    EACH (item, *steps) {
        const Step *step = *item;
        if (step->kind != STEP_REPEAT) {
            walk->visit(walk->context, step, outer);
            continue;
        }
        Scope scope = turn_scope(outer, step->scope);
        uint64_t turns = expr_whole(step->turns, "the number of turns", 0, INT64_MAX, &scope);
        turns = walk->only_varying && !any_varies(&step->body) ? 0 : turns;
        for (Turn turn = {step->loop_index, 0, true, outer}; turn.value < turns && walk->turns_left;
             turn.value++) {
            walk->turns_left--;
            walk_steps(walk, &step->body, &turn);
        }
    }
}

void plan_walk(const Plan *plan, void (*visit)(void *, const Step *, const Turn *), void *context) {
    walk_steps(&(Walk){visit, context, false, UINT64_MAX}, &plan->steps, NULL);
}

static void try_step(void *scratch, const Step *step, const Turn *turn) {
    if (!step->varies || step->kind != STEP_DISPATCH)
        return;
    step_launch(scratch, step, turn);
    arena_reset(scratch);
}

// A value that stops fitting in the thousandth turn is refused before the first has run.
void check_varying_steps(const Plan *plan) {
    walk_steps(&(Walk){try_step, arena_new(plan->arena), true, TURNS_TRIED}, &plan->steps, NULL);
}
