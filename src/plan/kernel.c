// A dispatch's constants, workgroup size and layout: all that makes a pipeline.
#include "planner.h"

#include <inttypes.h>

// Enough to hide memory latency on any GPU, and a multiple of every subgroup size.
enum { AUTO_INVOCATIONS = 256 };
enum { COMPUTE_STAGE_BIT = 0x20 };

static StatedConstant stated_for(const PendingStep *pending, const Constant *constant) {
    return pending->constants[constant - pending->module->constants.items];
}

static bool fits_device(PendingStep *pending) {
    const DeviceInfo *device = planner_device(pending->planner);
    Specialisation constants = pending_constants(pending);
    uint64_t size[3];
    module_local_size(pending->planner->arena, pending->module, &constants, size);
    for (size_t axis = 0; axis < 3; axis++)
        if (size[axis] > device_limit(device, "maxComputeWorkGroupSize", axis))
            return false;
    return size[0] * size[1] * size[2] <=
               MIN(AUTO_INVOCATIONS, device_limit(device, "maxComputeWorkGroupInvocations", 0)) &&
           module_shared_bytes(pending->planner->arena, pending->module, &constants) <=
               device_limit(device, "maxComputeSharedMemorySize", 0);
}

// Doubles the free axes in turn, x first, for as long as the workgroup fits.
static void choose_size(PendingStep *pending) {
    const JobGroups *groups = pending->spec->dispatch->groups;
    size_t axes = !groups || groups->indirect.text ? 3 : groups->counts.count;
    for (size_t axis = 0; axis < 3; axis++)
        pending->auto_size[axis] = 1;
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t axis = 0; axis < axes; axis++) {
            pending->auto_size[axis] *= 2;
            bool kept = pending->auto_size[axis] <= AUTO_INVOCATIONS && fits_device(pending);
            pending->auto_size[axis] /= kept ? 1 : 2;
            grew |= kept;
        }
    }
}

// The value that `local_size` gives to a constant, or 0.
static uint64_t axis_value(PendingStep *pending, const Constant *constant, bool is_stated) {
    const JobLocalSize *local_size = &pending->spec->dispatch->local_size;
    for (size_t axis = 0; axis < 3; axis++) {
        if (pending->module->axis_constants[axis] != constant)
            continue;
        if (local_size->is_auto && !is_stated && !pending->auto_size[0])
            choose_size(pending);
        if (local_size->is_auto)
            return is_stated ? 0 : pending->auto_size[axis];
        if (axis < local_size->axes.count)
            return expr_whole(local_size->axes.items[axis], "a workgroup's size", 1, INT32_MAX,
                              pending->scope);
    }
    return 0;
}

static bool constant_value_of(void *context, const Constant *constant, Number *value) {
    PendingStep *pending = context;
    StatedConstant given = stated_for(pending, constant);
    const JobConstant *stated = given.own ? given.own : given.shared;
    uint64_t axis = axis_value(pending, constant, stated != NULL);
    // Of the two ways to set an axis, the step's own outranks the job's.
    bool axis_outranks = axis && !pending->spec->dispatch->local_size.is_inherited && !given.own;
    if (!stated || axis_outranks) {
        *value = axis ? number_integer(axis) : *value;
        return axis != 0;
    }
    uint64_t stored = 0;
    Leaf leaf = leaf_of(constant->scalar);
    *value = expr_value(stated->value, constant->scalar, pending->scope);
    if (!leaf_store(leaf, *value, (uint8_t *)&stored) ||
        (stated->value->written_as == JSON_BOOL && scalar_is_float(constant->scalar)))
        refuse(stated->value->span, "%s for the constant \"%s\" %s", number_text(*value, SCALAR_F64).text,
               stated->key.text, leaf_misfit(pending->planner->arena, leaf));
    *value = leaf_load(leaf, (const uint8_t *)&stored);
    return true;
}

Specialisation pending_constants(PendingStep *pending) {
    return (Specialisation){constant_value_of, pending, pending->shader_span};
}

