#include "work.h"
#include "vkrun/timing.h"

struct Work {
    const Backend *backend;
    void *handle;
    Arena *arena;
    const Plan *first, *plan; // the plan that the memory was made for, and the current one
    uint64_t *addresses;
    ReportStepTime *report;
    void *report_context;
};

static uint32_t index_of(const Resource *resource) {
    return (uint32_t)resource->index;
}

static void take_plan(Work *work, Plan *plan) {
    work->plan = plan;
    EACH (resource, plan->resources)
        (*resource)->address = work->addresses[(*resource)->index];
}

Work *work_begin(Arena *arena, const Device *device, Plan *plan) {
    Work *work = NEW(arena, Work);
    *work = (Work){.backend = device->backend,
                   .arena = arena,
                   .first = plan,
                   .addresses = NEW_ARRAY(arena, uint64_t, plan->resources.count)};
    work->handle = work->backend->begin(arena, device->handle, workload_of(arena, plan), work->addresses);
    take_plan(work, plan);
    return work;
}

void work_adopt(Work *work, Plan *plan) {
    work_finish(work);
    if (plan->resources.count != work->first->resources.count)
        refuse(NOWHERE, "the short last record changes which descriptors the shaders use");
    EACH (item, plan->resources) {
        const Layout *now = &(*item)->layout;
        uint64_t before = work->first->resources.items[(*item)->index]->layout.bytes;
        if (now->bytes > before || (now->is_image && now->bytes != before))
            refuse((*item)->span, "for the short last record \"%s\" would %s", now->name,
                   now->is_image ? "change its size, which an image cannot" : "have to grow");
    }
    work->backend->adopt(work->handle, workload_of(work->arena, plan), work->addresses);
    take_plan(work, plan);
}

void work_zero(Work *work, const Resource *resource) {
    work->backend->zero(work->handle, index_of(resource));
}

void work_write(Work *work, const Resource *resource, Blob bytes) {
    work->backend->write(work->handle, index_of(resource), bytes);
}

void work_write_with(Work *work, Arena *scratch, const Resource *resource, StoreBytes *store, void *context) {
    work->backend->write_with(work->handle, scratch, index_of(resource), store, context);
}

void work_copy(Work *work, const Step *step) {
    work->backend->copy(work->handle, (uint32_t)step->index);
}

void work_swap(Work *work, const Resource *a, const Resource *b) {
    work->backend->swap(work->handle, index_of(a), index_of(b));
}

void work_undo_swaps(Work *work) {
    work->backend->undo_swaps(work->handle);
}

void work_dispatch(Work *work, const Step *step, const Launch *launch) {
    work->backend->dispatch(work->handle, (uint32_t)step->index, launch);
}

typedef struct {
    uint64_t skipped; // still to be passed over
    TakeBytes *take;
    void *context;
} PartReader;

static void take_part(void *context, const uint8_t *bytes, size_t size) {
    PartReader *reader = context;
    size_t skipped = MIN(reader->skipped, size);
    reader->skipped -= skipped;
    if (skipped < size)
        reader->take(reader->context, bytes + skipped, size - skipped);
}

void work_read_pieces(Work *work, const Resource *resource, uint64_t size, TakeBytes *take, void *context) {
    work->backend->read(work->handle, index_of(resource), resource->part_offset + size, take_part,
                        &(PartReader){resource->part_offset, take, context});
}

static void copy_onward(void *cursor, const uint8_t *bytes, size_t size) {
    uint8_t **into = cursor;
    blob_copy((Blob){.data = bytes, .size = size}, *into);
    *into += size;
}

void work_read_into(Work *work, const Resource *resource, uint8_t *bytes) {
    work_read_pieces(work, resource, resource->layout.bytes, copy_onward, (void *)&bytes);
}

bool work_read_soon(Work *work, const Resource *resource, uint8_t *bytes) {
    const Backend *backend = work->backend;
    if (backend->read_later &&
        backend->read_later(work->handle, index_of(resource), resource->layout.bytes, bytes))
        return true;
    work_read_into(work, resource, bytes);
    return false;
}

const uint8_t *work_read(Work *work, Arena *scratch, const Resource *resource) {
    const uint8_t *in_place =
        resource->is_part ? NULL : work->backend->view(work->handle, index_of(resource));
    if (in_place)
        return in_place;
    uint8_t *bytes = arena_alloc(scratch, resource->layout.bytes);
    work_read_into(work, resource, bytes);
    return bytes;
}

void work_finish(Work *work) {
    work->backend->finish(work->handle);
    progress_clear();
}

bool work_is_simulated(const Work *work) {
    return work->backend->inspection != NULL;
}

void work_collect(Work *work, Arena *arena, Findings *findings, Coverage *coverage) {
    work->backend->inspection->collect(work->handle, arena, findings, coverage);
}

bool work_is_unwritten(Work *work, const Resource *resource, uint64_t offset, uint64_t size) {
    return work->backend->inspection->is_unwritten(work->handle, index_of(resource), offset, size);
}

void work_report_unwritten(Work *work, Span span, const char *headline, const char *detail) {
    work->backend->inspection->report_unwritten(work->handle, span, headline, detail);
}

bool work_find_writer(Work *work, Arena *arena, const Resource *resource, uint64_t offset, Writer *writer) {
    return work->backend->inspection->find_writer(work->handle, arena, index_of(resource), offset, writer);
}

static void report_step(void *context, uint32_t command, uint64_t start_ns, uint64_t end_ns) {
    const Work *work = context;
    work->report(work->report_context, work->plan->all_steps.items[command], start_ns, end_ns);
}

void work_time_steps(Work *work, ReportStepTime *report, void *context) {
    work->report = report;
    work->report_context = context;
    work->backend->time_commands(work->handle, report_step, work);
}

Statistics work_statistics(Work *work, Arena *arena, const Kernel *kernel) {
    return work->backend->statistics ? work->backend->statistics(work->handle, arena, (uint32_t)kernel->index)
                                     : (Statistics){0};
}
