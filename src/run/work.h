// A plan on a device: the back end's functions, in terms of the plan's resources and steps.
// Like the device, it belongs to one thread at a time.
#pragma once

#include "vkrun/plan.h"

typedef struct {
    const Backend *backend;
    void *handle;
} Device;

typedef struct Work Work;
// Lasts until the arena ends. Sets the address of each resource whose address is taken.
Work *work_begin(Arena *arena, const Device *device, Plan *plan);
// Goes on with another plan of the same job whose resources fit in the memory of the first.
void work_adopt(Work *work, Plan *plan);

void work_zero(Work *work, const Resource *resource);
void work_write(Work *work, const Resource *resource, Blob bytes);
void work_write_with(Work *work, Arena *scratch, const Resource *resource, StoreBytes *store, void *context);
void work_copy(Work *work, const Step *step);
void work_swap(Work *work, const Resource *a, const Resource *b);
void work_undo_swaps(Work *work);
void work_dispatch(Work *work, const Step *step, const Launch *launch);
void work_read_pieces(Work *work, const Resource *resource, uint64_t size, TakeBytes *take, void *context);
void work_read_into(Work *work, const Resource *resource, uint8_t *bytes);
// True if the bytes are there only after the next work_finish.
bool work_read_soon(Work *work, const Resource *resource, uint8_t *bytes);
// The bytes last until the next call that changes the resource.
const uint8_t *work_read(Work *work, Arena *scratch, const Resource *resource);
void work_finish(Work *work);

bool work_is_simulated(const Work *work);
// These are only for the simulator; see Inspection.
void work_collect(Work *work, Arena *arena, Findings *findings, Coverage *coverage);
bool work_is_unwritten(Work *work, const Resource *resource, uint64_t offset, uint64_t size);
void work_report_unwritten(Work *work, Span span, const char *headline, const char *detail);
bool work_find_writer(Work *work, Arena *arena, const Resource *resource, uint64_t offset, Writer *writer);

typedef void ReportStepTime(void *context, const Step *step, uint64_t start_ns, uint64_t end_ns);
void work_time_steps(Work *work, ReportStepTime *report, void *context);
Statistics work_statistics(Work *work, Arena *arena, const Kernel *kernel);

// All of the plan that a back end needs.
const Workload *workload_of(Arena *arena, const Plan *plan);
