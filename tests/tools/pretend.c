// Stands before the Vulkan loader, like shim.c, and makes the device pass for another:
//
// - PRETEND_OLD=1: it has Vulkan 1.1, and the instance is made for no more, so a layer holds vkrun to that.
// - PRETEND_GPU=1: it is a discrete GPU.
// - PRETEND_STATISTICS=1: a pipeline that captures statistics has "Register Count" 24 and "Occupancy" 0.5.
// - PRETEND_PRIORITY=N: it grants global priorities up to N, and prints each that it is asked for.
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#define REAL(name) ((PFN_##name)dlsym(RTLD_NEXT, #name))
#define FEATURES_OF_STATISTICS VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR

static const char statistics_extension[] = "VK_KHR_pipeline_executable_properties";
static const char priority_extension[] = "VK_EXT_global_priority";
static bool has_enabled_statistics, captures_statistics;

static bool pretends(const char *name) {
    return getenv(name) != NULL;
}

// Takes the struct of this type out of the chain, and gives it, or null.
static void *take_out(const void *head, VkStructureType type) {
    for (VkBaseOutStructure *link = (VkBaseOutStructure *)head; link->pNext; link = link->pNext)
        if (link->pNext->sType == type) {
            VkBaseOutStructure *found = link->pNext;
            link->pNext = found->pNext;
            return found;
        }
    return NULL;
}

VKAPI_ATTR VkResult VKAPI_CALL vkCreateInstance(const VkInstanceCreateInfo *info,
                                                const VkAllocationCallbacks *allocator,
                                                VkInstance *instance) {
    if (pretends("PRETEND_OLD"))
        ((VkApplicationInfo *)info->pApplicationInfo)->apiVersion = VK_API_VERSION_1_1;
    return REAL(vkCreateInstance)(info, allocator, instance);
}

static void change_properties(VkPhysicalDeviceProperties *properties) {
    if (pretends("PRETEND_OLD"))
        properties->apiVersion = VK_API_VERSION_1_1;
    if (pretends("PRETEND_GPU"))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

VKAPI_ATTR void VKAPI_CALL vkGetPhysicalDeviceProperties(VkPhysicalDevice device,
                                                         VkPhysicalDeviceProperties *properties) {
    REAL(vkGetPhysicalDeviceProperties)(device, properties);
    change_properties(properties);
}

VKAPI_ATTR void VKAPI_CALL vkGetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                                          VkPhysicalDeviceProperties2 *properties) {
    if (pretends("PRETEND_OLD") &&
        (take_out(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES) ||
         take_out(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)))
        abort();
    REAL(vkGetPhysicalDeviceProperties2)(device, properties);
    change_properties(&properties->properties);
}

VKAPI_ATTR VkDeviceAddress VKAPI_CALL vkGetBufferDeviceAddress(VkDevice device,
                                                               const VkBufferDeviceAddressInfo *info) {
    if (pretends("PRETEND_OLD"))
        abort();
    return REAL(vkGetBufferDeviceAddress)(device, info);
}

VKAPI_ATTR void VKAPI_CALL vkGetPhysicalDeviceFeatures2(VkPhysicalDevice device,
                                                        VkPhysicalDeviceFeatures2 *features) {
    REAL(vkGetPhysicalDeviceFeatures2)(device, features);
    for (VkBaseOutStructure *link = features->pNext; link; link = link->pNext)
        if (link->sType == FEATURES_OF_STATISTICS && pretends("PRETEND_STATISTICS"))
            ((VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR *)link)->pipelineExecutableInfo =
                VK_TRUE;
}

// vkrun asks once, with room to spare.
VKAPI_ATTR VkResult VKAPI_CALL vkEnumerateDeviceExtensionProperties(VkPhysicalDevice device,
                                                                    const char *layer, uint32_t *count,
                                                                    VkExtensionProperties *extensions) {
    VkResult result = REAL(vkEnumerateDeviceExtensionProperties)(device, layer, count, extensions);
    if (pretends("PRETEND_STATISTICS"))
        memcpy(extensions[(*count)++].extensionName, statistics_extension, sizeof statistics_extension);
    // A driver's own extensions for priority would answer for what it really has.
    for (uint32_t index = 0; pretends("PRETEND_PRIORITY") && index < *count; index++)
        if (strstr(extensions[index].extensionName, "global_priority"))
            memcpy(extensions[index].extensionName, priority_extension, sizeof priority_extension);
    if (pretends("PRETEND_PRIORITY"))
        memcpy(extensions[(*count)++].extensionName, priority_extension, sizeof priority_extension);
    return result;
}

