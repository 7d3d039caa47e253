// What the instructions do with descriptors: which images they sample with which samplers and how, and which
// arrays they index with a variable. A parameter is followed to each call of its function, a local variable
// to all that is stored in it, and a function's result to all that it returns.
#include "internal.h"

// Has no padding, so that its bytes can serve as a key. An id is a variable's, a parameter's or a function's.
typedef struct {
    DescriptorElement image, sampler; // for an index, both are the array
    uint32_t how;                     // SAMPLING_ bits, or INDEXED
} Access;
enum { INDEXED = 1 << 8 };

typedef struct {
    uint32_t function, position; // of a parameter, counted from 1
    LIST(uint32_t) values;       // that a variable is given, or a function returns
} Origin;

typedef struct {
    Arena *arena;
    const Spirv *spirv;
    LIST(Access) accesses;
    Map seen;
    Origin *origins; // by id
} Search;

static bool is_constant(const Spirv *spirv, uint32_t id) {
    SpvOp op = opcode(spirv_definition(spirv, id));
    return op >= SpvOpConstantTrue && op <= SpvOpSpecConstantOp;
}

static bool is_chain(Instruction in) {
    return (opcode(in) == SpvOpAccessChain || opcode(in) == SpvOpInBoundsAccessChain) && word_count(in) > 4;
}

static DescriptorElement trace(const Spirv *spirv, DescriptorElement element, bool wants_sampler) {
    for (;;) {
        Instruction in = spirv_definition(spirv, element.variable);
        if (is_chain(in) && opcode(spirv_definition(spirv, in[4])) == SpvOpConstant)
            element.index = spirv_definition(spirv, in[4])[3];
        if (opcode(in) == SpvOpImage)
            wants_sampler = false;
        else if (!is_chain(in) && opcode(in) != SpvOpLoad && opcode(in) != SpvOpCopyObject &&
                 opcode(in) != SpvOpSampledImage && opcode(in) != SpvOpFunctionCall)
            return element;
        element.variable = in[opcode(in) == SpvOpSampledImage && wants_sampler ? 4 : 3];
    }
}

static void add_access(Search *search, Access access) {
    access.image = trace(search->spirv, access.image, false);
    access.sampler = trace(search->spirv, access.sampler, true);
    void **seen = map_slot(search->arena, &search->seen, &access, sizeof access);
    if (!*seen)
        *APPEND(search->arena, search->accesses) = access;
    *seen = search;
}

// False for an instruction that takes no sampler.
static bool samples(Instruction in, uint32_t *how) {
    // The sparse instructions are in the order of the plain ones.
    bool is_sparse =
        opcode(in) >= SpvOpImageSparseSampleImplicitLod && opcode(in) <= SpvOpImageSparseDrefGather;
    uint32_t op =
        is_sparse ? opcode(in) - SpvOpImageSparseSampleImplicitLod + SpvOpImageSampleImplicitLod : opcode(in);
    if (op < SpvOpImageSampleImplicitLod || op > SpvOpImageDrefGather || op == SpvOpImageFetch)
        return false;
    bool compares = op == SpvOpImageSampleDrefImplicitLod || op == SpvOpImageSampleDrefExplicitLod ||
                    op == SpvOpImageSampleProjDrefImplicitLod || op == SpvOpImageSampleProjDrefExplicitLod ||
                    op == SpvOpImageDrefGather;
    uint32_t position = compares || op == SpvOpImageGather ? 6 : 5;
    uint32_t operands = position < word_count(in) ? in[position] : 0;
    uint32_t offsets =
        SpvImageOperandsConstOffsetMask | SpvImageOperandsOffsetMask | SpvImageOperandsConstOffsetsMask;
    bool is_plain = (op == SpvOpImageSampleExplicitLod || op == SpvOpImageGather) &&
                    !(operands & (offsets | SpvImageOperandsBiasMask));
    *how = (compares ? SAMPLING_COMPARES : 0U) | (is_plain ? 0U : SAMPLING_NORMALIZED);
    return true;
}

static void add_value(Search *search, uint32_t holder, uint32_t value) {
    SpvOp type = opcode(spirv_definition(search->spirv, search->spirv->ids[value].type));
    if (type == SpvOpTypeImage || type == SpvOpTypeSampler || type == SpvOpTypeSampledImage)
        *APPEND(
            search->arena,
            search->origins[trace(search->spirv, (DescriptorElement){holder, 0}, false).variable].values) =
            value;
}

