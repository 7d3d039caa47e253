// The simulator as a back end. Everything is done by the time that a call returns.
#include "machine.h"
#include "vkrun/timing.h"

#include <inttypes.h>

typedef struct {
    Arena *arena;
    SimulatorOptions options;
    const DeviceInfo *device;
    const DeviceInfo *by_subgroup_size[8]; // by its logarithm
} Simulator;

typedef struct {
    const Program *program;
    Counters *counters;
} DecodedKernel;

typedef struct {
    const Simulator *simulator;
    Resources resources;
    Sanitizer *sanitizer;
    bool *awaits_junk; // by resource: it is uninitialised, and its first contents are still to come
    LIST(DecodedKernel) kernels;
    size_t first_kernel; // of the current workload
    Arena *machine_arena;
    Machine *machine; // for the kernel that ran last
    Tracer *tracer;
    uint64_t dispatches;
    ReportTime *report_time;
    void *report_context;
} Simulation;

static void choose_subgroup_size(void *device, uint32_t size) {
    Simulator *simulator = device;
    const DeviceInfo **known = &simulator->by_subgroup_size[__builtin_ctz(size)];
    simulator->device = *known =
        *known ? *known : simulated_device(simulator->arena, simulator->options.profile, size);
}

static void *open_simulator(Arena *arena, const GpuOptions *options) {
    Simulator *simulator = NEW(arena, Simulator);
    *simulator = (Simulator){.arena = arena, .options = options->simulator};
    choose_subgroup_size(simulator, options->simulator.subgroup_sizes[0]);
    if (options->chosen)
        options->chosen(simulator->device);
    return simulator;
}

static const DeviceInfo *describe(void *device, bool with_formats) {
    (void)with_formats;
    return ((Simulator *)device)->device;
}

static bool always(void *device) {
    return device != NULL;
}

static bool never(const void *device) {
    return device == NULL;
}

static void decode_kernels(Simulation *simulation) {
    const Simulator *simulator = simulation->simulator;
    const Workload *workload = simulation->resources.workload;
    Arena *arena = simulation->resources.arena;
    simulation->first_kernel = simulation->kernels.count;
    EACH (kernel, workload->kernels)
        *APPEND(arena, simulation->kernels) = (DecodedKernel){0};
    EACH (command, workload->commands) {
        DecodedKernel *decoded = command->action == DEVICE_DISPATCH
                                     ? &simulation->kernels.items[simulation->first_kernel + command->kernel]
                                     : NULL;
        if (!decoded || decoded->program)
            continue;
        const DeviceKernel *kernel = &workload->kernels.items[command->kernel];
        DecodeOptions options = {kernel->subgroup_size
                                     ? kernel->subgroup_size
                                     : (uint32_t)device_limit(simulator->device, "subgroupSize", 0),
                                 device_has(simulator->device, "maintenance8"), simulation->tracer != NULL};
        decoded->program = program_decode(arena, kernel, &options, command->span);
        decoded->counters = simulator->options.counts_coverage ? counters_new(arena, decoded->program) : NULL;
    }
}

static void adopt(void *work, const Workload *workload, uint64_t *addresses) {
    Simulation *simulation = work;
    simulation->resources.workload = workload;
    for (size_t index = 0; index < workload->resources.count; index++)
        addresses[index] =
            workload->resources.items[index].addressed ? (uint64_t)(index + 1) << ADDRESS_SHIFT : 0;
    decode_kernels(simulation);
}

static void undo_swaps(void *work) {
    Resources *resources = &((Simulation *)work)->resources;
    for (size_t index = 0; index < resources->workload->resources.count; index++)
        resources->memory_of[index] = &resources->memories[index];
}

static void allow_undefined(Arena *arena, Memory *memory) {
    if (!memory->undefined)
        memory->undefined = NEW_ARRAY(arena, Undefined, memory->size / sizeof(Undefined) + 1);
}

static void create_resource(Simulation *simulation, size_t index) {
    Resources *resources = &simulation->resources;
    const DeviceResource *resource = &resources->workload->resources.items[index];
    if (resource->bytes > MOST_RANGE_BYTES)
        fail(STATUS_DEVICE, resource->span,
             "\"%s\" has %" PRIu64 " bytes, and the simulator takes less than 2 GiB in one resource",
             resource->name, resource->bytes);
    resources->memories[index] = (Memory){.bytes = arena_alloc(resources->arena, resource->bytes),
                                          .size = resource->bytes,
                                          .is_resource = true};
    simulation->awaits_junk[index] = resource->uninitialized;
}

