// Descriptor sets. One is made for each different assignment of memory, so a loop that swaps needs two.
#include "internal.h"

enum { FIRST_POOL_SIZE = 2, LARGEST_POOL_SIZE = 1024 };

// All that a descriptor's content depends on; without padding.
typedef struct {
    uint64_t storage, offset, bytes;
    uint32_t first_mip, mips, format, shape;
    Sampler sampler;
} DescriptorKey;

static DescriptorKey key_of(const Work *work, const Descriptor *descriptor) {
    const Resource *resource = descriptor->resource;
    return (DescriptorKey){resource ? (uint64_t)(storage_for(work, resource) - work->storages) : 0,
                           descriptor->offset,
                           descriptor->bytes,
                           descriptor->first_mip,
                           descriptor->mips,
                           resource && resource->format ? resource->format->vulkan : 0,
                           2 * descriptor->binding->shape.dim + descriptor->binding->shape.arrayed,
                           descriptor->sampler};
}

static VkImageView image_view(Work *work, const Descriptor *descriptor) {
    static const VkImageViewType types[] = {VK_IMAGE_VIEW_TYPE_1D,   VK_IMAGE_VIEW_TYPE_1D_ARRAY,
                                            VK_IMAGE_VIEW_TYPE_2D,   VK_IMAGE_VIEW_TYPE_2D_ARRAY,
                                            VK_IMAGE_VIEW_TYPE_3D,   VK_IMAGE_VIEW_TYPE_3D,
                                            VK_IMAGE_VIEW_TYPE_CUBE, VK_IMAGE_VIEW_TYPE_CUBE_ARRAY};
    DescriptorKey key = key_of(work, descriptor);
    void **known = map_slot(work->arena, &work->program.views, &key, sizeof key);
    if (!*known) {
        VkImageViewCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                      .image = work->storages[key.storage].image,
                                      .viewType = types[key.shape],
                                      .format = (VkFormat)key.format,
                                      .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, key.first_mip, key.mips,
                                                           0, VK_REMAINING_ARRAY_LAYERS}};
        VkImageView *view = NEW(work->arena, VkImageView);
        CHECK(work->gpu, vkCreateImageView, work->gpu->device, &info, NULL, view);
        OWN(work->arena, work->gpu, IMAGE_VIEW, *view);
        *known = view;
    }
    return *(VkImageView *)*known;
}

static VkSampler sampler_for(Work *work, const Sampler *sampler) {
    void **known = map_slot(work->arena, &work->program.samplers, sampler, sizeof *sampler);
    if (!*known) {
        // AddressMode follows Vulkan's order, and so does Border, in which each colour has a float and an
        // integer form.
        VkSamplerCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
                                    .magFilter = (VkFilter)sampler->linear,
                                    .minFilter = (VkFilter)sampler->linear,
                                    .mipmapMode = (VkSamplerMipmapMode)sampler->linear_mipmap,
                                    .addressModeU = sampler->address[0],
                                    .addressModeV = sampler->address[1],
                                    .addressModeW = sampler->address[2],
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

static VkBufferView buffer_view(Work *work, const Descriptor *descriptor) {
    VkBufferViewCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                                   .buffer = storage_for(work, descriptor->resource)->buffer.handle,
                                   .format = (VkFormat)descriptor->resource->format->vulkan,
                                   .offset = descriptor->offset,
                                   .range = descriptor->bytes};
    VkBufferView view = VK_NULL_HANDLE;
    CHECK(work->gpu, vkCreateBufferView, work->gpu->device, &info, NULL, &view);
    OWN(work->arena, work->gpu, BUFFER_VIEW, view);
    return view;
}

static void write_descriptor(Work *work, const VkDescriptorSet *sets, const Descriptor *descriptor) {
    const Binding *binding = descriptor->binding;
    VkDescriptorBufferInfo buffer = {.offset = descriptor->offset, .range = descriptor->bytes};
    VkDescriptorImageInfo image = {.imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    VkBufferView texels = VK_NULL_HANDLE;
    if (descriptor_is_block(binding->kind))
        buffer.buffer = storage_for(work, descriptor->resource)->buffer.handle;
    else if (descriptor_is_buffer(binding->kind))
        texels = buffer_view(work, descriptor);
    else if (descriptor->resource)
        image.imageView = image_view(work, descriptor);
    if (binding->kind >= DESCRIPTOR_COMBINED_SAMPLER)
        image.sampler = sampler_for(work, &descriptor->sampler);
    VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  NULL,
                                  sets[binding->set],
                                  binding->binding,
                                  descriptor->element,
                                  1,
                                  descriptor_type(binding->kind),
                                  &image,
                                  &buffer,
                                  &texels};
    vkUpdateDescriptorSets(work->gpu->device, 1, &write, 0, NULL);
}

static void write_guard(Work *work, const VkDescriptorSet *sets, const Step *step) {
    VkDescriptorBufferInfo buffer = {work->program.guards.handle, step->index * GUARD_STRIDE,
                                     GUARD_WORDS * sizeof(uint32_t)};
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .dstSet = sets[0],
                                  .dstBinding = step->dispatch.kernel->guard_binding,
                                  .descriptorCount = 1,
                                  .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                  .pBufferInfo = &buffer};
    vkUpdateDescriptorSets(work->gpu->device, 1, &write, 0, NULL);
}

