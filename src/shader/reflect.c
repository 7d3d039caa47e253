// The interface of one entry point: descriptors, push constants, constants and workgroup size.
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    Arena *arena;
    const ShaderRequest *request;
    Module *module;
    Spirv *spirv;
} Reflector;

const char *descriptor_kind_name(DescriptorKind kind) {
    static const char *const names[] = {"storage buffer",         "uniform buffer", "storage texel buffer",
                                        "uniform texel buffer",   "storage image",  "sampled image",
                                        "combined image sampler", "sampler"};
    return names[kind];
}

const char *image_shape_name(ImageShape shape) {
    static const char *const names[][2] = {
        {"1D", "1DArray"}, {"2D", "2DArray"}, {"3D", "3D"}, {"Cube", "CubeArray"}};
    return names[shape.dim][shape.arrayed];
}

static void choose_entry(Reflector *reflector) {
    const char *wanted = reflector->request->entry;
    Suggestion suggestion = {.word = wanted ? wanted : "main"};
    Instruction last = NULL;
    EACH (entry, reflector->spirv->entry_points) {
        if ((*entry)[1] != SpvExecutionModelGLCompute)
            continue;
        last = *entry;
        suggest(&suggestion, (const char *)(last + 3));
    }
    if (!last)
        refuse(reflector->request->span, "%s has no compute entry point", reflector->module->name);
    Instruction entry =
        !wanted && suggestion.offered == 1 ? last : spirv_entry_named(reflector->spirv, suggestion.word);
    if (!entry)
        refuse(reflector->request->span, "%s has no entry point \"%s\"%s", reflector->module->name,
               suggestion.word, suggestion_phrase(&suggestion));
    reflector->module->entry = (const char *)(entry + 3);
    spirv_choose_entry(reflector->arena, reflector->spirv, entry);
}

static Constant *find_constant(const Module *module, uint32_t spec_id) {
    EACH (constant, module->constants)
        if (constant->id == spec_id)
            return constant;
    return NULL;
}

// local_size_x_id = 0 makes a nameless constant that defaults to 1, beside any that is declared with that id.
static void merge_constant(Constant *known, Constant other) {
    bool differs = number_compare(known->value, other.value) != 0;
    bool both_named = known->name && other.name;
    bool must_be_set = known->must_be_set || (differs && !both_named);
    if (!known->name && (other.name || real_of(known->value) == 1))
        *known = other;
    known->must_be_set = must_be_set;
}

static void reflect_constants(Reflector *reflector) {
    const Spirv *spirv = reflector->spirv;
    Map ids = {0};
    EACH (in, spirv->spec_constants) {
        uint32_t id = (*in)[2];
        const uint32_t *spec_id = spirv_decoration(spirv, id, WHOLE, SpvDecorationSpecId);
        Constant constant = {.name = spirv_name(reflector->arena, spirv, id, WHOLE),
                             .value = constant_default(spirv, id)};
        if (!spec_id || !spirv_scalar(spirv, (*in)[1], &constant.scalar))
            continue;
        constant.id = *spec_id;
        void **seen = map_slot(reflector->arena, &ids, spec_id, sizeof *spec_id);
        Constant *known = *seen ? find_constant(reflector->module, constant.id) : NULL;
        *seen = reflector;
        if (known)
            merge_constant(known, constant);
        else
            *APPEND(reflector->arena, reflector->module->constants) = constant;
    }
}

static void reflect_axis_constants(Reflector *reflector) {
    const Spirv *spirv = reflector->spirv;
    for (size_t axis = 0; axis < 3; axis++) {
        const uint32_t *spec_id = spirv_decoration(spirv, spirv->axis_ids[axis], WHOLE, SpvDecorationSpecId);
        reflector->module->axis_constants[axis] = spec_id ? find_constant(reflector->module, *spec_id) : NULL;
    }
}

// Follows an access chain for as long as it picks members of structs. Any other use may read everything.
static MemberPath path_of(Reflector *reflector, const StaticUse *use, const Binding *binding) {
    Instruction in = use->instruction;
    MemberPath path = {0};
    if ((opcode(in) != SpvOpAccessChain && opcode(in) != SpvOpInBoundsAccessChain) || in[3] != use->id)
        return path;
    const Type *type = binding->block;
    for (uint32_t word = binding->is_array ? 5 : 4; word < word_count(in) && type->role == ROLE_STRUCT;
         word++) {
        uint64_t member = constant_default(reflector->spirv, in[word]).bits;
        *APPEND(reflector->arena, path) = (uint32_t)member;
        type = &type->members[member];
    }
    return path;
}

