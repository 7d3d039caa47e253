// Moving bytes: directly where the host shares the device's memory, else through staging buffers.
#include "internal.h"

// Up to this size, queueing a write behind running work beats waiting for that work.
#define SMALL_WRITE (256 * KIB)
// Up to this size, a further copy of a result costs less than a wait for it.
#define SMALL_READ (32 * KIB)

static Access buffer_access(GpuWork *work, Storage *storage, bool writes) {
    storage->last_submission = work->current->serial;
    return (Access){storage->buffer_hazard, writes};
}

static void order_buffer(GpuWork *work, Storage *storage, bool writes) {
    Access access = buffer_access(work, storage, writes);
    order_accesses(work, &access, 1);
}

void initialise_image(GpuWork *work, const Storage *storage) {
    const TexelFormat *format = storage->resource->format;
    VkImageAspectFlags aspects = aspect_of(format) | (format->has_stencil ? VK_IMAGE_ASPECT_STENCIL_BIT : 0U);
    VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = storage->image,
        .subresourceRange = {aspects, 0, VK_REMAINING_MIP_LEVELS, 0, VK_REMAINING_ARRAY_LAYERS}};
    vkCmdPipelineBarrier(reserve_command(work, 0), VK_PIPELINE_STAGE_TRANSFER_BIT,
                         VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
}

// Between an image and its buffer; nothing for a plain buffer. A submission must have room for it.
static void move_texels(GpuWork *work, Storage *storage, uint32_t levels, bool into_image) {
    const ImageLayout *layout = &storage->resource->image;
    VkBufferImageCopy regions[MAX_MIP_LEVELS];
    if (!storage->image)
        return;
    for (uint32_t level = 0; level < levels; level++) {
        Extent extent = extent_of_level(layout->extent, level);
        regions[level] = (VkBufferImageCopy){
            .bufferOffset = layout->level_offsets[level],
            .imageSubresource = {aspect_of(storage->resource->format), level, 0, (uint32_t)extent.layers},
            .imageExtent = {(uint32_t)extent.width, (uint32_t)extent.height, (uint32_t)extent.depth}};
    }
    order_accesses(
        work, (Access[]){buffer_access(work, storage, !into_image), {storage->image_hazard, into_image}}, 2);
    if (into_image)
        vkCmdCopyBufferToImage(work->current->commands, storage->buffer.handle, storage->image,
                               VK_IMAGE_LAYOUT_GENERAL, levels, regions);
    else
        vkCmdCopyImageToBuffer(work->current->commands, storage->image, VK_IMAGE_LAYOUT_GENERAL,
                               storage->buffer.handle, levels, regions);
}

static void finish_write(GpuWork *work, Storage *storage) {
    if (!storage->image)
        return;
    reserve_command(work, 0);
    move_texels(work, storage, storage->resource->image.mips, true);
}

// An addressed buffer is reached without being named, so any work may be using it.
static bool is_in_use(const GpuWork *work, const Storage *storage) {
    return (storage->resource->addressed ? work->last_serial : storage->last_submission) >
           work->finished_serial;
}

// The storage's own memory, once it is safe to write; null if the write should be queued instead.
static uint8_t *direct_memory(GpuWork *work, const Storage *storage) {
    if (!storage->buffer.mapped || (is_in_use(work, storage) && storage->buffer.size <= SMALL_WRITE))
        return NULL;
    if (is_in_use(work, storage))
        vulkan_finish(work);
    return storage->buffer.mapped;
}

static void zero_piece(void *memory, uint64_t first, uint64_t size) {
    memset((uint8_t *)memory + first, 0, size);
}

static void zero_memory(uint8_t *memory, uint64_t size) {
    parallel_for(size, 4 * MIB, zero_piece, memory);
}

void vulkan_zero(void *handle, uint32_t resource) {
    GpuWork *work = handle;
    Storage *storage = work->storage_of[resource];
    // A CPU device would do the same as the host, on one thread.
    uint8_t *memory = work->gpu->info.type == DEVICE_CPU ? direct_memory(work, storage) : NULL;
    if (memory) {
        zero_memory(memory, storage->buffer.size);
    } else {
        VkCommandBuffer commands = reserve_command(work, 0);
        order_buffer(work, storage, true);
        vkCmdFillBuffer(commands, storage->buffer.handle, 0, VK_WHOLE_SIZE, 0);
    }
    finish_write(work, storage);
}

// The buffer's last bytes, past the resource, are zeroed too: robust access may show them to a shader.
static void upload(GpuWork *work, Storage *storage, Blob bytes) {
    uint64_t total = MIN(round_up(bytes.size, 16), storage->buffer.size);
    for (uint64_t done = 0; done < total; done += STAGING_SIZE) {
        uint64_t size = MIN(STAGING_SIZE, total - done);
        uint64_t given = MIN(size, bytes.size - done);
        uint64_t offset = reserve_staging(work, size);
        const Submission *submission = work->current;
        blob_copy(blob_slice(bytes, done, given), submission->staging.mapped + offset);
        memset(submission->staging.mapped + offset + given, 0, size - given);
        if (done == 0)
            order_buffer(work, storage, true);
        storage->last_submission = submission->serial;
        vkCmdCopyBuffer(submission->commands, submission->staging.handle, storage->buffer.handle, 1,
                        &(VkBufferCopy){offset, done, size});
    }
    hazard_add(&work->hazards, storage->buffer_hazard, true);
}

