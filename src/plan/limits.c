// Drivers do not enforce their own limits, so every one is checked here.
#include "planner.h"

#include <inttypes.h>
#include <stdio.h>

// Beyond either of these, planning does not go on to look for further shortfalls.
enum { MOST_DESCRIPTORS = 1 << 22, MOST_SHORTFALLS = 20 };

void add_shortfall(Shortfalls *shortfalls, Span span, const char *format, ...) {
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!shortfalls)
        fail(STATUS_DEVICE, span, "%s", message);
    if (map_find(&shortfalls->told, message))
        return;
    map_set(shortfalls->arena, &shortfalls->told, message, shortfalls);
    Failure failure;
    failure_set(&failure, STATUS_DEVICE, span, "%s", message);
    if (shortfalls->failure)
        failure_note(shortfalls->failure, "%s", failure.message);
    else
        shortfalls->failure = arena_copy(shortfalls->arena, &failure, sizeof failure);
    if (shortfalls->told.count == MOST_SHORTFALLS) {
        failure_note(shortfalls->failure, "  and there may be more");
        report_shortfalls(shortfalls);
    }
}

void report_shortfalls(const Shortfalls *shortfalls) {
    if (shortfalls->failure)
        fail_again(shortfalls->failure);
}

bool device_meets(const DeviceInfo *device, Shortfalls *shortfalls, Span span, Demand demand) {
    const Property *property = device_property(device, demand.limit);
    if (!property || demand.amount <= property->values[demand.axis].bits)
        return true;
    add_shortfall(shortfalls, span, "the job needs %" PRIu64 " %s, but %s%s is %" PRIu64 " on %s",
                  demand.amount, demand.what, demand.limit,
                  property->count > 1 ? WORDS("[0]", "[1]", "[2]")[demand.axis] : "",
                  property->values[demand.axis].bits, device->name);
    return false;
}

bool check_limit(Planner *planner, Span span, const char *what, uint64_t needed, const char *limit,
                 size_t axis) {
    return device_meets(planner_device(planner), &planner->shortfalls, span,
                        (Demand){what, needed, limit, axis});
}

static void check_descriptor_counts(PendingStep *pending, const Kernel *kernel) {
    static const struct {
        const char *limit, *what;
        unsigned kinds;
    } limits[] = {
        {"maxPerStageDescriptorStorageBuffers", "storage buffers", 1 << DESCRIPTOR_STORAGE_BUFFER},
        {"maxPerStageDescriptorUniformBuffers", "uniform buffers", 1 << DESCRIPTOR_UNIFORM_BUFFER},
        {"maxPerStageDescriptorStorageImages", "storage images",
         1 << DESCRIPTOR_STORAGE_IMAGE | 1 << DESCRIPTOR_STORAGE_TEXELS},
        {"maxPerStageDescriptorSampledImages", "sampled images",
         1 << DESCRIPTOR_SAMPLED_IMAGE | 1 << DESCRIPTOR_COMBINED_SAMPLER | 1 << DESCRIPTOR_UNIFORM_TEXELS},
        {"maxPerStageDescriptorSamplers", "samplers",
         1 << DESCRIPTOR_SAMPLER | 1 << DESCRIPTOR_COMBINED_SAMPLER},
        {"maxPerStageResources", "descriptors", (1 << DESCRIPTOR_SAMPLER) - 1},
    };
    for (size_t index = 0; index < COUNT_OF(limits); index++) {
        uint64_t count = 0;
        EACH (slot, kernel->slots)
            count += limits[index].kinds >> slot->kind & 1 ? slot->count : 0;
        check_limit(pending->planner, pending->shader_span, limits[index].what, count, limits[index].limit,
                    0);
        if (count > MOST_DESCRIPTORS)
            report_shortfalls(&pending->planner->shortfalls);
    }
}

