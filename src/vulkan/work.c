// A plan's memory on the device, and its dispatches.
#include "internal.h"

// Drivers read and fill in whole words, and uniform blocks in whole vec4s.
enum { BUFFER_UNIT = 16 };

static Storage create_storage(Allocator *allocator, const Plan *plan, const Resource *resource) {
    // Swaps pass memory from name to name, so every buffer serves every purpose.
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                               VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                               VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT |
                               VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT;
    usage |= resource->addressed ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0U;
    // Any shader that follows addresses may reach any addressed buffer, so those count as one.
    Storage storage = {.resource = resource,
                       .buffer_hazard = 2 * (resource->addressed ? plan->resources.count : resource->index),
                       .image_hazard = 2 * resource->index + 1};
    // The validation layer takes any address within the buffer for a good one.
    uint64_t unit = resource->addressed && allocator->gpu->options.checks ? sizeof(uint32_t) : BUFFER_UNIT;
    storage.buffer = create_device_buffer(allocator, round_up(resource_total_bytes(resource), unit),
                                          resource->layout.is_image ? 0 : usage);
    if (resource->layout.is_image)
        storage.image = create_image(allocator, resource);
    return storage;
}

static void load_program(Work *work, Plan *plan) {
    Arena *arena = work->arena;
    Program *program = &work->program;
    *program = (Program){.plan = plan,
                         .pools = NEW_ARRAY(arena, SetPool, plan->kernels.count),
                         .group_cost_ns = NEW_ARRAY(arena, double, plan->all_steps.count),
                         .cost_batch = NEW_ARRAY(arena, uint64_t, plan->all_steps.count),
                         .stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT};
    size_t most_descriptors = 0;
    EACH (step, plan->all_steps) {
        program->stages |= (*step)->dispatch.indirect ? VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT : 0U;
        most_descriptors = MAX(most_descriptors, (*step)->dispatch.descriptors.count);
    }
    work->accesses = NEW_ARRAY(arena, Access, most_descriptors + 2);
    for (size_t axis = 0; axis < 3; axis++)
        program->most_groups[axis] = device_limit(&work->gpu->info, "maxComputeWorkGroupCount", axis);
    EACH (resource, plan->resources) {
        VkBufferDeviceAddressInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                          .buffer = storage_for(work, *resource)->buffer.handle};
        if ((*resource)->addressed)
            (*resource)->address = vkGetBufferDeviceAddress(work->gpu->device, &info);
    }
    create_pipelines(work);
    create_witnesses(work);
}

Work *work_begin(Arena *arena, Gpu *gpu, Plan *plan) {
    require_extensions(gpu, &plan->extensions);
    forget_old_pipelines(gpu);
    size_t count = plan->resources.count;
    Work *work = NEW(arena, Work);
    *work = (Work){.gpu = gpu,
                   .program = {.plan = plan},
                   .storages = NEW_ARRAY(arena, Storage, count),
                   .storage_of = NEW_ARRAY(arena, Storage *, count),
                   .storage_count = count,
                   .hazards = hazards_new(arena, 2 * count + 1),
                   .key = text_new(arena),
                   .blamed = text_new(arena),
                   .current = gpu->batches};
    work->arena = arena_new(arena);
    arena_defer(arena, batch_abandon, work);
    Allocator allocator = {.gpu = gpu, .arena = work->arena};
    for (size_t index = 0; index < count; index++)
        work->storages[index] = create_storage(&allocator, plan, plan->resources.items[index]);
    work_undo_swaps(work);
    load_program(work, plan);
    for (size_t index = 0; index < count; index++)
        if (work->storages[index].image)
            initialise_image(work, &work->storages[index]);
    return work;
}

