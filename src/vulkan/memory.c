// Buffers and images, and the memory under them.
#include "internal.h"
#include "vkrun/platform.h"

#define REUSED_BLOCK_SIZE (2 * MIB)
// Smaller things share blocks, because drivers allow as few as 4,096 allocations and are slow to make one.
#define SHARED_BLOCK_SIZE (32 * MIB)

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = MAPPABLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
};

// Vulkan lists memory types so that the first with given properties is the plainest and fastest.
static uint32_t choose_type(const Gpu *gpu, uint32_t allowed, const VkMemoryPropertyFlags wishes[3]) {
    for (size_t wish = 0; wish < 3; wish++)
        for (uint32_t type = 0; type < gpu->memory.memoryTypeCount; type++)
            if ((allowed >> type & 1) &&
                (gpu->memory.memoryTypes[type].propertyFlags & wishes[wish]) == wishes[wish])
                return type;
    fail(STATUS_DEVICE, NOWHERE, "%s has no kind of memory for this resource", gpu->info.name);
}

static bool shares_host_memory(const Gpu *gpu) {
    return gpu->info.type != DEVICE_DISCRETE;
}

static MemoryBlock allocate_block(Arena *arena, Gpu *gpu, uint32_t type, uint64_t size, bool mapped) {
    VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                 .pNext = device_has(&gpu->info, "bufferDeviceAddress") ? &flags : NULL,
                                 .allocationSize = size,
                                 .memoryTypeIndex = type};
    MemoryBlock block = {.size = size, .type = type};
    CHECK(gpu, vkAllocateMemory, gpu->device, &info, NULL, &block.memory);
    OWN(arena, gpu, DEVICE_MEMORY, block.memory);
    if (mapped)
        CHECK(gpu, vkMapMemory, gpu->device, block.memory, 0, VK_WHOLE_SIZE, 0, (void **)&block.mapped);
    if (mapped && gpu->info.type == DEVICE_CPU)
        platform_prefer_huge_pages(block.mapped, size);
    return block;
}

// A piece of a block.
typedef struct {
    VkDeviceMemory memory;
    uint64_t offset;
    uint8_t *mapped;
} Piece;

static bool cut_from(const MemoryBlock *block, uint64_t *used, uint32_t type,
                     const VkMemoryRequirements *needs, Piece *piece) {
    uint64_t offset = round_up(*used, needs->alignment);
    if (block->type != type || offset + needs->size > block->size)
        return false;
    *used = offset + needs->size;
    *piece = (Piece){block->memory, offset, block->mapped ? block->mapped + offset : NULL};
    return true;
}

static Piece allocate_local(Allocator *allocator, VkMemoryRequirements needs) {
    Gpu *gpu = allocator->gpu;
    uint32_t type =
        choose_type(gpu, needs.memoryTypeBits,
                    (VkMemoryPropertyFlags[]){shares_host_memory(gpu) ? LOCAL | CACHED : LOCAL, LOCAL, 0});
    bool mapped = shares_host_memory(gpu) && (gpu->memory.memoryTypes[type].propertyFlags & CACHED) == CACHED;
    if (!gpu->reused_block.size && needs.size <= REUSED_BLOCK_SIZE)
        gpu->reused_block = allocate_block(gpu->device_arena, gpu, type, REUSED_BLOCK_SIZE, mapped);
    Piece piece = {0};
    if (cut_from(&gpu->reused_block, &allocator->reused, type, &needs, &piece) ||
        cut_from(&allocator->block, &allocator->used, type, &needs, &piece))
        return piece;
    bool is_large = needs.size > SHARED_BLOCK_SIZE / 4;
    MemoryBlock block =
        allocate_block(allocator->arena, gpu, type, is_large ? needs.size : SHARED_BLOCK_SIZE, mapped);
    if (!is_large) {
        allocator->block = block;
        allocator->used = needs.size;
    }
    return (Piece){block.memory, 0, block.mapped};
}

static Buffer create_buffer(Arena *arena, Gpu *gpu, uint64_t size, VkBufferUsageFlags usage,
                            VkMemoryRequirements *needs) {
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .size = size,
                               .usage = usage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    Buffer buffer = {.size = size};
    CHECK(gpu, vkCreateBuffer, gpu->device, &info, NULL, &buffer.handle);
    OWN(arena, gpu, BUFFER, buffer.handle);
    vkGetBufferMemoryRequirements(gpu->device, buffer.handle, needs);
    return buffer;
}

