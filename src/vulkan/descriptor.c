// Descriptor sets. One is made for each different assignment of memory, so a loop that swaps needs two.
#include "internal.h"
#include "vkrun/spirv.h"

enum { FIRST_POOL_SIZE = 2, LARGEST_POOL_SIZE = 1024 };

// All that a descriptor's content depends on; without padding.
typedef struct {
    uint64_t storage, offset, bytes;
    uint32_t first_mip, mips, first_layer, layers, format, shape;
    Sampler sampler;
} DescriptorKey;

static DescriptorKey key_of(const GpuWork *work, const DeviceDescriptor *descriptor) {
    bool has_resource = descriptor->resource != NO_RESOURCE;
    const TexelFormat *format = has_resource && !descriptor_is_block(descriptor->kind)
                                    ? work->workload->resources.items[descriptor->resource].format
                                    : NULL;
    return (DescriptorKey){has_resource ? (uint64_t)(work->storage_of[descriptor->resource] - work->storages)
                                        : 0,
                           descriptor->offset,
                           descriptor->bytes,
                           descriptor->first_mip,
                           descriptor->mips,
                           descriptor->first_layer,
                           descriptor->layers,
                           format ? format_as_bound(format, descriptor->kind)->vulkan : 0,
                           2 * descriptor->shape.dim + descriptor->shape.arrayed,
                           descriptor->sampler};
}

static VkImageView image_view(GpuWork *work, const DeviceDescriptor *descriptor) {
    static const VkImageViewType types[] = {VK_IMAGE_VIEW_TYPE_1D,   VK_IMAGE_VIEW_TYPE_1D_ARRAY,
                                            VK_IMAGE_VIEW_TYPE_2D,   VK_IMAGE_VIEW_TYPE_2D_ARRAY,
                                            VK_IMAGE_VIEW_TYPE_3D,   VK_IMAGE_VIEW_TYPE_3D,
                                            VK_IMAGE_VIEW_TYPE_CUBE, VK_IMAGE_VIEW_TYPE_CUBE_ARRAY};
    DescriptorKey key = key_of(work, descriptor);
    void **known = map_slot(work->arena, &work->views, &key, sizeof key);
    if (!*known) {
        const TexelFormat *format = work->workload->resources.items[descriptor->resource].format;
        // The sRGB view of an image that is also bound for storage must not inherit that usage.
        VkImageViewUsageCreateInfo sampled = {VK_STRUCTURE_TYPE_IMAGE_VIEW_USAGE_CREATE_INFO, NULL,
                                              VK_IMAGE_USAGE_SAMPLED_BIT};
        bool is_srgb = format_as_bound(format, descriptor->kind)->numeric == NUMERIC_SRGB;
        VkImageViewCreateInfo info = {
            .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
            .pNext = is_srgb ? &sampled : NULL,
            .image = work->storages[key.storage].image,
            .viewType = types[key.shape],
            .format = (VkFormat)key.format,
            .subresourceRange = {aspect_of(format), key.first_mip, key.mips, key.first_layer,
                                 key.layers ? key.layers : VK_REMAINING_ARRAY_LAYERS}};
        VkImageView *view = NEW(work->arena, VkImageView);
        CHECK(work->gpu, vkCreateImageView, work->gpu->device, &info, NULL, view);
        OWN(work->arena, work->gpu, IMAGE_VIEW, *view);
        *known = view;
    }
    return *(VkImageView *)*known;
}

static VkSampler sampler_for(GpuWork *work, const Sampler *sampler) {
    void **known = map_slot(work->arena, &work->samplers, sampler, sizeof *sampler);
    if (!*known) {
        // AddressMode follows Vulkan's order, and so does Border, in which each colour has a float and an
        // integer form.
        VkSamplerReductionModeCreateInfo reduction = {VK_STRUCTURE_TYPE_SAMPLER_REDUCTION_MODE_CREATE_INFO,
                                                      NULL, sampler->reduction};
        VkSamplerCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
                                    .pNext = sampler->reduction ? &reduction : NULL,
                                    .magFilter = (VkFilter)sampler->linear,
                                    .minFilter = (VkFilter)sampler->linear,
                                    .mipmapMode = (VkSamplerMipmapMode)sampler->linear_mipmap,
                                    .addressModeU = sampler->address[0],
                                    .addressModeV = sampler->address[1],
                                    .addressModeW = sampler->address[2],
                                    .anisotropyEnable = sampler->anisotropy > 0,
                                    .maxAnisotropy = sampler->anisotropy,
                                    .compareEnable = sampler->compares,
                                    .compareOp = sampler->compare,
                                    .minLod = sampler->min_lod,
                                    .maxLod = sampler->max_lod,
                                    .borderColor =
                                        (VkBorderColor)(2 * sampler->border + sampler->integer_border),
                                    .unnormalizedCoordinates = sampler->unnormalized};
        VkSampler *handle = NEW(work->arena, VkSampler);
        CHECK(work->gpu, vkCreateSampler, work->gpu->device, &info, NULL, handle);
        OWN(work->arena, work->gpu, SAMPLER, *handle);
        *known = handle;
    }
    return *(VkSampler *)*known;
}

static VkBufferView buffer_view(GpuWork *work, const DeviceDescriptor *descriptor) {
    VkBufferViewCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                                   .buffer = work->storage_of[descriptor->resource]->buffer.handle,
                                   .format = (VkFormat)key_of(work, descriptor).format,
                                   .offset = descriptor->offset,
                                   .range = descriptor->bytes};
    VkBufferView view = VK_NULL_HANDLE;
    CHECK(work->gpu, vkCreateBufferView, work->gpu->device, &info, NULL, &view);
    OWN(work->arena, work->gpu, BUFFER_VIEW, view);
    return view;
}

