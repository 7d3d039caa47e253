// Pipelines, with their caches in memory and on disk.
#include "internal.h"
#include "vkrun/cache.h"
#include "vkrun/signals.h"
#include "vkrun/spirv.h"

#include <inttypes.h>

enum { MOST_KEPT = 256, LEAST_PATIENCE = 120 };

typedef struct {
    LoadedKernel *loaded;
    Pipeline *pipeline;
    Hash key, disk_key;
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
    static const VkDescriptorType types[] = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                             VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
                                             VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER,
                                             VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER,
                                             VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
                                             VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE,
                                             VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
                                             VK_DESCRIPTOR_TYPE_SAMPLER,
                                             [DESCRIPTOR_DYNAMIC_UNIFORMS] =
                                                 VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC};
    return types[kind];
}

// Gives a binding in set 0 for a buffer that is to be added to the code.
static uint32_t add_slot(Gpu *gpu, Arena *scratch, const PipelineBuild *build, Blob code, uint32_t kind) {
    bool is_guard = kind == DESCRIPTOR_STORAGE_BUFFER;
    Pipeline *pipeline = build->pipeline;
    uint64_t count = 1;
    EACH (slot, pipeline->slots)
        count += slot->kind == (is_guard ? DESCRIPTOR_STORAGE_BUFFER : DESCRIPTOR_UNIFORM_BUFFER)
                     ? slot->count
                     : 0;
    const char *limit =
        is_guard ? "maxPerStageDescriptorStorageBuffers" : "maxPerStageDescriptorUniformBuffers";
    if (count > device_limit(&gpu->info, limit, 0))
        fail(STATUS_DEVICE, NOWHERE, "%s needs %" PRIu64 " %s, but %s is %" PRIu64 " on %s",
             build->loaded->kernel->name, count,
             is_guard ? "storage buffers, one of them to watch this driver's loops"
                      : "uniform buffers, one of them to run in pieces",
             limit, device_limit(&gpu->info, limit, 0), gpu->info.name);
    uint32_t binding = spirv_free_binding(scratch, code);
    *APPEND(gpu->pipeline_arena, pipeline->slots) = (Slot){0, binding, 1, kind};
    pipeline->sets = MAX(pipeline->sets, 1);
    return binding;
}

// Gives the code that the driver gets, and sets the pipeline's slots.
static Blob adapt_code(Gpu *gpu, Arena *scratch, const PipelineBuild *build) {
    const DeviceKernel *kernel = build->loaded->kernel;
    Pipeline *pipeline = build->pipeline;
    Blob code = spirv_without_struct_names(
        scratch, (Blob){.data = (const uint8_t *)kernel->code, .size = 4 * kernel->words});
    EACH (slot, kernel->slots)
        *APPEND(gpu->pipeline_arena, pipeline->slots) = *slot;
    pipeline->sets = kernel->sets;
    if (build->loaded->is_split) {
        pipeline->offsets_binding = add_slot(gpu, scratch, build, code, DESCRIPTOR_DYNAMIC_UNIFORMS);
        code = spirv_with_offsets(scratch, code, kernel->entry, pipeline->offsets_binding);
    }
    pipeline->guarded = kernel->has_loops && gpu->loops == LOOPS_CAPPED;
    if (pipeline->guarded) {
        bool has_idle_lanes =
            kernel->local_size[0] % MAX(device_limit(&gpu->info, "subgroupSize", 0), 1) != 0;
        pipeline->guard_binding = add_slot(gpu, scratch, build, code, DESCRIPTOR_STORAGE_BUFFER);
        code = spirv_with_guard(scratch, code, kernel->entry, pipeline->guard_binding, has_idle_lanes);
    }
    return gpu->has_old_layer ? spirv_with_line_for_each(scratch, code) : code;
}