void work_adopt(Work *work, Plan *plan) {
    work_finish(work);
    if (plan->resources.count != work->storage_count)
        refuse(NOWHERE, "the short last record changes which descriptors the shaders use");
    EACH (item, plan->resources) {
        const Resource *resource = *item;
        const Resource *before = storage_for(work, resource)->resource;
        if (resource->layout.bytes > before->layout.bytes ||
            (resource->layout.is_image && resource->layout.bytes != before->layout.bytes))
            refuse(resource->span, "for the short last record \"%s\" would %s", resource->layout.name,
                   resource->layout.is_image ? "change its size, which an image cannot" : "have to grow");
    }
    load_program(work, plan);
}

void work_swap(Work *work, const Resource *a, const Resource *b) {
    Storage *first = storage_for(work, a);
    work->storage_of[a->index] = storage_for(work, b);
    work->storage_of[b->index] = first;
}

void work_undo_swaps(Work *work) {
    for (size_t index = 0; index < work->storage_count; index++)
        work->storage_of[index] = &work->storages[index];
}

static Access access_of(Work *work, const Resource *resource, bool writes) {
    Storage *storage = storage_for(work, resource);
    storage->last_batch = work->current->serial;
    return (Access){storage->image ? storage->image_hazard : storage->buffer_hazard, writes};
}

static void order_dispatch(Work *work, const Dispatch *dispatch) {
    size_t count = 0;
    EACH (descriptor, dispatch->descriptors)
        if (descriptor->resource)
            work->accesses[count++] = access_of(work, descriptor->resource, descriptor->may_write);
    if (dispatch->indirect)
        work->accesses[count++] = access_of(work, dispatch->indirect, false);
    if (dispatch->kernel->module->follows_addresses)
        work->accesses[count++] = (Access){2 * work->storage_count, true};
    order_accesses(work, work->accesses, count);
}

static void record_groups(VkCommandBuffer commands, const uint64_t groups[3], const uint64_t most[3]) {
    for (uint64_t z = 0; z < groups[2]; z += most[2])
        for (uint64_t y = 0; y < groups[1]; y += most[1])
            for (uint64_t x = 0; x < groups[0]; x += most[0])
                vkCmdDispatchBase(
                    commands, (uint32_t)x, (uint32_t)y, (uint32_t)z, (uint32_t)MIN(most[0], groups[0] - x),
                    (uint32_t)MIN(most[1], groups[1] - y), (uint32_t)MIN(most[2], groups[2] - z));
}

// The copy is an access of its own, since the dispatch may write over its counts.
static void keep_counts(Work *work, const Dispatch *dispatch) {
    Access read = access_of(work, dispatch->indirect, false);
    order_accesses(work, &read, 1);
    witness_indirect(work, storage_for(work, dispatch->indirect)->buffer.handle, dispatch->indirect_offset);
}

void work_dispatch(Work *work, const Step *step, const Launch *launch) {
    const Dispatch *dispatch = &step->dispatch;
    const Kernel *kernel = dispatch->kernel;
    const Pipeline *pipeline = work->program.pipelines[kernel->index];
    if (!dispatch->indirect && (!launch->groups[0] || !launch->groups[1] || !launch->groups[2]))
        return;
    double size = dispatch_size(step, launch);
    VkCommandBuffer commands = batch_reserve(work, step_estimate(work, step, size));
    if (work->bound != pipeline->handle)
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
    work->bound = pipeline->handle;
    if (kernel->sets)
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0, kernel->sets,
                                descriptor_sets(work, step), 0, NULL);
    if (kernel->push_bytes)
        vkCmdPushConstants(commands, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, kernel->push_bytes,
                           launch->push);
    step_begin(work, step, size);
    if (dispatch->indirect)
        keep_counts(work, dispatch);
    order_dispatch(work, dispatch);
    if (dispatch->indirect)
        vkCmdDispatchIndirect(commands, storage_for(work, dispatch->indirect)->buffer.handle,
                              dispatch->indirect_offset);
    else
        record_groups(commands, launch->groups, work->program.most_groups);
    step_end(work);
}
