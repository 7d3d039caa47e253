// Subgroup operations. All are lowered to two: a scan, and a shuffle.
#include "decoder.h"

enum { BALLOT_WORDS = 4 };

static Register scan(Decoder *decoder, Operator name, ScanKind kind, uint32_t cluster, Register value,
                     Register identity) {
    Op *op = emit(decoder, OP_SCAN, 1, OPERANDS(value, identity));
    op->scan.combine = &arithmetic[name][register_is_wide(value)];
    op->scan.kind = kind;
    op->scan.cluster = cluster;
    return result_of(op, register_is_wide(value));
}

Register subgroup_reduce(Decoder *decoder, Operator name, Register value) {
    return scan(decoder, name, SCAN_REDUCE, decoder->program->subgroup_size, value, 0);
}

static Register shuffle(Decoder *decoder, Register value, Register lane) {
    return result_of(emit(decoder, OP_SHUFFLE, 1, OPERANDS(value, lane)), register_is_wide(value));
}

static Register first_lane(Decoder *decoder) {
    return subgroup_reduce(decoder, UMIN, subgroup_lane(decoder));
}

// The value, undefined unless all active lanes of the cluster have the same.
static Register uniform_in(Decoder *decoder, uint32_t cluster, Register value, const char *cause) {
    uint64_t bits = 0;
    if (is_constant(decoder, value, &bits))
        return value;
    Register differs = compute2(decoder, NOT_EQUAL, scan(decoder, UMIN, SCAN_REDUCE, cluster, value, 0),
                                scan(decoder, UMAX, SCAN_REDUCE, cluster, value, 0));
    return undefined_if(decoder, value, differs, cause, 0, SCALAR_U32);
}

static Register uniform(Decoder *decoder, Register value, const char *cause) {
    return uniform_in(decoder, decoder->program->subgroup_size, value, cause);
}

static bool divides_subgroup(const Decoder *decoder, uint64_t cluster) {
    return cluster <= decoder->program->subgroup_size && __builtin_popcountll(cluster) == 1;
}

static Register for_cluster(Decoder *decoder, Register value, uint64_t cluster) {
    return undefined_if(decoder, value,
                        constant(decoder, false, divides_subgroup(decoder, cluster) ? 0 : LANE_TRUE),
                        "a cluster of %s lanes, which does not divide the subgroup",
                        constant(decoder, false, cluster), SCALAR_U32);
}

static Register argument(Decoder *decoder, uint32_t position) {
    Register value = component(decoder, operand(decoder, position), 0);
    return register_is_wide(value)
               ? resize(decoder, compute_with(decoder, UMIN, value, UINT32_MAX), false, false)
               : value;
}

static Register in_cluster(Decoder *decoder, Register lane, uint64_t size) {
    return compute2(decoder, OR, compute_with(decoder, AND, subgroup_lane(decoder), ~(size - 1)),
                    compute_with(decoder, AND, lane, size - 1));
}

static Register rotated_lane(Decoder *decoder) {
    uint64_t cluster = word_count(decoder->instruction) > 6 ? constant_of(decoder, word(decoder, 6))
                                                            : decoder->program->subgroup_size;
    Register delta = uniform(decoder, resize(decoder, widened(decoder, 5, 0, false), false, false),
                             "a rotation by a distance that differs within the subgroup");
    return for_cluster(decoder,
                       in_cluster(decoder, compute2(decoder, IADD, subgroup_lane(decoder), delta), cluster),
                       cluster);
}

static Register source_lane(Decoder *decoder, SpvOp code) {
    Register lane = subgroup_lane(decoder);
    switch (code) {
    case SpvOpGroupNonUniformBroadcastFirst: return first_lane(decoder);
    case SpvOpGroupNonUniformBroadcast:
        return uniform(decoder, argument(decoder, 5),
                       "a broadcast from a lane that differs within the subgroup");
    case SpvOpGroupNonUniformShuffle: return argument(decoder, 5);
    case SpvOpGroupNonUniformShuffleXor: return compute2(decoder, XOR, lane, argument(decoder, 5));
    case SpvOpGroupNonUniformShuffleUp:
        return compute2(decoder, ISUB, lane, compute_with(decoder, UMIN, argument(decoder, 5), MOST_LANES));
    case SpvOpGroupNonUniformShuffleDown:
        return compute2(decoder, IADD, lane, compute_with(decoder, UMIN, argument(decoder, 5), MOST_LANES));
    case SpvOpGroupNonUniformQuadSwap:
        return compute_with(decoder, XOR, lane, constant_of(decoder, word(decoder, 5)) + 1);
    case SpvOpGroupNonUniformQuadBroadcast: {
        Register index = uniform_in(decoder, 4, argument(decoder, 5),
                                    "a broadcast from a lane that differs within the quad");
        return undefined_if(decoder, in_cluster(decoder, index, 4),
                            compute2(decoder, ULESS, constant(decoder, false, 3), index),
                            "a broadcast from lane %s of a quad", index, SCALAR_U32);
    }
    default: return rotated_lane(decoder);
    }
}

