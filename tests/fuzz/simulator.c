// Decodes and runs each module that passes validation, on small resources that suit its descriptors.
#define SPV_ENABLE_UTILITY_CODE
#include "fuzz.h"
#include "vkrun/spirv.h"

#include <stdlib.h>

// The header defines it inline, and leaves it to one file to keep a copy.
extern void SpvHasResultAndType(SpvOp opcode, bool *hasResult, bool *hasResultType);

enum { MOST_DESCRIPTORS = 64, BUFFER_BYTES = 1000, PUSH_BYTES = 256, MOST_IDS = 1 << 14 };

typedef struct {
    Arena *arena;
    const Module *module;
    uint32_t choices; // the header's word for the generator, which nothing else reads
    Workload workload;
    DeviceCommand command;
    void *work;
} Trial;

static const TexelFormat *format_for(const Binding *binding) {
    if (binding->spirv_format)
        return texel_format_of_spirv(binding->spirv_format);
    Numeric integer = binding->texel_kind == 'i' ? NUMERIC_SINT : NUMERIC_UINT;
    return texel_format_with(binding->texel_kind == 'f' ? NUMERIC_UNORM : integer, 8, 4);
}

static void make_image(DeviceResource *resource, ImageShape shape) {
    Extent extent = {4, shape.dim == DIM_1D ? 1 : 4, shape.dim == DIM_3D ? 3 : 1,
                     (shape.dim == DIM_CUBE ? UINT64_C(6) : 1) * (shape.arrayed ? 2 : 1)};
    ImageLayout *image = &resource->image;
    *image = (ImageLayout){.shape = shape, .extent = extent, .mips = 3, .is_cube = shape.dim == DIM_CUBE};
    for (uint32_t level = 0; level < image->mips; level++)
        image->level_offsets[level + 1] =
            image->level_offsets[level] +
            extent_texels(extent_of_level(extent, level)) * resource->format->size;
    resource->is_image = true;
    resource->bytes = image->level_offsets[image->mips];
}

static void add_descriptor(Trial *trial, const Binding *binding, uint32_t element) {
    uint32_t choices = trial->choices;
    uint8_t mode = choices >> 8 & 3;
    DeviceDescriptor *descriptor = APPEND(trial->arena, trial->command.descriptors);
    *descriptor = (DeviceDescriptor){
        binding->set,
        binding->binding,
        element,
        binding->kind,
        binding->shape,
        NO_RESOURCE,
        .bytes = BUFFER_BYTES,
        .mips = binding->kind == DESCRIPTOR_STORAGE_IMAGE ? 1 : 3,
        .sampler = {.max_lod = 9, .address = {mode, mode, mode}, .linear = choices & 8, choices & 16},
        .may_write = binding->may_write};
    if (binding->kind == DESCRIPTOR_SAMPLER)
        return;
    descriptor->resource = (uint32_t)trial->workload.resources.count;
    DeviceResource *resource = APPEND(trial->arena, trial->workload.resources);
    *resource = (DeviceResource){.name = "resource", .bytes = BUFFER_BYTES, .uninitialized = choices & 32};
    resource->addressed = descriptor_is_block(binding->kind);
    resource->format = resource->addressed ? NULL : format_for(binding);
    if (!resource->addressed && !resource->format)
        refuse(NOWHERE, "no such format");
    if (!descriptor_is_buffer(binding->kind))
        make_image(resource, binding->shape);
}

static bool keep_default(void *context, const Constant *constant, Number *value) {
    (void)context, (void)constant, (void)value;
    return false;
}

static void make_workload(Trial *trial) {
    const Module *module = trial->module;
    Specialisation defaults = {.value_of = keep_default};
    DeviceKernel *kernel = APPEND(trial->arena, trial->workload.kernels);
    *kernel = (DeviceKernel){module->name, module->entry, module->code, module->words,
                             .push_bytes = module->push ? PUSH_BYTES : 0};
    module_local_size(trial->arena, module, &defaults, kernel->local_size);
    trial->command = (DeviceCommand){DEVICE_DISPATCH, "step 1", .indirect = NO_RESOURCE};
    EACH (binding, module->bindings) {
        if (binding > module->bindings.items && binding_shares_slot(binding, binding - 1))
            continue;
        uint32_t count = binding->is_array ? 2 : 1;
        *APPEND(trial->arena, kernel->slots) = (Slot){binding->set, binding->binding, count, binding->kind};
        for (uint32_t element = 0; element < count && kernel->slots.count < MOST_DESCRIPTORS; element++)
            add_descriptor(trial, binding, element);
    }
    *APPEND(trial->arena, trial->workload.commands) = trial->command;
    trial->workload.timeout = 0.02;
}

// Mostly small numbers, with some addresses and some of any size.
static void fill(uint64_t *words, size_t count, uint32_t seed, uint64_t address) {
    for (size_t index = 0; index < count; index++) {
        uint64_t bits = (seed + index) * 0x9E3779B97F4A7C15;
        uint64_t small = bits >> 20 & 0x700000007;
        words[index] = index % 7 == 6 ? bits : small;
        words[index] = index % 4 == seed % 4 ? address + 8 * (small & 7) : words[index];
    }
}