static void create_layouts(Gpu *gpu, Arena *scratch, const DeviceKernel *kernel, Pipeline *pipeline) {
    Arena *arena = gpu->pipeline_arena;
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
                                                Blob code) {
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

static PipelineBuild prepare_build(Gpu *gpu, Arena *scratch, LoadedKernel *loaded, Hash key) {
    Hash parts[] = {gpu->driver_identity,
                    key,
                    {gpu->options.without_robustness, gpu->options.checks},
                    {captures_statistics(gpu), 0}};
    PipelineBuild build = {.loaded = loaded,
                           .pipeline = NEW(gpu->pipeline_arena, Pipeline),
                           .key = key,
                           .disk_key = hash_bytes(parts, sizeof parts)};
    Blob code = adapt_code(gpu, scratch, &build);
    create_layouts(gpu, scratch, loaded->kernel, build.pipeline);
    Blob saved = {0};
    build.was_cached = cache_get(scratch, build.disk_key, &saved);
    VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                      .initialDataSize = build.was_cached ? saved.size : 0,
                                      .pInitialData = saved.data};
    CHECK(gpu, vkCreatePipelineCache, gpu->device, &info, NULL, &build.cache);
    OWN(scratch, gpu, PIPELINE_CACHE, build.cache);
    build.info = (VkComputePipelineCreateInfo){
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags = captures_statistics(gpu) ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0,
        .stage = stage_of(gpu, scratch, loaded->kernel, code),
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

double compile_patience(const GpuWork *work) {
    return work->workload->timeout > 0 ? MAX(work->workload->timeout, LEAST_PATIENCE) : 0;
}

static void build_all(GpuWork *work, Arena *scratch, PipelineBuilds *all) {
    Gpu *gpu = work->gpu;
    const char *name = all->builds.count == 1 ? all->builds.items->loaded->kernel->name : "the shaders";
    blame_compiler(work, name);
    double patience = compile_patience(work) * (double)all->builds.count;
    arm_alarm(patience, timeout_sentence(name, true, patience));
    parallel_for(all->builds.count, 1, compile, all);
    hang_alarm(0, NULL);
    crash_blame(NULL, NULL);
    EACH (build, all->builds)
        if (build->result == VK_SUCCESS)
            OWN(gpu->pipeline_arena, gpu, PIPELINE, build->pipeline->handle);
    EACH (build, all->builds) {
        check_result(gpu, build->result,
                     arena_printf(scratch, "vkCreateComputePipelines for %s", build->loaded->kernel->name));
        validation_check(gpu, build->loaded->kernel->name);
        *map_slot(gpu->pipeline_arena, &gpu->pipelines, &build->key, sizeof(Hash)) = build->pipeline;
        build->loaded->pipeline = build->pipeline;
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

void load_kernels(GpuWork *work, LoadedKernel *kernels, size_t count) {
    Gpu *gpu = work->gpu;
    Arena *scratch = arena_new(work->arena);
    PipelineBuilds all = {.gpu = gpu};
    for (LoadedKernel *loaded = kernels; loaded < kernels + count; loaded++) {
        Hash key = loaded->is_split ? hash_bytes(&loaded->kernel->key, sizeof key) : loaded->kernel->key;
        loaded->pipeline = map_get(&gpu->pipelines, &key, sizeof key);
        if (!loaded->pipeline)
            *APPEND(scratch, all.builds) = prepare_build(gpu, scratch, loaded, key);
    }
    if (all.builds.count)
        build_all(work, scratch, &all);
    arena_reset(scratch);
}

LoadedKernel *split_kernel(GpuWork *work, uint32_t kernel) {
    LoadedKernel *loaded = &work->split_kernels[kernel];
    if (!loaded->pipeline) {
        // A crash or a hang in compiling is told apart only while nothing else runs.
        vulkan_finish(work);
        *loaded = (LoadedKernel){.kernel = &work->workload->kernels.items[kernel], .is_split = true};
        load_kernels(work, loaded, 1);
    }
    return loaded;
}
