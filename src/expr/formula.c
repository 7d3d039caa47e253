// Evaluates a formula for many values of `i` at once, so that the cost of interpreting it is shared.
#include "tree.h"
#include "vkrun/scalar.h"

#include <inttypes.h>

static void evaluate_lanes(const Formula *node, const uint64_t *indices, size_t count, Number *values);

// Each outcome sees only the lanes that chose it, so "i > 0 ? x[i - 1] : 0" reads nothing out of range.
static void evaluate_choice(const Formula *node, const uint64_t *indices, size_t count, Number *values) {
    Number conditions[FORMULA_LANES] = {0};
    evaluate_lanes(node->operands[0], indices, count, conditions);
    for (int outcome = 1; outcome <= 2; outcome++) {
        uint64_t chosen[FORMULA_LANES] = {0};
        uint8_t lanes[FORMULA_LANES] = {0};
        Number results[FORMULA_LANES] = {0};
        size_t taken = 0;
        for (size_t lane = 0; lane < count; lane++) {
            chosen[taken] = indices[lane];
            lanes[taken] = (uint8_t)lane;
            taken += number_is_true(conditions[lane]) == (outcome == 1);
        }
        evaluate_lanes(node->operands[outcome], chosen, taken, results);
        for (size_t index = 0; index < taken; index++)
            values[lanes[index]] = results[index];
    }
}

static uint64_t scalar_index(const Formula *node, Number index, uint64_t i) {
    Integer whole = integer_of(index);
    if ((number_is_real(index) && !number_whole(index, &whole)) || whole < 0 || whole >= node->type->scalars)
        refuse(node->span,
               "there is no %s[%s], which is read when i is %" PRIu64 ": %s has %" PRIu64 " scalars",
               node->name, number_text(index, SCALAR_F64).text, i, node->name, node->type->scalars);
    return (uint64_t)whole;
}

static void evaluate_scalars(const Formula *node, const uint64_t *indices, size_t count, Number *values) {
    evaluate_lanes(node->operands[0], indices, count, values);
    uint64_t first = values[0].bits;
    bool consecutive = first < node->type->scalars && count <= node->type->scalars - first;
    for (size_t lane = 0; lane < count; lane++)
        consecutive &= values[lane].high == 0 && values[lane].bits == first + lane;
    if (consecutive) {
        values_get(node->type, node->bytes, first, count, values);
        return;
    }
    for (size_t lane = 0; lane < count; lane++) {
        Place place = type_place(node->type, scalar_index(node, values[lane], indices[lane]));
        values[lane] = leaf_load(place.leaf, node->bytes + place.offset);
    }
}

static void evaluate_operation(const Formula *node, const uint64_t *indices, size_t count, Number *values) {
    Number others[MOST_OPERANDS - 1][FORMULA_LANES];
    evaluate_lanes(node->operands[0], indices, count, values);
    for (size_t index = 1; index < node->operation->operands; index++)
        evaluate_lanes(node->operands[index], indices, count, others[index - 1]);
    node->operation->apply(values, others[0], others[1], count, node->span);
}

static void evaluate_lanes(const Formula *node, const uint64_t *indices, size_t count, Number *values) {
    if (count == 0)
        return;
    switch (node->kind) {
    case NODE_OPERATION: evaluate_operation(node, indices, count, values); break;
    case NODE_CHOICE: evaluate_choice(node, indices, count, values); break;
    case NODE_SCALAR: evaluate_scalars(node, indices, count, values); break;
    case NODE_INDEX:
        for (size_t lane = 0; lane < count; lane++)
            values[lane] = (Number){indices[lane], 0};
        break;
    default:
        for (size_t lane = 0; lane < count; lane++)
            values[lane] = node->value;
        break;
    }
}

bool formula_is_constant(const Formula *formula) {
    return formula->kind == NODE_CONSTANT;
}

void formula_evaluate(const Formula *formula, uint64_t first, size_t count, Number *values) {
    for (size_t done = 0; done < count; done += FORMULA_LANES) {
        uint64_t indices[FORMULA_LANES];
        for (size_t lane = 0; lane < FORMULA_LANES; lane++)
            indices[lane] = first + done + lane;
        evaluate_lanes(formula, indices, MIN(FORMULA_LANES, count - done), values + done);
    }
}
