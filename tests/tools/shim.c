// Stands between vkrun and the Vulkan loader, through LD_PRELOAD, to give the tests what no driver does:
//
//   SHIM_FAIL=N       the Nth call that can fail does, with SHIM_RESULT or else as out of host memory
//   SHIM_LOG=FILE     appends the name of each such call, and of each barrier and dispatch
//   SHIM_STAGING=1    the device's memory is not cached for the host, so that data goes through staging
//   SHIM_MOST_GROUPS=N  the device reports this as maxComputeWorkGroupCount
//   SHIM_COMPILER=HOW   a CPU driver's compiler, which runs with a pipeline's first submission, is "slow" by
//   over
//                       two seconds or "crashing"; or it is "miscompiling", and the next submission crashes
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

static long setting(const char *name, long otherwise) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static void log_call(const char *name) {
    const char *path = getenv("SHIM_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (log) {
        fprintf(log, "%s\n", name);
        fclose(log);
    }
}

static bool compiler_is(const char *how) {
    const char *given = getenv("SHIM_COMPILER");
    return given && strcmp(given, how) == 0;
}

static void *overflow_stack(void *depth) {
    volatile char frame[1024] = {0};
    return depth == (void *)frame ? NULL : (char *)overflow_stack((void *)frame) + frame[1];
}

static void crash_on_a_driver_thread(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    pthread_create(&thread, NULL, overflow_stack, NULL);
    pthread_join(thread, NULL);
}

// What the last dispatch was for.
static enum { NOTHING, COMPILING, RUNNING } dispatched;
static time_t slow_until;

static void on_submit(void) {
    if (dispatched == COMPILING && compiler_is("slow"))
        slow_until = time(NULL) + 3;
    if (dispatched != NOTHING && compiler_is(dispatched == COMPILING ? "crashing" : "miscompiling"))
        crash_on_a_driver_thread();
    dispatched = NOTHING;
}

static bool fails(const char *name) {
    static atomic_long calls;
    log_call(name);
    return ++calls == setting("SHIM_FAIL", 0);
}

