// The clock, and the record of what took how long that -v and --trace show.
#include "vkrun/failure.h"
#include "vkrun/timing.h"

#include <pthread.h>
#include <time.h>

enum { MOST_PHASES = 1000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Arena *arena;
static Phases phases;

uint64_t clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void phases_enable(void) {
    arena = arena_new(NULL);
}

bool phases_are_recorded(void) {
    return arena != NULL;
}

static void append_phase(void *argument) {
    Phase phase = *(Phase *)argument;
    phase.name = arena_strdup(arena, phase.name);
    *APPEND(arena, phases) = phase;
}

void phase_add(const char *track, const char *name, uint64_t start_ns, uint64_t end_ns) {
    if (!arena)
        return;
    pthread_mutex_lock(&lock);
    Failure failure;
    bool added = phases.count == MOST_PHASES ||
                 attempt(append_phase, &(Phase){name, track, start_ns, end_ns}, &failure);
    pthread_mutex_unlock(&lock);
    if (!added)
        fail_again(&failure);
}

uint64_t phase_end(const char *name, uint64_t start_ns) {
    uint64_t now = clock_ns();
    phase_add("host", name, start_ns, now);
    return now;
}

Phases phases_recorded(void) {
    pthread_mutex_lock(&lock);
    Phases so_far = phases;
    pthread_mutex_unlock(&lock);
    return so_far;
}
