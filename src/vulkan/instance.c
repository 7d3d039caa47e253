// The instance, and choosing a device.
#include "internal.h"
#include "vkrun/timing.h"

typedef LIST(VkPhysicalDevice) PhysicalDevices;

static _Noreturn void fail_without_driver(void) {
    fail(STATUS_DEVICE, NOWHERE,
         "there is no Vulkan device; install your GPU's Vulkan driver or, to run without a GPU, Mesa's "
         "lavapipe:\n"
         "  Debian, Ubuntu, Fedora: mesa-vulkan-drivers\n  Arch: vulkan-swrast");
}

static VkInstance create_instance(Arena *arena, Gpu *gpu) {
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .pApplicationName = "vkrun",
                                     .apiVersion = VK_MAKE_API_VERSION(0, 1, newest_minor(), 0)};
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application};
    if (gpu->options.checks)
        validation_request(arena, gpu, &info);
    VkInstance instance = VK_NULL_HANDLE;
    VkResult result = vkCreateInstance(&info, NULL, &instance);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
        fail_without_driver();
    if (result == VK_ERROR_LAYER_NOT_PRESENT)
        fail(STATUS_DEVICE, NOWHERE, "a Vulkan layer that is asked for could not be loaded");
    check_result(gpu, result, "vkCreateInstance");
    OWN(arena, gpu, INSTANCE, instance);
    return instance;
}

static PhysicalDevices list_physical_devices(Arena *arena, VkInstance instance) {
    uint32_t count = 256;
    VkPhysicalDevice *devices = NEW_ARRAY(arena, VkPhysicalDevice, count);
    VkResult result = vkEnumeratePhysicalDevices(instance, &count, devices);
    // This is what the loader says when drivers are installed and none finds its hardware.
    if (result == VK_ERROR_INITIALIZATION_FAILED || (result == VK_SUCCESS && count == 0))
        fail_without_driver();
    check_result(NULL, result, "vkEnumeratePhysicalDevices");
    return (PhysicalDevices){devices, count, count};
}

DeviceInfos vulkan_list_beside(Arena *arena, const void *device) {
    PhysicalDevices physicals = list_physical_devices(arena, ((const Gpu *)device)->instance);
    DeviceInfos devices = {0};
    for (uint32_t index = 0; index < physicals.count; index++) {
        DeviceInfo *info = APPEND(arena, devices);
        *info = describe_identity(arena, physicals.items[index], index, &(Hash){0});
        if (info->minor < OLDEST_VULKAN_MINOR)
            continue;
        describe_abilities(arena, physicals.items[index], info);
        describe_formats(arena, physicals.items[index], info);
    }
    return devices;
}

DeviceInfos vulkan_list(Arena *arena, const GpuOptions *options) {
    (void)options;
    Gpu *gpu = NEW(arena, Gpu);
    gpu->instance = create_instance(arena, gpu);
    return vulkan_list_beside(arena, gpu);
}

static void choose_device(Gpu *gpu) {
    PhysicalDevices physicals = list_physical_devices(gpu->arena, gpu->instance);
    DeviceInfos devices = {0};
    Hash *identities = NEW_ARRAY(gpu->arena, Hash, physicals.count);
    for (uint32_t index = 0; index < physicals.count; index++)
        *APPEND(gpu->arena, devices) =
            describe_identity(gpu->arena, physicals.items[index], index, &identities[index]);
    gpu->info = *device_select(gpu->arena, &devices, gpu->options.selector);
    gpu->physical = physicals.items[gpu->info.index];
    gpu->driver_identity = identities[gpu->info.index];
}

static void open_in_background(void *argument) {
    Gpu *gpu = argument;
    uint64_t start = clock_ns();
    gpu->instance = create_instance(gpu->arena, gpu);
    if (gpu->options.checks)
        validation_listen(gpu);
    choose_device(gpu);
    if (gpu->options.chosen)
        gpu->options.chosen(&gpu->info);
    describe_abilities(gpu->arena, gpu->physical, &gpu->info);
    uint64_t chosen = clock_ns();
    phase_add("driver", "load the driver", start, chosen);
    gpu->device_arena = arena_new(gpu->arena);
    if (gpu->options.describe_only)
        return;
    create_device(gpu);
    phase_add("driver", arena_printf(gpu->arena, "open %s", gpu->info.name), chosen, clock_ns());
}

void *vulkan_open(Arena *arena, const GpuOptions *options) {
    Gpu *gpu = NEW(arena, Gpu);
    gpu->options = *options;
    gpu->findings = text_new(arena);
    gpu->arena = arena_new(arena);
    if (options->checks)
        validation_prepare(arena);
    gpu->opening = task_start(arena, open_in_background, gpu);
    return gpu;
}

const DeviceInfo *vulkan_describe(void *device, bool with_formats) {
    Gpu *gpu = device;
    const Failure *failure = task_join(gpu->opening);
    if (failure)
        fail_again(failure);
    if (with_formats && !gpu->info.format_uses)
        describe_formats(gpu->arena, gpu->physical, &gpu->info);
    return &gpu->info;
}
