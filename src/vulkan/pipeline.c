// Pipelines, with their caches in memory and on disk.
#include "internal.h"
#include "vkrun/cache.h"
#include "vkrun/signals.h"
#include "vkrun/spirv.h"

#include <inttypes.h>

enum { MOST_KEPT = 256, LEAST_PATIENCE = 120 };

typedef struct {
    const DeviceKernel *kernel;
    Pipeline *pipeline;
    Hash disk_key;
    bool was_cached;
    VkPipelineCache cache;
    VkComputePipelineCreateInfo info;
    VkResult result;
} PipelineBuild;

typedef struct {
    Gpu *gpu;
    LIST(PipelineBuild) builds;
} PipelineBuilds;

VkDescriptorType descriptor_type(uint32_t kind) {
    static const VkDescriptorType types[] = {
        VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,         VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
        VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER,   VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER,
        VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,          VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE,
        VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, VK_DESCRIPTOR_TYPE_SAMPLER};
    return types[kind];
}

// Gives a binding in set 0 for a buffer that added code uses.
static uint32_t add_slot(Gpu *gpu, const DeviceKernel *kernel, Pipeline *pipeline) {
    uint64_t count = 1;
    EACH (slot, pipeline->slots)
        count += slot->kind == DESCRIPTOR_STORAGE_BUFFER ? slot->count : 0;
    uint64_t limit = device_limit(&gpu->info, "maxPerStageDescriptorStorageBuffers", 0);
    if (count > limit)
        fail(STATUS_DEVICE, NOWHERE,
             "%s needs %" PRIu64 " storage buffers, one of them to watch this driver's loops, but "
             "maxPerStageDescriptorStorageBuffers is %" PRIu64 " on %s",
             kernel->name, count, limit, gpu->info.name);
    uint32_t binding = spirv_free_binding(
        gpu->pipeline_arena, (Blob){.data = (const uint8_t *)kernel->code, .size = 4 * kernel->words});
    *APPEND(gpu->pipeline_arena, pipeline->slots) = (Slot){0, binding, 1, DESCRIPTOR_STORAGE_BUFFER};
    pipeline->sets = MAX(pipeline->sets, 1);
    return binding;
}

static Pipeline *create_layouts(Gpu *gpu, Arena *scratch, const DeviceKernel *kernel) {
    Arena *arena = gpu->pipeline_arena;
    Pipeline *pipeline = NEW(arena, Pipeline);
    EACH (slot, kernel->slots)
        *APPEND(arena, pipeline->slots) = *slot;
    pipeline->sets = kernel->sets;
    pipeline->guarded = kernel->has_loops && gpu->loops == LOOPS_CAPPED;
    if (pipeline->guarded)
        pipeline->guard_binding = add_slot(gpu, kernel, pipeline);
    pipeline->set_layouts = NEW_ARRAY(arena, VkDescriptorSetLayout, pipeline->sets);
    VkDescriptorSetLayoutBinding *bindings =
        NEW_ARRAY(scratch, VkDescriptorSetLayoutBinding, pipeline->slots.count);
    for (uint32_t set = 0; set < pipeline->sets; set++) {
        VkDescriptorSetLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                .pBindings = bindings};
        EACH (slot, pipeline->slots)
            if (slot->set == set)
                bindings[info.bindingCount++] =
                    (VkDescriptorSetLayoutBinding){slot->binding, descriptor_type(slot->kind), slot->count,
                                                   VK_SHADER_STAGE_COMPUTE_BIT, NULL};
        CHECK(gpu, vkCreateDescriptorSetLayout, gpu->device, &info, NULL, &pipeline->set_layouts[set]);
        OWN(arena, gpu, DESCRIPTOR_SET_LAYOUT, pipeline->set_layouts[set]);
    }
    VkPipelineLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = pipeline->sets,
        .pSetLayouts = pipeline->set_layouts,
        .pushConstantRangeCount = kernel->push_bytes != 0,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, kernel->push_bytes}};
    CHECK(gpu, vkCreatePipelineLayout, gpu->device, &info, NULL, &pipeline->layout);
    OWN(arena, gpu, PIPELINE_LAYOUT, pipeline->layout);
    return pipeline;
}

static const VkSpecializationInfo *specialisation_of(Arena *scratch, const DeviceKernel *kernel) {
    size_t count = kernel->constants.count;
    VkSpecializationMapEntry *entries = NEW_ARRAY(scratch, VkSpecializationMapEntry, count);
    for (size_t index = 0; index < count; index++)
        entries[index] =
            (VkSpecializationMapEntry){kernel->constants.items[index].id,
                                       (uint32_t)(index * sizeof(SpecValue) + offsetof(SpecValue, bits)),
                                       kernel->constants.items[index].size};
    VkSpecializationInfo info = {(uint32_t)count, entries, count * sizeof(SpecValue),
                                 kernel->constants.items};
    return count ? arena_copy(scratch, &info, sizeof info) : NULL;
}

