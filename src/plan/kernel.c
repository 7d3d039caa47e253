// A dispatch's constants, workgroup size and layout: all that makes a pipeline.
#include "planner.h"

#include <inttypes.h>
#include <stdlib.h>

// Enough to hide memory latency on any GPU, and a multiple of every subgroup size.
enum { AUTO_INVOCATIONS = 256 };
enum { COMPUTE_STAGE_BIT = 0x20 };

const Constant *constant_for_key(const Module *module, const char *key) {
    bool is_id = *key && strspn(key, "0123456789") == strlen(key);
    EACH (constant, module->constants)
        if (is_id ? strtoull(key, NULL, 10) == constant->id : same_string(constant->name, key))
            return constant;
    return NULL;
}

static const Json *value_in(const Draft *draft, const Json *owner, const Constant *constant) {
    const Json *found = NULL;
    JSON_EACH (value, json_get(owner, "spec_constants")) {
        if (constant_for_key(draft->module, value->key) != constant)
            continue;
        if (found)
            refuse(value->key_span, "\"%s\" and \"%s\" are the same constant of %s", found->key, value->key,
                   draft->module->name);
        found = value;
    }
    return found;
}

static const Json *stated_value(const Draft *draft, const Constant *constant) {
    const Json *own = value_in(draft, draft->json, constant);
    return own ? own : value_in(draft, draft->planner->job->root, constant);
}

static bool is_auto(const Json *local_size) {
    return json_is(local_size, JSON_STRING) && same_string(local_size->text, "auto");
}

static bool fits_device(Draft *draft) {
    const DeviceInfo *device = planner_device(draft->planner);
    Specialisation constants = draft_constants(draft);
    uint64_t size[3];
    module_local_size(draft->planner->arena, draft->module, &constants, size);
    for (size_t axis = 0; axis < 3; axis++)
        if (size[axis] > device_limit(device, "maxComputeWorkGroupSize", axis))
            return false;
    return size[0] * size[1] * size[2] <=
               MIN(AUTO_INVOCATIONS, device_limit(device, "maxComputeWorkGroupInvocations", 0)) &&
           module_shared_bytes(draft->planner->arena, draft->module, &constants) <=
               device_limit(device, "maxComputeSharedMemorySize", 0);
}

// Doubles the free axes in turn, x first, for as long as the workgroup fits.
static void choose_size(Draft *draft) {
    const Json *groups = dispatch_key(draft, "dispatch");
    const Json *threads = json_get(groups, "threads");
    size_t axes = json_get(groups, "indirect") ? 3 : json_loose_count(threads ? threads : groups);
    for (size_t axis = 0; axis < 3; axis++)
        draft->auto_size[axis] = 1;
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t axis = 0; axis < MIN(axes, 3); axis++) {
            draft->auto_size[axis] *= 2;
            bool kept = draft->auto_size[axis] <= AUTO_INVOCATIONS && fits_device(draft);
            draft->auto_size[axis] /= kept ? 1 : 2;
            grew |= kept;
        }
    }
}

// The value that `local_size` gives to a constant, or 0.
static uint64_t axis_value(Draft *draft, const Constant *constant, bool is_stated) {
    const Json *local_size = dispatch_key(draft, "local_size");
    for (size_t axis = 0; local_size && axis < 3; axis++) {
        if (draft->module->axis_constants[axis] != constant)
            continue;
        if (is_auto(local_size) && !is_stated && !draft->auto_size[0])
            choose_size(draft);
        if (is_auto(local_size))
            return is_stated ? 0 : draft->auto_size[axis];
        if (axis < json_loose_count(local_size))
            return evaluate_whole(json_loose_at(local_size, axis), "a workgroup's size", 1, INT32_MAX,
                                  draft->step.scope);
    }
    return 0;
}

