// Frames, and the plain data in them.
#include "protocol.h"

void fail_protocol(void) {
    fail(STATUS_RUN, NOWHERE, "a message between vkrun and its resident is damaged");
}

static void require(bool holds) {
    if (!holds)
        fail_protocol();
}

size_t frame_begin(Text *out, FrameKind kind) {
    FrameHeader header = {kind, 0};
    PACK(out, header);
    return out->size;
}

void frame_end(Text *out, size_t start) {
    require(out->size - start <= UINT32_MAX);
    uint32_t size = (uint32_t)(out->size - start);
    memcpy(out->data + start - sizeof size, &size, sizeof size);
}

void frame_add(Text *out, FrameKind kind, const void *payload, size_t size) {
    size_t start = frame_begin(out, kind);
    text_append(out, payload, size);
    frame_end(out, start);
}

bool frame_take(Blob *in, Frame *frame) {
    FrameHeader header;
    if (in->size < sizeof header)
        return false;
    memcpy(&header, in->data, sizeof header);
    if (in->size - sizeof header < header.size)
        return false;
    *frame = (Frame){header.kind, blob_slice(*in, sizeof header, header.size)};
    *in = blob_slice(*in, sizeof header + header.size, in->size - sizeof header - header.size);
    return true;
}

// The items of a list go as they are. What they point to follows them, and the pointers are set anew.
#define PACK_LIST(out, list) pack_bytes(out, (list).items, (list).count * sizeof(__typeof__(*(list).items)))
#define UNPACK_LIST(arena, in, list)                                                                         \
    ((list).items = unpack_items(arena, in, sizeof(__typeof__(*(list).items)), &(list).count),               \
     (list).capacity = (list).count)

static void *unpack_items(Arena *arena, Blob *in, size_t item_size, size_t *count) {
    Blob bytes = unpack_bytes(in);
    require(bytes.size % item_size == 0);
    *count = bytes.size / item_size;
    return arena_copy(arena, bytes.data, bytes.size);
}

// A frame lasts only until its channel next receives.
static Blob lasting_copy(Arena *arena, Blob bytes) {
    return (Blob){.data = arena_copy(arena, bytes.data, bytes.size), .size = bytes.size};
}

static const char *unpack_text(Blob *in) {
    const char *text = unpack_string(in);
    return text ? text : "";
}

static void pack_strings(Text *out, const Strings *strings) {
    PACK(out, strings->count);
    EACH (string, *strings)
        pack_string(out, *string);
}

static Strings unpack_strings(Arena *arena, Blob *in) {
    Strings strings = {0};
    size_t count = 0;
    UNPACK(in, count);
    while (strings.count < count) {
        const char *text = unpack_text(in);
        *APPEND(arena, strings) = text;
    }
    return strings;
}

void pack_workload(Text *out, const Workload *workload) {
    PACK(out, *workload);
    pack_strings(out, &workload->extensions);
    PACK_LIST(out, workload->resources);
    EACH (resource, workload->resources) {
        size_t format = resource->format ? (size_t)(resource->format - texel_formats) : texel_format_count;
        PACK(out, format);
        pack_string(out, resource->name);
    }
    PACK_LIST(out, workload->kernels);
    EACH (kernel, workload->kernels) {
        pack_string(out, kernel->name);
        pack_string(out, kernel->entry);
        pack_bytes(out, kernel->code, kernel->words * sizeof *kernel->code);
        PACK_LIST(out, kernel->constants);
        PACK_LIST(out, kernel->slots);
    }
    PACK_LIST(out, workload->commands);
    EACH (command, workload->commands) {
        pack_string(out, command->title);
        PACK_LIST(out, command->descriptors);
    }
}

static void unpack_resource(Blob *in, DeviceResource *resource) {
    size_t format = 0;
    UNPACK(in, format);
    require(format <= texel_format_count && resource->image.mips <= MAX_MIP_LEVELS &&
            (unsigned)resource->image.shape.dim <= DIM_CUBE);
    resource->format = format < texel_format_count ? &texel_formats[format] : NULL;
    resource->name = unpack_text(in);
}

static void unpack_kernel(Arena *arena, Blob *in, DeviceKernel *kernel) {
    kernel->name = unpack_text(in);
    kernel->entry = unpack_text(in);
    kernel->code = unpack_items(arena, in, sizeof *kernel->code, &kernel->words);
    UNPACK_LIST(arena, in, kernel->constants);
    UNPACK_LIST(arena, in, kernel->slots);
    EACH (slot, kernel->slots)
        require(slot->kind < DESCRIPTOR_KINDS && slot->set < kernel->sets);
}

static void unpack_command(Arena *arena, Blob *in, const Workload *workload, DeviceCommand *command) {
    size_t resources = workload->resources.count;
    command->title = unpack_text(in);
    UNPACK_LIST(arena, in, command->descriptors);
    require(command->indirect == NO_RESOURCE || command->indirect < resources);
    if (command->action == DEVICE_COPY)
        require(command->source < resources && command->target < resources &&
                command->levels <= MAX_MIP_LEVELS);
    if (command->action != DEVICE_DISPATCH)
        return;
    require(command->kernel < workload->kernels.count);
    EACH (descriptor, command->descriptors)
        require((unsigned)descriptor->kind < DESCRIPTOR_KINDS &&
                (unsigned)descriptor->shape.dim <= DIM_CUBE &&
                descriptor->set < workload->kernels.items[command->kernel].sets &&
                (descriptor->resource < resources ||
                 (descriptor->resource == NO_RESOURCE && descriptor->kind == DESCRIPTOR_SAMPLER)));
}