void vulkan_write(void *handle, uint32_t resource, Blob bytes) {
    GpuWork *work = handle;
    Storage *storage = work->storage_of[resource];
    uint8_t *memory = direct_memory(work, storage);
    if (memory) {
        blob_copy(bytes, memory);
        memset(memory + bytes.size, 0, storage->buffer.size - bytes.size);
    } else {
        upload(work, storage, bytes);
    }
    finish_write(work, storage);
}

void vulkan_write_with(void *handle, Arena *scratch, uint32_t resource, StoreBytes *store, void *context) {
    GpuWork *work = handle;
    Storage *storage = work->storage_of[resource];
    uint64_t size = work->workload->resources.items[resource].bytes;
    uint8_t *memory = direct_memory(work, storage);
    if (memory)
        zero_memory(memory, storage->buffer.size);
    uint8_t *bytes = memory ? memory : arena_alloc(scratch, size);
    store(context, bytes);
    if (!memory)
        upload(work, storage, (Blob){.data = bytes, .size = size});
    finish_write(work, storage);
}

void vulkan_copy(void *handle, uint32_t command) {
    GpuWork *work = handle;
    const DeviceCommand *step = &work->workload->commands.items[command];
    Storage *from = work->storage_of[step->source];
    Storage *to = work->storage_of[step->target];
    uint32_t levels = step->levels;
    uint64_t size = step->bytes;
    VkCommandBuffer commands = reserve_command(work, step_estimate(work, step, (double)size));
    step_begin(work, step, (double)size);
    move_texels(work, from, levels, false);
    order_accesses(work, (Access[]){buffer_access(work, from, false), buffer_access(work, to, true)}, 2);
    vkCmdCopyBuffer(commands, from->buffer.handle, to->buffer.handle, 1, &(VkBufferCopy){0, 0, size});
    move_texels(work, to, levels, true);
    step_end(work);
}

// Gives the storage's memory if the host can read it, with all work done.
static const uint8_t *begin_read(GpuWork *work, Storage *storage, uint64_t size) {
    if (storage->image) {
        uint32_t levels = 1;
        while (storage->resource->image.level_offsets[levels] < size)
            levels++;
        reserve_command(work, 0);
        move_texels(work, storage, levels, false);
    }
    if (storage->buffer.mapped)
        vulkan_finish(work);
    return storage->buffer.mapped;
}

static void download(GpuWork *work, Storage *storage, uint64_t total, TakeBytes *take, void *context) {
    Blob arriving = {0};
    for (uint64_t done = 0; done < total; done += STAGING_SIZE) {
        uint64_t size = MIN(STAGING_SIZE, total - done);
        uint64_t offset = reserve_staging(work, size);
        const Submission *submission = work->current;
        order_buffer(work, storage, false);
        vkCmdCopyBuffer(submission->commands, storage->buffer.handle, submission->staging.handle, 1,
                        &(VkBufferCopy){done, offset, size});
        // Submitting one submission waits for the one before, which holds the piece before.
        submit_current(work);
        if (arriving.size)
            take(context, arriving.data, arriving.size);
        arriving = (Blob){.data = submission->staging.mapped + offset, .size = size};
    }
    vulkan_finish(work);
    take(context, arriving.data, arriving.size);
}

void vulkan_read(void *handle, uint32_t resource, uint64_t size, TakeBytes *take, void *context) {
    GpuWork *work = handle;
    Storage *storage = work->storage_of[resource];
    const uint8_t *memory = begin_read(work, storage, size);
    if (memory)
        take(context, memory, size);
    else
        download(work, storage, size, take, context);
}

// Where a step can fail after the fact, results are not held back, or those before it would be lost with it.
bool vulkan_read_later(void *handle, uint32_t resource, uint64_t size, uint8_t *into) {
    GpuWork *work = handle;
    Storage *storage = work->storage_of[resource];
    if (size > SMALL_READ || work->may_fail_late)
        return false;
    if (work->current->read_count == MOST_LATER_READS)
        submit_current(work);
    uint64_t offset = reserve_staging(work, size);
    Submission *submission = work->current;
    move_texels(work, storage, 1, false);
    order_buffer(work, storage, false);
    vkCmdCopyBuffer(submission->commands, storage->buffer.handle, submission->staging.handle, 1,
                    &(VkBufferCopy){0, offset, size});
    submission->reads[submission->read_count++] = (LaterRead){into, offset, size};
    work->reads_pending++;
    return true;
}

const uint8_t *vulkan_view(void *handle, uint32_t resource) {
    GpuWork *work = handle;
    Storage *storage = work->storage_of[resource];
    return storage->buffer.mapped ? begin_read(work, storage, 1) : NULL;
}
