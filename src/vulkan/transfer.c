// Moving bytes: directly where the host shares the device's memory, else through staging buffers.
#include "internal.h"

// Up to this size, queueing a write behind running work beats waiting for that work.
#define SMALL_WRITE (256 * KIB)

static Access buffer_access(Work *work, Storage *storage, bool writes) {
    storage->last_batch = work->current->serial;
    return (Access){storage->buffer_hazard, writes};
}

static void order_buffer(Work *work, Storage *storage, bool writes) {
    Access access = buffer_access(work, storage, writes);
    order_accesses(work, &access, 1);
}

void initialise_image(Work *work, const Storage *storage) {
    VkImageMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                    .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                    .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                                    .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                    .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                    .image = storage->image,
                                    .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0,
                                                         VK_REMAINING_MIP_LEVELS, 0,
                                                         VK_REMAINING_ARRAY_LAYERS}};
    vkCmdPipelineBarrier(batch_reserve(work, 0), VK_PIPELINE_STAGE_TRANSFER_BIT,
                         VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
}

// Between an image and its buffer; nothing for a plain buffer. A batch must have room for it.
static void move_texels(Work *work, Storage *storage, uint32_t levels, bool into_image) {
    const ImageLayout *layout = &storage->resource->image;
    VkBufferImageCopy regions[MAX_MIP_LEVELS];
    if (!storage->image)
        return;
    for (uint32_t level = 0; level < levels; level++) {
        Extent extent = extent_of_level(layout->extent, level);
        regions[level] = (VkBufferImageCopy){
            .bufferOffset = layout->level_offsets[level],
            .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, (uint32_t)extent.layers},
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

static void finish_write(Work *work, Storage *storage) {
    if (!storage->image)
        return;
    batch_reserve(work, 0);
    move_texels(work, storage, storage->resource->image.mips, true);
}

// An addressed buffer is reached without being named, so any work may be using it.
static bool is_in_use(const Work *work, const Storage *storage) {
    return (storage->resource->addressed ? work->last_serial : storage->last_batch) > work->finished_serial;
}

// The storage's own memory, once it is safe to write; null if the write should be queued instead.
static uint8_t *direct_memory(Work *work, const Storage *storage) {
    if (!storage->buffer.mapped || (is_in_use(work, storage) && storage->buffer.size <= SMALL_WRITE))
        return NULL;
    if (is_in_use(work, storage))
        work_finish(work);
    return storage->buffer.mapped;
}

static void zero_piece(void *memory, uint64_t first, uint64_t size) {
    memset((uint8_t *)memory + first, 0, size);
}

static void zero_memory(uint8_t *memory, uint64_t size) {
    parallel_for(size, 4 * MIB, zero_piece, memory);
}

void work_zero(Work *work, const Resource *resource) {
    Storage *storage = storage_for(work, resource);
    // A CPU device would do the same as the host, on one thread.
    uint8_t *memory = work->gpu->info.type == DEVICE_CPU ? direct_memory(work, storage) : NULL;
    if (memory) {
        zero_memory(memory, storage->buffer.size);
    } else {
        VkCommandBuffer commands = batch_reserve(work, 0);
        order_buffer(work, storage, true);
        vkCmdFillBuffer(commands, storage->buffer.handle, 0, VK_WHOLE_SIZE, 0);
    }
    finish_write(work, storage);
}

// The buffer's last bytes, past the resource, are zeroed too: robust access may show them to a shader.
static void upload(Work *work, Storage *storage, Blob bytes) {
    uint64_t total = MIN(round_up(bytes.size, 16), storage->buffer.size);
    for (uint64_t done = 0; done < total; done += STAGING_SIZE) {
        uint64_t size = MIN(STAGING_SIZE, total - done);
        uint64_t given = MIN(size, bytes.size - done);
        uint64_t offset = batch_stage(work, size);
        const Batch *batch = work->current;
        blob_copy(blob_slice(bytes, done, given), batch->staging.mapped + offset);
        memset(batch->staging.mapped + offset + given, 0, size - given);
        if (done == 0)
            order_buffer(work, storage, true);
        storage->last_batch = batch->serial;
        vkCmdCopyBuffer(batch->commands, batch->staging.handle, storage->buffer.handle, 1,
                        &(VkBufferCopy){offset, done, size});
    }
    hazard_note(&work->hazards, storage->buffer_hazard, true);
}

void work_write(Work *work, const Resource *resource, Blob bytes) {
    Storage *storage = storage_for(work, resource);
    uint8_t *memory = direct_memory(work, storage);
    if (memory) {
        blob_copy(bytes, memory);
        memset(memory + bytes.size, 0, storage->buffer.size - bytes.size);
    } else {
        upload(work, storage, bytes);
    }
    finish_write(work, storage);
}

void work_write_with(Work *work, Arena *scratch, const Resource *resource, void (*store)(void *, uint8_t *),
                     void *context) {
    Storage *storage = storage_for(work, resource);
    uint64_t size = resource_total_bytes(resource);
    uint8_t *memory = direct_memory(work, storage);
    if (memory)
        zero_memory(memory, storage->buffer.size);
    uint8_t *bytes = memory ? memory : arena_alloc(scratch, size);
    store(context, bytes);
    if (!memory)
        upload(work, storage, (Blob){.data = bytes, .size = size});
    finish_write(work, storage);
}

void work_copy(Work *work, const Step *step) {
    Storage *from = storage_for(work, step->source);
    Storage *to = storage_for(work, step->target);
    const ImageLayout *source = &step->source->image;
    const ImageLayout *target = &step->target->image;
    bool all_levels = from->image && to->image && source->mips == target->mips &&
                      memcmp(&source->extent, &target->extent, sizeof(Extent)) == 0;
    uint32_t levels = all_levels ? source->mips : 1;
    uint64_t size = all_levels ? resource_total_bytes(step->source) : step->source->layout.bytes;
    VkCommandBuffer commands = batch_reserve(work, step_estimate(work, step, (double)size));
    step_begin(work, step, (double)size);
    move_texels(work, from, levels, false);
    order_accesses(work, (Access[]){buffer_access(work, from, false), buffer_access(work, to, true)}, 2);
    vkCmdCopyBuffer(commands, from->buffer.handle, to->buffer.handle, 1, &(VkBufferCopy){0, 0, size});
    move_texels(work, to, levels, true);
    step_end(work);
}

// Gives the storage's memory if the host can read it, with all work done.
static const uint8_t *begin_read(Work *work, Storage *storage) {
    if (storage->image) {
        batch_reserve(work, 0);
        move_texels(work, storage, 1, false);
    }
    if (storage->buffer.mapped)
        work_finish(work);
    return storage->buffer.mapped;
}

static void download(Work *work, Storage *storage, uint64_t total,
                     void (*take)(void *, const uint8_t *, size_t), void *context) {
    Blob arriving = {0};
    for (uint64_t done = 0; done < total; done += STAGING_SIZE) {
        uint64_t size = MIN(STAGING_SIZE, total - done);
        uint64_t offset = batch_stage(work, size);
        const Batch *batch = work->current;
        order_buffer(work, storage, false);
        vkCmdCopyBuffer(batch->commands, storage->buffer.handle, batch->staging.handle, 1,
                        &(VkBufferCopy){done, offset, size});
        // Submitting one batch waits for the one before, which holds the piece before.
        batch_submit(work);
        if (arriving.size)
            take(context, arriving.data, arriving.size);
        arriving = (Blob){.data = batch->staging.mapped + offset, .size = size};
    }
    work_finish(work);
    take(context, arriving.data, arriving.size);
}

void work_read_pieces(Work *work, const Resource *resource, uint64_t size,
                      void (*take)(void *, const uint8_t *, size_t), void *context) {
    Storage *storage = storage_for(work, resource);
    const uint8_t *memory = begin_read(work, storage);
    if (memory)
        take(context, memory, size);
    else
        download(work, storage, size, take, context);
}

static void copy_onward(void *cursor, const uint8_t *bytes, size_t size) {
    uint8_t **into = cursor;
    blob_copy((Blob){.data = bytes, .size = size}, *into);
    *into += size;
}

void work_read_into(Work *work, const Resource *resource, uint8_t *bytes) {
    work_read_pieces(work, resource, resource->layout.bytes, copy_onward, (void *)&bytes);
}

const uint8_t *work_read(Work *work, Arena *scratch, const Resource *resource) {
    Storage *storage = storage_for(work, resource);
    if (storage->buffer.mapped)
        return begin_read(work, storage);
    uint8_t *bytes = arena_alloc(scratch, resource->layout.bytes);
    work_read_into(work, resource, bytes);
    return bytes;
}