static bool constant_value_of(void *context, const Constant *constant, Number *value) {
    Draft *draft = context;
    const Json *stated = stated_value(draft, constant);
    uint64_t axis = axis_value(draft, constant, stated != NULL);
    // Of the two ways to set an axis, the step's own outranks the job's.
    bool axis_outranks =
        axis && json_get(draft->json, "local_size") && !value_in(draft, draft->json, constant);
    if (!stated || axis_outranks) {
        *value = axis ? number_integer(axis) : *value;
        return axis != 0;
    }
    uint64_t stored = 0;
    Leaf leaf = leaf_of(constant->scalar);
    *value = evaluate(stated, constant->scalar, draft->step.scope);
    if (!leaf_store(leaf, *value, (uint8_t *)&stored) ||
        (stated->kind == JSON_BOOL && scalar_is_float(constant->scalar)))
        refuse(stated->span, "%s for the constant \"%s\" %s", number_text(*value, SCALAR_F64).text,
               stated->key, leaf_misfit(draft->planner->arena, leaf));
    *value = leaf_load(leaf, (const uint8_t *)&stored);
    return true;
}

Specialisation draft_constants(Draft *draft) {
    return (Specialisation){constant_value_of, draft, draft->shader_span};
}

static void check_local_size(Draft *draft, const Kernel *kernel) {
    const Json *local_size = dispatch_key(draft, "local_size");
    const Module *module = draft->module;
    bool has_free_axis = module->axis_constants[0] || module->axis_constants[1] || module->axis_constants[2];
    bool is_shared = !json_get(draft->json, "local_size");
    if (!local_size || (is_shared && !has_free_axis))
        return;
    if (!has_free_axis && is_auto(local_size))
        refuse(local_size->span,
               "%s fixes its workgroup size; declare it with local_size_x_id to have it chosen",
               module->name);
    if (!is_auto(local_size) && (json_loose_count(local_size) < 1 || json_loose_count(local_size) > 3))
        refuse(local_size->span, "\"local_size\" is one to three numbers, or \"auto\"");
    for (size_t axis = 0; !is_auto(local_size) && axis < json_loose_count(local_size); axis++) {
        const Json *wanted = json_loose_at(local_size, axis);
        const Constant *constant = module->axis_constants[axis];
        bool is_outranked = is_shared && constant && value_in(draft, draft->json, constant);
        if (!is_outranked && evaluate_whole(wanted, "a workgroup's size", 1, INT32_MAX, draft->step.scope) !=
                                 kernel->local_size[axis])
            refuse(wanted->span,
                   constant ? "the workgroup size in %c is %" PRIu64
                              ", because its constant in %s is also set another way"
                            : "the workgroup size in %c is fixed at %" PRIu64
                              " in %s; declare it with local_size_x_id and the like to set it",
                   "xyz"[axis], kernel -> local_size[axis], module -> name);
    }
}

static void settle_subgroups(Draft *draft, Kernel *kernel) {
    const Json *wanted = dispatch_key(draft, "subgroup_size");
    const Json *full = dispatch_key(draft, "full_subgroups");
    const DeviceInfo *device = planner_device(draft->planner);
    uint64_t usual = device_limit(device, "subgroupSize", 0);
    bool can_choose = device_has(device, "subgroupSizeControl") &&
                      (device_limit(device, "requiredSubgroupSizeStages", 0) & COMPUTE_STAGE_BIT);
    uint64_t range[] = {can_choose ? device_limit(device, "minSubgroupSize", 0) : usual,
                        can_choose ? device_limit(device, "maxSubgroupSize", 0) : usual};
    uint64_t size =
        draft->module->vulkan_minor >= 3 ? MAX(usual, device_limit(device, "maxSubgroupSize", 0)) : usual;
    if (wanted) {
        int end = wanted->kind == JSON_STRING ? word_index(WORDS("min", "max"), wanted->text) : -1;
        size = end >= 0 ? range[end]
                        : evaluate_whole(wanted, "a subgroup size", 1, UINT32_MAX, draft->step.scope);
        if (size & (size - 1))
            refuse(wanted->span, "a subgroup size is a power of two, not %" PRIu64, size);
        if (size < range[0] || size > range[1])
            fail(STATUS_DEVICE, wanted->span,
                 "the job needs subgroups of %" PRIu64 ", but %s has minSubgroupSize %" PRIu64
                 " and maxSubgroupSize %" PRIu64 " for compute shaders",
                 size, device->name, range[0], range[1]);
        kernel->subgroup_size = can_choose ? (uint32_t)size : 0;
    }
    kernel->full_subgroups = json_bool(full);
    if (kernel->full_subgroups && !device_has(device, "computeFullSubgroups"))
        fail(STATUS_DEVICE, full->span, "the job needs computeFullSubgroups, which %s does not have",
             device->name);
    if (kernel->full_subgroups && size && kernel->local_size[0] % size)
        fail(STATUS_DEVICE, full->span,
             "full subgroups of %" PRIu64
             " need a workgroup whose size in x is a multiple of that, not %" PRIu64,
             size, kernel->local_size[0]);
}

