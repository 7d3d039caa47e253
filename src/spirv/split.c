// A piece of a split dispatch runs at base 0, since Vulkan keeps even a base within maxComputeWorkGroupCount.
// So each read of a built-in that tells where the piece lies gets an offset added.
#include "pass.h"

// The built-in's place among the offsets, or -1.
static int offset_of(const Spirv *spirv, uint32_t pointer) {
    switch (spirv_decoration_value(spirv, spirv_origin(spirv, pointer), WHOLE, SpvDecorationBuiltIn)) {
    case SpvBuiltInWorkgroupId: return SPLIT_WORKGROUP_ID;
    case SpvBuiltInGlobalInvocationId: return SPLIT_GLOBAL_ID;
    case SpvBuiltInNumWorkgroups: return SPLIT_WORKGROUP_COUNT;
    default: return -1;
    }
}

// The index with which the pointer picks one component of the vector, or 0 if it points to all three.
static uint32_t component_of(const Spirv *spirv, uint32_t pointer) {
    Instruction in = spirv_definition(spirv, pointer);
    while (opcode(in) != SpvOpVariable && word_count(in) == 4)
        in = spirv_definition(spirv, in[3]);
    return opcode(in) == SpvOpVariable ? 0 : in[4];
}

static void load_with_offset(Pass *pass, const PassBuffer *offsets, uint32_t pointer, uint32_t result) {
    const Spirv *spirv = pass->spirv;
    uint32_t type = spirv_pointee(spirv, pointer);
    uint32_t item = pass_item(pass, offsets, pass_uint(pass, (uint32_t)offset_of(spirv, pointer)));
    uint32_t offset = VALUE(pass, Load, offsets->item_type, item);
    if (component_of(spirv, pointer))
        offset =
            VALUE(pass, VectorExtractDynamic, pass_uint_type(pass), offset, component_of(spirv, pointer));
    uint32_t value = VALUE(pass, Load, type, pointer);
    EMIT(pass, IAdd, type, result, value, offset);
}

static bool is_shifted(const Spirv *spirv, uint32_t pointer) {
    return offset_of(spirv, pointer) >= 0;
}

Blob spirv_with_offsets(Arena *arena, Blob code, const char *entry, uint32_t binding) {
    Pass *pass = pass_begin(arena, code, entry);
    const Spirv *spirv = pass->spirv;
    uint32_t vector = TYPE(pass, Vector, pass_uint_type(pass), 3);
    PassBuffer offsets = pass_buffer(pass, true, binding, vector, sizeof(uint32_t[4]), SPLIT_OFFSETS);
    bool is_used = false;
    EACH_INSTRUCTION (in, spirv->code, spirv->words) {
        if (opcode(in) == SpvOpFunction)
            is_used = spirv->ids[in[2]].used;
        if (is_used && opcode(in) == SpvOpLoad && is_shifted(spirv, in[3])) {
            pass_replace(pass, in);
            load_with_offset(pass, &offsets, in[3], in[2]);
        } else if (is_used && opcode(in) == SpvOpCopyMemory && is_shifted(spirv, in[2])) {
            uint32_t value = pass_id(pass);
            pass_replace(pass, in);
            load_with_offset(pass, &offsets, in[2], value);
            EMIT(pass, Store, in[1], value);
        }
    }
    return pass_end(pass);
}