Buffer create_device_buffer(Allocator *allocator, uint64_t size, VkBufferUsageFlags usage) {
    Gpu *gpu = allocator->gpu;
    VkMemoryRequirements needs;
    Buffer buffer = create_buffer(allocator->arena, gpu, size, usage, &needs);
    // A shader may assume any alignment of an address, and this is the most that Vulkan asks of an offset.
    needs.alignment = MAX(needs.alignment, 256);
    Piece piece = allocate_local(allocator, needs);
    CHECK(gpu, vkBindBufferMemory, gpu->device, buffer.handle, piece.memory, piece.offset);
    buffer.mapped = piece.mapped;
    buffer.memory = piece.memory;
    buffer.memory_offset = piece.offset;
    return buffer;
}

VkBuffer create_alias(Arena *arena, Gpu *gpu, const Buffer *buffer, uint64_t offset, uint64_t size) {
    VkMemoryRequirements needs;
    VkMemoryRequirements whole;
    Buffer alias = create_buffer(
        arena, gpu, size, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, &needs);
    vkGetBufferMemoryRequirements(gpu->device, buffer->handle, &whole);
    if ((buffer->memory_offset + offset) % needs.alignment || offset + needs.size > whole.size)
        return VK_NULL_HANDLE;
    CHECK(gpu, vkBindBufferMemory, gpu->device, alias.handle, buffer->memory, buffer->memory_offset + offset);
    return alias.handle;
}

Buffer create_host_buffer(Arena *arena, Gpu *gpu, uint64_t size, VkBufferUsageFlags usage) {
    VkMemoryRequirements needs;
    Buffer buffer = create_buffer(arena, gpu, size, usage, &needs);
    uint32_t type =
        choose_type(gpu, needs.memoryTypeBits, (VkMemoryPropertyFlags[]){CACHED, MAPPABLE, MAPPABLE});
    MemoryBlock block = allocate_block(arena, gpu, type, needs.size, true);
    CHECK(gpu, vkBindBufferMemory, gpu->device, buffer.handle, block.memory, 0);
    buffer.mapped = block.mapped;
    return buffer;
}

static void check_image_support(Gpu *gpu, const DeviceResource *resource, const VkImageCreateInfo *info) {
    VkImageFormatProperties most = {0};
    VkResult result = vkGetPhysicalDeviceImageFormatProperties(gpu->physical, info->format, info->imageType,
                                                               info->tiling, info->usage, info->flags, &most);
    if (result != VK_ERROR_FORMAT_NOT_SUPPORTED)
        check_result(gpu, result, "vkGetPhysicalDeviceImageFormatProperties");
    if (info->extent.width > most.maxExtent.width || info->extent.height > most.maxExtent.height ||
        info->extent.depth > most.maxExtent.depth || info->mipLevels > most.maxMipLevels ||
        info->arrayLayers > most.maxArrayLayers || resource->bytes > most.maxResourceSize)
        fail(STATUS_DEVICE, resource->span,
             "%s has no %s image of this size in the format %s for the uses of \"%s\"", gpu->info.name,
             image_shape_name(resource->image.shape), resource->format->name, resource->name);
}

VkImage create_image(Allocator *allocator, const DeviceResource *resource) {
    static const VkImageType types[] = {VK_IMAGE_TYPE_1D, VK_IMAGE_TYPE_2D, VK_IMAGE_TYPE_3D,
                                        VK_IMAGE_TYPE_2D};
    Gpu *gpu = allocator->gpu;
    const ImageLayout *layout = &resource->image;
    const TexelFormat *format =
        layout->is_storage ? texel_format_without_srgb(resource->format) : resource->format;
    VkImageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                              .flags = (layout->is_cube ? VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT : 0U) |
                                       (format != resource->format ? VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT : 0U),
                              .imageType = types[layout->shape.dim],
                              .format = (VkFormat)format->vulkan,
                              .extent = {(uint32_t)layout->extent.width, (uint32_t)layout->extent.height,
                                         (uint32_t)layout->extent.depth},
                              .mipLevels = layout->mips,
                              .arrayLayers = (uint32_t)layout->extent.layers,
                              .samples = VK_SAMPLE_COUNT_1_BIT,
                              .tiling = VK_IMAGE_TILING_OPTIMAL,
                              .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                                       (layout->is_storage ? VK_IMAGE_USAGE_STORAGE_BIT : 0U) |
                                       (layout->is_sampled ? VK_IMAGE_USAGE_SAMPLED_BIT : 0U)};
    check_image_support(gpu, resource, &info);
    VkImage image = VK_NULL_HANDLE;
    CHECK(gpu, vkCreateImage, gpu->device, &info, NULL, &image);
    OWN(allocator->arena, gpu, IMAGE, image);
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(gpu->device, image, &needs);
    // Images and buffers in one block must keep to separate pages of this size.
    needs.alignment = MAX(needs.alignment, device_limit(&gpu->info, "bufferImageGranularity", 0));
    needs.size = round_up(needs.size, needs.alignment);
    Piece piece = allocate_local(allocator, needs);
    CHECK(gpu, vkBindImageMemory, gpu->device, image, piece.memory, piece.offset);
    return image;
}
