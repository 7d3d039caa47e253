// The priority of the queue among those of all processes.
#include "internal.h"

static VkQueueGlobalPriorityKHR wanted(const Gpu *gpu) {
    return gpu->options.priority == PRIORITY_LOW ? VK_QUEUE_GLOBAL_PRIORITY_LOW_KHR
                                                 : VK_QUEUE_GLOBAL_PRIORITY_HIGH_KHR;
}

static _Noreturn void deny(const Gpu *gpu, const char *reason) {
    fail(STATUS_DEVICE, NOWHERE, "%s does not grant %s priority: %s", gpu->info.name,
         gpu->options.priority == PRIORITY_LOW ? "low" : "high", reason);
}

// A driver need not refuse a priority that it lacks, so it is asked first, if it can be.
static bool may_have(Gpu *gpu) {
    if (!device_has(&gpu->info, "globalPriorityQuery"))
        return true;
    uint32_t count = (uint32_t)gpu->info.queues.count;
    VkQueueFamilyGlobalPriorityPropertiesKHR offer = {
        .sType = VK_STRUCTURE_TYPE_QUEUE_FAMILY_GLOBAL_PRIORITY_PROPERTIES_KHR};
    VkQueueFamilyProperties2 *families = NEW_ARRAY(gpu->device_arena, VkQueueFamilyProperties2, count);
    for (uint32_t index = 0; index < count; index++)
        families[index].sType = VK_STRUCTURE_TYPE_QUEUE_FAMILY_PROPERTIES_2;
    families[gpu->queue_family].pNext = &offer;
    vkGetPhysicalDeviceQueueFamilyProperties2(gpu->physical, &count, families);
    for (uint32_t index = 0; index < offer.priorityCount; index++)
        if (offer.priorities[index] == wanted(gpu))
            return true;
    return false;
}

const void *priority_request(Gpu *gpu) {
    if (!gpu->options.priority)
        return NULL;
    const char *name = device_has_extension(&gpu->info, "VK_KHR_global_priority") ? "VK_KHR_global_priority"
                                                                                  : "VK_EXT_global_priority";
    if (!device_has_extension(&gpu->info, name) && MIN(gpu->info.minor, newest_minor()) < 4)
        deny(gpu, "it lacks VK_KHR_global_priority");
    if (!may_have(gpu))
        deny(gpu, "its compute queue does not have that level");
    add_extension(gpu, name);
    VkDeviceQueueGlobalPriorityCreateInfoKHR request = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_GLOBAL_PRIORITY_CREATE_INFO_KHR,
        .globalPriority = wanted(gpu)};
    return arena_copy(gpu->device_arena, &request, sizeof request);
}

void priority_check(const Gpu *gpu, VkResult created) {
    if (gpu->options.priority &&
        (created == VK_ERROR_NOT_PERMITTED_KHR || created == VK_ERROR_INITIALIZATION_FAILED))
        deny(gpu, "the driver refuses it; on Linux, high priority usually takes root or CAP_SYS_NICE");
}