static void shuffle_each(Decoder *decoder, Register lane) {
    Value *result = new_result(decoder);
    for (uint32_t index = 0; index < result->count; index++)
        result->scalars[index] = shuffle(decoder, component(decoder, operand(decoder, 4), index), lane);
}

static Register all_equal(Decoder *decoder) {
    const Value *value = operand(decoder, 4);
    Operator equal = scalar_is_float(type_of_value(decoder, value)) ? FEQUAL : EQUAL;
    Register first = first_lane(decoder);
    Register all = constant(decoder, false, LANE_TRUE);
    for (uint32_t index = 0; index < value->count; index++) {
        Register own = widened(decoder, 4, index, false);
        all = compute2(decoder, AND, compute2(decoder, equal, own, shuffle(decoder, own, first)), all);
    }
    return subgroup_reduce(decoder, AND, all);
}

static Register bit_of_lane(Decoder *decoder, Register lane, uint32_t part) {
    return compute2(decoder, XOR, lanes_below(decoder, compute_with(decoder, IADD, lane, 1), part),
                    lanes_below(decoder, lane, part));
}

static uint32_t ballot_words(const Decoder *decoder) {
    return (uint32_t)ceil_div(decoder->program->subgroup_size, 32);
}

static void ballot(Decoder *decoder) {
    Register words[BALLOT_WORDS];
    for (uint32_t part = 0; part < BALLOT_WORDS; part++) {
        Register own = compute2(decoder, AND, component(decoder, operand(decoder, 4), 0),
                                bit_of_lane(decoder, subgroup_lane(decoder), part));
        words[part] =
            part < ballot_words(decoder) ? subgroup_reduce(decoder, OR, own) : constant(decoder, false, 0);
    }
    set_result(decoder, words, BALLOT_WORDS);
}

// A word of the ballot at that position, without the bits of lanes from `end` on.
static Register ballot_word(Decoder *decoder, uint32_t position, uint32_t part, Register end) {
    return compute2(decoder, AND, component(decoder, operand(decoder, position), part),
                    lanes_below(decoder, end, part));
}

static Register subgroup_size(Decoder *decoder) {
    return constant(decoder, false, decoder->program->subgroup_size);
}

static Register ballot_bit(Decoder *decoder, Register lane, bool must_be_uniform) {
    Register bits = constant(decoder, false, 0);
    for (uint32_t part = 0; part < ballot_words(decoder); part++) {
        Register given = component(decoder, operand(decoder, 4), part);
        given = must_be_uniform
                    ? uniform(decoder, given, "the inverse of a ballot that differs within the subgroup")
                    : given;
        bits = compute2(decoder, OR, bits, compute2(decoder, AND, given, bit_of_lane(decoder, lane, part)));
    }
    return undefined_if(decoder, compute_with(decoder, NOT_EQUAL, bits, 0),
                        compute2(decoder, ULESS_EQUAL, subgroup_size(decoder), lane),
                        "bit %s of a ballot, which is past the subgroup", lane, SCALAR_U32);
}

static Register ballot_count(Decoder *decoder) {
    SpvGroupOperation operation = word(decoder, 4);
    Register end = operation == SpvGroupOperationReduce
                       ? subgroup_size(decoder)
                       : compute_with(decoder, IADD, subgroup_lane(decoder),
                                      operation == SpvGroupOperationInclusiveScan);
    Register count = constant(decoder, false, 0);
    for (uint32_t part = 0; part < ballot_words(decoder); part++)
        count =
            compute2(decoder, IADD, count, compute1(decoder, BIT_COUNT, ballot_word(decoder, 5, part, end)));
    return count;
}

