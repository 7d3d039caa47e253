// A DeviceInfo as JSON, both ways.
#include "vkrun/device.h"
#include "vkrun/job.h"

#include <inttypes.h>
#include <stdlib.h>

// From the tables of required limits, features and formats in the Vulkan 1.2 specification.
static const char minimum_profile[] =
    "{\"name\": \"the Vulkan 1.2 minimum\", \"type\": \"other\", \"api_version\": \"1.2.0\", \"extensions\": "
    "[],"
    "\"features\": {\"robustBufferAccess\": true, \"uniformBufferStandardLayout\": true, "
    "\"shaderSubgroupExtendedTypes\": true,"
    " \"subgroupBroadcastDynamicId\": true, \"timelineSemaphore\": true, \"hostQueryReset\": true},"
    "\"limits\": {\"maxImageDimension1D\": 4096, \"maxImageDimension2D\": 4096, \"maxImageDimension3D\": 256,"
    " \"maxImageDimensionCube\": 4096, \"maxImageArrayLayers\": 256, \"maxTexelBufferElements\": 65536,"
    " \"maxUniformBufferRange\": 16384, \"maxStorageBufferRange\": 134217728, \"maxPushConstantsSize\": 128,"
    " \"maxMemoryAllocationSize\": 1073741824, \"maxBoundDescriptorSets\": 4, "
    "\"maxPerStageDescriptorSamplers\": 16,"
    " \"maxPerStageDescriptorUniformBuffers\": 12, \"maxPerStageDescriptorStorageBuffers\": 4,"
    " \"maxPerStageDescriptorSampledImages\": 16, \"maxPerStageDescriptorStorageImages\": 4, "
    "\"maxPerStageResources\": 128,"
    " \"maxComputeSharedMemorySize\": 16384, \"maxComputeWorkGroupCount\": [65535, 65535, 65535],"
    " \"maxComputeWorkGroupInvocations\": 128, \"maxComputeWorkGroupSize\": [128, 128, 64],"
    " \"minTexelBufferOffsetAlignment\": 256, \"minUniformBufferOffsetAlignment\": 256, "
    "\"minStorageBufferOffsetAlignment\": 256,"
    " \"subgroupSize\": 1, \"subgroupSupportedOperations\": 1}}";

enum {
    FETCHED = 1 << USAGE_SAMPLED | 1 << USAGE_TRANSFER,
    FILTERED = FETCHED | 1 << USAGE_LINEAR,
    TEXELS = 1 << USAGE_UNIFORM_TEXELS,
    STORED = TEXELS | 1 << USAGE_STORAGE | 1 << USAGE_STORAGE_TEXELS,
};

static const struct {
    uint8_t uses;
    const char *formats; // each between spaces
} minimum_formats[] = {
    {FETCHED, " D16_UNORM D32_SFLOAT "},
    {FILTERED, " B4G4R4A4_UNORM_PACK16 R5G6B5_UNORM_PACK16 A1R5G5B5_UNORM_PACK16 R8G8B8A8_SRGB B8G8R8A8_SRGB "
               "A8B8G8R8_SRGB_PACK32 E5B9G9R9_UFLOAT_PACK32 "},
    {FILTERED | TEXELS, " R8_UNORM R8_SNORM R8G8_UNORM R8G8_SNORM B8G8R8A8_UNORM A2B10G10R10_UNORM_PACK32 "
                        "R16_SFLOAT R16G16_SFLOAT B10G11R11_UFLOAT_PACK32 "},
    {FETCHED | TEXELS, " R8_UINT R8_SINT R8G8_UINT R8G8_SINT A2B10G10R10_UINT_PACK32 R16_UINT R16_SINT "
                       "R16G16_UINT R16G16_SINT "},
    {FILTERED | TEXELS | 1 << USAGE_STORAGE_TEXELS, " A8B8G8R8_UNORM_PACK32 A8B8G8R8_SNORM_PACK32 "},
    {FETCHED | TEXELS | 1 << USAGE_STORAGE_TEXELS, " A8B8G8R8_UINT_PACK32 A8B8G8R8_SINT_PACK32 "},
    {FILTERED | STORED, " R8G8B8A8_UNORM R8G8B8A8_SNORM R16G16B16A16_SFLOAT "},
    {FETCHED | STORED, " R8G8B8A8_UINT R8G8B8A8_SINT R16G16B16A16_UINT R16G16B16A16_SINT R32_UINT R32_SINT "
                       "R32_SFLOAT R32G32_UINT R32G32_SINT"
                       " R32G32_SFLOAT R32G32B32A32_UINT R32G32B32A32_SINT R32G32B32A32_SFLOAT "},
};

