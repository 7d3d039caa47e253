// From a job's frames to a back end's functions.
#include "protocol.h"

#include <sys/mman.h>

// Buffers keep the size that they had in the first workload, and `size` must fit in it.
static uint32_t resource_of(const Callee *callee, uint32_t index, uint64_t size) {
    if (index >= callee->first->resources.count || size > callee->first->resources.items[index].bytes)
        fail_protocol();
    return index;
}

static const DeviceCommand *command_of(const Callee *callee, uint32_t index, DeviceAction action) {
    if (index >= callee->current->commands.count || callee->current->commands.items[index].action != action)
        fail_protocol();
    return &callee->current->commands.items[index];
}

static void adopt(Callee *callee, Blob payload) {
    const Workload *workload = unpack_workload(callee->arena, payload);
    if (workload->resources.count != callee->first->resources.count)
        fail_protocol();
    callee->current = workload;
    callee->backend->adopt(callee->work, workload,
                           NEW_ARRAY(callee->arena, uint64_t, workload->resources.count));
}

static void dispatch(const Callee *callee, const Call *call, Blob push) {
    const DeviceCommand *command = command_of(callee, call->subject, DEVICE_DISPATCH);
    if (push.size != callee->current->kernels.items[command->kernel].push_bytes)
        fail_protocol();
    Launch launch = {{call->numbers[0], call->numbers[1], call->numbers[2]}, push.data};
    callee->backend->dispatch(callee->work, call->subject, &launch);
}

typedef struct {
    const Callee *callee;
    const Call *call;
} FileWrite;

static void unmap(void *mapping) {
    munmap((void *)((Blob *)mapping)->data, ((Blob *)mapping)->size);
}

static void write_file(Arena *scratch, void *context) {
    const Callee *callee = ((FileWrite *)context)->callee;
    const Call *call = ((FileWrite *)context)->call;
    uint64_t size = call->numbers[0];
    uint32_t resource = resource_of(callee, call->subject, size);
    Blob file = {.size = saturating_add(call->numbers[1], size), .fd = callee->next_file(callee->context)};
    file.data = mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, file.fd, 0);
    if (file.data == MAP_FAILED)
        fail_protocol();
    arena_defer(scratch, unmap, arena_copy(scratch, &file, sizeof file));
    callee->backend->write(callee->work, resource, blob_slice(file, call->numbers[1], size));
}

void perform_call(Callee *callee, Frame frame) {
    const Backend *backend = callee->backend;
    if (frame.kind == CALL_ADOPT) {
        adopt(callee, frame.payload);
        return;
    }
    Call call;
    Blob rest = frame.payload;
    UNPACK(&rest, call);
    switch (frame.kind) {
    case CALL_ZERO: backend->zero(callee->work, resource_of(callee, call.subject, 0)); break;
    case CALL_WRITE: backend->write(callee->work, resource_of(callee, call.subject, rest.size), rest); break;
    case CALL_WRITE_FILE: with_scratch(write_file, &(FileWrite){callee, &call}); break;
    case CALL_DISPATCH: dispatch(callee, &call, rest); break;
    case CALL_COPY:
        command_of(callee, call.subject, DEVICE_COPY);
        backend->copy(callee->work, call.subject);
        break;
    case CALL_SWAP:
        backend->swap(callee->work, resource_of(callee, call.subject, 0), resource_of(callee, call.other, 0));
        break;
    case CALL_READ:
        if (callee->take)
            backend->read(callee->work, resource_of(callee, call.subject, call.numbers[0]), call.numbers[0],
                          callee->take, callee->context);
        break;
    case CALL_FINISH: backend->finish(callee->work); break;
    default: fail_protocol();
    }
}
