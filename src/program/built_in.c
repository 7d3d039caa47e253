// The built-in variables, from the few that the simulator supplies. Subgroups are runs of consecutive lanes.
#include "decoder.h"

static Register supplied(Decoder *decoder, uint32_t which) {
    Op *op = emit(decoder, OP_BUILT_IN, 1, NULL, 0);
    op->built_in = (BuiltIn)which;
    return op->results[0];
}

Register subgroup_lane(Decoder *decoder) {
    return compute_with(decoder, AND, supplied(decoder, BUILT_IN_LOCAL_INDEX),
                        decoder->program->subgroup_size - 1);
}

Register lanes_below(Decoder *decoder, Register end, uint32_t part) {
    Register count = compute_with(decoder, SMAX, compute_with(decoder, ISUB, end, UINT64_C(32) * part), 0);
    Register some =
        compute_with(decoder, ISUB, compute2(decoder, SHIFT_LEFT, constant(decoder, false, 1), count), 1);
    return choose(decoder, compute_with(decoder, ULESS, count, 32), some,
                  constant(decoder, false, UINT32_MAX));
}

static Register lane_mask(Decoder *decoder, SpvBuiltIn which, uint32_t part) {
    Register lane = subgroup_lane(decoder);
    Register below = lanes_below(decoder, lane, part);
    Register up_to = lanes_below(decoder, compute_with(decoder, IADD, lane, 1), part);
    Register all = lanes_below(decoder, constant(decoder, false, decoder->program->subgroup_size), part);
    switch (which) {
    case SpvBuiltInSubgroupEqMask: return compute2(decoder, XOR, up_to, below);
    case SpvBuiltInSubgroupGeMask: return compute2(decoder, XOR, all, below);
    case SpvBuiltInSubgroupGtMask: return compute2(decoder, XOR, all, up_to);
    case SpvBuiltInSubgroupLeMask: return up_to;
    default: return below;
    }
}

static Register about_subgroup(Decoder *decoder, SpvBuiltIn which, uint32_t part) {
    Program *program = decoder->program;
    switch (which) {
    case SpvBuiltInSubgroupSize: return constant(decoder, false, program->subgroup_size);
    case SpvBuiltInNumSubgroups:
        return constant(decoder, false, ceil_div(program->lanes, program->subgroup_size));
    case SpvBuiltInSubgroupLocalInvocationId: return subgroup_lane(decoder);
    case SpvBuiltInSubgroupId:
        return compute_with(decoder, SHIFT_RIGHT, supplied(decoder, BUILT_IN_LOCAL_INDEX),
                            (uint64_t)__builtin_ctz(program->subgroup_size));
    default:
        if (which < SpvBuiltInSubgroupEqMask || which > SpvBuiltInSubgroupLtMask)
            lacks(decoder, "the built-in variable number %u", which);
        return lane_mask(decoder, which, part);
    }
}

static Register built_in(Decoder *decoder, SpvBuiltIn which, uint32_t part) {
    uint32_t axis = MIN(part, 2U);
    uint32_t size = decoder->program->local_size[axis];
    switch (which) {
    case SpvBuiltInLocalInvocationId: return supplied(decoder, BUILT_IN_LOCAL_ID + axis);
    case SpvBuiltInWorkgroupId: return supplied(decoder, BUILT_IN_WORKGROUP_ID + axis);
    case SpvBuiltInNumWorkgroups: return supplied(decoder, BUILT_IN_WORKGROUPS + axis);
    case SpvBuiltInLocalInvocationIndex: return supplied(decoder, BUILT_IN_LOCAL_INDEX);
    case SpvBuiltInWorkgroupSize: return constant(decoder, false, size);
    case SpvBuiltInDeviceIndex: return constant(decoder, false, 0);
    case SpvBuiltInGlobalInvocationId:
        return compute2(decoder, IADD,
                        compute_with(decoder, IMUL, supplied(decoder, BUILT_IN_WORKGROUP_ID + axis), size),
                        supplied(decoder, BUILT_IN_LOCAL_ID + axis));
    default: return about_subgroup(decoder, which, part);
    }
}

Value built_in_value(Decoder *decoder, SpvBuiltIn which, uint32_t type) {
    Value value = new_value(decoder, type);
    for (uint32_t part = 0; part < value.count; part++)
        value.scalars[part] = built_in(decoder, which, part);
    return value;
}
