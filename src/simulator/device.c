// What the simulated device says of itself: all that the simulator can run, within the limits of a large GPU.
#include "machine.h"

static const char simulator_name[] = "the simulator";

static const char *const features[] = {
    "robustBufferAccess",
    "robustBufferAccess2",
    "robustImageAccess",
    "robustImageAccess2",
    "imageCubeArray",
    "samplerAnisotropy",
    "samplerFilterMinmax",
    "shaderImageGatherExtended",
    "shaderStorageImageExtendedFormats",
    "shaderStorageImageReadWithoutFormat",
    "shaderStorageImageWriteWithoutFormat",
    "shaderResourceMinLod",
    "shaderFloat16",
    "shaderFloat64",
    "shaderInt8",
    "shaderInt16",
    "shaderInt64",
    "shaderIntegerDotProduct",
    "storageBuffer8BitAccess",
    "uniformAndStorageBuffer8BitAccess",
    "storagePushConstant8",
    "storageBuffer16BitAccess",
    "uniformAndStorageBuffer16BitAccess",
    "storagePushConstant16",
    "variablePointers",
    "variablePointersStorageBuffer",
    "bufferDeviceAddress",
    "scalarBlockLayout",
    "uniformBufferStandardLayout",
    "maintenance4",
    "descriptorIndexing",
    "runtimeDescriptorArray",
    "shaderUniformBufferArrayDynamicIndexing",
    "shaderSampledImageArrayDynamicIndexing",
    "shaderStorageBufferArrayDynamicIndexing",
    "shaderStorageImageArrayDynamicIndexing",
    "shaderUniformTexelBufferArrayDynamicIndexing",
    "shaderStorageTexelBufferArrayDynamicIndexing",
    "shaderUniformBufferArrayNonUniformIndexing",
    "shaderSampledImageArrayNonUniformIndexing",
    "shaderStorageBufferArrayNonUniformIndexing",
    "shaderStorageImageArrayNonUniformIndexing",
    "shaderUniformTexelBufferArrayNonUniformIndexing",
    "shaderStorageTexelBufferArrayNonUniformIndexing",
    "vulkanMemoryModel",
    "vulkanMemoryModelDeviceScope",
    "vulkanMemoryModelAvailabilityVisibilityChains",
    "shaderSubgroupExtendedTypes",
    "subgroupBroadcastDynamicId",
    "subgroupSizeControl",
    "computeFullSubgroups",
    "shaderSubgroupUniformControlFlow",
    "shaderMaximalReconvergence",
    "shaderSubgroupRotate",
    "shaderSubgroupRotateClustered",
    "shaderBFloat16Type",
    "shaderBFloat16DotProduct",
    "shaderBFloat16CooperativeMatrix",
    "shaderReplicatedComposites",
    "cooperativeMatrix",
    "shaderZeroInitializeWorkgroupMemory",
    "workgroupMemoryExplicitLayout",
    "workgroupMemoryExplicitLayoutScalarBlockLayout",
    "workgroupMemoryExplicitLayout8BitAccess",
    "workgroupMemoryExplicitLayout16BitAccess",
    "shaderBufferInt64Atomics",
    "shaderSharedInt64Atomics",
    "shaderImageInt64Atomics",
    "shaderImageFloat32Atomics",
    "shaderImageFloat32AtomicAdd",
    "shaderImageFloat32AtomicMinMax",
};

static const char *const extensions[] = {
    "VK_EXT_descriptor_indexing",
    "VK_EXT_image_robustness",
    "VK_EXT_robustness2",
    "VK_EXT_scalar_block_layout",
    "VK_EXT_shader_atomic_float",
    "VK_EXT_shader_atomic_float2",
    "VK_EXT_shader_image_atomic_int64",
    "VK_EXT_shader_replicated_composites",
    "VK_EXT_subgroup_size_control",
    "VK_GOOGLE_decorate_string",
    "VK_GOOGLE_hlsl_functionality1",
    "VK_GOOGLE_user_type",
    "VK_KHR_16bit_storage",
    "VK_KHR_8bit_storage",
    "VK_KHR_buffer_device_address",
    "VK_KHR_cooperative_matrix",
    "VK_KHR_maintenance4",
    "VK_KHR_shader_atomic_int64",
    "VK_KHR_shader_bfloat16",
    "VK_KHR_shader_float16_int8",
    "VK_KHR_shader_float_controls",
    "VK_KHR_shader_integer_dot_product",
    "VK_KHR_shader_maximal_reconvergence",
    "VK_KHR_shader_non_semantic_info",
    "VK_KHR_shader_subgroup_extended_types",
    "VK_KHR_shader_subgroup_rotate",
    "VK_KHR_shader_subgroup_uniform_control_flow",
    "VK_KHR_spirv_1_4",
    "VK_KHR_storage_buffer_storage_class",
    "VK_KHR_uniform_buffer_standard_layout",
    "VK_KHR_variable_pointers",
    "VK_KHR_vulkan_memory_model",
    "VK_KHR_workgroup_memory_explicit_layout",
    "VK_KHR_zero_initialize_workgroup_memory",
};

enum { MANY = 1 << 20, COMPUTE_STAGE = 0x20, ALL_SUBGROUP_OPERATIONS = 0x6FF };

