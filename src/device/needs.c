// Whether a device has what a module's SPIR-V, or a job's `requires`, asks for.
#include "vkrun/device.h"
#include "vkrun/spirv.h"

// One way to have a capability or a SPIR-V extension: all that is set must hold.
typedef struct {
    uint32_t minor;
    const char *feature, *extension, *property;
    uint64_t mask; // of the property
} Way;

typedef struct {
    const char *name;
    int64_t capability;
    size_t way_count;
    const Way *ways;
} Need;

#define NO_CAPABILITY (-1)
static const Need needs[] = {
#include "spirv_needs.inc"
};

static const char *const feature_names[] = {
#include "feature_names.inc"
    NULL};
static const char *const limit_names[] = {
#include "limit_names.inc"
    NULL};

static bool is_open(const DeviceInfo *device, const Way *way) {
    return device->minor >= way->minor && (!way->feature || device_has(device, way->feature)) &&
           (!way->extension || device_has_extension(device, way->extension)) &&
           (!way->property || (device_limit(device, way->property, 0) & way->mask));
}

static bool asks_for(const Module *module, const Need *need) {
    EACH (capability, module->capabilities)
        if (*capability == need->capability)
            return true;
    return need->capability == NO_CAPABILITY && strings_contain(&module->spirv_extensions, need->name);
}

// Null for what every device of the default version has.
static const char *describe(Arena *arena, const Need *need) {
    const char *description = NULL;
    for (const Way *way = need->ways + need->way_count; way-- > need->ways;) {
        if (way->minor && way->minor <= DEFAULT_VULKAN_MINOR)
            return NULL;
        if (way->property && !starts_with(way->property, "shader"))
            description = arena_printf(arena, "%s in %s", need->name, way->property);
        else if (!way->minor && !way->property)
            description = way->feature ? way->feature : way->extension;
    }
    return description;
}

Strings device_lacks(Arena *arena, const DeviceInfo *device, const Module *module, Strings *extensions) {
    Strings lacks = {0};
    bool is_1_4_by_extension =
        module->code[1] == SPIRV_1_4 && device_has_extension(device, "VK_KHR_spirv_1_4");
    if (device->minor < module->vulkan_minor && !is_1_4_by_extension)
        strings_add_once(arena, &lacks, arena_printf(arena, "Vulkan 1.%u", module->vulkan_minor));
    EACH (feature, module->features)
        if (!device_has(device, *feature))
            strings_add_once(arena, &lacks, *feature);
    for (const Need *need = needs; need < needs + COUNT_OF(needs); need++) {
        if (!asks_for(module, need))
            continue;
        const Way *way = need->ways;
        while (way < need->ways + need->way_count && !is_open(device, way))
            way++;
        if (way == need->ways + need->way_count)
            strings_add_once(arena, &lacks, describe(arena, need) ? describe(arena, need) : need->name);
        else if (way->extension)
            strings_add_once(arena, extensions, way->extension);
    }
    return lacks;
}

Strings module_needs(Arena *arena, const Module *module) {
    Strings all = {0};
    if (module->vulkan_minor > DEFAULT_VULKAN_MINOR)
        *APPEND(arena, all) = arena_printf(arena, "Vulkan 1.%u", module->vulkan_minor);
    EACH (feature, module->features)
        *APPEND(arena, all) = *feature;
    for (const Need *need = needs; need < needs + COUNT_OF(needs); need++) {
        const char *description = asks_for(module, need) ? describe(arena, need) : NULL;
        // For atomics the module's own features say which of the ways it takes.
        if (description &&
            !(need->ways->feature && strstr(need->ways->feature, "Atomic") && need->way_count > 1))
            strings_add_once(arena, &all, description);
    }
    return all;
}

bool feature_serves_shaders(const char *feature) {
    for (const Need *need = needs; need < needs + COUNT_OF(needs); need++)
        for (size_t index = 0; index < need->way_count; index++)
            if (need->ways[index].feature && *need->ways[index].feature == *feature &&
                same_string(need->ways[index].feature, feature))
                return true;
    return false;
}

