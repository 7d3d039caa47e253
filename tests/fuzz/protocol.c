// What a resident reads from a command, and a command from a resident. The back end here only follows every
// index and pointer that it is given, as a real one would.
#include "../../src/resident/protocol.h"
#include "fuzz.h"

static void touch(const void *data, size_t size) {
    (void)hash_bytes(data, size);
}

static void touch_text(const char *text) {
    touch(text, strlen(text));
}

static void touch_resource(const Workload *workload, uint32_t index) {
    require(index < workload->resources.count);
    const DeviceResource *resource = &workload->resources.items[index];
    touch_text(resource->name);
    touch_text(resource->format ? resource->format->name : "");
    require(resource->image.mips <= MAX_MIP_LEVELS);
}

static void zero(void *work, uint32_t resource) {
    touch_resource(*(const Workload **)work, resource);
}

static void write_bytes(void *work, uint32_t resource, Blob bytes) {
    zero(work, resource);
    touch(bytes.data, bytes.size);
}

static void dispatch(void *work, uint32_t index, const Launch *launch) {
    const Workload *workload = *(const Workload **)work;
    const DeviceCommand *command = &workload->commands.items[index];
    const DeviceKernel *kernel = &workload->kernels.items[command->kernel];
    touch_text(command->title);
    touch_text(kernel->entry);
    touch(kernel->code, kernel->words * sizeof *kernel->code);
    touch(kernel->constants.items, kernel->constants.count * sizeof(SpecValue));
    touch(launch->push, kernel->push_bytes);
    if (command->indirect != NO_RESOURCE)
        touch_resource(workload, command->indirect);
    EACH (descriptor, command->descriptors) {
        require(descriptor->set < kernel->sets);
        if (descriptor->kind != DESCRIPTOR_SAMPLER)
            touch_resource(workload, descriptor->resource);
    }
}

static void copy(void *work, uint32_t index) {
    const Workload *workload = *(const Workload **)work;
    touch_resource(workload, workload->commands.items[index].source);
    touch_resource(workload, workload->commands.items[index].target);
}

static void swap(void *work, uint32_t a, uint32_t b) {
    zero(work, a);
    zero(work, b);
}

static void read_bytes(void *work, uint32_t resource, uint64_t size, TakeBytes *take, void *context) {
    (void)size;
    zero(work, resource);
    take(context, NULL, 0);
}

static void adopt(void *work, const Workload *workload, uint64_t *addresses) {
    touch(addresses, workload->resources.count * sizeof *addresses);
    *(const Workload **)work = workload;
}

static void finish(void *work) {
    (void)work;
}

static int no_file(void *context) {
    (void)context;
    return -1;
}

static void take(void *context, const uint8_t *bytes, size_t size) {
    (void)context;
    touch(bytes, size);
}

static const Backend follower = {.adopt = adopt,
                                 .zero = zero,
                                 .write = write_bytes,
                                 .dispatch = dispatch,
                                 .copy = copy,
                                 .swap = swap,
                                 .read = read_bytes,
                                 .finish = finish};

// Random bytes would hardly ever be a workload, so the input overwrites parts of a good conversation: its
// first byte picks which, and then each two bytes give a place and a third the new value.
static void add_job(Text *out) {
    DeviceResource resources[] = {{.name = "a", .bytes = 16},
                                  {.name = "b", .bytes = 16, .format = texel_formats}};
    DeviceKernel kernel = {.name = "k",
                           .entry = "main",
                           .code = (uint32_t[]){1, 2},
                           .words = 2,
                           .constants = {&(SpecValue){0}, 1, 1},
                           .slots = {&(Slot){0}, 1, 1},
                           .sets = 1,
                           .push_bytes = 4};
    DeviceCommand commands[] = {
        {.action = DEVICE_DISPATCH, .title = "d", .descriptors = {&(DeviceDescriptor){0}, 1, 1}},
        {.action = DEVICE_COPY, .title = "c", .indirect = NO_RESOURCE, .target = 1}};
    Workload workload = {
        .resources = {resources, 2, 2}, .kernels = {&kernel, 1, 1}, .commands = {commands, 2, 2}};
    for (FrameKind kind = CALL_BEGIN; kind <= CALL_FINISH; kind++) {
        size_t start = frame_begin(out, kind == CALL_WRITE_FILE ? CALL_ZERO : kind);
        if (kind <= CALL_ADOPT)
            pack_workload(out, &workload);
        else
            text_append(out, &(Call){.subject = kind == CALL_COPY}, sizeof(Call));
        text_append(out, "push", kind == CALL_DISPATCH || kind == CALL_WRITE ? 4 : 0);
        frame_end(out, start);
    }
}

