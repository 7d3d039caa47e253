// The memory behind a program's regions: its own variables, and the resources that a dispatch binds.
#include "machine.h"

// For the shared and local variables of one workgroup.
#define MOST_VARIABLE_BYTES (256 * MIB)

static Memory *new_memory(Machine *machine, uint64_t size, bool can_be_undefined) {
    Memory *memory = NEW(machine->arena, Memory);
    memory->size = size;
    memory->bytes = arena_alloc(machine->arena, size);
    if (can_be_undefined)
        memory->undefined = NEW_ARRAY(machine->arena, Undefined, size / sizeof(Undefined) + 1);
    return memory;
}

static uint64_t bytes_of(const Program *program, const Variable *variable) {
    uint64_t size = round_up(MIN(variable->type->size, MAX_BYTES), sizeof(uint64_t));
    return variable->is_descriptor ? 0 : size * (variable->storage == STORAGE_LOCAL ? program->lanes : 1);
}

// Blocks with an explicit layout share one memory, which is as large as the largest.
static Memory *shared_memory(Machine *machine, const Variable *variable) {
    const Program *program = machine->program;
    if (variable->is_aliased && machine->shared.count)
        return machine->shared.items[0];
    Variable all = program->any_shared;
    uint64_t size = 0;
    for (const Region *region = program->regions.items + 1;
         region < program->regions.items + program->regions.count; region++)
        if (region->variable == variable || (variable->is_aliased && region->variable->is_aliased)) {
            size = MAX(size, bytes_of(program, region->variable));
            all.access_kinds |= region->variable->access_kinds;
            all.write_sizes |= region->variable->write_sizes;
        }
    Memory *memory = *APPEND(machine->arena, machine->shared) = new_memory(machine, size, true);
    watch_memory(machine->sanitizer, machine->arena, memory, all.access_kinds, all.write_sizes);
    return memory;
}

static void place_variable(Machine *machine, Range *range) {
    const Variable *variable = range->region->variable;
    range->size = (uint32_t)variable->type->size;
    if (variable->storage == STORAGE_SHARED) {
        range->memory = shared_memory(machine, variable);
        if (variable->is_zeroed)
            *APPEND(machine->arena, machine->zeroed) = range;
        return;
    }
    range->memory =
        new_memory(machine, bytes_of(machine->program, variable), variable->storage == STORAGE_LOCAL);
    if (variable->storage == STORAGE_LOCAL)
        range->memory->lane_stride = (uint32_t)(range->memory->size / machine->program->lanes);
    if (variable->contents)
        memcpy(range->memory->bytes, variable->contents, range->size);
    if (variable->is_push_constant)
        machine->push = range->memory;
}

Machine *machine_new(Arena *arena, const Program *program, Sanitizer *sanitizer, const Resources *resources,
                     Span span) {
    Machine *machine = NEW(arena, Machine);
    machine->arena = arena;
    machine->program = program;
    machine->sanitizer = sanitizer;
    machine->printed = text_new(arena);
    machine->range_count =
        (uint32_t)(program->regions.count +
                   (program->addressed.access_kinds ? resources->workload->resources.count : 0));
    machine->ranges = NEW_ARRAY(arena, Range, machine->range_count);
    uint64_t bytes = 0;
    for (size_t index = 1; index < program->regions.count; index++) {
        Range *range = &machine->ranges[index];
        range->region = &program->regions.items[index];
        bytes += bytes_of(program, range->region->variable);
        if (bytes > MOST_VARIABLE_BYTES)
            fail(STATUS_DEVICE, span,
                 "the simulator cannot run %s, which has more than %u MiB of arrays in a workgroup",
                 program->name, (unsigned)(MOST_VARIABLE_BYTES / MIB));
        if (!range->region->variable->is_descriptor)
            place_variable(machine, range);
    }
    create_registers(machine);
    create_scheduler(machine);
    return machine;
}

static void bind_resource(Range *range, const Resources *resources, uint32_t index, uint64_t start,
                          uint64_t size) {
    range->resource = &resources->workload->resources.items[index];
    range->memory = resources->memory_of[index];
    range->memory->name = range->resource->name;
    range->memory->access_kinds = range->memory->write_sizes = 0;
    range->start = MIN(start, range->memory->size);
    range->size = (uint32_t)MIN(size, range->memory->size - range->start);
}