static void reflect_reads(Reflector *reflector, Binding *binding, uint32_t variable) {
    Map seen = {0};
    EACH (use, reflector->spirv->static_uses) {
        if (use->id != variable || !reflector->spirv->ids[use->function].used)
            continue;
        MemberPath path = path_of(reflector, use, binding);
        void **slot = map_slot(reflector->arena, &seen, path.count ? (void *)path.items : "",
                               path.count * sizeof(uint32_t));
        if (!*slot)
            *APPEND(reflector->arena, binding->reads) = path;
        *slot = binding;
    }
}

static bool all_members_have(const Spirv *spirv, const Binding *binding, SpvDecoration decoration) {
    for (uint64_t member = 0; member < binding->block->count; member++)
        if (!spirv_decoration(spirv, binding->block_id, (int64_t)member, decoration))
            return false;
    return true;
}

static void reflect_block(Reflector *reflector, Binding *binding, Instruction variable, uint32_t type) {
    const Spirv *spirv = reflector->spirv;
    Evaluator evaluator = {.arena = reflector->arena, .module = reflector->module};
    binding->block_id = type;
    binding->block = block_type(&evaluator, type);
    binding->specialised = evaluator.specialised;
    bool is_storage = variable[3] == SpvStorageClassStorageBuffer ||
                      spirv_decoration(spirv, type, WHOLE, SpvDecorationBufferBlock);
    binding->kind = is_storage ? DESCRIPTOR_STORAGE_BUFFER : DESCRIPTOR_UNIFORM_BUFFER;
    binding->may_write &= is_storage && !all_members_have(spirv, binding, SpvDecorationNonWritable);
    binding->may_read &= !all_members_have(spirv, binding, SpvDecorationNonReadable);
    // HLSL's structured buffers share one made-up block, which has the name of the first of them.
    if (!same_string((const char *)spirv_decoration(spirv, type, 0, DECORATION_NAME), "@data")) {
        binding->names[NAME_BLOCK] = binding->block->type_name;
        binding->names[NAME_MEMBER] =
            binding->block->count == 1 ? spirv_name(reflector->arena, spirv, type, 0) : NULL;
    }
    if (!is_storage)
        reflect_reads(reflector, binding, variable[2]);
}

// False for a kind of descriptor that a job has no resource for.
static bool reflect_image(Reflector *reflector, Binding *binding, Instruction type) {
    bool is_combined = opcode(type) == SpvOpTypeSampledImage;
    Instruction image = is_combined ? spirv_definition(reflector->spirv, type[2]) : type;
    Scalar scalar = SCALAR_F32;
    if (opcode(image) != SpvOpTypeImage || image[6] || (image[3] > SpvDimCube && image[3] != SpvDimBuffer) ||
        !spirv_scalar(reflector->spirv, image[2], &scalar))
        return false;
    bool is_storage = image[7] == 2;
    if (image[3] == SpvDimBuffer) {
        binding->kind = is_storage ? DESCRIPTOR_STORAGE_TEXELS : DESCRIPTOR_UNIFORM_TEXELS;
    } else {
        binding->kind = is_storage ? DESCRIPTOR_STORAGE_IMAGE : DESCRIPTOR_SAMPLED_IMAGE;
        binding->kind = is_combined ? DESCRIPTOR_COMBINED_SAMPLER : binding->kind;
        binding->shape = (ImageShape){(Dimensionality)image[3], image[5] != 0};
    }
    binding->may_write &= is_storage;
    binding->spirv_format = is_storage ? image[8] : 0;
    binding->texel_kind = (char)(scalar_is_float(scalar) ? 'f' : "ui"[scalar_is_signed(scalar)]);
    return true;
}

static void label_binding(Reflector *reflector, Binding *binding) {
    for (const int *name = (const int[]){NAME_INSTANCE, NAME_MEMBER, NAME_BLOCK, -1};
         *name >= 0 && !binding->label; name++)
        binding->label = binding->names[*name];
    if (!binding->label)
        binding->label = binding->set ? arena_printf(reflector->arena, "%" PRIu32 ".%" PRIu32, binding->set,
                                                     binding->binding)
                                      : arena_printf(reflector->arena, "%" PRIu32, binding->binding);
}