static void serve(Arena *arena, Blob calls) {
    Frame frame;
    if (!frame_take(&calls, &frame))
        return;
    const Workload *workload = unpack_workload(arena, frame.payload);
    Callee callee = {arena, &follower, (void *)&workload, workload, workload, no_file, take, NULL};
    while (frame_take(&calls, &frame))
        perform_call(&callee, frame);
}

static void learn(Arena *arena, Blob description) {
    DeviceInfo device = unpack_device(arena, &description);
    touch_text(device.name);
    touch_text(device_type_names[device.type]);
    touch(device.format_uses, device.format_uses ? texel_format_count * sizeof *device.format_uses : 0);
    EACH (limit, device.limits)
        require(device_property(&device, limit->name) && limit->count <= COUNT_OF(limit->values));
}

static void add_description(Text *out) {
    Property limit = {.name = "limit", .count = 1};
    pack_device(out, &(DeviceInfo){
                         .name = "d", .limits = {&limit, 1, 1}, .extensions = {(const char *[]){"e"}, 1, 1}});
}

static void add_input(Text *out) {
    pack_compiler_input(out, &(CompilerInput){.source = {.name = "s", .text = "text", .size = 4},
                                              .entry = "main",
                                              .defines = {&(Define){"N", "1"}, 1, 1}});
}

static void read_input(Arena *arena, Blob bytes) {
    CompilerInput input = unpack_compiler_input(arena, bytes);
    touch(input.source.text, input.source.size);
    touch_text(input.source.name);
    touch_text(input.entry);
    EACH (define, input.defines) {
        touch_text(define->name);
        touch_text(define->value);
    }
}

static void add_include(Text *out) {
    pack_include(out, &(Include){"name", "from", true, 1});
}

static void read_include(Arena *arena, Blob bytes) {
    (void)arena;
    Include include = unpack_include(bytes);
    touch_text(include.name);
    touch_text(include.from);
}

static void add_output(Text *out) {
    pack_compiler_output(out,
                         &(CompilerOutput){true, "warning", {.data = (const uint8_t *)"code", .size = 4}});
}

static void read_output(Arena *arena, Blob bytes) {
    CompilerOutput output = unpack_compiler_output(arena, bytes);
    touch_text(output.messages);
    touch(output.bytes.data, output.bytes.size);
}

static const struct {
    void (*add)(Text *out);
    void (*read)(Arena *arena, Blob bytes);
} messages[] = {{add_description, learn},
                {add_job, serve},
                {add_input, read_input},
                {add_include, read_include},
                {add_output, read_output}};

void fuzz(Arena *arena, Blob input) {
    if (input.size == 0)
        return;
    Text *text = text_new(arena);
    size_t kind = input.data[0] % COUNT_OF(messages);
    messages[kind].add(text);
    for (size_t at = 1; at + 3 <= input.size; at += 3)
        text->data[(size_t)(input.data[at] << 8 | input.data[at + 1]) % text->size] =
            (char)input.data[at + 2];
    messages[kind].read(arena, (Blob){.data = arena_copy(arena, text->data, text->size), .size = text->size});
}
