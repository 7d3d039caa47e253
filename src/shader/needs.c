// What a module asks of a device. A capability often leaves open which feature it takes, as with atomics
// on buffers or on shared memory; the instructions settle that.
#include "internal.h"

static void need(Arena *arena, Module *module, const char *feature) {
    if (!strings_contain(&module->features, feature))
        *APPEND(arena, module->features) = feature;
}

static void need_for_atomic(Arena *arena, Module *module, uint32_t pointer, const char *operation) {
    const Spirv *spirv = module->spirv;
    uint32_t storage = spirv_definition(spirv, spirv->ids[pointer].type)[2];
    const char *place = storage == SpvStorageClassWorkgroup ? "Shared" : "Buffer";
    place = storage == SpvStorageClassImage ? "Image" : place;
    Scalar scalar = SCALAR_U32;
    if (!spirv_scalar(spirv, spirv_pointee(spirv, pointer), &scalar))
        return;
    unsigned bits = 8U * leaf_of(scalar).size;
    if (scalar_is_float(scalar))
        need(arena, module, arena_printf(arena, "shader%sFloat%uAtomic%s", place, bits, operation));
    else if (bits == 64)
        need(arena, module, arena_printf(arena, "shader%sInt64Atomics", place));
}

static void need_for_mode(Arena *arena, Module *module, Instruction mode) {
    static const char *const float_controls[] = {"DenormPreserve", "DenormFlushToZero",
                                                 "SignedZeroInfNanPreserve", "RoundingModeRTE",
                                                 "RoundingModeRTZ"};
    uint32_t control = mode[2] - SpvExecutionModeDenormPreserve;
    if (mode[2] == SpvExecutionModeLocalSizeId)
        need(arena, module, "maintenance4");
    else if (mode[2] == SpvExecutionModeSubgroupUniformControlFlowKHR)
        need(arena, module, "shaderSubgroupUniformControlFlow");
    else if (control < COUNT_OF(float_controls))
        need(arena, module, arena_printf(arena, "shader%sFloat%u", float_controls[control], mode[3]));
}

// Follows loads and indexing back to a variable. A function's parameter ends the trail.
static uint32_t origin_of(const Spirv *spirv, uint32_t id) {
    for (id = spirv_origin(spirv, id); opcode(spirv_definition(spirv, id)) == SpvOpLoad;)
        id = spirv_origin(spirv, spirv_definition(spirv, id)[3]);
    return id;
}

static void need_for_instruction(Arena *arena, Module *module, Instruction in) {
    switch (opcode(in)) {
    case SpvOpCapability:
        *APPEND(arena, module->capabilities) = in[1];
        module->follows_addresses |= in[1] == SpvCapabilityPhysicalStorageBufferAddresses;
        module->has_variable_pointers |=
            in[1] == SpvCapabilityVariablePointers || in[1] == SpvCapabilityVariablePointersStorageBuffer;
        break;
    case SpvOpExtension: *APPEND(arena, module->spirv_extensions) = (const char *)(in + 1); break;
    case SpvOpExtInstImport:
        module->prints |= same_string((const char *)(in + 2), "NonSemantic.DebugPrintf");
        break;
    case SpvOpLoopMerge: module->has_loops = true; break;
    case SpvOpAtomicStore: need_for_atomic(arena, module, in[1], "s"); break;
    case SpvOpAtomicFAddEXT: need_for_atomic(arena, module, in[3], "Add"); break;
    case SpvOpAtomicFMinEXT:
    case SpvOpAtomicFMaxEXT: need_for_atomic(arena, module, in[3], "MinMax"); break;
    case SpvOpReadClockKHR:
        need(arena, module,
             constant_default(module->spirv, in[3]).bits == SpvScopeSubgroup ? "shaderSubgroupClock"
                                                                             : "shaderDeviceClock");
        break;
    case SpvOpVariable:
        if (in[3] == SpvStorageClassWorkgroup && word_count(in) > 4)
            need(arena, module, "shaderZeroInitializeWorkgroupMemory");
        break;
    default:
        if (opcode(in) >= SpvOpAtomicLoad && opcode(in) <= SpvOpAtomicXor)
            need_for_atomic(arena, module, in[3], "s");
    }
}

