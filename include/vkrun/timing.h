// Time, and what a person sees of it. Any thread may record a phase; one thread shows progress.
#pragma once

#include "vkrun/arena.h"

uint64_t clock_ns(void);

typedef struct {
    const char *name, *track;
    uint64_t start_ns, end_ns;
} Phase;
typedef LIST(Phase) Phases;
// Phases are dropped unless this was called.
void phases_enable(void);
bool phases_are_recorded(void);
void phase_add(const char *track, const char *name, uint64_t start_ns, uint64_t end_ns);
// Records host work that ends now, and gives the time.
uint64_t phase_end(const char *name, uint64_t start_ns);
Phases phases_recorded(void);

// One line on standard error that rewrites itself; only on a terminal, and only once work has taken a while.
void progress_enable(void);
// Hands the lines to `show` instead, until progress is disabled.
void progress_redirect(void (*show)(void *context, const char *line), void *context);
void progress_disable(void);
bool progress_due(void);
PRINTF_LIKE(1) void progress_show(const char *format, ...);
void progress_clear(void);
