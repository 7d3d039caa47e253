// Evaluates a formula for many values of `i` at once, so that the cost of interpreting it is shared.
#include "formula.h"

// Below this many lanes, sharing that cost matters more than having an axis stand still.
enum { SHORTEST_ROW = 32 };

static void convert(Domain domain, Form to, size_t count, Block *values) {
    if (to == AS_DOUBLES)
        for (size_t lane = 0; lane < count; lane++)
            values->doubles[lane] = real_of(values->numbers[lane]);
    else if (domain == DOMAIN_FLOAT)
        for (size_t lane = count; lane-- > 0;)
            values->numbers[lane] = number_real(values->doubles[lane]);
    else
        for (size_t lane = count; lane-- > 0;)
            values->numbers[lane] = number_integer((int64_t)values->doubles[lane]);
}

static void spread_first(Form form, size_t count, Block *values) {
    if (form == AS_DOUBLES) {
        double first = values->doubles[0];
        for (size_t lane = 0; lane < count; lane++)
            values->doubles[lane] = first;
    } else {
        Number first = values->numbers[0];
        for (size_t lane = 0; lane < count; lane++)
            values->numbers[lane] = first;
    }
}

Lanes lanes_picked(const Lanes *lanes, uint8_t *picked, size_t count) {
    for (size_t lane = 0; lanes->chosen && lane < count; lane++)
        picked[lane] = lanes->chosen[picked[lane]];
    return (Lanes){count, picked, lanes->varying, lanes->values};
}

// Each outcome sees only the lanes that chose it, so "i > 0 ? x[i - 1] : 0" reads nothing out of range.
static void evaluate_choice(const Term *term, const Lanes *lanes, Form form, Block *values) {
    Block results = {0};
    uint8_t takers[2][FORMULA_LANES] = {0};
    size_t counts[2] = {0};
    evaluate_term(term->operands[0], lanes, AS_DOUBLES, &results);
    for (size_t lane = 0; lane < lanes->count; lane++) {
        takers[0][counts[0]] = takers[1][counts[1]] = (uint8_t)lane;
        counts[0] += results.doubles[lane] != 0;
        counts[1] += results.doubles[lane] == 0;
    }
    if (!counts[0] || !counts[1]) {
        evaluate_term(term->operands[counts[0] ? 1 : 2], lanes, form, values);
        return;
    }
    for (size_t outcome = 0; outcome < 2; outcome++) {
        uint8_t picked[FORMULA_LANES];
        Lanes part = lanes_picked(lanes, memcpy(picked, takers[outcome], counts[outcome]), counts[outcome]);
        evaluate_term(term->operands[1 + outcome], &part, form, &results);
        for (size_t index = 0; index < part.count; index++)
            if (form == AS_DOUBLES)
                values->doubles[takers[outcome][index]] = results.doubles[index];
            else
                values->numbers[takers[outcome][index]] = results.numbers[index];
    }
}

static void evaluate_operation(const Term *term, const Lanes *lanes, Block *values) {
    Block others[MOST_OPERANDS - 1];
    size_t count = lanes->count;
    Form form = form_of(term);
    for (size_t index = 0; index < term->operation->operands; index++)
        evaluate_term(term->operands[index], lanes, form, index ? &others[index - 1] : values);
    if (form == AS_NUMBERS)
        term->operation->apply(values->numbers, others[0].numbers, others[1].numbers, count, term->span);
    else
        term->operation->apply_to_doubles(values->doubles, others[0].doubles, others[1].doubles, count);
    // Integers have no -0, which this turns into 0.
    if (term->domain == DOMAIN_SMALL_INTEGER)
        for (size_t lane = 0; lane < count; lane++)
            values->doubles[lane] += 0.0;
}

