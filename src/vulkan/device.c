// The logical device. It opens before any shader is known, and serves job after job, so it gets every
// feature that a shader could ask for and that costs nothing. An extension beyond those reopens it.
#include "internal.h"

static const char *const usual_extensions[] = {"VK_EXT_shader_atomic_float",
                                               "VK_EXT_shader_atomic_float2",
                                               "VK_EXT_shader_image_atomic_int64",
                                               "VK_KHR_shader_clock",
                                               "VK_KHR_workgroup_memory_explicit_layout",
                                               "VK_KHR_shader_non_semantic_info",
                                               "VK_KHR_shader_integer_dot_product",
                                               "VK_KHR_shader_subgroup_uniform_control_flow",
                                               "VK_KHR_zero_initialize_workgroup_memory",
                                               "VK_KHR_maintenance4",
                                               "VK_KHR_format_feature_flags2",
                                               "VK_EXT_subgroup_size_control",
                                               "VK_EXT_robustness2",
                                               "VK_EXT_image_robustness",
                                               "VK_EXT_sampler_filter_minmax",
                                               "VK_EXT_calibrated_timestamps",
                                               "VK_KHR_portability_subset",
                                               NULL};

// What a device of Vulkan 1.1 has as extensions, and later ones in their core.
static const char *const extensions_of_1_2[] = {"VK_KHR_8bit_storage",
                                                "VK_KHR_buffer_device_address",
                                                "VK_KHR_shader_atomic_int64",
                                                "VK_KHR_shader_float16_int8",
                                                "VK_KHR_shader_float_controls",
                                                "VK_KHR_shader_subgroup_extended_types",
                                                "VK_KHR_spirv_1_4",
                                                "VK_KHR_uniform_buffer_standard_layout",
                                                "VK_KHR_vulkan_memory_model",
                                                "VK_EXT_descriptor_indexing",
                                                "VK_EXT_scalar_block_layout",
                                                NULL};

// What no capability names, beside the features that start with "shader". The last three are for the
// validation layer.
static const char *const usual_features[] = {"scalarBlockLayout",
                                             "samplerAnisotropy",
                                             "samplerFilterMinmax",
                                             "uniformBufferStandardLayout",
                                             "maintenance4",
                                             "subgroupSizeControl",
                                             "computeFullSubgroups",
                                             "subgroupBroadcastDynamicId",
                                             "vulkanMemoryModelAvailabilityVisibilityChains",
                                             "timelineSemaphore",
                                             "fragmentStoresAndAtomics",
                                             "vertexPipelineStoresAndAtomics",
                                             NULL};

void add_extension(Gpu *gpu, const char *name) {
    const Extension *known = extension_named(name);
    bool is_core =
        known && known->promoted_minor && known->promoted_minor <= MIN(gpu->info.minor, newest_minor());
    if (is_core || !device_has_extension(&gpu->info, name) || strings_contain(&gpu->extensions, name))
        return;
    *APPEND(gpu->arena, gpu->extensions) = known ? known->name : name;
    for (const char *const *needed = known ? known->depends : NULL; needed && *needed; needed++)
        add_extension(gpu, *needed);
}

// With robust buffer access on, layer 1.4 has nothing out of range to report; it protects buffers by itself.
static bool wants_feature(const Gpu *gpu, const StructInfo *layout, const char *name) {
    if (starts_with(name, "robust"))
        return !gpu->options.without_robustness &&
               (gpu->options.checks != CHECKS_ALL || gpu->has_old_layer || starts_with(name, "robustImage"));
    return (layout->extension && !layout->is_separate) || starts_with(name, "shader") ||
           starts_with(name, "textureCompression") || word_index(usual_features, name) >= 0 ||
           feature_serves_shaders(name);
}

