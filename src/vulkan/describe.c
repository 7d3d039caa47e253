// Asks a driver what a device can do.
#include "internal.h"

#include <stdio.h>

const StructInfo feature_structs[] = {
#include "feature_structs.inc"
};
const size_t feature_struct_count = COUNT_OF(feature_structs);

static const StructInfo property_structs[] = {
#include "property_structs.inc"
};

uint32_t newest_minor(void) {
    return VK_API_VERSION_MINOR(VK_HEADER_VERSION_COMPLETE);
}

static const char *hexadecimal_uuid(Arena *arena, const uint8_t *bytes) {
    Text *text = text_new(arena);
    for (size_t index = 0; index < VK_UUID_SIZE; index++)
        text_printf(text, "%s%02x", index >= 4 && index <= 10 && index % 2 == 0 ? "-" : "", bytes[index]);
    return text_string(text);
}

static DeviceType type_of(VkPhysicalDeviceType type) {
    static const DeviceType types[] = {DEVICE_OTHER, DEVICE_INTEGRATED, DEVICE_DISCRETE, DEVICE_VIRTUAL,
                                       DEVICE_CPU};
    return (size_t)type < COUNT_OF(types) ? types[type] : DEVICE_OTHER;
}

DeviceInfo describe_identity(Arena *arena, VkPhysicalDevice physical, uint32_t index, Hash *driver_identity) {
    VkPhysicalDeviceDriverProperties driver = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceIDProperties ids = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES,
                                        .pNext = &driver};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &ids};
    const VkPhysicalDeviceProperties *basics = &all.properties;
    vkGetPhysicalDeviceProperties(physical, &all.properties);
    if (basics->apiVersion < VK_API_VERSION_1_2) {
        ids.pNext = NULL;
        snprintf(driver.driverName, sizeof driver.driverName, "version");
        snprintf(driver.driverInfo, sizeof driver.driverInfo, "%#x", basics->driverVersion);
    }
    if (basics->apiVersion >= VK_API_VERSION_1_1)
        vkGetPhysicalDeviceProperties2(physical, &all);
    DeviceInfo info = {.index = index,
                       .name = arena_strdup(arena, basics->deviceName),
                       .uuid = hexadecimal_uuid(arena, ids.deviceUUID),
                       .driver = arena_printf(arena, "%s %s", driver.driverName, driver.driverInfo),
                       .type = type_of(basics->deviceType),
                       .minor = VK_API_VERSION_MINOR(basics->apiVersion),
                       .patch = VK_API_VERSION_PATCH(basics->apiVersion)};
    const char *identity = arena_printf(arena, "%s %s %s %x %x %x", info.name, info.driver,
                                        hexadecimal_uuid(arena, basics->pipelineCacheUUID), basics->vendorID,
                                        basics->deviceID, basics->driverVersion);
    *driver_identity = hash_bytes(identity, strlen(identity));
    return info;
}

static bool is_known_to(const StructInfo *layout, const DeviceInfo *info) {
    if (layout->is_separate && info->minor > OLDEST_VULKAN_MINOR)
        return false;
    return layout->extension ? strings_contain(&info->extensions, layout->extension)
                             : layout->minor <= info->minor;
}

// The first struct of each table is part of the chain's head, and is left to the caller.
static void **chain_structs(Arena *arena, const StructInfo *layouts, size_t count, const DeviceInfo *info,
                            void **next) {
    void **structs = NEW_ARRAY(arena, void *, count);
    for (size_t index = 1; index < count; index++) {
        if (!is_known_to(&layouts[index], info))
            continue;
        VkBaseOutStructure *link = structs[index] = arena_alloc(arena, layouts[index].size);
        link->sType = layouts[index].tag;
        link->pNext = *next;
        *next = link;
    }
    return structs;
}

void **query_features(Arena *arena, VkPhysicalDevice physical, const DeviceInfo *info) {
    VkPhysicalDeviceFeatures2 *head = NEW(arena, VkPhysicalDeviceFeatures2);
    head->sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    void **structs = chain_structs(arena, feature_structs, feature_struct_count, info, &head->pNext);
    structs[0] = &head->features;
    vkGetPhysicalDeviceFeatures2(physical, head);
    return structs;
}

static Property property_at(const uint8_t *base, const StructField *field) {
    static const Scalar scalars[] = {
        SCALAR_U32, SCALAR_U32, SCALAR_I32, SCALAR_U64, sizeof(size_t) == 8 ? SCALAR_U64 : SCALAR_U32,
        SCALAR_F32};
    Property property = {
        field->name, field->type == FIELD_BOOL, MIN(field->count, COUNT_OF(property.values)), {{0}}};
    Leaf leaf = leaf_of(scalars[field->type]);
    for (size_t index = 0; index < property.count; index++)
        property.values[index] = leaf_load(leaf, base + field->offset + index * leaf.size);
    return property;
}

// A name that several structs have is listed once, and holds if it does in any.
static Properties collect(Arena *arena, const StructInfo *layouts, size_t count, void *const *structs) {
    Properties properties = {0};
    Map positions = {0};
    for (size_t index = 0; index < count; index++)
        for (size_t field = 0; structs[index] && field < layouts[index].field_count; field++) {
            Property property = property_at(structs[index], &layouts[index].fields[field]);
            const size_t *known = map_find(&positions, property.name);
            assert(!known || properties.items);
            if (known && property.is_boolean)
                properties.items[*known].values[0].bits |= property.values[0].bits;
            if (known)
                continue;
            map_set(arena, &positions, property.name, arena_copy(arena, &properties.count, sizeof(size_t)));
            *APPEND(arena, properties) = property;
        }
    return properties;
}