static void reflect_variable(Reflector *reflector, Instruction variable) {
    const Spirv *spirv = reflector->spirv;
    uint32_t id = variable[2];
    Binding binding = {.names = {spirv_name(reflector->arena, spirv, id, WHOLE)},
                       .variable = id,
                       .used = spirv->ids[id].used,
                       .set = spirv_decoration_value(spirv, id, WHOLE, SpvDecorationDescriptorSet),
                       .binding = spirv_decoration_value(spirv, id, WHOLE, SpvDecorationBinding),
                       .may_write = !spirv_decoration(spirv, id, WHOLE, SpvDecorationNonWritable),
                       .may_read = !spirv_decoration(spirv, id, WHOLE, SpvDecorationNonReadable)};
    Instruction type = spirv_definition(spirv, spirv_pointee(spirv, id));
    binding.is_array = opcode(type) == SpvOpTypeArray || opcode(type) == SpvOpTypeRuntimeArray;
    if (binding.is_array) {
        binding.length_id = opcode(type) == SpvOpTypeArray ? type[3] : 0;
        type = spirv_definition(spirv, type[2]);
    }
    // HLSL allows a cbuffer with nothing in it.
    if (!binding.used && opcode(type) == SpvOpTypeStruct && word_count(type) == 2)
        return;
    bool is_supported = true;
    if (opcode(type) == SpvOpTypeStruct) {
        reflect_block(reflector, &binding, variable, type[1]);
    } else if (opcode(type) == SpvOpTypeSampler) {
        binding.kind = DESCRIPTOR_SAMPLER;
        binding.may_write = false;
    } else {
        is_supported = reflect_image(reflector, &binding, type);
    }
    label_binding(reflector, &binding);
    if (!is_supported && binding.used)
        refuse(reflector->request->span,
               "\"%s\" in %s is a kind of descriptor that a job cannot supply; there are buffers, images "
               "with one sample, and samplers",
               binding.label, spirv->name);
    if (variable[3] == SpvStorageClassPushConstant && binding.block &&
        (binding.used || !reflector->module->push))
        reflector->module->push = arena_copy(reflector->arena, &binding, sizeof binding);
    else if (variable[3] != SpvStorageClassPushConstant && is_supported)
        *APPEND(reflector->arena, reflector->module->bindings) = binding;
}

static int by_slot(const void *first, const void *second) {
    const Binding *a = first;
    const Binding *b = second;
    uint64_t p = (uint64_t)a->set << 32 | a->binding;
    uint64_t q = (uint64_t)b->set << 32 | b->binding;
    return p != q ? (p > q) - (p < q) : strcmp(a->label, b->label);
}

static bool can_combine(const Binding *image, const Binding *sampler) {
    return image->kind == DESCRIPTOR_SAMPLED_IMAGE && sampler->kind == DESCRIPTOR_SAMPLER && image->used &&
           sampler->used && binding_shares_slot(image, sampler) && image->is_array == sampler->is_array;
}

// An image and a sampler on one binding, as HLSL compilers put them, take one combined descriptor.
static bool combine_with_image(Module *module, const Binding *sampler) {
    EACH (image, module->bindings) {
        if (!can_combine(image, sampler))
            continue;
        image->kind = DESCRIPTOR_COMBINED_SAMPLER;
        EACH (sampling, module->samplings)
            if (sampling->sampler.variable == sampler->variable)
                sampling->sampler.variable = image->variable;
        return true;
    }
    return false;
}

static void combine_samplers(Module *module) {
    size_t kept = 0;
    EACH (binding, module->bindings)
        if (binding->kind != DESCRIPTOR_SAMPLER || !combine_with_image(module, binding))
            module->bindings.items[kept++] = *binding;
    module->bindings.count = kept;
}

static void reflect_variables(Reflector *reflector) {
    const Spirv *spirv = reflector->spirv;
    Module *module = reflector->module;
    EACH (variable, spirv->globals) {
        uint32_t storage = (*variable)[3];
        if (storage == SpvStorageClassUniform || storage == SpvStorageClassUniformConstant ||
            storage == SpvStorageClassStorageBuffer || storage == SpvStorageClassPushConstant)
            reflect_variable(reflector, *variable);
    }
    if (module->bindings.count)
        qsort(module->bindings.items, module->bindings.count, sizeof(Binding), by_slot);
}

const Module *reflect(Arena *arena, const ShaderRequest *request, const Compiled *compiled) {
    Module *module = NEW(arena, Module);
    module->name = arena_strdup(arena, request_name(request));
    const uint32_t *reflected = arena_copy(arena, compiled->reflected.data, compiled->reflected.size);
    Spirv *spirv = spirv_index(arena, reflected, compiled->reflected.size / 4, module->name);
    module->spirv = spirv;
    module->code = compiled->optimized.size
                       ? arena_copy(arena, compiled->optimized.data, compiled->optimized.size)
                       : reflected;
    module->words = compiled->optimized.size ? compiled->optimized.size / 4 : spirv->words;
    Reflector reflector = {arena, request, module, spirv};
    choose_entry(&reflector);
    reflect_constants(&reflector);
    reflect_axis_constants(&reflector);
    reflect_variables(&reflector);
    reflect_needs(arena, module);
    reflect_descriptor_uses(arena, module);
    combine_samplers(module);
    if (compiled->scalar_layout)
        strings_add_once(arena, &module->features, "scalarBlockLayout");
    Hash parts[] = {hash_bytes(module->code, 4 * module->words),
                    hash_bytes(module->entry, strlen(module->entry))};
    module->hash = hash_bytes(parts, sizeof parts);
    return module;
}