static const char *truth(bool value) {
    return value ? "true" : "false";
}

static void write_properties(Text *text, const char *key, const Properties *properties) {
    text_printf(text, ",\n    \"%s\": {", key);
    EACH (property, *properties) {
        text_printf(text, "%s\n      \"%s\": %s", property == properties->items ? "" : ",", property->name,
                    property->count > 1 ? "[" : "");
        for (size_t index = 0; index < property->count; index++)
            text_printf(text, "%s%s", index ? ", " : "",
                        property->is_boolean ? truth(property->values[index].bits)
                                             : number_text(property->values[index], SCALAR_F32).text);
        text_add(text, property->count > 1 ? "]" : "");
    }
    text_add(text, "\n    }");
}

static void write_string(Text *text, const char *key, const char *value) {
    text_printf(text, ",\n    \"%s\": ", key);
    if (value)
        text_json(text, value);
    else
        text_add(text, "null");
}

static void write_hardware(Text *text, const DeviceInfo *device) {
    uint64_t usual = device_limit(device, "subgroupSize", 0);
    uint64_t least = device_limit(device, "minSubgroupSize", 0);
    text_printf(text,
                ",\n    \"subgroup_sizes\": {\"default\": %" PRIu64 ", \"min\": %" PRIu64
                ", \"max\": %" PRIu64 "}",
                usual, least ? least : usual, least ? device_limit(device, "maxSubgroupSize", 0) : usual);
    text_add(text, ",\n    \"queues\": [");
    EACH (queue, device->queues)
        text_printf(text,
                    "%s\n      {\"count\": %u, \"graphics\": %s, \"compute\": %s, \"transfer\": %s, "
                    "\"timestamp_bits\": %u}",
                    queue == device->queues.items ? "" : ",", queue->count, truth(queue->graphics),
                    truth(queue->compute), truth(queue->transfer), queue->timestamp_bits);
    text_add(text, "\n    ],\n    \"heaps\": [");
    EACH (heap, device->heaps)
        text_printf(text, "%s\n      {\"bytes\": %" PRIu64 ", \"device_local\": %s}",
                    heap == device->heaps.items ? "" : ",", heap->bytes, truth(heap->device_local));
    text_add(text, "\n    ]");
}

static void write_formats(Text *text, const DeviceInfo *device) {
    const char *separator = "";
    text_add(text, ",\n    \"formats\": {");
    for (size_t format = 0; device->format_uses && format < texel_format_count; format++) {
        if (!device->format_uses[format])
            continue;
        text_printf(text, "%s\n      \"%s\": [", separator, texel_formats[format].name);
        separator = ",";
        for (unsigned use = 0, listed = 0; use < FORMAT_USAGES; use++)
            if (device->format_uses[format] >> use & 1)
                text_printf(text, "%s\"%s\"", listed++ ? ", " : "", format_use_names[use]);
        text_char(text, ']');
    }
    text_add(text, "\n    }");
}

void device_write_json(Text *text, const DeviceInfo *device) {
    text_printf(text, "  {\n    \"index\": %u", device->index);
    write_string(text, "name", device->name);
    write_string(text, "type", device_type_names[device->type]);
    write_string(text, "uuid", device->uuid);
    write_string(text, "pci_address", device->pci_address);
    text_printf(text, ",\n    \"api_version\": \"1.%u.%u\"", device->minor, device->patch);
    write_string(text, "driver", device->driver);
    write_hardware(text, device);
    write_properties(text, "limits", &device->limits);
    write_properties(text, "features", &device->features);
    text_add(text, ",\n    \"extensions\": [");
    EACH (extension, device->extensions) {
        text_add(text, extension == device->extensions.items ? "\n      " : ",\n      ");
        text_json(text, *extension);
    }
    text_add(text, "\n    ]");
    write_formats(text, device);
    text_add(text, "\n  }");
}

