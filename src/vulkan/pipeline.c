// Pipelines, with their caches in memory and on disk.
#include "internal.h"
#include "vkrun/cache.h"
#include "vkrun/signals.h"

enum { MOST_KEPT = 256, LEAST_PATIENCE = 120 };

typedef struct {
    const Kernel *kernel;
    Pipeline *pipeline;
    Hash disk_key;
    bool was_cached;
    VkPipelineCache cache;
    VkComputePipelineCreateInfo info;
    VkResult result;
} Order;

typedef struct {
    Gpu *gpu;
    LIST(Order) orders;
} Orders;

VkDescriptorType descriptor_type(uint32_t kind) {
    static const VkDescriptorType types[] = {
        VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,         VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
        VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER,   VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER,
        VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,          VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE,
        VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, VK_DESCRIPTOR_TYPE_SAMPLER};
    return types[kind];
}

static Pipeline *create_layouts(Gpu *gpu, Arena *scratch, const Kernel *kernel) {
    Arena *arena = gpu->pipeline_arena;
    Pipeline *pipeline = NEW(arena, Pipeline);
    pipeline->set_layouts = NEW_ARRAY(arena, VkDescriptorSetLayout, kernel->sets);
    VkDescriptorSetLayoutBinding *bindings =
        NEW_ARRAY(scratch, VkDescriptorSetLayoutBinding, kernel->slots.count);
    for (uint32_t set = 0; set < kernel->sets; set++) {
        VkDescriptorSetLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                .pBindings = bindings};
        EACH (slot, kernel->slots)
            if (slot->set == set)
                bindings[info.bindingCount++] =
                    (VkDescriptorSetLayoutBinding){slot->binding, descriptor_type(slot->kind), slot->count,
                                                   VK_SHADER_STAGE_COMPUTE_BIT, NULL};
        CHECK(gpu, vkCreateDescriptorSetLayout, gpu->device, &info, NULL, &pipeline->set_layouts[set]);
        OWN(arena, gpu, DESCRIPTOR_SET_LAYOUT, pipeline->set_layouts[set]);
    }
    VkPipelineLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = kernel->sets,
        .pSetLayouts = pipeline->set_layouts,
        .pushConstantRangeCount = kernel->push_bytes != 0,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, kernel->push_bytes}};
    CHECK(gpu, vkCreatePipelineLayout, gpu->device, &info, NULL, &pipeline->layout);
    OWN(arena, gpu, PIPELINE_LAYOUT, pipeline->layout);
    return pipeline;
}

static const VkSpecializationInfo *specialisation_of(Arena *scratch, const Kernel *kernel) {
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

static VkPipelineShaderStageCreateInfo stage_of(Gpu *gpu, Arena *scratch, const Kernel *kernel) {
    const Module *module = kernel->module;
    bool has_idle_lanes = kernel->local_size[0] % MAX(device_limit(&gpu->info, "subgroupSize", 0), 1) != 0;
    Blob code = kernel->guarded ? module_with_guard(scratch, module, kernel->guard_binding, has_idle_lanes)
                                : (Blob){.data = (const uint8_t *)module->code, .size = 4 * module->words};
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
        .pName = module->entry,
        .pSpecializationInfo = specialisation_of(scratch, kernel)};
    CHECK(gpu, vkCreateShaderModule, gpu->device, &source, NULL, &stage.module);
    // The validation layer looks into the module when it has something to report.
    OWN(gpu->options.checks ? gpu->pipeline_arena : scratch, gpu, SHADER_MODULE, stage.module);
    return stage;
}

static Order order_of(Gpu *gpu, Arena *scratch, const Kernel *kernel) {
    Hash parts[] = {
        gpu->driver_identity, kernel->key, {gpu->options.without_robustness, gpu->options.checks}};
    Order order = {.kernel = kernel,
                   .pipeline = create_layouts(gpu, scratch, kernel),
                   .disk_key = hash_bytes(parts, sizeof parts)};
    Blob saved = {0};
    order.was_cached = cache_get(scratch, order.disk_key, &saved);
    VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                      .initialDataSize = order.was_cached ? saved.size : 0,
                                      .pInitialData = saved.data};
    CHECK(gpu, vkCreatePipelineCache, gpu->device, &info, NULL, &order.cache);
    OWN(scratch, gpu, PIPELINE_CACHE, order.cache);
    order.info = (VkComputePipelineCreateInfo){.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                               .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT,
                                               .stage = stage_of(gpu, scratch, kernel),
                                               .layout = order.pipeline->layout};
    return order;
}

static void build(void *context, uint64_t first, uint64_t count) {
    const Orders *all = context;
    for (Order *order = &all->orders.items[first]; count--; order++)
        order->result = vkCreateComputePipelines(all->gpu->device, order->cache, 1, &order->info, NULL,
                                                 &order->pipeline->handle);
}

static void save(Gpu *gpu, Arena *scratch, const Order *order) {
    size_t size = 0;
    if (vkGetPipelineCacheData(gpu->device, order->cache, &size, NULL) != VK_SUCCESS)
        return;
    void *data = arena_alloc(scratch, size);
    if (vkGetPipelineCacheData(gpu->device, order->cache, &size, data) == VK_SUCCESS)
        cache_put(order->disk_key, data, size);
}

static void build_all(Work *work, Arena *scratch, Orders *all) {
    Gpu *gpu = work->gpu;
    double timeout = work->program.plan->timeout;
    crash_blame(
        arena_printf(scratch, "compiling %s",
                     all->orders.count == 1 ? all->orders.items->kernel->module->name : "the shaders"),
        NULL);
    hang_alarm(
        timeout > 0 ? (unsigned)MIN(MAX(timeout, LEAST_PATIENCE) * (double)all->orders.count, INT32_MAX) : 0);
    parallel_for(all->orders.count, 1, build, all);
    hang_alarm(0);
    crash_blame(NULL, NULL);
    EACH (order, all->orders)
        if (order->result == VK_SUCCESS)
            OWN(gpu->pipeline_arena, gpu, PIPELINE, order->pipeline->handle);
    EACH (order, all->orders) {
        check_result(gpu, order->result,
                     arena_printf(scratch, "vkCreateComputePipelines for %s", order->kernel->module->name));
        validation_check(gpu, order->kernel->module->name);
        *map_slot(gpu->pipeline_arena, &gpu->pipelines, &order->kernel->key, sizeof(Hash)) = order->pipeline;
        work->program.pipelines[order->kernel->index] = order->pipeline;
        if (!order->was_cached)
            save(gpu, scratch, order);
        gpu->has_unsaved_code |= !order->was_cached;
    }
}

void forget_old_pipelines(Gpu *gpu) {
    if (gpu->pipelines.count < MOST_KEPT)
        return;
    arena_reset(gpu->pipeline_arena);
    gpu->pipelines = (Map){0};
}

void create_pipelines(Work *work) {
    Gpu *gpu = work->gpu;
    Program *program = &work->program;
    Arena *scratch = arena_new(work->arena);
    Orders all = {.gpu = gpu};
    program->pipelines = NEW_ARRAY(work->arena, const Pipeline *, program->plan->kernels.count);
    EACH (kernel, program->plan->kernels) {
        program->pipelines[(*kernel)->index] = map_get(&gpu->pipelines, &(*kernel)->key, sizeof(Hash));
        if (!program->pipelines[(*kernel)->index])
            *APPEND(scratch, all.orders) = order_of(gpu, scratch, *kernel);
    }
    if (all.orders.count)
        build_all(work, scratch, &all);
    arena_reset(scratch);
}