VKAPI_ATTR VkResult VKAPI_CALL vkCreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *given,
                                              const VkAllocationCallbacks *allocator, VkDevice *device) {
    const char *names[256];
    VkDeviceCreateInfo info = *given;
    info.ppEnabledExtensionNames = names;
    info.enabledExtensionCount = 0;
    for (uint32_t index = 0; index < given->enabledExtensionCount; index++) {
        const char *name = given->ppEnabledExtensionNames[index];
        if (pretends("PRETEND_STATISTICS") && strcmp(name, statistics_extension) == 0)
            has_enabled_statistics = take_out(&info, FEATURES_OF_STATISTICS) != NULL;
        else if (!pretends("PRETEND_PRIORITY") || strcmp(name, priority_extension) != 0)
            names[info.enabledExtensionCount++] = name;
    }
    const char *highest = getenv("PRETEND_PRIORITY");
    const VkDeviceQueueGlobalPriorityCreateInfoKHR *priority =
        highest
            ? take_out(info.pQueueCreateInfos, VK_STRUCTURE_TYPE_DEVICE_QUEUE_GLOBAL_PRIORITY_CREATE_INFO_KHR)
            : NULL;
    if (priority)
        fprintf(stderr, "asked for priority %d\n", (int)priority->globalPriority);
    if (priority && priority->globalPriority > strtol(highest, NULL, 10))
        return VK_ERROR_NOT_PERMITTED_KHR;
    return REAL(vkCreateDevice)(physical, &info, allocator, device);
}

VKAPI_ATTR VkResult VKAPI_CALL vkCreateComputePipelines(VkDevice device, VkPipelineCache cache,
                                                        uint32_t count,
                                                        const VkComputePipelineCreateInfo *given,
                                                        const VkAllocationCallbacks *allocator,
                                                        VkPipeline *pipeline) {
    VkComputePipelineCreateInfo info = *given;
    if (has_enabled_statistics) {
        captures_statistics = info.flags & VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
        info.flags &= ~(VkPipelineCreateFlags)VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
    }
    return REAL(vkCreateComputePipelines)(device, cache, count, &info, allocator, pipeline);
}

static VKAPI_ATTR VkResult VKAPI_CALL count_executables(VkDevice device, const VkPipelineInfoKHR *pipeline,
                                                        uint32_t *count,
                                                        VkPipelineExecutablePropertiesKHR *properties) {
    *count = device && pipeline->pipeline && !properties;
    return VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL list_statistics(VkDevice device,
                                                      const VkPipelineExecutableInfoKHR *executable,
                                                      uint32_t *count,
                                                      VkPipelineExecutableStatisticKHR *statistics) {
    *count = device && executable->executableIndex == 0 && captures_statistics ? 2 : 0;
    if (!statistics || !*count)
        return VK_SUCCESS;
    statistics[0] =
        (VkPipelineExecutableStatisticKHR){.name = "Register Count",
                                           .format = VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR,
                                           .value.u64 = 24};
    statistics[1] = (VkPipelineExecutableStatisticKHR){
        .name = "Occupancy", .format = VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR, .value.f64 = 0.5};
    return VK_SUCCESS;
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL vkGetDeviceProcAddr(VkDevice device, const char *name) {
    if (has_enabled_statistics && strcmp(name, "vkGetPipelineExecutablePropertiesKHR") == 0)
        return (PFN_vkVoidFunction)count_executables;
    if (has_enabled_statistics && strcmp(name, "vkGetPipelineExecutableStatisticsKHR") == 0)
        return (PFN_vkVoidFunction)list_statistics;
    return REAL(vkGetDeviceProcAddr)(device, name);
}