static VkPipelineShaderStageCreateInfo stage_of(Gpu *gpu, Arena *scratch, const DeviceKernel *kernel,
                                                const Pipeline *pipeline) {
    bool has_idle_lanes = kernel->local_size[0] % MAX(device_limit(&gpu->info, "subgroupSize", 0), 1) != 0;
    Blob code = {.data = (const uint8_t *)kernel->code, .size = 4 * kernel->words};
    if (pipeline->guarded)
        code = spirv_with_guard(scratch, code, kernel->entry, pipeline->guard_binding, has_idle_lanes);
    VkShaderModuleCreateInfo source = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = code.size,
                                       .pCode = (const uint32_t *)code.data};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = kernel->subgroup_size};
    VkPipelineShaderStageCreateInfo stage = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .pNext = kernel->subgroup_size ? arena_copy(scratch, &subgroups, sizeof subgroups) : NULL,
        .flags = kernel->full_subgroups ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
        .stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .pName = kernel->entry,
        .pSpecializationInfo = specialisation_of(scratch, kernel)};
    CHECK(gpu, vkCreateShaderModule, gpu->device, &source, NULL, &stage.module);
    // The validation layer looks into the module when it has something to report.
    OWN(gpu->options.checks ? gpu->pipeline_arena : scratch, gpu, SHADER_MODULE, stage.module);
    return stage;
}

static PipelineBuild prepare_build(Gpu *gpu, Arena *scratch, const DeviceKernel *kernel) {
    Hash parts[] = {
        gpu->driver_identity, kernel->key, {gpu->options.without_robustness, gpu->options.checks}};
    PipelineBuild build = {.kernel = kernel,
                           .pipeline = create_layouts(gpu, scratch, kernel),
                           .disk_key = hash_bytes(parts, sizeof parts)};
    Blob saved = {0};
    build.was_cached = cache_get(scratch, build.disk_key, &saved);
    VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                      .initialDataSize = build.was_cached ? saved.size : 0,
                                      .pInitialData = saved.data};
    CHECK(gpu, vkCreatePipelineCache, gpu->device, &info, NULL, &build.cache);
    OWN(scratch, gpu, PIPELINE_CACHE, build.cache);
    build.info = (VkComputePipelineCreateInfo){.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                               .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT,
                                               .stage = stage_of(gpu, scratch, kernel, build.pipeline),
                                               .layout = build.pipeline->layout};
    return build;
}

static void compile(void *context, uint64_t first, uint64_t count) {
    const PipelineBuilds *all = context;
    for (PipelineBuild *build = &all->builds.items[first]; count--; build++)
        build->result = vkCreateComputePipelines(all->gpu->device, build->cache, 1, &build->info, NULL,
                                                 &build->pipeline->handle);
}

static void save(Gpu *gpu, Arena *scratch, const PipelineBuild *build) {
    size_t size = 0;
    if (vkGetPipelineCacheData(gpu->device, build->cache, &size, NULL) != VK_SUCCESS)
        return;
    void *data = arena_alloc(scratch, size);
    if (vkGetPipelineCacheData(gpu->device, build->cache, &size, data) == VK_SUCCESS)
        cache_put(build->disk_key, data, size);
}

static void build_all(GpuWork *work, Arena *scratch, PipelineBuilds *all) {
    Gpu *gpu = work->gpu;
    double timeout = work->workload->timeout;
    crash_blame(arena_printf(scratch, "compiling %s",
                             all->builds.count == 1 ? all->builds.items->kernel->name : "the shaders"),
                NULL);
    hang_alarm(
        timeout > 0 ? (unsigned)MIN(MAX(timeout, LEAST_PATIENCE) * (double)all->builds.count, INT32_MAX) : 0);
    parallel_for(all->builds.count, 1, compile, all);
    hang_alarm(0);
    crash_blame(NULL, NULL);
    EACH (build, all->builds)
        if (build->result == VK_SUCCESS)
            OWN(gpu->pipeline_arena, gpu, PIPELINE, build->pipeline->handle);
    EACH (build, all->builds) {
        check_result(gpu, build->result,
                     arena_printf(scratch, "vkCreateComputePipelines for %s", build->kernel->name));
        validation_check(gpu, build->kernel->name);
        *map_slot(gpu->pipeline_arena, &gpu->pipelines, &build->kernel->key, sizeof(Hash)) = build->pipeline;
        work->pipelines[build->kernel - work->workload->kernels.items] = build->pipeline;
        if (!build->was_cached)
            save(gpu, scratch, build);
        gpu->has_unsaved_code |= !build->was_cached;
    }
}

void forget_old_pipelines(Gpu *gpu) {
    if (gpu->pipelines.count < MOST_KEPT)
        return;
    arena_reset(gpu->pipeline_arena);
    gpu->pipelines = (Map){0};
}

void create_pipelines(GpuWork *work) {
    Gpu *gpu = work->gpu;
    const Workload *workload = work->workload;
    Arena *scratch = arena_new(work->arena);
    PipelineBuilds all = {.gpu = gpu};
    work->pipelines = NEW_ARRAY(work->arena, const Pipeline *, workload->kernels.count);
    for (size_t index = 0; index < workload->kernels.count; index++) {
        const DeviceKernel *kernel = &workload->kernels.items[index];
        work->pipelines[index] = map_get(&gpu->pipelines, &kernel->key, sizeof(Hash));
        if (!work->pipelines[index])
            *APPEND(scratch, all.builds) = prepare_build(gpu, scratch, kernel);
    }
    if (all.builds.count)
        build_all(work, scratch, &all);
    arena_reset(scratch);
}
