// The resident device: a background process that keeps a Vulkan device open for the next command. It also
// runs the built-in compiler, on text that it is sent. The command still reads, compares and writes every
// file, so none of that can differ. These functions are for a process's main thread.
#pragma once

#include "vkrun/backend.h"

// Behaves as vulkan_backend does, and falls back on it wherever a resident cannot serve or stops serving. Of
// the options it heeds only `selector`, `describe_only`, `chosen` and `expected_jobs`.
extern const Backend resident_backend;

// A resident is this program, started under this name.
#define RESIDENT_NAME "vkrun-resident"
_Noreturn void resident_main(int count, char **arguments);

typedef struct {
    int64_t pid;
    const char *device; // empty while it is stopped by a signal
    uint64_t jobs;
} ResidentStatus;
typedef LIST(ResidentStatus) Residents;
// In the order of their process ids.
Residents residents_list(Arena *arena);
// Returns when all have ended.
void residents_stop(Arena *arena);