static const struct {
    const char *name;
    uint64_t values[3];
} limits[] = {
    {"maxImageDimension1D", {65536}},
    {"maxImageDimension2D", {65536}},
    {"maxImageDimension3D", {16384}},
    {"maxImageDimensionCube", {32768}},
    {"maxImageArrayLayers", {2048}},
    {"maxTexelBufferElements", {1 << 27}},
    {"maxUniformBufferRange", {MOST_RANGE_BYTES}},
    {"maxStorageBufferRange", {MOST_RANGE_BYTES}},
    {"maxMemoryAllocationSize", {MOST_RANGE_BYTES}},
    {"maxPushConstantsSize", {256}},
    {"maxSamplerAnisotropy", {16}},
    {"maxBoundDescriptorSets", {32}},
    {"maxPerStageDescriptorSamplers", {MANY}},
    {"maxPerStageDescriptorUniformBuffers", {MANY}},
    {"maxPerStageDescriptorStorageBuffers", {MANY}},
    {"maxPerStageDescriptorSampledImages", {MANY}},
    {"maxPerStageDescriptorStorageImages", {MANY}},
    {"maxPerStageResources", {MANY}},
    {"maxComputeSharedMemorySize", {65536}},
    {"maxComputeWorkGroupCount", {INT32_MAX, 65535, 65535}},
    {"maxComputeWorkGroupInvocations", {MOST_LANES}},
    {"maxComputeWorkGroupSize", {MOST_LANES, MOST_LANES, MOST_LANES}},
    {"maxComputeWorkgroupSubgroups", {MOST_LANES}},
    {"minTexelBufferOffsetAlignment", {4}},
    {"minUniformBufferOffsetAlignment", {4}},
    {"minStorageBufferOffsetAlignment", {4}},
    {"subgroupSupportedStages", {COMPUTE_STAGE}},
    {"requiredSubgroupSizeStages", {COMPUTE_STAGE}},
    {"subgroupSupportedOperations", {ALL_SUBGROUP_OPERATIONS}},
};

static void add_truth(Arena *arena, Properties *properties, const char *name) {
    *APPEND(arena, *properties) = (Property){name, true, 1, {number_integer(1)}};
}

static void add_limit(Arena *arena, DeviceInfo *device, const char *name, uint64_t value) {
    *APPEND(arena, device->limits) = (Property){name, false, 1, {number_integer(value)}};
}

static void add_float_abilities(Arena *arena, DeviceInfo *device) {
    for (unsigned bits = 16; bits <= 64; bits *= 2) {
        for (const char *const *mode = WORDS("SignedZeroInfNanPreserve", "DenormPreserve", "RoundingModeRTE");
             *mode; mode++)
            add_truth(arena, &device->limits, arena_printf(arena, "shader%sFloat%u", *mode, bits));
        for (const char *const *kind = WORDS("Atomics", "AtomicAdd", "AtomicMinMax"); *kind; kind++) {
            add_truth(arena, &device->features, arena_printf(arena, "shaderBufferFloat%u%s", bits, *kind));
            add_truth(arena, &device->features, arena_printf(arena, "shaderSharedFloat%u%s", bits, *kind));
        }
    }
}

static void describe_own(Arena *arena, DeviceInfo *device, uint32_t subgroup_size) {
    *device = (DeviceInfo){
        .name = simulator_name, .uuid = "", .driver = "vkrun", .minor = 3, .takes_any_subgroup_size = true};
    for (size_t index = 0; index < COUNT_OF(features); index++)
        add_truth(arena, &device->features, features[index]);
    for (size_t index = 0; index < COUNT_OF(extensions); index++)
        *APPEND(arena, device->extensions) = extensions[index];
    for (size_t index = 0; index < COUNT_OF(limits); index++) {
        const uint64_t *values = limits[index].values;
        *APPEND(arena, device->limits) =
            (Property){limits[index].name,
                       false,
                       values[1] ? 3 : 1,
                       {number_integer(values[0]), number_integer(values[1]), number_integer(values[2])}};
    }
    add_float_abilities(arena, device);
    add_limit(arena, device, "minSubgroupSize", subgroup_size);
    add_limit(arena, device, "maxSubgroupSize", subgroup_size);
    device->format_uses = NEW_ARRAY(arena, uint16_t, texel_format_count);
    for (size_t format = 0; format < texel_format_count; format++)
        device->format_uses[format] =
            (uint16_t)(low_bits(FORMAT_USAGES) &
                       ~(texel_format_kind(&texel_formats[format]) == 'f' ? 0U : 1U << USAGE_LINEAR));
}

// A later limit of the same name takes the place of an earlier one.
const DeviceInfo *simulated_device(Arena *arena, const DeviceInfo *profile, uint32_t subgroup_size) {
    DeviceInfo *device = NEW(arena, DeviceInfo);
    if (profile) {
        *device = *profile;
        device->name = arena_printf(arena, "%s, as %s", simulator_name, profile->name);
        device->limits.capacity = device->limits.count;
        device->by_name = (Map){0};
    } else {
        describe_own(arena, device, subgroup_size);
    }
    device->type = DEVICE_CPU;
    add_limit(arena, device, "subgroupSize", subgroup_size);
    device_index_names(arena, device);
    return device;
}
