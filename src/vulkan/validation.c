// The Khronos validation layer: its settings, its findings, and what shaders print through it.
#include "internal.h"
#include "vkrun/platform.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_FINDINGS_SHOWN = 3, LONGEST_FINDING = 1500 };

static const char layer_name[] = "VK_LAYER_KHRONOS_validation";

// Layer 1.3.239 takes the size of the printf buffer only from a file. Without its safe mode, layer 1.4
// reports a bad access and then lets it happen.
static const char settings[] = "khronos_validation.printf_buffer_size = 16777216\n"
                               "khronos_validation.printf_verbose = false\n"
                               "khronos_validation.printf_to_stdout = false\n"
                               "khronos_validation.enable_message_limit = false\n"
                               "khronos_validation.duplicate_message_limit = 0\n"
                               "khronos_validation.gpuav_buffer_oob = true\n"
                               "khronos_validation.warn_on_robust_oob = true\n"
                               "khronos_validation.gpuav_descriptor_indexing = true\n"
                               "khronos_validation.gpuav_safe_mode = true\n"
                               "khronos_validation.validate_dispatch_indirect = true\n"
                               "khronos_validation.debug_action = VK_DBG_LAYER_ACTION_IGNORE\n";

void validation_prepare(Arena *arena) {
    static bool prepared;
    if (!prepared)
        setenv("VK_LAYER_SETTINGS_PATH", platform_memory_file(arena, settings), 1);
    prepared = true;
}

static uint32_t layer_version(Arena *arena) {
    uint32_t count = 256;
    VkLayerProperties *layers = NEW_ARRAY(arena, VkLayerProperties, count);
    CHECK(NULL, vkEnumerateInstanceLayerProperties, &count, layers);
    for (uint32_t index = 0; index < count; index++)
        if (same_string(layers[index].layerName, layer_name))
            return layers[index].specVersion;
    fail(STATUS_DEVICE, NOWHERE,
         "--validate needs the Khronos validation layer; install vulkan-validationlayers (Debian, Ubuntu) or "
         "vulkan-validation-layers");
}

void validation_request(Arena *arena, Gpu *gpu, VkInstanceCreateInfo *info) {
    static const char *const layers[] = {layer_name};
    static const char *const extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                             VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
    static const VkValidationFeatureEnableEXT features[] = {VK_VALIDATION_FEATURE_ENABLE_GPU_ASSISTED_EXT,
                                                            VK_VALIDATION_FEATURE_ENABLE_DEBUG_PRINTF_EXT};
    bool does_both = VK_API_VERSION_MINOR(layer_version(arena)) >= 4;
    bool only_printf = gpu->options.checks == CHECKS_PRINTF;
    gpu->has_old_layer = !does_both;
    gpu->delivers_printf = does_both || only_printf;
    VkValidationFeaturesEXT *wanted = NEW(arena, VkValidationFeaturesEXT);
    *wanted = (VkValidationFeaturesEXT){.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                        .enabledValidationFeatureCount = does_both && !only_printf ? 2 : 1,
                                        .pEnabledValidationFeatures = features + only_printf};
    info->pNext = wanted;
    info->enabledLayerCount = COUNT_OF(layers);
    info->ppEnabledLayerNames = layers;
    info->enabledExtensionCount = COUNT_OF(extensions);
    info->ppEnabledExtensionNames = extensions;
}

static const char *after(const char *message, const char *marker) {
    const char *found = strstr(message, marker);
    return found ? found + strlen(marker) : message;
}

// Older layers put the objects concerned and the message's number before its text.
static const char *without_preamble(const char *message) {
    const char *number = strstr(message, "| MessageID = ");
    return number ? after(number + 1, "| ") : message;
}

static void print_from_shader(const char *message) {
    const char *text = after(without_preamble(message), "DebugPrintf:\n");
    size_t length = strlen(text);
    fprintf(stderr, "%s%s", text, length && text[length - 1] == '\n' ? "" : "\n");
}

