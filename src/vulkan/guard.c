// Some drivers end a shader's loops early without saying so. This finds such a driver out, and on it checks
// what the guard around each shader with loops has left for the host.
#include "internal.h"
#include "vkrun/cache.h"
#include "vkrun/spirv.h"

// More than the cap of lavapipe 22.3 allows.
enum { PROBE_TURNS = 70000 };

// for (n = 0, x = 1; n < v[0]; n++) x = x * n + n; v[1] = n; v[2] = x; No compiler can see through this loop.
static const char probe_text[] = "%start = OpLabel\n"
                                 "%v0 = OpAccessChain %word_pointer %buffer %zero %zero\n"
                                 "%turns = OpLoad %uint %v0\n"
                                 "OpBranch %loop\n"
                                 "%loop = OpLabel\n"
                                 "%n = OpPhi %uint %zero %start %next_n %body\n"
                                 "%x = OpPhi %uint %one %start %next_x %body\n"
                                 "%goes_on = OpULessThan %bool %n %turns\n"
                                 "OpLoopMerge %after %body None\n"
                                 "OpBranchConditional %goes_on %body %after\n"
                                 "%body = OpLabel\n"
                                 "%product = OpIMul %uint %x %n\n"
                                 "%next_x = OpIAdd %uint %product %n\n"
                                 "%next_n = OpIAdd %uint %n %one\n"
                                 "OpBranch %loop\n"
                                 "%after = OpLabel\n"
                                 "%v1 = OpAccessChain %word_pointer %buffer %zero %one\n"
                                 "OpStore %v1 %n\n"
                                 "%v2 = OpAccessChain %word_pointer %buffer %zero %two\n"
                                 "OpStore %v2 %x\n"
                                 "OpReturn\n"
                                 "OpFunctionEnd\n";

static void take_words(void *words, const uint8_t *bytes, size_t size) {
    memcpy(words, bytes, size);
}

static bool runs_loops_whole(Gpu *gpu, Arena *arena) {
    uint32_t words[] = {PROBE_TURNS, 0, 0};
    DeviceResource buffer = {.name = "the probe's counts", .bytes = sizeof words};
    DeviceKernel kernel = own_kernel(arena, "the probe of this driver's loops", probe_text);
    DeviceDescriptor descriptor = {.bytes = sizeof words, .may_write = true};
    DeviceCommand command = {.action = DEVICE_DISPATCH,
                             .title = kernel.name,
                             .descriptors = {&descriptor, 1, 1},
                             .indirect = NO_RESOURCE};
    Workload workload = {
        .resources = {&buffer, 1, 1}, .kernels = {&kernel, 1, 1}, .commands = {&command, 1, 1}};
    void *work = vulkan_backend.begin(arena, gpu, arena_copy(arena, &workload, sizeof workload), NULL);
    vulkan_write(work, 0, (Blob){.data = (const uint8_t *)words, .size = sizeof words});
    vulkan_dispatch(work, 0, &(Launch){.groups = {1, 1, 1}});
    vulkan_read(work, 0, sizeof words, take_words, words);
    arena_reset(arena);
    return words[1] == PROBE_TURNS;
}

// No version number tells which drivers have the cap, so each CPU driver is tried once.
void probe_loops(Gpu *gpu, Arena *arena, const Workload *workload) {
    bool has_loops = false;
    EACH (kernel, workload->kernels)
        has_loops |= kernel->has_loops;
    if (!has_loops || gpu->loops != LOOPS_UNKNOWN || gpu->info.type != DEVICE_CPU)
        return;
    Hash parts[] = {gpu->driver_identity, hash_bytes(probe_text, sizeof probe_text)};
    Hash key = hash_bytes(parts, sizeof parts);
    Blob saved;
    bool was_saved = cache_get(arena, key, &saved);
    bool capped = was_saved ? saved.size != 0 : !runs_loops_whole(gpu, arena_new(arena));
    if (!was_saved)
        cache_put(key, "capped", capped ? strlen("capped") : 0);
    gpu->loops = capped ? LOOPS_CAPPED : LOOPS_WHOLE;
}

void create_guards(GpuWork *work) {
    size_t count = work->workload->commands.count;
    bool any = false;
    for (size_t kernel = 0; kernel < work->workload->kernels.count; kernel++)
        any |= work->kernels[kernel].pipeline->guarded;
    work->guards = (Buffer){0};
    if (!any)
        return;
    Buffer guards =
        create_host_buffer(work->arena, work->gpu, count * GUARD_STRIDE, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    memset(guards.mapped, 0, guards.size);
    for (size_t index = 0; index < count; index++)
        ((uint32_t *)(guards.mapped + index * GUARD_STRIDE))[GUARD_TURNS] = 2;
    work->guards = guards;
}

void check_guard(const GpuWork *work, const DeviceCommand *step) {
    if (!work->guards.mapped)
        return;
    const uint32_t *guard =
        (const uint32_t *)(work->guards.mapped + (size_t)command_index(work, step) * GUARD_STRIDE);
    if (guard[GUARD_CUT] || guard[GUARD_STARTED] > guard[GUARD_FINISHED])
        fail(STATUS_DEVICE, step->span,
             "%s cut a loop short in %s, so the results would be wrong: this driver (%s) ends an "
             "invocation's loops after 65,535 turns in all. "
             "Use a current Mesa or another device, or spread the work over more invocations or "
             "dispatches",
             work->gpu->info.name, step->title, work->gpu->info.driver);
}