static void describe_extensions(Arena *arena, VkPhysicalDevice physical, DeviceInfo *info) {
    // Asking once, with room to spare, saves the loader a second search for layers.
    uint32_t count = 2048;
    VkExtensionProperties *extensions = NEW_ARRAY(arena, VkExtensionProperties, count);
    CHECK(NULL, vkEnumerateDeviceExtensionProperties, physical, NULL, &count, extensions);
    for (uint32_t index = 0; index < count; index++)
        *APPEND(arena, info->extensions) = extensions[index].extensionName;
}

static void describe_hardware(Arena *arena, VkPhysicalDevice physical, DeviceInfo *info) {
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(physical, &memory);
    for (uint32_t index = 0; index < memory.memoryHeapCount; index++)
        *APPEND(arena, info->heaps) =
            (Heap){memory.memoryHeaps[index].size,
                   memory.memoryHeaps[index].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
    uint32_t count = 0;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, NULL);
    VkQueueFamilyProperties *families = NEW_ARRAY(arena, VkQueueFamilyProperties, count);
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    for (const VkQueueFamilyProperties *family = families; family < families + count; family++)
        *APPEND(arena, info->queues) = (QueueFamily){
            family->queueCount, family->timestampValidBits, family->queueFlags & VK_QUEUE_GRAPHICS_BIT,
            family->queueFlags & VK_QUEUE_COMPUTE_BIT, family->queueFlags & VK_QUEUE_TRANSFER_BIT};
}

void describe_abilities(Arena *arena, VkPhysicalDevice physical, DeviceInfo *info) {
    describe_extensions(arena, physical, info);
    describe_hardware(arena, physical, info);
    VkPhysicalDeviceProperties2 head = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    void **structs = chain_structs(arena, property_structs, COUNT_OF(property_structs), info, &head.pNext);
    structs[0] = &head.properties.limits;
    vkGetPhysicalDeviceProperties2(physical, &head);
    info->limits = collect(arena, property_structs, COUNT_OF(property_structs), structs);
    info->features =
        collect(arena, feature_structs, feature_struct_count, query_features(arena, physical, info));
    device_index_names(arena, info);
    if (device_property(info, "pciBus"))
        info->pci_address = arena_printf(
            arena, "%04x:%02x:%02x.%x", (unsigned)device_limit(info, "pciDomain", 0),
            (unsigned)device_limit(info, "pciBus", 0), (unsigned)device_limit(info, "pciDevice", 0),
            (unsigned)device_limit(info, "pciFunction", 0));
}

static uint16_t uses_of(VkPhysicalDevice physical, const DeviceInfo *info, VkFormat format) {
    VkFormatProperties3 detailed = {.sType = VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_3};
    bool has_details = info->minor >= 3 || device_has_extension(info, "VK_KHR_format_feature_flags2");
    VkFormatProperties2 head = {.sType = VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_2,
                                .pNext = has_details ? &detailed : NULL};
    vkGetPhysicalDeviceFormatProperties2(physical, format, &head);
    uint64_t image = head.formatProperties.optimalTilingFeatures | detailed.optimalTilingFeatures;
    uint64_t buffer = head.formatProperties.bufferFeatures;
    bool allowed[FORMAT_USAGES] = {
        [USAGE_SAMPLED] = image & VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT,
        [USAGE_LINEAR] = image & VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT,
        [USAGE_STORAGE] = image & VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT,
        [USAGE_READ_WITHOUT_FORMAT] = has_details
                                          ? image & VK_FORMAT_FEATURE_2_STORAGE_READ_WITHOUT_FORMAT_BIT
                                          : device_has(info, "shaderStorageImageReadWithoutFormat"),
        [USAGE_WRITE_WITHOUT_FORMAT] = has_details
                                           ? image & VK_FORMAT_FEATURE_2_STORAGE_WRITE_WITHOUT_FORMAT_BIT
                                           : device_has(info, "shaderStorageImageWriteWithoutFormat"),
        [USAGE_TRANSFER] =
            (image & VK_FORMAT_FEATURE_TRANSFER_SRC_BIT) && (image & VK_FORMAT_FEATURE_TRANSFER_DST_BIT),
        [USAGE_UNIFORM_TEXELS] = buffer & VK_FORMAT_FEATURE_UNIFORM_TEXEL_BUFFER_BIT,
        [USAGE_STORAGE_TEXELS] = buffer & VK_FORMAT_FEATURE_STORAGE_TEXEL_BUFFER_BIT,
        [USAGE_MINMAX] = image & VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_MINMAX_BIT,
    };
    unsigned uses = 0;
    for (unsigned use = 0; use < FORMAT_USAGES; use++)
        uses |= (unsigned)allowed[use] << use;
    return (uint16_t)uses;
}

void describe_formats(Arena *arena, VkPhysicalDevice physical, DeviceInfo *info) {
    info->format_uses = NEW_ARRAY(arena, uint16_t, texel_format_count);
    for (size_t index = 0; index < texel_format_count; index++) {
        VkFormat format = (VkFormat)texel_formats[index].vulkan;
        if (format <= VK_FORMAT_ASTC_12x12_SRGB_BLOCK || info->minor >= 3)
            info->format_uses[index] = uses_of(physical, info, format);
    }
}