static void *begin(Arena *arena, void *device, const Workload *workload, uint64_t *addresses) {
    size_t count = workload->resources.count;
    const Simulator *simulator = device;
    Simulation *simulation = NEW(arena, Simulation);
    *simulation = (Simulation){.simulator = simulator,
                               .resources = {arena, workload, NEW_ARRAY(arena, Memory, count),
                                             NEW_ARRAY(arena, Memory *, count),
                                             NEW_ARRAY(arena, const TexelCodec *, texel_format_count)},
                               .sanitizer = sanitizer_new(arena, workload),
                               .awaits_junk = NEW_ARRAY(arena, bool, count),
                               .tracer = simulator->options.trace && simulator->options.trace->text
                                             ? tracer_new(arena, simulator->options.trace)
                                             : NULL};
    simulation->machine_arena = arena_new(arena);
    adopt(simulation, workload, addresses);
    for (size_t index = 0; index < count; index++)
        create_resource(simulation, index);
    undo_swaps(simulation);
    return simulation;
}

// Gives the memory that the host is about to replace.
static Memory *overwritten(Simulation *simulation, uint32_t resource) {
    Memory *memory = simulation->resources.memory_of[resource];
    forget_writers(memory);
    memory->undefined = NULL;
    if (simulation->awaits_junk[resource]) {
        allow_undefined(simulation->resources.arena, memory);
        make_uninitialized(memory, 0, memory->size);
    }
    simulation->awaits_junk[resource] = false;
    return memory;
}

static void zero(void *work, uint32_t resource) {
    Memory *memory = overwritten(work, resource);
    memset(memory->bytes, 0, memory->size);
}

static void write_bytes(void *work, uint32_t resource, Blob bytes) {
    Memory *memory = overwritten(work, resource);
    blob_copy(bytes, memory->bytes);
    memset(memory->bytes + bytes.size, 0, memory->size - bytes.size);
}

static void write_with(void *work, Arena *scratch, uint32_t resource, StoreBytes *store, void *context) {
    (void)scratch;
    zero(work, resource);
    store(context, ((Simulation *)work)->resources.memory_of[resource]->bytes);
}

static void read_counts(Simulation *simulation, const DeviceCommand *command, uint64_t groups[3]) {
    const DeviceInfo *device = simulation->simulator->device;
    const Memory *memory = simulation->resources.memory_of[command->indirect];
    const char *name = simulation->resources.workload->resources.items[command->indirect].name;
    uint32_t counts[3];
    memcpy(counts, memory->bytes + command->indirect_offset, sizeof counts);
    bool is_unwritten = has_unwritten(memory, command->indirect_offset, sizeof counts);
    if (is_unwritten)
        report_unwritten(simulation->sanitizer, command->span, "use of uninitialized workgroup counts", name);
    for (size_t axis = 0; axis < 3; axis++) {
        groups[axis] = is_unwritten ? 0 : counts[axis];
        if (groups[axis] > device_limit(device, "maxComputeWorkGroupCount", axis))
            device_refuse_count(device, command->span, command->title, name, axis, counts[axis]);
    }
}

static Machine *machine_for(Simulation *simulation, const DeviceCommand *command) {
    const DecodedKernel *kernel = &simulation->kernels.items[simulation->first_kernel + command->kernel];
    if (!simulation->machine || simulation->machine->program != kernel->program) {
        simulation->machine = NULL;
        arena_reset(simulation->machine_arena);
        simulation->machine = machine_new(simulation->machine_arena, kernel->program, simulation->sanitizer,
                                          &simulation->resources, command->span);
        simulation->machine->counters = kernel->counters;
    }
    return simulation->machine;
}

// Workgroups run in order, so one that waits for an earlier one finds it done.
static void run_workgroups(Simulation *simulation, Machine *machine, const DeviceCommand *command) {
    uint32_t *id = machine->workgroup;
    for (uint64_t z = 0; z < machine->groups[2]; z++)
        for (uint64_t y = 0; y < machine->groups[1]; y++)
            for (uint64_t x = 0; x < machine->groups[0]; x++) {
                memcpy(id, (uint32_t[]){(uint32_t)x, (uint32_t)y, (uint32_t)z}, sizeof machine->workgroup);
                sanitizer_begin_workgroup(simulation->sanitizer, id);
                clear_shared(machine);
                if (simulation->tracer)
                    trace_workgroup(simulation->tracer, machine, command, simulation->dispatches);
                run_workgroup(machine);
                if (machine->counters)
                    count_workgroup(machine->counters);
            }
}

