// Questions to a DeviceInfo, and choosing among several.
#include "vkrun/device.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

const char *const device_type_names[] = {"discrete", "integrated", "virtual", "cpu", "other", NULL};
const char *const format_use_names[] = {"sampled",
                                        "linear",
                                        "storage",
                                        "read_without_format",
                                        "write_without_format",
                                        "transfer",
                                        "uniform_texel_buffer",
                                        "storage_texel_buffer",
                                        "minmax",
                                        NULL};

static const Extension extensions[] = {
#include "extensions.inc"
};

void device_index_names(Arena *arena, DeviceInfo *device) {
    static const Property present = {.is_boolean = true, .count = 1, .values = {{1, 0}}};
    EACH (limit, device->limits)
        map_set(arena, &device->by_name, limit->name, limit);
    EACH (feature, device->features)
        map_set(arena, &device->by_name, feature->name, feature);
    EACH (extension, device->extensions)
        map_set(arena, &device->by_name, *extension, &present);
}

const Property *device_property(const DeviceInfo *device, const char *name) {
    return map_find(&device->by_name, name);
}

uint64_t device_limit(const DeviceInfo *device, const char *name, size_t axis) {
    const Property *property = device_property(device, name);
    return property ? property->values[axis].bits : 0;
}

bool device_has(const DeviceInfo *device, const char *feature) {
    return device_limit(device, feature, 0) != 0;
}

bool device_has_extension(const DeviceInfo *device, const char *extension) {
    return device_property(device, extension) != NULL;
}

bool device_format_allows(const DeviceInfo *device, const TexelFormat *format, FormatUsage use) {
    return device->format_uses[format - texel_formats] >> use & 1;
}

void device_refuse_count(const DeviceInfo *device, Span span, const char *step, const char *resource,
                         size_t axis, uint32_t count) {
    fail(STATUS_DEVICE, span,
         "\"%s\" asked for %" PRIu32 " workgroups in %s, but maxComputeWorkGroupCount[%zu] is %" PRIu64
         " on %s",
         resource, count, step, axis, device_limit(device, "maxComputeWorkGroupCount", axis), device->name);
}

uint64_t device_memory(const DeviceInfo *device) {
    uint64_t largest = 0;
    EACH (heap, device->heaps)
        largest = heap->device_local ? MAX(largest, heap->bytes) : largest;
    return largest;
}

const Extension *extension_named(const char *name) {
    for (size_t index = 0; index < COUNT_OF(extensions); index++)
        if (same_string(extensions[index].name, name))
            return &extensions[index];
    return NULL;
}

void extension_suggest(Suggestion *suggestion) {
    for (size_t index = 0; index < COUNT_OF(extensions); index++)
        suggest(suggestion, extensions[index].name);
}

static bool same_uuid(const char *a, const char *b) {
    for (;; a++, b++) {
        a += *a == '-';
        b += *b == '-';
        if (!*a || !*b || strncasecmp(a, b, 1) != 0)
            return !*a && !*b;
    }
}

// A short number is an index and nothing else; one such as 4090 is part of a name.
static bool is_selected(const DeviceInfo *device, const char *selector) {
    if (!selector)
        return true;
    if (strlen(selector) <= 2 && strspn(selector, "0123456789") == strlen(selector))
        return strtoul(selector, NULL, 10) == device->index;
    if (strcasecmp(selector, "gpu") == 0)
        return device->type < DEVICE_CPU;
    for (int type = 0; type <= DEVICE_CPU; type++)
        if (strcasecmp(selector, device_type_names[type]) == 0)
            return (int)device->type == type;
    return same_uuid(selector, device->uuid) || strcasestr(device->name, selector);
}

// The kind counts first. Of two alike, the one that takes the default target wins.
static int rank(const DeviceInfo *device) {
    int kind = device->minor < OLDEST_VULKAN_MINOR ? DEVICE_OTHER + 1 : (int)device->type;
    return 2 * kind + (device->minor < DEFAULT_VULKAN_MINOR);
}

const DeviceInfo *device_select(Arena *arena, const DeviceInfos *devices, const char *selector) {
    const DeviceInfo *best = NULL;
    Text *list = text_new(arena);
    EACH (device, *devices) {
        text_printf(list, "\n  %u  %s (%s)", device->index, device->name, device_type_names[device->type]);
        if (is_selected(device, selector) && (!best || rank(device) < rank(best)))
            best = device;
    }
    if (!best)
        fail(STATUS_DEVICE, NOWHERE, "no device matches \"%s\"; there are:%s", selector ? selector : "",
             text_string(list));
    if (best->minor < OLDEST_VULKAN_MINOR)
        fail(STATUS_DEVICE, NOWHERE, "%s has Vulkan 1.%u, and vkrun needs 1.%d; update its driver",
             best->name, best->minor, OLDEST_VULKAN_MINOR);
    return best;
}