// Layers and drivers have their own functions of these names, which the loader finds by other means.
#define REAL(name) ((PFN_##name)dlsym(RTLD_NEXT, #name))
#define FAILURE ((VkResult)setting("SHIM_RESULT", VK_ERROR_OUT_OF_HOST_MEMORY))
#define WRAP(name, parameters, ...)                                                                          \
    VKAPI_ATTR VkResult VKAPI_CALL name parameters {                                                         \
        return fails(#name) ? FAILURE : REAL(name)(__VA_ARGS__);                                             \
    }                                                                                                        \
    VKAPI_ATTR VkResult VKAPI_CALL name parameters
#define WRAP_CREATE(Thing)                                                                                   \
    WRAP(vkCreate##Thing,                                                                                    \
         (VkDevice device, const Vk##Thing##CreateInfo *info, const VkAllocationCallbacks *allocator,        \
          Vk##Thing *made),                                                                                  \
         device, info, allocator, made)

WRAP_CREATE(Buffer);
WRAP_CREATE(BufferView);
WRAP_CREATE(Image);
WRAP_CREATE(ImageView);
WRAP_CREATE(Sampler);
WRAP_CREATE(ShaderModule);
WRAP_CREATE(PipelineCache);
WRAP_CREATE(PipelineLayout);
WRAP_CREATE(DescriptorSetLayout);
WRAP_CREATE(DescriptorPool);
WRAP_CREATE(CommandPool);
WRAP_CREATE(QueryPool);
WRAP_CREATE(Fence);
WRAP(vkCreateInstance, (const VkInstanceCreateInfo *a, const VkAllocationCallbacks *b, VkInstance *c), a, b,
     c);
WRAP(vkEnumeratePhysicalDevices, (VkInstance a, uint32_t *b, VkPhysicalDevice *c), a, b, c);
WRAP(vkEnumerateInstanceLayerProperties, (uint32_t * a, VkLayerProperties *b), a, b);
WRAP(vkEnumerateDeviceExtensionProperties,
     (VkPhysicalDevice a, const char *b, uint32_t *c, VkExtensionProperties *d), a, b, c, d);
WRAP(vkGetPhysicalDeviceImageFormatProperties,
     (VkPhysicalDevice a, VkFormat b, VkImageType c, VkImageTiling d, VkImageUsageFlags e,
      VkImageCreateFlags f, VkImageFormatProperties *g),
     a, b, c, d, e, f, g);
WRAP(vkCreateDevice,
     (VkPhysicalDevice a, const VkDeviceCreateInfo *b, const VkAllocationCallbacks *c, VkDevice *d), a, b, c,
     d);
WRAP(vkAllocateMemory,
     (VkDevice a, const VkMemoryAllocateInfo *b, const VkAllocationCallbacks *c, VkDeviceMemory *d), a, b, c,
     d);
WRAP(vkMapMemory,
     (VkDevice a, VkDeviceMemory b, VkDeviceSize c, VkDeviceSize d, VkMemoryMapFlags e, void **f), a, b, c, d,
     e, f);
WRAP(vkBindBufferMemory, (VkDevice a, VkBuffer b, VkDeviceMemory c, VkDeviceSize d), a, b, c, d);
WRAP(vkBindImageMemory, (VkDevice a, VkImage b, VkDeviceMemory c, VkDeviceSize d), a, b, c, d);
WRAP(vkCreateComputePipelines,
     (VkDevice a, VkPipelineCache b, uint32_t c, const VkComputePipelineCreateInfo *d,
      const VkAllocationCallbacks *e, VkPipeline *f),
     a, b, c, d, e, f);
WRAP(vkGetPipelineCacheData, (VkDevice a, VkPipelineCache b, size_t *c, void *d), a, b, c, d);
WRAP(vkAllocateDescriptorSets, (VkDevice a, const VkDescriptorSetAllocateInfo *b, VkDescriptorSet *c), a, b,
     c);
WRAP(vkAllocateCommandBuffers, (VkDevice a, const VkCommandBufferAllocateInfo *b, VkCommandBuffer *c), a, b,
     c);
WRAP(vkResetCommandPool, (VkDevice a, VkCommandPool b, VkCommandPoolResetFlags c), a, b, c);
WRAP(vkBeginCommandBuffer, (VkCommandBuffer a, const VkCommandBufferBeginInfo *b), a, b);
WRAP(vkEndCommandBuffer, (VkCommandBuffer a), a);
WRAP(vkResetFences, (VkDevice a, uint32_t b, const VkFence *c), a, b, c);
WRAP(vkGetQueryPoolResults,
     (VkDevice a, VkQueryPool b, uint32_t c, uint32_t d, size_t e, void *f, VkDeviceSize g,
      VkQueryResultFlags h),
     a, b, c, d, e, f, g, h);

VKAPI_ATTR VkResult VKAPI_CALL vkQueueSubmit(VkQueue a, uint32_t b, const VkSubmitInfo *c, VkFence d) {
    on_submit();
    return fails("vkQueueSubmit") ? FAILURE : REAL(vkQueueSubmit)(a, b, c, d);
}

VKAPI_ATTR VkResult VKAPI_CALL vkWaitForFences(VkDevice a, uint32_t b, const VkFence *c, VkBool32 d,
                                               uint64_t e) {
    if (time(NULL) < slow_until) {
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
        return VK_TIMEOUT;
    }
    return fails("vkWaitForFences") ? FAILURE : REAL(vkWaitForFences)(a, b, c, d, e);
}

VKAPI_ATTR void VKAPI_CALL vkCmdPipelineBarrier(VkCommandBuffer a, VkPipelineStageFlags from,
                                                VkPipelineStageFlags to, VkDependencyFlags b, uint32_t c,
                                                const VkMemoryBarrier *d, uint32_t e,
                                                const VkBufferMemoryBarrier *f, uint32_t g,
                                                const VkImageMemoryBarrier *h) {
    if (to & VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT)
        log_call("barrier");
    REAL(vkCmdPipelineBarrier)(a, from, to, b, c, d, e, f, g, h);
}

VKAPI_ATTR void VKAPI_CALL vkCmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    if (x)
        log_call("dispatch");
    dispatched = x ? RUNNING : COMPILING;
    REAL(vkCmdDispatch)(commands, x, y, z);
}

VKAPI_ATTR void VKAPI_CALL vkGetPhysicalDeviceMemoryProperties(VkPhysicalDevice device,
                                                               VkPhysicalDeviceMemoryProperties *memory) {
    REAL(vkGetPhysicalDeviceMemoryProperties)(device, memory);
    for (uint32_t type = 0; setting("SHIM_STAGING", 0) && type < memory->memoryTypeCount; type++)
        if (memory->memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
            memory->memoryTypes[type].propertyFlags &=
                ~(VkMemoryPropertyFlags)VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
}

VKAPI_ATTR void VKAPI_CALL vkGetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                                          VkPhysicalDeviceProperties2 *properties) {
    REAL(vkGetPhysicalDeviceProperties2)(device, properties);
    uint32_t *most = properties->properties.limits.maxComputeWorkGroupCount;
    for (size_t axis = 0; axis < 3; axis++)
        most[axis] = (uint32_t)setting("SHIM_MOST_GROUPS", most[axis]);
}

// A driver that stays loaded keeps its own allocations reachable, so the leak checker reports only vkrun's.
int dlclose(void *handle) {
    (void)handle;
    return 0;
}