static void dispatch(void *work, uint32_t index, const Launch *launch) {
    Simulation *simulation = work;
    const Workload *workload = simulation->resources.workload;
    const DeviceCommand *command = &workload->commands.items[index];
    uint64_t start = clock_ns();
    Machine *machine = machine_for(simulation, command);
    memcpy(machine->groups, launch->groups, sizeof machine->groups);
    if (command->indirect != NO_RESOURCE)
        read_counts(simulation, command, machine->groups);
    if (!machine->groups[0] || !machine->groups[1] || !machine->groups[2])
        return;
    simulation->dispatches++;
    sanitizer_begin_dispatch(simulation->sanitizer, machine->program, command, machine->groups);
    bind_ranges(machine, &simulation->resources, command,
                (Blob){.data = launch->push, .size = workload->kernels.items[command->kernel].push_bytes});
    start_timer(machine, workload->timeout, command);
    run_workgroups(simulation, machine, command);
    if (simulation->report_time)
        simulation->report_time(simulation->report_context, index, start, clock_ns());
}

static void copy(void *work, uint32_t index) {
    Simulation *simulation = work;
    Resources *resources = &simulation->resources;
    const DeviceCommand *command = &resources->workload->commands.items[index];
    const Memory *from = resources->memory_of[command->source];
    Memory *to = resources->memory_of[command->target];
    size_t marks = round_up(command->bytes, sizeof(Undefined));
    memcpy(to->bytes, from->bytes, command->bytes);
    copy_writers(simulation->sanitizer, resources->arena, to, from, command->bytes);
    if (from->undefined) {
        allow_undefined(resources->arena, to);
        memcpy(to->undefined, from->undefined, marks);
    } else if (to->undefined) {
        memset(to->undefined, 0, marks);
    }
}

static void swap(void *work, uint32_t a, uint32_t b) {
    Memory **memory_of = ((Simulation *)work)->resources.memory_of;
    Memory *first = memory_of[a];
    memory_of[a] = memory_of[b];
    memory_of[b] = first;
}

static const uint8_t *view(void *work, uint32_t resource) {
    return ((Simulation *)work)->resources.memory_of[resource]->bytes;
}

static void read_bytes(void *work, uint32_t resource, uint64_t size, TakeBytes *take, void *context) {
    take(context, view(work, resource), size);
}

static void finish(void *work) {
    (void)work;
}

static void time_commands(void *work, ReportTime *report, void *context) {
    ((Simulation *)work)->report_time = report;
    ((Simulation *)work)->report_context = context;
}

static void collect(void *work, Arena *arena, Findings *findings, Coverage *coverage) {
    Simulation *simulation = work;
    collect_findings(simulation->sanitizer, arena, findings);
    EACH (kernel, simulation->kernels)
        if (kernel->counters)
            collect_coverage(kernel->counters, arena, coverage);
    if (simulation->tracer)
        trace_end(simulation->tracer);
}

static bool is_unwritten(void *work, uint32_t resource, uint64_t offset, uint64_t size) {
    return has_unwritten(((Simulation *)work)->resources.memory_of[resource], offset, size);
}

static void note_unwritten(void *work, Span span, const char *headline, const char *detail) {
    report_unwritten(((Simulation *)work)->sanitizer, span, headline, detail);
}

static bool writer_of(void *work, Arena *arena, uint32_t resource, uint64_t offset, Writer *writer) {
    Simulation *simulation = work;
    return find_writer(simulation->sanitizer, arena, simulation->resources.memory_of[resource], offset,
                       writer);
}

static const Inspection inspection = {choose_subgroup_size, collect, is_unwritten, note_unwritten, writer_of};

const Backend simulator_backend = {
    .open = open_simulator,
    .describe = describe,
    .delivers_printf = always,
    .is_lost = never,
    .needs_closing = never,
    .begin = begin,
    .adopt = adopt,
    .zero = zero,
    .write = write_bytes,
    .write_with = write_with,
    .dispatch = dispatch,
    .copy = copy,
    .swap = swap,
    .undo_swaps = undo_swaps,
    .read = read_bytes,
    .view = view,
    .finish = finish,
    .time_commands = time_commands,
    .inspection = &inspection,
};