static Register ballot_find(Decoder *decoder, Operator find) {
    Register none = constant(decoder, false, UINT32_MAX);
    Register found = none;
    for (uint32_t part = 0; part < ballot_words(decoder); part++) {
        // The -1 of an empty word stays -1, which loses in either comparison.
        Register bit = compute_with(
            decoder, OR, compute1(decoder, find, ballot_word(decoder, 4, part, subgroup_size(decoder))),
            UINT64_C(32) * part);
        found = compute2(decoder, find == FIND_LSB ? UMIN : SMAX, found, bit);
    }
    return undefined_if(decoder, found, compute2(decoder, EQUAL, found, none),
                        "finding a bit in an empty ballot", 0, SCALAR_U32);
}

static Register identity_of(Decoder *decoder, Operator name, Register like, unsigned bits) {
    switch (name) {
    case IMUL: return integer_like(decoder, like, 1);
    case FMUL: return float_like(decoder, like, 1);
    case FMIN: return float_like(decoder, like, INFINITY);
    case FMAX: return float_like(decoder, like, -INFINITY);
    case SMIN: return integer_like(decoder, like, low_bits(bits - 1));
    case SMAX: return integer_like(decoder, like, ~low_bits(bits - 1));
    default: return integer_like(decoder, like, name == UMIN || name == AND ? UINT64_MAX : 0);
    }
}

static void scan_each(Decoder *decoder, SpvOp code) {
    // In the order of the opcodes.
    static const Operator operators[] = {IADD, FADD, IMUL, FMUL, SMIN, UMIN, FMIN, SMAX,
                                         UMAX, FMAX, AND,  OR,   XOR,  AND,  OR,   XOR};
    Operator name = operators[code - SpvOpGroupNonUniformIAdd];
    SpvGroupOperation operation = word(decoder, 4);
    if (operation > SpvGroupOperationClusteredReduce)
        lacks(decoder, "a partitioned subgroup operation");
    uint32_t size = decoder->program->subgroup_size;
    bool is_clustered = operation == SpvGroupOperationClusteredReduce;
    uint64_t cluster = is_clustered ? constant_of(decoder, word(decoder, 6)) : size;
    Value *result = new_result(decoder);
    Scalar type = type_of_value(decoder, result);
    for (uint32_t index = 0; index < result->count; index++) {
        Register value = widened(decoder, 5, index, name == SMIN || name == SMAX);
        value = scan(decoder, name, is_clustered ? SCAN_REDUCE : (ScanKind)operation,
                     divides_subgroup(decoder, cluster) ? (uint32_t)cluster : size, value,
                     identity_of(decoder, name, value, 8 * scalar_size(type)));
        if (name == FMIN || name == FMAX)
            value = undefined_if(decoder, value, compute1(decoder, IS_NAN, value),
                                 "the least or greatest of lanes that all have a NaN", 0, SCALAR_U32);
        result->scalars[index] = for_cluster(decoder, narrow(decoder, value, type), cluster);
    }
}

// Those whose result is one scalar; else 0.
static Register vote(Decoder *decoder, SpvOp code) {
    switch (code) {
    case SpvOpGroupNonUniformElect:
        return compute2(decoder, EQUAL, subgroup_lane(decoder), first_lane(decoder));
    case SpvOpGroupNonUniformAll: return subgroup_reduce(decoder, AND, argument(decoder, 4));
    case SpvOpGroupNonUniformAny: return subgroup_reduce(decoder, OR, argument(decoder, 4));
    case SpvOpGroupNonUniformAllEqual: return all_equal(decoder);
    case SpvOpGroupNonUniformInverseBallot: return ballot_bit(decoder, subgroup_lane(decoder), true);
    case SpvOpGroupNonUniformBallotBitExtract: return ballot_bit(decoder, argument(decoder, 5), false);
    case SpvOpGroupNonUniformBallotBitCount: return ballot_count(decoder);
    case SpvOpGroupNonUniformBallotFindLSB: return ballot_find(decoder, FIND_LSB);
    case SpvOpGroupNonUniformBallotFindMSB: return ballot_find(decoder, FIND_MSB);
    default: return 0;
    }
}

bool decode_subgroup(Decoder *decoder) {
    SpvOp code = opcode(decoder->instruction);
    if ((code < SpvOpGroupNonUniformElect || code > SpvOpGroupNonUniformQuadSwap) &&
        code != SpvOpGroupNonUniformRotateKHR)
        return false;
    Register scalar = vote(decoder, code);
    if (scalar)
        set_narrowed_result(decoder, &scalar, 1);
    else if (code == SpvOpGroupNonUniformBallot)
        ballot(decoder);
    else if (code >= SpvOpGroupNonUniformIAdd && code <= SpvOpGroupNonUniformLogicalXor)
        scan_each(decoder, code);
    else
        shuffle_each(decoder, source_lane(decoder, code));
    return true;
}