static void bind_descriptor(Range *range, const Resources *resources, const DeviceDescriptor *descriptor) {
    range->descriptor = descriptor;
    if (descriptor->resource == NO_RESOURCE)
        return;
    bool is_buffer = descriptor_is_buffer(descriptor->kind);
    bind_resource(range, resources, descriptor->resource, is_buffer ? descriptor->offset : 0,
                  is_buffer ? descriptor->bytes : MOST_RANGE_BYTES);
    if (descriptor_is_block(descriptor->kind))
        return;
    range->format = format_as_bound(range->resource->format, descriptor->kind);
    if (texel_format_is_compressed(range->format))
        fail(STATUS_DEVICE, range->resource->span, "the simulator cannot decode %s, the format of \"%s\"",
             range->format->name, range->resource->name);
    const TexelCodec **codec = &resources->codecs[range->format - texel_formats];
    range->codec = *codec = *codec ? *codec : texel_codec(resources->arena, range->format);
}

// The descriptors of one binding lie together, in the order of their elements.
static void bind_variable(Machine *machine, const Resources *resources, const DeviceCommand *command,
                          const Variable *variable) {
    EACH (descriptor, command->descriptors)
        if (descriptor->set == variable->set && descriptor->binding == variable->binding &&
            descriptor->element < variable->regions)
            bind_descriptor(&machine->ranges[variable->first_region + descriptor->element], resources,
                            descriptor);
}

static void add_accesses(const Program *program, const Range *range) {
    const Variable *variable = range->region ? range->region->variable : &program->addressed;
    const Variable *unknown = range->region ? &program->any_descriptor : variable;
    unsigned kinds = variable->access_kinds |
                     (unknown->access_kinds &
                      (!range->descriptor || range->descriptor->may_write ? ~0U : ~(unsigned)WRITING_KINDS));
    range->memory->access_kinds |= kinds;
    if (kinds & WRITING_KINDS)
        range->memory->write_sizes |= variable->write_sizes | unknown->write_sizes | (unsigned)range->start |
                                      (range->codec ? range->format->size : 0U);
}

void bind_ranges(Machine *machine, const Resources *resources, const DeviceCommand *command, Blob push) {
    const Program *program = machine->program;
    Range *end = machine->ranges + machine->range_count;
    if (machine->push && push.size)
        memcpy(machine->push->bytes, push.data, MIN(push.size, machine->push->size));
    for (Range *range = machine->ranges + 1; range < end; range++)
        if (!range->region || range->region->variable->is_descriptor)
            *range = (Range){.region = range->region};
    for (Range *range = machine->ranges + 1; range < end; range++) {
        uint32_t index = (uint32_t)((size_t)(range - machine->ranges) - program->regions.count);
        if (range->region && range->region->variable->is_descriptor && !range->region->element)
            bind_variable(machine, resources, command, range->region->variable);
        else if (!range->region && resources->workload->resources.items[index].addressed)
            bind_resource(range, resources, index, 0, resources->workload->resources.items[index].bytes);
    }
    for (const Range *range = machine->ranges; range < end; range++)
        if (range->resource)
            add_accesses(program, range);
    for (const Range *range = machine->ranges; range < end; range++)
        if (range->resource)
            watch_memory(machine->sanitizer, resources->arena, range->memory, range->memory->access_kinds,
                         range->memory->write_sizes);
}

void clear_shared(Machine *machine) {
    EACH (memory, machine->shared)
        make_uninitialized(*memory, 0, (*memory)->size);
    EACH (range, machine->zeroed) {
        const Type *type = (*range)->region->variable->type;
        uint32_t start = (*range)->size;
        for (uint64_t member = 0; member < (type->members ? type->count : 1); member++)
            start = type->members ? (uint32_t)MIN(type->members[member].offset, start) : 0;
        memset((*range)->memory->bytes + start, 0, (*range)->size - start);
        set_undefined((*range)->memory, start, (*range)->size - start, 0);
    }
}
