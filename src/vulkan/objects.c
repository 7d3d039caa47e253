// Vulkan's results as failures, and its objects as things that an arena owns.
#include "internal.h"

static const char *explain(VkResult result) {
    switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the device is out of memory";
    case VK_ERROR_TOO_MANY_OBJECTS: return "the device cannot hold so many objects";
    case VK_ERROR_FEATURE_NOT_PRESENT:
    case VK_ERROR_EXTENSION_NOT_PRESENT:
    case VK_ERROR_FORMAT_NOT_SUPPORTED: return "the device lacks something that the job needs";
    case VK_ERROR_INITIALIZATION_FAILED: return "the driver could not start";
    default: return NULL;
    }
}

void check_result(Gpu *gpu, VkResult result, const char *call) {
    if (result >= VK_SUCCESS)
        return;
    if (result == VK_ERROR_DEVICE_LOST && gpu)
        gpu->lost = true;
    if (explain(result))
        fail(STATUS_DEVICE, NOWHERE, "%s (%s failed with %d)", explain(result), call, result);
    fail(STATUS_RUN, NOWHERE, "%s (%s failed with %d)",
         result == VK_ERROR_DEVICE_LOST ? "the device was lost" : "the driver gave up, and does not say why",
         call, result);
}

typedef struct {
    Gpu *gpu;
    VkObjectType type;
    uint64_t handle;
} Owned;

static void destroy(void *argument) {
    const Owned *owned = argument;
    VkDevice device = owned->gpu->device;
    // A device that hangs would block here for ever.
    if (owned->gpu->lost)
        return;
#define DESTROY(TYPE, Name, function)                                                                        \
    case VK_OBJECT_TYPE_##TYPE: function(device, (Vk##Name)owned->handle, NULL); break
    switch (owned->type) { // NOLINTBEGIN(performance-no-int-to-ptr): this is how Vulkan passes any handle
        DESTROY(DEVICE_MEMORY, DeviceMemory, vkFreeMemory);
        DESTROY(BUFFER, Buffer, vkDestroyBuffer);
        DESTROY(BUFFER_VIEW, BufferView, vkDestroyBufferView);
        DESTROY(IMAGE, Image, vkDestroyImage);
        DESTROY(IMAGE_VIEW, ImageView, vkDestroyImageView);
        DESTROY(SAMPLER, Sampler, vkDestroySampler);
        DESTROY(SHADER_MODULE, ShaderModule, vkDestroyShaderModule);
        DESTROY(PIPELINE, Pipeline, vkDestroyPipeline);
        DESTROY(PIPELINE_CACHE, PipelineCache, vkDestroyPipelineCache);
        DESTROY(PIPELINE_LAYOUT, PipelineLayout, vkDestroyPipelineLayout);
        DESTROY(DESCRIPTOR_SET_LAYOUT, DescriptorSetLayout, vkDestroyDescriptorSetLayout);
        DESTROY(DESCRIPTOR_POOL, DescriptorPool, vkDestroyDescriptorPool);
        DESTROY(COMMAND_POOL, CommandPool, vkDestroyCommandPool);
        DESTROY(QUERY_POOL, QueryPool, vkDestroyQueryPool);
        DESTROY(FENCE, Fence, vkDestroyFence);
    case VK_OBJECT_TYPE_DEVICE: vkDestroyDevice((VkDevice)owned->handle, NULL); break;
    default: vkDestroyInstance((VkInstance)owned->handle, NULL); break;
    } // NOLINTEND(performance-no-int-to-ptr)
}

void own_object(Arena *arena, Gpu *gpu, VkObjectType type, uint64_t handle) {
    arena_defer(arena, destroy, arena_copy(arena, &(Owned){gpu, type, handle}, sizeof(Owned)));
}