static void evaluate_variable(int variable, const Lanes *lanes, Form form, Block *values) {
    const double *all = lanes->values[variable];
    size_t count = lanes->count;
    if (lanes->chosen || count == 1) {
        for (size_t lane = 0; lane < count; lane++)
            values->doubles[lane] = lane_variable(lanes, variable, lane);
        all = values->doubles;
    } else if (form == AS_DOUBLES) {
        memcpy(values->doubles, all, count * sizeof(double));
    }
    for (size_t lane = count; form == AS_NUMBERS && lane-- > 0;)
        values->numbers[lane] = (Number){(uint64_t)(int64_t)all[lane], 0};
}

void evaluate_term(const Term *term, const Lanes *lanes, Form form, Block *values) {
    if (lanes->count > 1 && !(term->variables & lanes->varying)) {
        evaluate_term(term, &(Lanes){1, lanes->chosen, lanes->varying, lanes->values}, form, values);
        spread_first(form, lanes->count, values);
        return;
    }
    switch (term->kind) {
    case TERM_CHOICE: evaluate_choice(term, lanes, form, values); return;
    case TERM_LOAD: evaluate_load(term, lanes, form, values); return;
    case TERM_CONSTANT:
        values->numbers[0] = term->value;
        if (form == AS_DOUBLES)
            values->doubles[0] = real_of(term->value);
        return;
    case TERM_VARIABLE: evaluate_variable(term->variable, lanes, form, values); return;
    case TERM_OPERATION: evaluate_operation(term, lanes, values); break;
    case TERM_REDUCTION: evaluate_reduction(term, lanes, values); break;
    }
    if (form != form_of(term))
        convert(term->domain, form, lanes->count, values);
}

bool formula_is_constant(const Formula *formula) {
    return formula->root.variables == 0;
}

uint64_t formula_cost(const Formula *formula) {
    return MAX(formula->root.cost, 1);
}

// Gives whether the axis has more than one value in these lanes.
static bool fill_axis(const NamedAxis *axis, uint64_t first, size_t count, double *values) {
    first += axis->offset;
    uint64_t within = first % axis->stride;
    uint64_t index = first / axis->stride % axis->length;
    values[0] = (double)(int64_t)index;
    if (within + count <= axis->stride || axis->length == 1)
        return false;
    for (size_t lane = 0; lane < count; lane++) {
        values[lane] = (double)(int64_t)index;
        if (++within == axis->stride) {
            within = 0;
            index = index + 1 == axis->length ? 0 : index + 1;
        }
    }
    return true;
}

// Lanes end with their row, so that what depends only on the row is computed for one of them.
static size_t lanes_from(const Formula *formula, uint64_t first, size_t count) {
    for (const NamedAxis *axis = formula->axes; axis < formula->axes + formula->axis_count; axis++)
        if (axis->stride >= SHORTEST_ROW)
            count = MIN(count, axis->stride - (first + axis->offset) % axis->stride);
    return MIN(count, FORMULA_LANES);
}

void formula_evaluate(const Formula *formula, uint64_t first, size_t count, Number *values) {
    double variables[FIRST_REDUCED][FORMULA_LANES];
    const double *pointers[VARIABLES] = {0};
    for (size_t variable = 0; variable < FIRST_AXIS + formula->axis_count; variable++)
        pointers[variable] = variables[variable];
    for (uint64_t end = first + count; first < end;) {
        Lanes lanes = {lanes_from(formula, first, end - first), NULL, 1U << VARIABLE_I, pointers};
        for (int lane = 0; lane < FORMULA_LANES; lane++)
            variables[VARIABLE_I][lane] = (double)(int64_t)first + lane;
        for (size_t axis = 0; axis < formula->axis_count; axis++)
            if (fill_axis(&formula->axes[axis], first, lanes.count, variables[FIRST_AXIS + axis]))
                lanes.varying |= 1U << (FIRST_AXIS + axis);
        // A block may be written in place while there is room for a whole one.
        Block last;
        bool has_room = end - first >= FORMULA_LANES;
        evaluate_term(&formula->root, &lanes, AS_NUMBERS, has_room ? (Block *)values : &last);
        if (!has_room)
            memcpy(values, last.numbers, lanes.count * sizeof(Number));
        values += lanes.count;
        first += lanes.count;
    }
}