void check_kernel_limits(PendingStep *pending, const Kernel *kernel) {
    Planner *planner = pending->planner;
    Span span = pending->shader_span;
    const DeviceInfo *device = planner_device(planner);
    Strings lacks = device_lacks(planner->arena, device, kernel->module, &planner->plan->extensions);
    EACH (lack, lacks)
        add_shortfall(&planner->shortfalls, span, "%s needs %s, which %s does not have", kernel->module->name,
                      *lack, device->name);
    uint64_t invocations = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        check_limit(planner, span, "invocations along one axis of a workgroup", kernel->local_size[axis],
                    "maxComputeWorkGroupSize", axis);
        invocations = saturating_mul(invocations, kernel->local_size[axis]);
    }
    check_limit(planner, span, "invocations in a workgroup", invocations, "maxComputeWorkGroupInvocations",
                0);
    if (kernel->subgroup_size)
        check_limit(planner, span, "subgroups in a workgroup", ceil_div(invocations, kernel->subgroup_size),
                    "maxComputeWorkgroupSubgroups", 0);
    Specialisation constants = pending_constants(pending);
    check_limit(planner, span, "bytes of shared memory",
                module_shared_bytes(planner->arena, kernel->module, &constants), "maxComputeSharedMemorySize",
                0);
    // Without a set of its own, the layer would leave the shader unchecked.
    bool validating = planner->request->validating;
    check_limit(planner, span,
                validating ? "descriptor sets, with one for the validation layer" : "descriptor sets",
                (uint64_t)kernel->sets + validating, "maxBoundDescriptorSets", 0);
    check_descriptor_counts(pending, kernel);
}

void check_format_use(Planner *planner, Span span, const Resource *resource, FormatUsage use) {
    static const char *const purposes[] = {"as a sampled image",
                                           "with linear filtering",
                                           "as a storage image",
                                           "for reading with no format declared",
                                           "for writing with no format declared",
                                           "as an image",
                                           "in a uniform texel buffer",
                                           "in a storage texel buffer",
                                           "with a reduction of min or max"};
    const DeviceSource *source = &planner->request->device;
    const DeviceInfo *device = source->describe(source->context, true);
    if (!device_format_allows(device, resource->format, use))
        add_shortfall(&planner->shortfalls, span, "\"%s\" needs the format %s %s, which %s does not offer",
                      resource->layout.name, resource->format->name, purposes[use], device->name);
}

static void check_image_limits(Planner *planner, const Resource *resource) {
    static const char *const limits[] = {"maxImageDimension1D", "maxImageDimension2D", "maxImageDimension3D",
                                         "maxImageDimension2D"};
    const ImageLayout *image = &resource->image;
    Extent extent = image->extent;
    uint64_t side = MAX(MAX(extent.width, extent.height), extent.depth);
    check_limit(planner, resource->span, "texels along one side of an image", side, limits[image->shape.dim],
                0);
    check_limit(planner, resource->span, "texels along one side of a cube", image->is_cube ? side : 0,
                "maxImageDimensionCube", 0);
    check_limit(planner, resource->span, "layers", extent.layers, "maxImageArrayLayers", 0);
    check_format_use(planner, resource->span, resource, USAGE_TRANSFER);
}

void check_resource_limits(Planner *planner) {
    const DeviceInfo *device = planner_device(planner);
    uint64_t total = 0;
    EACH (item, planner->plan->resources) {
        const Resource *resource = *item;
        uint64_t bytes = resource_total_bytes(resource);
        if (resource->layout.is_image)
            check_image_limits(planner, resource);
        if (resource->addressed && !device_has(device, "bufferDeviceAddress"))
            add_shortfall(&planner->shortfalls, resource->span,
                          "the address of \"%s\" needs bufferDeviceAddress, which %s does not have",
                          resource->layout.name, device->name);
        check_limit(planner, resource->span, "bytes in one resource", bytes, "maxMemoryAllocationSize", 0);
        check_limit(planner, resource->span, "bytes in one resource", bytes, "maxBufferSize", 0);
        uint64_t before = total;
        // An image's texels pass through a buffer of their own.
        total = saturating_add(total, resource->layout.is_image ? 2 * bytes : bytes);
        if (device_memory(device) && total > device_memory(device) && before <= device_memory(device))
            add_shortfall(&planner->shortfalls, resource->span,
                          "with \"%s\" the job needs %" PRIu64 " bytes of device memory, but %s has %" PRIu64,
                          resource->layout.name, total, device->name, device_memory(device));
    }
}