static void add_pool(Work *work, const Kernel *kernel, SetPool *pool) {
    uint32_t size = pool->size ? MIN(8 * pool->size, LARGEST_POOL_SIZE) : FIRST_POOL_SIZE;
    VkDescriptorPoolSize *sizes = NEW_ARRAY(work->arena, VkDescriptorPoolSize, kernel->slots.count);
    for (size_t index = 0; index < kernel->slots.count; index++)
        sizes[index] = (VkDescriptorPoolSize){descriptor_type(kernel->slots.items[index].kind),
                                              size * kernel->slots.items[index].count};
    VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = size * kernel->sets,
                                       .poolSizeCount = (uint32_t)kernel->slots.count,
                                       .pPoolSizes = sizes};
    CHECK(work->gpu, vkCreateDescriptorPool, work->gpu->device, &info, NULL, &pool->pool);
    OWN(work->arena, work->gpu, DESCRIPTOR_POOL, pool->pool);
    pool->room = pool->size = size;
}

static VkDescriptorSet *create_sets(Work *work, const Step *step) {
    const Kernel *kernel = step->dispatch.kernel;
    SetPool *pool = &work->program.pools[kernel->index];
    if (pool->room == 0)
        add_pool(work, kernel, pool);
    pool->room--;
    VkDescriptorSet *sets = NEW_ARRAY(work->arena, VkDescriptorSet, kernel->sets);
    VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorPool = pool->pool,
                                        .descriptorSetCount = kernel->sets,
                                        .pSetLayouts = work->program.pipelines[kernel->index]->set_layouts};
    CHECK(work->gpu, vkAllocateDescriptorSets, work->gpu->device, &info, sets);
    EACH (descriptor, step->dispatch.descriptors)
        write_descriptor(work, sets, descriptor);
    if (kernel->guarded)
        write_guard(work, sets, step);
    return sets;
}

const VkDescriptorSet *descriptor_sets(Work *work, const Step *step) {
    const Kernel *kernel = step->dispatch.kernel;
    size_t owner[] = {kernel->index, kernel->guarded ? step->index : 0};
    work->key->size = 0;
    text_append(work->key, owner, sizeof owner);
    EACH (descriptor, step->dispatch.descriptors) {
        DescriptorKey key = key_of(work, descriptor);
        text_append(work->key, &key, sizeof key);
    }
    void **known = map_slot(work->arena, &work->program.sets, work->key->data, work->key->size);
    if (!*known)
        *known = create_sets(work, step);
    return *known;
}