// Older layers give the place as "in file F at line N.", and then excuse themselves for not quoting the line.
static void add_finding(Text *findings, const char *id, const char *message) {
    const char *file = after(message, "occurred in file ");
    const char *line = file == message ? NULL : strstr(file, " at line ");
    const char *excuse = strstr(message, "Unable to find suitable #line");
    text_add(findings, "\n  ");
    if (line)
        text_printf(findings, "%.*s:%lu: ", (int)(line - file), file,
                    strtoul(after(line, " at line "), NULL, 10));
    text_printf(findings, "%s: %.*s", id,
                (int)MIN(excuse ? excuse - message : LONGEST_FINDING, LONGEST_FINDING), message);
}

typedef struct {
    Gpu *gpu;
    VkDebugUtilsMessageSeverityFlagBitsEXT severity;
    const char *id, *text;
} LayerMessage;

static void take_message(void *context) {
    const LayerMessage *message = context;
    Gpu *gpu = message->gpu;
    bool is_printf = strstr(message->id, "DEBUG-PRINTF") != NULL;
    bool is_warning = message->severity == VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT;
    bool is_error = message->severity > VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT;
    bool is_cut = is_printf && (is_warning || is_error) && strstr(message->text, "truncated");
    // With robust access on, an older layer only warns of an access out of range.
    bool is_finding = is_error ? !same_string(message->id, "Loader Message")
                               : is_warning && strstr(message->text, "access out of bounds");
    if (is_printf && !is_warning && !is_error)
        print_from_shader(message->text);
    else if (is_cut && gpu->finding_count++ < MOST_FINDINGS_SHOWN)
        text_add(gpu->findings, "\n  one dispatch printed more than the 16 MiB that can be delivered; print "
                                "from fewer invocations");
    else if (is_finding && gpu->finding_count++ < MOST_FINDINGS_SHOWN)
        add_finding(gpu->findings, message->id, without_preamble(message->text));
}

// A failure must not jump through the layer's C++ frames. The finding is counted even if its text is lost.
static VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                 VkDebugUtilsMessageTypeFlagsEXT type,
                                                 const VkDebugUtilsMessengerCallbackDataEXT *data,
                                                 void *context) {
    (void)type;
    Failure ignored;
    attempt(
        take_message,
        &(LayerMessage){context, severity, data->pMessageIdName ? data->pMessageIdName : "", data->pMessage},
        &ignored);
    return VK_FALSE;
}

typedef struct {
    Gpu *gpu;
    VkDebugUtilsMessengerEXT handle;
} Messenger;

static void stop_listening(void *argument) {
    const Messenger *messenger = argument;
    Gpu *gpu = messenger->gpu;
    ((PFN_vkDestroyDebugUtilsMessengerEXT)vkGetInstanceProcAddr(
        gpu->instance, "vkDestroyDebugUtilsMessengerEXT"))(gpu->instance, messenger->handle, NULL);
    // What is found while the device closes can only be a fault of vkrun's own.
    if (gpu->finding_count && !gpu->lost)
        fprintf(stderr, "vkrun: the validation layer objects to how the device was closed:%s\n",
                text_string(gpu->findings));
}

void validation_listen(Gpu *gpu) {
    VkDebugUtilsMessengerCreateInfoEXT info = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_INFO_BIT_EXT |
                           VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                           VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType =
            VK_DEBUG_UTILS_MESSAGE_TYPE_GENERAL_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        .pfnUserCallback = on_message,
        .pUserData = gpu};
    Messenger *messenger = NEW(gpu->arena, Messenger);
    messenger->gpu = gpu;
    PFN_vkCreateDebugUtilsMessengerEXT create = (PFN_vkCreateDebugUtilsMessengerEXT)vkGetInstanceProcAddr(
        gpu->instance, "vkCreateDebugUtilsMessengerEXT");
    check_result(gpu, create(gpu->instance, &info, NULL, &messenger->handle),
                 "vkCreateDebugUtilsMessengerEXT");
    arena_defer(gpu->arena, stop_listening, messenger);
}

void validation_check(Gpu *gpu, const char *where) {
    size_t count = gpu->finding_count;
    if (count == 0)
        return;
    Failure failure;
    failure_set(&failure, STATUS_RUN, NOWHERE, "the validation layer has %zu finding%s in %s:%s", count,
                count == 1 ? "" : "s", where, text_string(gpu->findings));
    gpu->finding_count = gpu->findings->size = 0;
    fail_again(&failure);
}
