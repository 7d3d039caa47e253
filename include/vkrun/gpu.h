// Vulkan: opening a device, and carrying out a Plan's steps on it.
#pragma once

#include "vkrun/plan.h"

typedef enum {
    CHECKS_NONE,
    CHECKS_ALL,    // the validation layer with its out-of-bounds checks, and printf if it can do both
    CHECKS_PRINTF, // for layers that cannot
} Checks;

typedef struct {
    const char *selector;
    Checks checks;
    bool without_robustness;
    bool describe_only;
    // Called on another thread, as soon as the device is chosen. May be null.
    void (*chosen)(const DeviceInfo *device);
} GpuOptions;

DeviceInfos gpu_list(Arena *arena);

typedef struct Gpu Gpu;
// Returns at once, and opens the device in the background. It is closed with the arena.
Gpu *gpu_open(Arena *arena, const GpuOptions *options);
// Waits for that, and fails as opening did.
const DeviceInfo *gpu_describe(Gpu *gpu, bool with_formats);
// Changes whenever the driver does.
Hash gpu_driver_identity(Gpu *gpu);
bool gpu_delivers_printf(Gpu *gpu);
// After a timeout or a lost device nothing more can be done with it, not even closing it.
bool gpu_is_lost(const Gpu *gpu);
// Whether the driver may have compiled code that it saves only when it is closed.
bool gpu_has_unsaved_code(const Gpu *gpu);

// One plan's memory and commands. A device holds one at a time, until the arena ends.
// Calls take effect in order; the device may still be working when one returns.
typedef struct Work Work;
// Sets the address of each resource whose address is taken.
Work *work_begin(Arena *arena, Gpu *gpu, Plan *plan);
// Goes on with another plan of the same job whose resources fit in the memory of the first.
void work_adopt(Work *work, Plan *plan);

void work_zero(Work *work, const Resource *resource);
void work_write(Work *work, const Resource *resource, Blob bytes);
// Has `store` fill zeroed memory with the resource's bytes: its own memory, where the host can reach that.
void work_write_with(Work *work, Arena *scratch, const Resource *resource, void (*store)(void *, uint8_t *),
                     void *context);
void work_copy(Work *work, const Step *step);
void work_swap(Work *work, const Resource *a, const Resource *b);
void work_undo_swaps(Work *work);
void work_dispatch(Work *work, const Step *step, const Launch *launch);
// Hands over the first `size` bytes in pieces, each while the next is on its way.
void work_read_pieces(Work *work, const Resource *resource, uint64_t size,
                      void (*take)(void *, const uint8_t *, size_t), void *context);
void work_read_into(Work *work, const Resource *resource, uint8_t *bytes);
// The bytes last until the next call that changes the resource.
const uint8_t *work_read(Work *work, Arena *scratch, const Resource *resource);
void work_finish(Work *work);

// From now on, reports when each dispatch and copy ran, by the device's timestamps on the host's clock.
void work_time_steps(Work *work, void (*report)(void *, const Step *, uint64_t start_ns, uint64_t end_ns),
                     void *context);