static void simulate(void *argument) {
    Trial *trial = argument;
    Arena *arena = trial->arena;
    make_workload(trial);
    TraceRequest trace = {.text = text_new(arena), .was_found = NEW(arena, bool)};
    GpuOptions options = {.simulator = {.subgroup_sizes = {4U << (trial->choices & 7) % 6},
                                        .counts_coverage = trial->choices & 64,
                                        .trace = trial->choices & 128 ? &trace : NULL}};
    uint64_t *addresses = NEW_ARRAY(arena, uint64_t, trial->workload.resources.count + 1);
    trial->work =
        simulator_backend.begin(arena, simulator_backend.open(arena, &options), &trial->workload, addresses);
    uint64_t contents[BUFFER_BYTES];
    fill(contents, COUNT_OF(contents), trial->choices >> 16, addresses[0]);
    for (uint32_t index = 0; index < trial->workload.resources.count; index++)
        simulator_backend.write(
            trial->work, index,
            (Blob){.data = (uint8_t *)contents, .size = trial->workload.resources.items[index].bytes});
    simulator_backend.dispatch(trial->work, 0, &(Launch){{2, 1, 1}, (uint8_t *)contents});
}

void fuzz(Arena *arena, Blob input) {
    Trial *trial = NEW(arena, Trial);
    trial->arena = arena;
    trial->module = module_of_spirv(arena, input, &(ShaderRequest){.path = "input.spv"});
    memcpy(&trial->choices, input.data + 2 * sizeof(uint32_t), sizeof trial->choices);
    attempt(simulate, trial, NEW(arena, Failure));
    if (trial->work)
        simulator_backend.inspection->collect(trial->work, arena, NEW(arena, Findings), NEW(arena, Coverage));
}

// ---- A mutator that mostly keeps a module valid

typedef struct {
    uint32_t *code, *starts[MOST_IDS], *definitions[MOST_IDS]; // the last only of values, which have a type
    size_t count;
    unsigned seed;
} Mutation;

static uint32_t below(Mutation *mutation, size_t end) {
    return (uint32_t)((size_t)rand_r(&mutation->seed) % end);
}

static bool is_value(const uint32_t *in) {
    bool has_result = false;
    bool has_type = false;
    SpvHasResultAndType(opcode(in), &has_result, &has_type);
    return has_type && word_count(in) > 2 && in[2] < MOST_IDS;
}

static const uint32_t *value_of(const Mutation *mutation, uint32_t id) {
    return id < MOST_IDS ? mutation->definitions[id] : NULL;
}

// An earlier value takes the operand's place: one of the same type or, now and then, any.
static bool replace_operand(Mutation *mutation, size_t at) {
    uint32_t *in = mutation->starts[at];
    uint32_t *operand = &in[1 + below(mutation, word_count(in) - 1)];
    const uint32_t *old = value_of(mutation, *operand);
    bool takes_any = below(mutation, 16) == 0;
    for (int turn = 0; old && old < in && turn < 50; turn++) {
        const uint32_t *other =
            mutation->starts[turn % 2 ? below(mutation, at) : at - 1 - (size_t)turn / 2 % at];
        if (other != old && is_value(other) && (takes_any || other[1] == old[1])) {
            *operand = other[2];
            return true;
        }
    }
    return false;
}

static uint32_t edge_value(Mutation *mutation, uint32_t old) {
    uint32_t power = 1U << below(mutation, 32);
    uint32_t values[] = {0, 1, old + 1, old - 1, 2 * old, power, power - 1, -power, 0x7F800000, UINT32_MAX};
    return values[below(mutation, COUNT_OF(values))];
}

// Opcodes with neighbouring numbers mostly take the same operands.
static bool mutate_instruction(Mutation *mutation, size_t at) {
    uint32_t *in = mutation->starts[at];
    uint32_t *last = &in[word_count(in) - 1];
    SpvOp code = opcode(in);
    bool is_operation = code >= SpvOpImageSampleExplicitLod && is_value(in) && code != SpvOpPhi;
    bool ends_in_literal = code == SpvOpConstant || code == SpvOpSpecConstant || code == SpvOpDecorate ||
                           code == SpvOpMemberDecorate || code == SpvOpExecutionMode;
    if (ends_in_literal || below(mutation, 200) == 0)
        *last = edge_value(mutation, *last);
    else if (code == SpvOpExtInst && word_count(in) > 4 && below(mutation, 2))
        in[4] += below(mutation, 7) - 3;
    else if (is_operation && below(mutation, 3) == 0)
        in[0] += 2 * below(mutation, 4) - 3 + (below(mutation, 2) ? 1 : 0);
    else
        return code > SpvOpFunctionEnd && word_count(in) > 1 && replace_operand(mutation, at);
    return true;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    static Mutation mutation;
    memset(&mutation, 0, sizeof mutation);
    mutation.code = (uint32_t *)data;
    mutation.seed = seed;
    for (size_t at = HEADER_WORDS; at < size / 4 && mutation.count < MOST_IDS;) {
        uint32_t *in = &mutation.code[at];
        at += word_count(in);
        if (!word_count(in) || at > size / 4)
            break;
        mutation.starts[mutation.count++] = in;
        if (is_value(in))
            mutation.definitions[in[2]] = in;
    }
    if (mutation.count < 2 || below(&mutation, 50) == 0)
        return LLVMFuzzerMutate(data, size, most);
    if (below(&mutation, 4) == 0)
        mutation.code[2] = below(&mutation, RAND_MAX);
    for (int turn = 0; turn < 100; turn++)
        if (mutate_instruction(&mutation, 1 + below(&mutation, mutation.count - 1)))
            break;
    return size;
}