static void check_local_size(PendingStep *pending, const Kernel *kernel) {
    const JobLocalSize *local_size = &pending->spec->dispatch->local_size;
    const Module *module = pending->module;
    bool has_free_axis = module->axis_constants[0] || module->axis_constants[1] || module->axis_constants[2];
    bool is_shared = local_size->is_inherited;
    if (is_shared && !has_free_axis)
        return;
    if (!has_free_axis && local_size->is_auto)
        refuse(local_size->axes.span,
               "%s fixes its workgroup size; declare it with local_size_x_id to have it chosen",
               module->name);
    for (size_t axis = 0; axis < local_size->axes.count; axis++) {
        const Expr *wanted = local_size->axes.items[axis];
        const Constant *constant = module->axis_constants[axis];
        bool is_outranked = is_shared && constant && stated_for(pending, constant).own;
        if (!is_outranked && expr_whole(wanted, "a workgroup's size", 1, INT32_MAX, pending->scope) !=
                                 kernel->local_size[axis])
            refuse(wanted->span,
                   constant ? "the workgroup size in %c is %" PRIu64
                              ", because its constant in %s is also set another way"
                            : "the workgroup size in %c is fixed at %" PRIu64
                              " in %s; declare it with local_size_x_id and the like to set it",
                   "xyz"[axis], kernel -> local_size[axis], module -> name);
    }
}

static bool can_choose_subgroups(const DeviceInfo *device) {
    return device_has(device, "subgroupSizeControl") &&
           (device_limit(device, "requiredSubgroupSizeStages", 0) & COMPUTE_STAGE_BIT);
}

static uint64_t stated_subgroup_size(PendingStep *pending, const DeviceInfo *device) {
    const JobSubgroups *wanted = &pending->spec->dispatch->subgroups;
    bool can_choose = can_choose_subgroups(device);
    uint64_t range[] = {device_limit(device, can_choose ? "minSubgroupSize" : "subgroupSize", 0),
                        device_limit(device, can_choose ? "maxSubgroupSize" : "subgroupSize", 0)};
    if (!wanted->size)
        return range[wanted->choice - SUBGROUP_MIN];
    uint64_t size = expr_whole(wanted->size, "a subgroup size", 1, UINT32_MAX, pending->scope);
    if (size & (size - 1))
        refuse(wanted->size_span, "a subgroup size is a power of two, not %" PRIu64, size);
    if (device->takes_any_subgroup_size)
        memcpy(range, (uint64_t[]){1, LARGEST_SUBGROUP}, sizeof range);
    if (size < range[0] || size > range[1])
        add_shortfall(&pending->planner->shortfalls, wanted->size_span,
                      "the job needs subgroups of %" PRIu64 ", but %s has minSubgroupSize %" PRIu64
                      " and maxSubgroupSize %" PRIu64 " for compute shaders",
                      size, device->name, range[0], range[1]);
    return size;
}

// Gives the largest size that the subgroups may have. From SPIR-V 1.6 on, a device may pick any of its sizes,
// so one that `requires` speaks of has to be asked for.
static uint64_t settle_subgroup_size(PendingStep *pending, Kernel *kernel) {
    const JobSubgroups *wanted = &pending->spec->dispatch->subgroups;
    const DeviceInfo *device = planner_device(pending->planner);
    const Expr *condition = pending->planner->subgroup_condition;
    uint64_t size = device_limit(device, "subgroupSize", 0);
    uint64_t largest = MAX(size, device_limit(device, "maxSubgroupSize", 0));
    bool may_vary = pending->module->vulkan_minor >= 3 &&
                    device_limit(device, "minSubgroupSize", 0) < device_limit(device, "maxSubgroupSize", 0);
    if (wanted->choice == SUBGROUP_ANY && !(may_vary && condition))
        return may_vary ? largest : size;
    size = wanted->choice == SUBGROUP_ANY ? size : stated_subgroup_size(pending, device);
    if (can_choose_subgroups(device))
        kernel->subgroup_size = (uint32_t)size;
    else if (may_vary && wanted->choice == SUBGROUP_ANY)
        fail(STATUS_SKIP, condition->span,
             "%s cannot keep to its subgroupSize for SPIR-V 1.6; the target vulkan1.2 would", device->name);
    else if (may_vary)
        add_shortfall(&pending->planner->shortfalls, wanted->size_span,
                      "the job needs subgroupSizeControl for compute shaders, which %s does not have",
                      device->name);
    return size;
}

static void settle_subgroups(PendingStep *pending, Kernel *kernel) {
    const JobSubgroups *wanted = &pending->spec->dispatch->subgroups;
    const DeviceInfo *device = planner_device(pending->planner);
    uint64_t size = settle_subgroup_size(pending, kernel);
    kernel->full_subgroups = wanted->full;
    kernel->follows_subgroup_size = !wanted->size && module_uses_subgroups(pending->module);
    if (kernel->full_subgroups && !device_has(device, "computeFullSubgroups"))
        add_shortfall(&pending->planner->shortfalls, wanted->full_span,
                      "the job needs computeFullSubgroups, which %s does not have", device->name);
    if (kernel->full_subgroups && size && kernel->local_size[0] % size)
        add_shortfall(&pending->planner->shortfalls, wanted->full_span,
                      "full subgroups of %" PRIu64
                      " need a workgroup whose size in x is a multiple of that, not %" PRIu64,
                      size, kernel->local_size[0]);
}