// Where the trail of an image ends at a parameter, any image without a format may be meant.
static void mark_without_format(Module *module, uint32_t image, bool writes) {
    uint32_t origin = origin_of(module->spirv, image);
    Instruction definition = spirv_definition(module->spirv, origin);
    bool is_known = opcode(definition) == SpvOpVariable && definition[3] == SpvStorageClassUniformConstant;
    EACH (binding, module->bindings) {
        bool is_meant = is_known ? binding->variable == origin : !binding->spirv_format;
        binding->reads_without_format |= is_meant && !writes && binding->may_read;
        binding->writes_without_format |= is_meant && writes && binding->may_write;
    }
}

// Gives whether any instruction reads, or writes, an image whose format is not declared.
static bool find_access_without_format(Module *module, bool writes) {
    const Spirv *spirv = module->spirv;
    bool is_found = false;
    bool is_used = false;
    EACH_INSTRUCTION (in, spirv->code, spirv->words) {
        is_used = opcode(in) == SpvOpFunction ? spirv->ids[in[2]].used : is_used;
        if (writes ? opcode(in) != SpvOpImageWrite
                   : opcode(in) != SpvOpImageRead && opcode(in) != SpvOpImageSparseRead)
            continue;
        uint32_t image = in[writes ? 1 : 3];
        if (spirv_definition(spirv, spirv->ids[image].type)[8] != SpvImageFormatUnknown)
            continue;
        is_found = true;
        if (is_used)
            mark_without_format(module, image, writes);
    }
    return is_found;
}

static bool has_open_descriptor_array(const Spirv *spirv) {
    EACH (variable, spirv->globals)
        if (opcode(spirv_definition(spirv, spirv_pointee(spirv, (*variable)[2]))) == SpvOpTypeRuntimeArray)
            return true;
    return false;
}

// Capabilities come first in a module. One may be declared twice, so Shader can stand in for any.
static void drop_capability(const Module *module, SpvCapability capability) {
    const uint32_t *codes[] = {module->spirv->code, module->code};
    for (size_t index = 0; index < COUNT_OF(codes); index++)
        for (uint32_t *in = (uint32_t *)codes[index] + HEADER_WORDS; opcode(in) == SpvOpCapability;
             in += word_count(in))
            in[1] = in[1] == capability ? SpvCapabilityShader : in[1];
}

void reflect_needs(Arena *arena, Module *module) {
    const Spirv *spirv = module->spirv;
    // glslang 12 may take an open array of references for one of descriptors, and ask for a feature that
    // lavapipe 22.3 lacks.
    if (!has_open_descriptor_array(spirv))
        drop_capability(module, SpvCapabilityRuntimeDescriptorArray);
    // Slang declares both of these for any storage image.
    if (!find_access_without_format(module, false))
        drop_capability(module, SpvCapabilityStorageImageReadWithoutFormat);
    if (!find_access_without_format(module, true))
        drop_capability(module, SpvCapabilityStorageImageWriteWithoutFormat);
    module->vulkan_minor = spirv_vulkan_minor(spirv->code);
    EACH_INSTRUCTION (in, spirv->code, spirv->words)
        need_for_instruction(arena, module, in);
    EACH (mode, spirv->modes)
        if ((*mode)[1] == spirv->entry[2])
            need_for_mode(arena, module, *mode);
}

bool module_uses_subgroups(const Module *module) {
    EACH (capability, module->capabilities)
        if ((*capability >= SpvCapabilityGroupNonUniform &&
             *capability <= SpvCapabilityGroupNonUniformQuad) ||
            *capability == SpvCapabilityGroupNonUniformRotateKHR)
            return true;
    return false;
}
