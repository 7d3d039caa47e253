// Work on other threads, whose failures come back to the thread that waits for it.
#pragma once

#include "vkrun/failure.h"

// Calls `body` on pieces of [0, count), each at most `grain` long, on several threads if there are several
// pieces. If pieces fail, so does the call, with the earliest one's failure.
void parallel_for(uint64_t count, uint64_t grain, void (*body)(void *, uint64_t first, uint64_t count),
                  void *context);

typedef struct Task Task;
// The end of the arena waits for the task.
Task *task_start(Arena *arena, void (*body)(void *), void *context);
// Waits for the task, and gives its failure or null. May be called again.
const Failure *task_join(Task *task);