static uint32_t descriptor_count(PendingStep *pending, const Link *link) {
    const Binding *binding = link->primary;
    Specialisation constants = pending_constants(pending);
    uint64_t wanted = binding->is_array ? MAX(link->choices.count, 1) : 1;
    if (binding->length_id)
        wanted = module_array_length(pending->planner->arena, pending->module, binding, &constants);
    // One null stands for a whole array of them.
    bool is_one_null = link->choices.count == 1 &&
                       (!link->choices.items->entry || link->choices.items->entry->resource->is_placeholder);
    if (link->choices.count != wanted && !is_one_null)
        refuse(link->span, "\"%s\" in %s takes %" PRIu64 " resource%s, not %zu%s", binding->label,
               pending->module->name, wanted, wanted == 1 ? "" : "s", link->choices.count,
               binding->is_array ? "; \"bind\" it to a list, with null for any that is not needed" : "");
    return (uint32_t)wanted;
}

static void add_slot(PendingStep *pending, Kernel *kernel, Slot slot) {
    *APPEND(pending->planner->arena, kernel->slots) = slot;
    kernel->sets = (uint32_t)MIN(MAX((uint64_t)slot.set + 1, kernel->sets), UINT32_MAX);
}

static Slot slot_of(const Binding *binding, uint32_t count) {
    return (Slot){binding->set, binding->binding, count, binding->kind};
}

static void settle_layout(PendingStep *pending, Kernel *kernel) {
    EACH (link, pending->links)
        if (link->used)
            add_slot(pending, kernel, slot_of(link->primary, descriptor_count(pending, link)));
    // With variable pointers, NVIDIA's compiler (580) looks up every storage buffer of the module in the
    // layout, and crashes on one that is not there. These slots stay empty.
    EACH (link, pending->links)
        if (!link->used && pending->module->has_variable_pointers &&
            link->primary->kind == DESCRIPTOR_STORAGE_BUFFER)
            add_slot(pending, kernel, slot_of(link->primary, 1));
    const Binding *push = pending->module->push;
    if (push && push->used)
        kernel->push_bytes = (uint32_t)MIN(
            round_up(MIN(type_extent(pending_block_type(pending, push)), MAX_BYTES), 4), UINT32_MAX);
}

static Hash key_of(const Kernel *kernel) {
    Hash parts[] = {kernel->module->hash,
                    hash_bytes(kernel->constants.items, kernel->constants.count * sizeof(SpecValue)),
                    hash_bytes(kernel->slots.items, kernel->slots.count * sizeof(Slot)),
                    {kernel->push_bytes, (uint64_t)kernel->subgroup_size << 1 | kernel->full_subgroups}};
    return hash_bytes(parts, sizeof parts);
}

const Kernel *settle_kernel(PendingStep *pending) {
    Planner *planner = pending->planner;
    Kernel kernel = {.index = planner->plan->kernels.count, .module = pending->module};
    Specialisation constants = pending_constants(pending);
    EACH (constant, pending->module->constants) {
        Number value = constant->value;
        Leaf leaf = leaf_of(constant->scalar);
        if (!constant_value_of(pending, constant, &value) && !constant->must_be_set)
            continue;
        SpecValue *set = APPEND(planner->arena, kernel.constants);
        *set = (SpecValue){constant->id, leaf.size, 0};
        leaf_store(leaf, value, (uint8_t *)&set->bits);
    }
    module_local_size(planner->arena, pending->module, &constants, kernel.local_size);
    check_local_size(pending, &kernel);
    settle_subgroups(pending, &kernel);
    settle_layout(pending, &kernel);
    kernel.key = key_of(&kernel);
    void **known = map_slot(planner->arena, &planner->kernels, &kernel.key, sizeof kernel.key);
    if (!*known) {
        if (planner->request->simulating)
            kernel.inline_lines = inline_lines_of(planner->arena, pending->spec->dispatch->source);
        *known = *APPEND(planner->arena, planner->plan->kernels) =
            arena_copy(planner->arena, &kernel, sizeof kernel);
        check_kernel_limits(pending, &kernel);
    }
    return *known;
}