// Layer 1.3.239 checks accesses against the size of the buffer and not of the range, so it gets a buffer that
// is just the range.
static VkDescriptorBufferInfo buffer_range(GpuWork *work, const DeviceDescriptor *descriptor) {
    const Buffer *buffer = &work->storage_of[descriptor->resource]->buffer;
    VkBuffer alias = work->gpu->has_old_layer && descriptor->bytes < buffer->size
                         ? create_alias(work->arena, work->gpu, buffer, descriptor->offset, descriptor->bytes)
                         : VK_NULL_HANDLE;
    return (VkDescriptorBufferInfo){alias ? alias : buffer->handle, alias ? 0 : descriptor->offset,
                                    descriptor->bytes};
}

static void write_descriptor(GpuWork *work, const VkDescriptorSet *sets, const DeviceDescriptor *descriptor) {
    VkDescriptorBufferInfo buffer = {0};
    VkDescriptorImageInfo image = {.imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    VkBufferView texels = VK_NULL_HANDLE;
    if (descriptor_is_block(descriptor->kind))
        buffer = buffer_range(work, descriptor);
    else if (descriptor_is_buffer(descriptor->kind))
        texels = buffer_view(work, descriptor);
    else if (descriptor->resource != NO_RESOURCE)
        image.imageView = image_view(work, descriptor);
    if (descriptor->kind >= DESCRIPTOR_COMBINED_SAMPLER)
        image.sampler = sampler_for(work, &descriptor->sampler);
    VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  NULL,
                                  sets[descriptor->set],
                                  descriptor->binding,
                                  descriptor->element,
                                  1,
                                  descriptor_type(descriptor->kind),
                                  &image,
                                  &buffer,
                                  &texels};
    vkUpdateDescriptorSets(work->gpu->device, 1, &write, 0, NULL);
}

// For a slot that added code uses.
static void write_own(GpuWork *work, const VkDescriptorSet *sets, uint32_t binding, uint32_t kind,
                      VkDescriptorBufferInfo buffer) {
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .dstSet = sets[0],
                                  .dstBinding = binding,
                                  .descriptorCount = 1,
                                  .descriptorType = descriptor_type(kind),
                                  .pBufferInfo = &buffer};
    vkUpdateDescriptorSets(work->gpu->device, 1, &write, 0, NULL);
}

static void add_pool(GpuWork *work, const Pipeline *pipeline, SetPool *pool) {
    uint32_t size = pool->size ? MIN(8 * pool->size, LARGEST_POOL_SIZE) : FIRST_POOL_SIZE;
    VkDescriptorPoolSize *sizes = NEW_ARRAY(work->arena, VkDescriptorPoolSize, pipeline->slots.count);
    for (size_t index = 0; index < pipeline->slots.count; index++)
        sizes[index] = (VkDescriptorPoolSize){descriptor_type(pipeline->slots.items[index].kind),
                                              size * pipeline->slots.items[index].count};
    VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = size * pipeline->sets,
                                       .poolSizeCount = (uint32_t)pipeline->slots.count,
                                       .pPoolSizes = sizes};
    CHECK(work->gpu, vkCreateDescriptorPool, work->gpu->device, &info, NULL, &pool->pool);
    OWN(work->arena, work->gpu, DESCRIPTOR_POOL, pool->pool);
    pool->room = pool->size = size;
}

static VkDescriptorSet *create_sets(GpuWork *work, LoadedKernel *loaded, const DeviceCommand *step) {
    const Pipeline *pipeline = loaded->pipeline;
    SetPool *pool = &loaded->pool;
    if (pool->room == 0)
        add_pool(work, pipeline, pool);
    pool->room--;
    VkDescriptorSet *sets = NEW_ARRAY(work->arena, VkDescriptorSet, pipeline->sets);
    VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorPool = pool->pool,
                                        .descriptorSetCount = pipeline->sets,
                                        .pSetLayouts = pipeline->set_layouts};
    CHECK(work->gpu, vkAllocateDescriptorSets, work->gpu->device, &info, sets);
    EACH (descriptor, step->descriptors)
        write_descriptor(work, sets, descriptor);
    if (pipeline->guarded)
        write_own(work, sets, pipeline->guard_binding, DESCRIPTOR_STORAGE_BUFFER,
                  (VkDescriptorBufferInfo){work->guards.handle,
                                           (uint64_t)command_index(work, step) * GUARD_STRIDE,
                                           GUARD_WORDS * sizeof(uint32_t)});
    if (loaded->is_split)
        write_own(
            work, sets, pipeline->offsets_binding, DESCRIPTOR_DYNAMIC_UNIFORMS,
            (VkDescriptorBufferInfo){work->current->staging.handle, 0, SPLIT_OFFSETS * sizeof(uint32_t[4])});
    return sets;
}

const VkDescriptorSet *descriptor_sets(GpuWork *work, LoadedKernel *loaded, const DeviceCommand *step) {
    const Pipeline *pipeline = loaded->pipeline;
    uint64_t owner[] = {(uintptr_t)loaded, pipeline->guarded ? command_index(work, step) : 0,
                        loaded->is_split ? work->current->staging_serial : 0};
    work->key->size = 0;
    text_append(work->key, owner, sizeof owner);
    EACH (descriptor, step->descriptors) {
        DescriptorKey key = key_of(work, descriptor);
        text_append(work->key, &key, sizeof key);
    }
    void **known = map_slot(work->arena, &work->sets, work->key->data, work->key->size);
    if (!*known)
        *known = create_sets(work, loaded, step);
    return *known;
}