static void find_accesses(Search *search) {
    const Spirv *spirv = search->spirv;
    uint32_t function = 0;
    uint32_t parameters = 0;
    EACH_INSTRUCTION (in, spirv->code, spirv->words) {
        uint32_t how = INDEXED;
        function = opcode(in) == SpvOpFunction ? in[2] : function;
        parameters = opcode(in) == SpvOpFunction ? 0 : parameters;
        if (!function || !spirv->ids[function].used)
            continue;
        if (opcode(in) == SpvOpFunctionParameter)
            search->origins[in[2]] = (Origin){.function = function, .position = ++parameters};
        if (opcode(in) == SpvOpStore)
            add_value(search, in[1], in[2]);
        if (opcode(in) == SpvOpReturnValue)
            add_value(search, function, in[1]);
        bool indexes = is_chain(in) && !is_constant(spirv, in[4]) && spirv_origin(spirv, in[3]) == in[3];
        if (indexes || samples(in, &how))
            add_access(search, (Access){{in[3], ANY_ELEMENT}, {in[3], ANY_ELEMENT}, how});
    }
}

static DescriptorElement argument_for(const Search *search, Instruction call, DescriptorElement element) {
    const Origin *origin = &search->origins[element.variable];
    return (DescriptorElement){origin->function == call[3] ? call[3 + origin->position] : element.variable,
                               element.index};
}

static void follow_calls(Search *search, Access access, uint32_t function) {
    EACH (use, search->spirv->static_uses) {
        Instruction call = use->instruction;
        if (use->id == function && opcode(call) == SpvOpFunctionCall &&
            search->spirv->ids[use->function].used)
            add_access(search, (Access){argument_for(search, call, access.image),
                                        argument_for(search, call, access.sampler), access.how});
    }
}

static DescriptorElement value_for(DescriptorElement element, uint32_t holder, uint32_t value) {
    return element.variable == holder ? (DescriptorElement){value, ANY_ELEMENT} : element;
}

static void follow(Search *search, Access access, uint32_t id) {
    const Origin *origin = &search->origins[id];
    if (origin->function)
        follow_calls(search, access, origin->function);
    EACH (value, origin->values)
        add_access(search, (Access){value_for(access.image, id, *value),
                                    value_for(access.sampler, id, *value), access.how});
}

// The optimiser may have unrolled the loop that the index came from. It keeps the ids of variables.
static bool is_still_indexed(Arena *arena, const Module *module, uint32_t variable) {
    if (module->code == module->spirv->code)
        return true;
    const Spirv *optimized = spirv_index(arena, module->code, module->words, module->name);
    EACH_INSTRUCTION (in, module->code, module->words)
        if (is_chain(in) && in[3] == variable && !is_constant(optimized, in[4]))
            return true;
    return false;
}

static void need_for_index(Arena *arena, Module *module, uint32_t variable) {
    static const char *const kinds[DESCRIPTOR_KINDS] = {
        "StorageBuffer", "UniformBuffer", "StorageTexelBuffer", "UniformTexelBuffer",
        "StorageImage",  "SampledImage",  "SampledImage",       "SampledImage"};
    EACH (binding, module->bindings)
        if (binding->variable == variable && binding->is_array && is_still_indexed(arena, module, variable))
            strings_add_once(arena, &module->features,
                             arena_printf(arena, "shader%sArrayDynamicIndexing", kinds[binding->kind]));
}

void reflect_descriptor_uses(Arena *arena, Module *module) {
    bool is_worth_it = false;
    EACH (binding, module->bindings)
        is_worth_it |= binding->used && (binding->is_array || binding->kind >= DESCRIPTOR_COMBINED_SAMPLER);
    if (!is_worth_it)
        return;
    uint32_t id_bound = module->spirv->code[3];
    Search search = {.arena = arena, .spirv = module->spirv, .origins = NEW_ARRAY(arena, Origin, id_bound)};
    find_accesses(&search);
    for (size_t next = 0; next < search.accesses.count; next++) {
        Access access = search.accesses.items[next];
        follow(&search, access, access.image.variable);
        follow(&search, access, access.sampler.variable);
    }
    EACH (access, search.accesses)
        if (access->how == INDEXED)
            need_for_index(arena, module, access->image.variable);
        else
            *APPEND(arena, module->samplings) = (Sampling){access->image, access->sampler, access->how};
}