// Of all that the device supports, this leaves what is wanted, and chains the structs that may be enabled.
static const VkPhysicalDeviceFeatures2 *choose_features(Gpu *gpu) {
    void **structs = query_features(gpu->device_arena, gpu->physical, &gpu->info);
    VkPhysicalDeviceFeatures2 *head = NEW(gpu->device_arena, VkPhysicalDeviceFeatures2);
    head->sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    for (size_t index = 0; index < feature_struct_count; index++) {
        const StructInfo *layout = &feature_structs[index];
        if (!structs[index] || (layout->extension && !strings_contain(&gpu->extensions, layout->extension)))
            continue;
        for (const StructField *field = layout->fields; field < layout->fields + layout->field_count;
             field++) {
            VkBool32 *enabled = (VkBool32 *)((uint8_t *)structs[index] + field->offset);
            *enabled = *enabled && wants_feature(gpu, layout, field->name);
        }
        if (index == 0) {
            head->features = *(VkPhysicalDeviceFeatures *)structs[0];
        } else {
            ((VkBaseOutStructure *)structs[index])->pNext = head->pNext;
            head->pNext = structs[index];
        }
    }
    return head;
}

static uint32_t choose_queue_family(const DeviceInfo *info, bool with_graphics) {
    const QueueFamily *best = NULL;
    EACH (family, info->queues)
        if (family->compute && (family->graphics || !with_graphics) &&
            (!best || (best->graphics && !family->graphics)))
            best = family;
    if (!best)
        fail(STATUS_DEVICE, NOWHERE, "%s has no compute queue%s", info->name,
             with_graphics ? " with graphics, which copying a depth image needs" : "");
    return (uint32_t)(best - info->queues.items);
}

void create_device(Gpu *gpu) {
    for (const char *const *name = usual_extensions; *name; name++)
        add_extension(gpu, *name);
    for (const char *const *name = extensions_of_1_2; *name; name++)
        add_extension(gpu, *name);
    if (captures_statistics(gpu))
        add_extension(gpu, "VK_KHR_pipeline_executable_properties");
    gpu->queue_family = choose_queue_family(&gpu->info, gpu->needs_graphics);
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .pNext = priority_request(gpu),
                                     .queueFamilyIndex = gpu->queue_family,
                                     .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .pNext = choose_features(gpu),
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue,
                               .enabledExtensionCount = (uint32_t)gpu->extensions.count,
                               .ppEnabledExtensionNames = gpu->extensions.items};
    VkResult result = vkCreateDevice(gpu->physical, &info, NULL, &gpu->device);
    priority_check(gpu, result);
    check_result(gpu, result, "vkCreateDevice");
    OWN(gpu->device_arena, gpu, DEVICE, gpu->device);
    vkGetDeviceQueue(gpu->device, gpu->queue_family, 0, &gpu->queue);
    vkGetPhysicalDeviceMemoryProperties(gpu->physical, &gpu->memory);
    gpu->reused_block = (MemoryBlock){0};
    gpu->pipelines = (Map){0};
    gpu->pipeline_arena = arena_new(gpu->device_arena);
    create_submissions(gpu);
}

// Vulkan lets only a queue with graphics copy between a buffer and a depth image.
void require_for(Gpu *gpu, const Workload *workload) {
    size_t enabled = gpu->extensions.count;
    EACH (name, workload->extensions)
        add_extension(gpu, *name);
    // With this one a device also takes multiples of its matrices' sizes, such as 16 by 16 on lavapipe.
    if (strings_contain(&gpu->extensions, "VK_KHR_cooperative_matrix"))
        add_extension(gpu, "VK_NV_cooperative_matrix2");
    bool has_depth = false;
    EACH (resource, workload->resources)
        has_depth |= resource->is_image && resource->format->is_depth;
    if (gpu->extensions.count == enabled && gpu->submissions &&
        choose_queue_family(&gpu->info, has_depth) == choose_queue_family(&gpu->info, gpu->needs_graphics))
        return;
    gpu->needs_graphics = has_depth;
    gpu->submissions = NULL;
    arena_reset(gpu->device_arena);
    create_device(gpu);
}