const Workload *unpack_workload(Arena *arena, Blob in) {
    in = lasting_copy(arena, in);
    Workload *workload = NEW(arena, Workload);
    size_t places = 0;
    UNPACK(&in, *workload);
    workload->extensions = unpack_strings(arena, &in);
    UNPACK_LIST(arena, &in, workload->resources);
    EACH (resource, workload->resources) {
        unpack_resource(&in, resource);
        resource->span = (Span){NULL, ++places};
    }
    UNPACK_LIST(arena, &in, workload->kernels);
    EACH (kernel, workload->kernels)
        unpack_kernel(arena, &in, kernel);
    UNPACK_LIST(arena, &in, workload->commands);
    EACH (command, workload->commands) {
        unpack_command(arena, &in, workload, command);
        command->span = (Span){NULL, ++places};
    }
    return workload;
}

Span workload_place(const Workload *workload, size_t number) {
    size_t resources = workload->resources.count;
    if (number == 0 || number > resources + workload->commands.count)
        return NOWHERE;
    return number <= resources ? workload->resources.items[number - 1].span
                               : workload->commands.items[number - resources - 1].span;
}

static void pack_properties(Text *out, const Properties *properties) {
    PACK_LIST(out, *properties);
    EACH (property, *properties)
        pack_string(out, property->name);
}

static Properties unpack_properties(Arena *arena, Blob *in) {
    Properties properties = {0};
    UNPACK_LIST(arena, in, properties);
    EACH (property, properties) {
        require(property->count <= COUNT_OF(property->values));
        property->name = unpack_text(in);
    }
    return properties;
}

void pack_device(Text *out, const DeviceInfo *device) {
    PACK(out, *device);
    pack_string(out, device->name);
    pack_string(out, device->uuid);
    pack_string(out, device->driver);
    pack_string(out, device->pci_address);
    PACK_LIST(out, device->heaps);
    PACK_LIST(out, device->queues);
    pack_properties(out, &device->limits);
    pack_properties(out, &device->features);
    pack_strings(out, &device->extensions);
    pack_bytes(out, device->format_uses,
               device->format_uses ? texel_format_count * sizeof *device->format_uses : 0);
}

DeviceInfo unpack_device(Arena *arena, Blob *in) {
    DeviceInfo device;
    UNPACK(in, device);
    device.name = unpack_text(in);
    device.uuid = unpack_text(in);
    device.driver = unpack_text(in);
    device.pci_address = unpack_string(in);
    UNPACK_LIST(arena, in, device.heaps);
    UNPACK_LIST(arena, in, device.queues);
    device.limits = unpack_properties(arena, in);
    device.features = unpack_properties(arena, in);
    device.extensions = unpack_strings(arena, in);
    size_t formats = 0;
    void *uses = unpack_items(arena, in, sizeof *device.format_uses, &formats);
    require((unsigned)device.type <= DEVICE_OTHER && (formats == 0 || formats == texel_format_count));
    device.format_uses = formats ? uses : NULL;
    device.by_name = (Map){0};
    device_index_names(arena, &device);
    return device;
}

void pack_source(Text *out, const SourceText *source) {
    pack_string(out, source->name);
    pack_bytes(out, source->text, source->size);
}

SourceText unpack_source(Arena *arena, Blob *in) {
    const char *name = unpack_string(in);
    Blob text = lasting_copy(arena, unpack_bytes(in));
    return (SourceText){
        .name = name ? arena_strdup(arena, name) : NULL, .text = (const char *)text.data, .size = text.size};
}

void pack_include(Text *out, const Include *include) {
    size_t numbers[] = {include->is_quoted, include->depth};
    PACK(out, numbers);
    pack_string(out, include->name);
    pack_string(out, include->from);
}

Include unpack_include(Blob in) {
    size_t numbers[2];
    UNPACK(&in, numbers);
    const char *name = unpack_text(&in);
    return (Include){name, unpack_text(&in), numbers[0] != 0, numbers[1]};
}

void pack_compiler_input(Text *out, const CompilerInput *input) {
    PACK(out, *input);
    pack_source(out, &input->source);
    pack_string(out, input->entry);
    PACK_LIST(out, input->defines);
    EACH (define, input->defines) {
        pack_string(out, define->name);
        pack_string(out, define->value);
    }
}

CompilerInput unpack_compiler_input(Arena *arena, Blob in) {
    CompilerInput input;
    UNPACK(&in, input);
    input.source = unpack_source(arena, &in);
    require(input.source.name != NULL);
    in = lasting_copy(arena, in);
    input.entry = unpack_text(&in);
    UNPACK_LIST(arena, &in, input.defines);
    EACH (define, input.defines) {
        define->name = unpack_text(&in);
        define->value = unpack_text(&in);
    }
    return input;
}

void pack_compiler_output(Text *out, const CompilerOutput *output) {
    text_char(out, output->succeeded ? 'y' : 'n');
    pack_string(out, output->messages);
    pack_bytes(out, output->bytes.data, output->bytes.size);
}

CompilerOutput unpack_compiler_output(Arena *arena, Blob in) {
    char succeeded = 'n';
    UNPACK(&in, succeeded);
    const char *messages = arena_strdup(arena, unpack_text(&in));
    return (CompilerOutput){succeeded == 'y', messages, lasting_copy(arena, unpack_bytes(&in))};
}