// These extensions went into the core as options. A device that does not list one has it only with the
// feature, or with either of two; without a feature, only if it lists it.
static const struct {
    const char *extension, *features[2];
} optional_in_core[] = {
    {"VK_KHR_16bit_storage", {"storageBuffer16BitAccess"}},
    {"VK_KHR_sampler_ycbcr_conversion", {"samplerYcbcrConversion"}},
    {"VK_KHR_shader_draw_parameters", {"shaderDrawParameters"}},
    {"VK_KHR_variable_pointers", {"variablePointersStorageBuffer"}},
    {"VK_KHR_8bit_storage", {"storageBuffer8BitAccess"}},
    {"VK_KHR_buffer_device_address", {"bufferDeviceAddress"}},
    {"VK_KHR_draw_indirect_count", {"drawIndirectCount"}},
    {"VK_KHR_sampler_mirror_clamp_to_edge", {"samplerMirrorClampToEdge"}},
    {"VK_KHR_shader_atomic_int64", {"shaderBufferInt64Atomics"}},
    {"VK_KHR_shader_float16_int8", {"shaderFloat16", "shaderInt8"}},
    {"VK_KHR_vulkan_memory_model", {"vulkanMemoryModel"}},
    {"VK_EXT_descriptor_indexing", {"descriptorIndexing"}},
    {"VK_EXT_sampler_filter_minmax", {"samplerFilterMinmax"}},
    {"VK_EXT_scalar_block_layout", {"scalarBlockLayout"}},
    {"VK_EXT_shader_viewport_index_layer", {"shaderOutputViewportIndex"}},
    {"VK_EXT_texture_compression_astc_hdr", {"textureCompressionASTC_HDR"}},
    {"VK_EXT_4444_formats", {NULL}},
    {"VK_EXT_ycbcr_2plane_444_formats", {NULL}},
    {"VK_EXT_host_image_copy", {"hostImageCopy"}},
    {"VK_EXT_pipeline_protected_access", {"pipelineProtectedAccess"}},
};

static bool has_in_core(const DeviceInfo *device, const Extension *extension) {
    if (!extension->promoted_minor || extension->promoted_minor > device->minor)
        return false;
    for (size_t index = 0; index < COUNT_OF(optional_in_core); index++)
        if (same_string(optional_in_core[index].extension, extension->name))
            return device_has(device, optional_in_core[index].features[0]) ||
                   device_has(device, optional_in_core[index].features[1]);
    return true;
}

typedef struct {
    const DeviceInfo *device;
    Text *seen; // the values that a condition looked at
    bool *is_about_device;
} Condition;

static bool look_up_property(const void *context, const Query *query, Answer *answer) {
    const Condition *condition = context;
    if (query->suggestion) {
        suggestion_among(query->suggestion, feature_names);
        suggestion_among(query->suggestion, limit_names);
        extension_suggest(query->suggestion);
        return false;
    }
    const Property *property = device_property(condition->device, query->name);
    const Extension *extension = extension_named(query->name);
    if (query->ask != ASK_VALUE || (!property && !extension && word_index(feature_names, query->name) < 0 &&
                                    word_index(limit_names, query->name) < 0))
        return false;
    if (property && (query->has_axis ? query->axis >= property->count : property->count > 1))
        refuse(query->span, "%s has %zu value%s", query->name, property->count,
               property->count > 1 ? "s; choose one, as in [0]" : "");
    *condition->is_about_device = true;
    answer->value = property ? property->values[query->axis]
                             : number_integer(extension && has_in_core(condition->device, extension));
    if (property && !property->is_boolean)
        text_printf(condition->seen, "%s%s is %s", condition->seen->size ? ", " : ": there, ", query->name,
                    number_text(answer->value, SCALAR_F32).text);
    return true;
}

static const char *parameter_values(Arena *arena, const Expr *condition, const Scope *parameters) {
    Dependencies dependencies = {0};
    Strings names = {0};
    expr_dependencies(arena, condition, &dependencies);
    EACH (dependency, dependencies)
        strings_add_once(arena, &names, dependency->name);
    Text *text = text_new(arena);
    Answer answer = {0};
    EACH (name, names)
        if (scope_ask(parameters, &(Query){.ask = ASK_VALUE, .name = *name}, &answer))
            text_printf(text, "%s%s is %s", text->size ? ", " : ": ", *name,
                        number_text(answer.value, SCALAR_F64).text);
    return text_string(text);
}

// Every entry is evaluated before any can skip the job, so that a misspelt one never hides.
void device_check_requires(Arena *arena, const DeviceInfo *device, const Expr *const *requires, size_t count,
                           const Scope *parameters) {
    const Expr *unmet = NULL;
    Condition culprit = {0};
    for (size_t index = 0; index < count; index++) {
        Condition condition = {device, text_new(arena), NEW(arena, bool)};
        Scope scope = {look_up_property, &condition, parameters, "feature, extension, limit or parameter"};
        if (expr_real(requires[index], &scope) == 0 && !unmet) {
            unmet = requires[index];
            culprit = condition;
        }
    }
    if (unmet && *culprit.is_about_device)
        fail(STATUS_SKIP, unmet->span, "%s does not meet \"%s\"%s", device->name, unmet->text,
             text_string(culprit.seen));
    if (unmet)
        fail(STATUS_SKIP, unmet->span, "the parameters do not meet \"%s\"%s", unmet->text,
             parameter_values(arena, unmet, parameters));
}
