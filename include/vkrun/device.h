// What a device can do, as plain data: from a driver, or from a profile of a device that is elsewhere.
// Threads may share a DeviceInfo once it is described, with its formats if any of them asks about those.
#pragma once

#include "vkrun/expr.h"
#include "vkrun/shader.h"
#include "vkrun/texel.h"

// In the order in which they are preferred.
typedef enum { DEVICE_DISCRETE, DEVICE_INTEGRATED, DEVICE_VIRTUAL, DEVICE_CPU, DEVICE_OTHER } DeviceType;
extern const char *const device_type_names[];

// What a device can do with a texel format.
typedef enum {
    USAGE_SAMPLED,
    USAGE_LINEAR,
    USAGE_STORAGE,
    USAGE_READ_WITHOUT_FORMAT,
    USAGE_WRITE_WITHOUT_FORMAT,
    USAGE_TRANSFER,
    USAGE_UNIFORM_TEXELS,
    USAGE_STORAGE_TEXELS,
    USAGE_MINMAX,
    FORMAT_USAGES,
} FormatUsage;
extern const char *const format_use_names[];

// The most lanes that Vulkan allows in a subgroup.
enum { LARGEST_SUBGROUP = 128 };

// A feature, a limit or another property, under its Vulkan name.
typedef struct {
    const char *name;
    bool is_boolean;
    size_t count;
    Number values[3];
} Property;
typedef LIST(Property) Properties;

typedef struct {
    uint64_t bytes;
    bool device_local;
} Heap;

typedef struct {
    uint32_t count, timestamp_bits;
    bool graphics, compute, transfer;
} QueueFamily;

typedef struct {
    uint32_t index;
    const char *name, *uuid, *driver, *pci_address; // the last may be null
    DeviceType type;
    uint32_t minor, patch; // of Vulkan 1
    LIST(Heap) heaps;
    LIST(QueueFamily) queues;
    Properties limits, features;
    Strings extensions;
    bool takes_any_subgroup_size; // that a job names, whatever its least and greatest are
    uint16_t *format_uses; // a bit for each FormatUsage, by position in texel_formats; null until asked for
    Map by_name;           // set by device_index_names
} DeviceInfo;
typedef LIST(DeviceInfo) DeviceInfos;

void device_index_names(Arena *arena, DeviceInfo *device);
// Null for a name that the device does not report.
const Property *device_property(const DeviceInfo *device, const char *name);
// 0 for a name that the device does not report.
uint64_t device_limit(const DeviceInfo *device, const char *name, size_t axis);
bool device_has(const DeviceInfo *device, const char *feature);
bool device_has_extension(const DeviceInfo *device, const char *extension);
bool device_format_allows(const DeviceInfo *device, const TexelFormat *format, FormatUsage use);
// The most device-local memory in one heap, or 0 if that is not known.
uint64_t device_memory(const DeviceInfo *device);

// Fails for an indirect dispatch whose count, in the resource of that name, is past the device's limit.
_Noreturn void device_refuse_count(const DeviceInfo *device, Span span, const char *step,
                                   const char *resource, size_t axis, uint32_t count);

// The device that a selector means; null selects the default. Fails with the list if there is none.
const DeviceInfo *device_select(Arena *arena, const DeviceInfos *devices, const char *selector);
void device_write_json(Text *text, const DeviceInfo *device);
// `path` is a file of `vkrun devices --json`, or "minimum".
const DeviceInfo *device_of_profile(Arena *arena, const char *path, const char *selector);

typedef struct {
    const char *name;
    uint32_t promoted_minor; // the version that has it in core, or 0
    const char *const *depends;
} Extension;
// Null for a name that Vulkan does not have.
const Extension *extension_named(const char *name);
void extension_suggest(Suggestion *suggestion);

// What the module needs and the device does not have. Adds the extensions that it takes.
Strings device_lacks(Arena *arena, const DeviceInfo *device, const Module *module, Strings *extensions);
// The features, extensions and properties that a module takes, for people.
Strings module_needs(Arena *arena, const Module *module);
// Whether any SPIR-V capability takes this feature.
bool feature_serves_shaders(const char *feature);
// Fails with STATUS_SKIP unless the device meets a job's `requires`.
void device_check_requires(Arena *arena, const DeviceInfo *device, const Expr *const *requires, size_t count,
                           const Scope *parameters);