static const Json *required(const Json *entry, const char *key, JsonKind kind) {
    if (!json_get(entry, key))
        refuse(entry->span, "a profile is what \"vkrun devices --json\" prints, and this has no \"%s\"", key);
    return json_expect(json_get(entry, key), kind);
}

static Properties read_properties(Arena *arena, const Json *object) {
    Properties properties = {0};
    JSON_EACH (value, object) {
        Property *property = APPEND(arena, properties);
        *property = (Property){value->key,
                               value->kind == JSON_BOOL,
                               MIN(json_loose_count(value), COUNT_OF(property->values)),
                               {{0}}};
        for (size_t index = 0; index < property->count; index++) {
            Number number = evaluate(json_loose_at(value, index), SCALAR_F64, NULL);
            Integer whole = 0;
            property->values[index] = number_whole(number, &whole) ? number_integer(whole) : number;
        }
    }
    return properties;
}

static void read_formats(Arena *arena, DeviceInfo *device, const Json *formats) {
    device->format_uses = NEW_ARRAY(arena, uint16_t, texel_format_count);
    for (size_t format = 0; format < texel_format_count; format++) {
        JSON_EACH (use, json_get(formats, texel_formats[format].name))
            device->format_uses[format] |= (uint16_t)(1U << json_choice(use, format_use_names));
        // Without a list, a device is known to have only what all have.
        for (size_t row = 0; !formats && row < COUNT_OF(minimum_formats); row++)
            if (strstr(minimum_formats[row].formats, arena_printf(arena, " %s ", texel_formats[format].name)))
                device->format_uses[format] = minimum_formats[row].uses;
    }
}

static DeviceInfo read_device(Arena *arena, const Json *entry, uint32_t position) {
    const Json *version = required(entry, "api_version", JSON_STRING);
    const Json *index = json_get(entry, "index");
    DeviceInfo device = {
        .index = index ? (uint32_t)evaluate_whole(index, "an index", 0, UINT32_MAX, NULL) : position,
        .name = required(entry, "name", JSON_STRING)->text,
        .uuid = json_get(entry, "uuid") ? json_string(json_get(entry, "uuid")) : "",
        .type = (DeviceType)json_choice(required(entry, "type", JSON_STRING), device_type_names),
        .limits = read_properties(arena, required(entry, "limits", JSON_OBJECT)),
        .features = read_properties(arena, required(entry, "features", JSON_OBJECT))};
    if (!starts_with(version->text, "1.") || !is_digit(version->text[2]))
        refuse(version->span, "a Vulkan version looks like 1.3.230");
    device.minor = (uint32_t)strtoul(version->text + 2, NULL, 10);
    JSON_EACH (extension, required(entry, "extensions", JSON_ARRAY))
        *APPEND(arena, device.extensions) = json_string(extension);
    JSON_EACH (heap, json_get(entry, "heaps"))
        *APPEND(arena, device.heaps) =
            (Heap){evaluate_whole(required(heap, "bytes", JSON_NUMBER), "a size", 0, UINT64_MAX, NULL),
                   json_bool(json_get(heap, "device_local"))};
    read_formats(arena, &device, json_get(entry, "formats"));
    device_index_names(arena, &device);
    return device;
}

const DeviceInfo *device_of_profile(Arena *arena, const char *path, const char *selector) {
    bool is_minimum = same_string(path, "minimum");
    const Json *root =
        is_minimum ? json_parse(arena, source_text_of(arena, path, minimum_profile, strlen(minimum_profile)))
                   : job_parse(arena, path);
    DeviceInfos devices = {0};
    for (uint32_t index = 0; index < json_loose_count(root); index++)
        *APPEND(arena, devices) = read_device(arena, json_loose_at(root, index), index);
    if (devices.count == 0)
        refuse(root->span, "this profile lists no device");
    return device_select(arena, &devices, selector);
}
