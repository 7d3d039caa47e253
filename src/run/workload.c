// From a plan to the plain data that a back end takes.
#include "work.h"

static uint32_t index_or_none(const Resource *resource) {
    return resource ? (uint32_t)resource->index : NO_RESOURCE;
}

static DeviceResource resource_of(const Resource *resource) {
    return (DeviceResource){.name = resource->layout.name,
                            .span = resource->span,
                            .bytes = resource_total_bytes(resource),
                            .format = resource->format,
                            .is_image = resource->layout.is_image,
                            .addressed = resource->addressed,
                            .uninitialized = resource->uninitialized,
                            .image = resource->image};
}

static DeviceKernel kernel_of(const Kernel *kernel) {
    const Module *module = kernel->module;
    return (DeviceKernel){.name = module->name,
                          .entry = module->entry,
                          .code = module->code,
                          .words = module->words,
                          .key = kernel->key,
                          .inline_lines = kernel->inline_lines,
                          .constants = {kernel->constants.items, kernel->constants.count, 0},
                          .slots = {kernel->slots.items, kernel->slots.count, 0},
                          .sets = kernel->sets,
                          .push_bytes = kernel->push_bytes,
                          .subgroup_size = kernel->subgroup_size,
                          .local_size = {kernel->local_size[0], kernel->local_size[1], kernel->local_size[2]},
                          .full_subgroups = kernel->full_subgroups,
                          .has_loops = module->has_loops,
                          .follows_addresses = module->follows_addresses};
}

static DeviceDescriptor descriptor_of(const Descriptor *descriptor) {
    return (DeviceDescriptor){.set = descriptor->binding->set,
                              .binding = descriptor->binding->binding,
                              .element = descriptor->element,
                              .kind = descriptor->binding->kind,
                              .shape = descriptor->binding->shape,
                              .resource = index_or_none(descriptor->resource),
                              .offset = descriptor->offset,
                              .bytes = descriptor->bytes,
                              .first_mip = descriptor->first_mip,
                              .mips = descriptor->mips,
                              .first_layer = descriptor->first_layer,
                              .layers = descriptor->layers,
                              .sampler = descriptor->sampler,
                              .may_write = descriptor->may_write};
}

static void describe_dispatch(Arena *arena, const Dispatch *dispatch, DeviceCommand *command) {
    command->action = DEVICE_DISPATCH;
    command->kernel = (uint32_t)dispatch->kernel->index;
    command->indirect = index_or_none(dispatch->indirect);
    command->indirect_offset = dispatch->indirect_offset;
    command->descriptors.items = NEW_ARRAY(arena, DeviceDescriptor, dispatch->descriptors.count);
    EACH (descriptor, dispatch->descriptors)
        command->descriptors.items[command->descriptors.count++] = descriptor_of(descriptor);
}

// Between images of one size and as many levels, all levels are copied.
static void describe_copy(const Resource *source, const Resource *target, DeviceCommand *command) {
    bool all_levels = source->layout.is_image && target->layout.is_image &&
                      source->image.mips == target->image.mips &&
                      memcmp(&source->image.extent, &target->image.extent, sizeof(Extent)) == 0;
    command->action = DEVICE_COPY;
    command->source = index_or_none(source);
    command->target = index_or_none(target);
    command->levels = all_levels ? source->image.mips : 1;
    command->bytes = all_levels ? resource_total_bytes(source) : source->layout.bytes;
}

const Workload *workload_of(Arena *arena, const Plan *plan) {
    Workload *workload = NEW(arena, Workload);
    *workload = (Workload){
        .extensions = plan->extensions, .timeout = plan->timeout, .suppressions = plan->suppressions};
    EACH (resource, plan->resources)
        *APPEND(arena, workload->resources) = resource_of(*resource);
    EACH (kernel, plan->kernels)
        *APPEND(arena, workload->kernels) = kernel_of(*kernel);
    workload->commands.items = NEW_ARRAY(arena, DeviceCommand, plan->all_steps.count);
    EACH (item, plan->all_steps) {
        const Step *step = *item;
        DeviceCommand *command = &workload->commands.items[workload->commands.count++];
        *command = (DeviceCommand){.title = step->title, .span = step->span, .indirect = NO_RESOURCE};
        if (step->kind == STEP_DISPATCH)
            describe_dispatch(arena, &step->dispatch, command);
        else if (step->kind == STEP_COPY)
            describe_copy(step->source, step->target, command);
    }
    return workload;
}