static uint32_t descriptor_count(Draft *draft, const Link *link) {
    const Binding *binding = link->primary;
    Specialisation constants = draft_constants(draft);
    uint64_t wanted = binding->is_array ? MAX(link->choices.count, 1) : 1;
    if (binding->length_id)
        wanted = module_array_length(draft->planner->arena, draft->module, binding, &constants);
    // One null stands for a whole array of them.
    bool is_one_null = link->choices.count == 1 &&
                       (!link->choices.items->entry || link->choices.items->entry->resource.is_placeholder);
    if (link->choices.count != wanted && !is_one_null)
        refuse(link->span, "\"%s\" in %s takes %" PRIu64 " resource%s, not %zu%s", binding->label,
               draft->module->name, wanted, wanted == 1 ? "" : "s", link->choices.count,
               binding->is_array ? "; \"bind\" it to a list, with null for any that is not needed" : "");
    return (uint32_t)wanted;
}

static void add_slot(Draft *draft, Kernel *kernel, Slot slot) {
    *APPEND(draft->planner->arena, kernel->slots) = slot;
    kernel->sets = (uint32_t)MIN(MAX((uint64_t)slot.set + 1, kernel->sets), UINT32_MAX);
}

static Slot slot_of(const Binding *binding, uint32_t count) {
    return (Slot){binding->set, binding->binding, count, binding->kind};
}

static void settle_layout(Draft *draft, Kernel *kernel) {
    EACH (link, draft->links)
        if (link->used)
            add_slot(draft, kernel, slot_of(link->primary, descriptor_count(draft, link)));
    // With variable pointers, NVIDIA's compiler (580) looks up every storage buffer of the module in the
    // layout, and crashes on one that is not there. These slots stay empty.
    EACH (link, draft->links)
        if (!link->used && draft->module->has_variable_pointers &&
            link->primary->kind == DESCRIPTOR_STORAGE_BUFFER)
            add_slot(draft, kernel, slot_of(link->primary, 1));
    const Binding *push = draft->module->push;
    if (push && push->used)
        kernel->push_bytes = (uint32_t)MIN(
            round_up(MIN(type_extent(draft_block_type(draft, push)), MAX_BYTES), 4), UINT32_MAX);
}

static Hash key_of(const Kernel *kernel) {
    Hash parts[] = {kernel->module->hash,
                    hash_bytes(kernel->constants.items, kernel->constants.count * sizeof(SpecValue)),
                    hash_bytes(kernel->slots.items, kernel->slots.count * sizeof(Slot)),
                    {kernel->push_bytes, (uint64_t)kernel->subgroup_size << 1 | kernel->full_subgroups}};
    return hash_bytes(parts, sizeof parts);
}

const Kernel *settle_kernel(Draft *draft) {
    Planner *planner = draft->planner;
    Kernel kernel = {.index = planner->plan->kernels.count, .module = draft->module};
    Specialisation constants = draft_constants(draft);
    EACH (constant, draft->module->constants) {
        Number value = constant->value;
        Leaf leaf = leaf_of(constant->scalar);
        if (!constant_value_of(draft, constant, &value) && !constant->must_be_set)
            continue;
        SpecValue *set = APPEND(planner->arena, kernel.constants);
        *set = (SpecValue){constant->id, leaf.size, 0};
        leaf_store(leaf, value, (uint8_t *)&set->bits);
    }
    module_local_size(planner->arena, draft->module, &constants, kernel.local_size);
    check_local_size(draft, &kernel);
    settle_subgroups(draft, &kernel);
    settle_layout(draft, &kernel);
    kernel.key = key_of(&kernel);
    void **known = map_slot(planner->arena, &planner->kernels, &kernel.key, sizeof kernel.key);
    if (!*known) {
        *known = *APPEND(planner->arena, planner->plan->kernels) =
            arena_copy(planner->arena, &kernel, sizeof kernel);
        check_kernel_limits(draft, &kernel);
    }
    return *known;
}
