// Judges values by a rule. Blocks that plainly pass are screened at memory speed; only the others are
// looked at scalar by scalar.
#include "internal.h"
#include "vkrun/scalar.h"
#include "vkrun/thread.h"

#include <float.h>

typedef struct {
    float atol, rtol, min, max;
    int32_t ulp;
} Screen;

typedef struct {
    const Comparison *comparison;
    Differences *pieces;
    bool has_bounds, bounds_the_whole, judges_each;
    bool has_only_floats; // of 32 bits
    Screen screen;
    uint8_t *wrong; // marks the scalars that fail; may be null
} Judge;

static uint64_t ulps_between(Leaf leaf, Number a, Number b) {
    Integer difference = leaf_ordinal(leaf, a) - leaf_ordinal(leaf, b);
    return (uint64_t)(difference < 0 ? -difference : difference);
}

// 0 for equal values, two NaNs among them.
static double distance_between(Number got, Number expected) {
    if (!number_is_real(got))
        return fabs((double)(integer_of(got) - integer_of(expected)));
    double a = real_of(got);
    double b = real_of(expected);
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fmin(fabs(a - b), DBL_MAX) : INFINITY;
}

// A bound is rounded to a float's type as expected values are, so that "max": 0.1 admits the float 0.1.
static Number as_stored(Leaf leaf, Number bound) {
    uint64_t stored = 0;
    return scalar_is_float(leaf.scalar) && leaf_store(leaf, bound, (uint8_t *)&stored)
               ? leaf_load(leaf, (uint8_t *)&stored)
               : bound;
}

static bool at_most(Number low, Number high) {
    return number_compare(low, high) <= 0;
}

static bool within_bounds(const Comparison *comparison, uint64_t index, Number got) {
    const Rule *rule = comparison->rule;
    if ((!rule->has_min || at_most(rule->min, got)) && (!rule->has_max || at_most(got, rule->max)))
        return true;
    Leaf leaf = type_place(comparison->type, index).leaf;
    return (!rule->has_min || at_most(as_stored(leaf, rule->min), got)) &&
           (!rule->has_max || at_most(got, as_stored(leaf, rule->max)));
}

static bool matches(const Judge *judge, const Example *scalar) {
    const Rule *rule = judge->comparison->rule;
    if (rule->bits)
        return memcmp(&scalar->got, &scalar->expected, sizeof(Number)) == 0;
    if (isinf(scalar->distance))
        return false;
    if (scalar->distance == 0 || !judge->judges_each ||
        scalar->distance <= rule->atol + rule->rtol * fabs(real_of(scalar->expected)))
        return true;
    return rule->ulp && ulps_between(type_place(judge->comparison->type, scalar->index).leaf, scalar->got,
                                     scalar->expected) <= rule->ulp;
}

static void note_mismatch(const Comparison *comparison, Differences *differences, const Example *scalar) {
    const Rule *rule = comparison->rule;
    if (scalar->distance > differences->worst.distance)
        differences->worst = *scalar;
    if (isinf(scalar->distance)) {
        differences->not_finite++;
        return;
    }
    double size = fabs(real_of(scalar->expected));
    differences->atol = fmax(differences->atol, scalar->distance - rule->rtol * size);
    differences->rtol = fmax(differences->rtol, (scalar->distance - rule->atol) / size);
    differences->relative = fmax(differences->relative, scalar->distance / size);
    uint64_t ulps =
        ulps_between(type_place(comparison->type, scalar->index).leaf, scalar->got, scalar->expected);
    differences->ulp = MAX(differences->ulp, ulps);
}

static void judge_scalar(const Judge *judge, Differences *differences, Example *scalar) {
    const Comparison *comparison = judge->comparison;
    bool matched = true;
    if (comparison->expected) {
        scalar->distance = distance_between(scalar->got, scalar->expected);
        differences->squared_error += isinf(scalar->distance) ? 0 : scalar->distance * scalar->distance;
        matched = matches(judge, scalar);
        if (!matched)
            note_mismatch(comparison, differences, scalar);
        else if (!judge->judges_each && scalar->distance > differences->worst.distance)
            differences->worst = *scalar;
    }
    scalar->out_of_bounds = judge->has_bounds && !within_bounds(comparison, scalar->index, scalar->got);
    differences->out_of_bounds += scalar->out_of_bounds;
    if (judge->wrong)
        judge->wrong[scalar->index] = !matched || scalar->out_of_bounds;
    if ((!matched || scalar->out_of_bounds) && differences->failed++ < EXAMPLES)
        differences->first[differences->failed - 1] = *scalar;
}

static void judge_block(const Judge *judge, Differences *differences, uint64_t first, uint64_t count) {
    const Comparison *comparison = judge->comparison;
    Number got[VALUE_BLOCK];
    Number expected[VALUE_BLOCK];
    values_get(comparison->type, comparison->got, first, count, got);
    if (comparison->expected)
        values_get(comparison->type, comparison->expected, first, count, expected);
    uint64_t failed_before = differences->failed;
    for (uint64_t index = 0; index < count; index++) {
        if (comparison->given && !comparison->given[first + index])
            continue;
        differences->compared++;
        Example scalar = {.index = first + index,
                          .got = got[index],
                          .expected = comparison->expected ? expected[index] : got[index]};
        if (judge->has_bounds || memcmp(&scalar.got, &scalar.expected, sizeof(Number)) != 0)
            judge_scalar(judge, differences, &scalar);
    }
    for (uint64_t index = 0; comparison->expected && differences->failed > failed_before && index < count;
         index++)
        if (fabs(real_of(expected[index])) > differences->scale && isfinite(real_of(expected[index])))
            differences->scale = fabs(real_of(expected[index]));
}

// In float arithmetic, and a little stricter than the rule to make up for it. The loop has no branch, so that
// it is vectorised; a NaN fails every test in it.
static bool floats_plainly_pass(Screen screen, const uint8_t *got, const uint8_t *expected, uint64_t count) {
    int passes = 1;
    for (uint64_t index = 0; index < count; index++) {
        float a = 0;
        float b = 0;
        int32_t a_bits = 0;
        int32_t b_bits = 0;
        memcpy(&a, got + 4 * index, 4);
        memcpy(&b, expected + 4 * index, 4);
        memcpy(&a_bits, &a, 4);
        memcpy(&b_bits, &b, 4);
        int32_t ulps = (a_bits & INT32_MAX) - (b_bits & INT32_MAX);
        int near_in_bits = ((a_bits ^ b_bits) >= 0) & (ulps <= screen.ulp) & (-ulps <= screen.ulp);
        float distance = fabsf(a - b);
        int near = (distance <= screen.atol) | (distance + FLT_MIN <= screen.atol + screen.rtol * fabsf(b)) |
                   near_in_bits;
        passes &= near & (distance <= FLT_MAX) & (a >= screen.min) & (a <= screen.max);
    }
    return passes;
}

// In several sums at once, because one would have to wait for each addition.
static double floats_squared_error(const uint8_t *got, const uint8_t *expected, uint64_t count) {
    double sums[4] = {0};
    for (uint64_t index = 0; index < count; index++) {
        double distance = real_of(scalar_load(SCALAR_F32, got + 4 * index)) -
                          real_of(scalar_load(SCALAR_F32, expected + 4 * index));
        sums[index % COUNT_OF(sums)] += distance * distance;
    }
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static Screen screen_of(const Rule *rule) {
    static const double stricter = 1 - 0x1p-20;
    return (Screen){(float)(rule->atol < FLT_MIN ? 0 : fmin(rule->atol, 1e30) * stricter),
                    (float)(rule->rtol < FLT_MIN ? 0 : fmin(rule->rtol, 1) * stricter),
                    rule->has_min ? (float)real_of(rule->min) : -FLT_MAX,
                    rule->has_max ? (float)real_of(rule->max) : FLT_MAX, (int32_t)MIN(rule->ulp, INT32_MAX)};
}

// The bytes that hold a stretch of scalars, and perhaps more.
static bool same_bytes_around(const Comparison *comparison, uint64_t first, uint64_t count) {
    const Type *type = comparison->type;
    uint64_t from = 0;
    uint64_t to = type_extent(type);
    if (type->dense) {
        from = type_place(type, first).offset;
        to = from + count * type->leaf.size;
    } else if (type->role == ROLE_ARRAY && type->element->scalars <= VALUE_BLOCK) {
        from = type_child_base(type, 0, first / type->element->scalars);
        to = MIN(to, type_child_base(type, 0, ceil_div(first + count, type->element->scalars)));
    } else {
        return false;
    }
    return memcmp(comparison->got + from, comparison->expected + from, to - from) == 0;
}

static bool plainly_passes(const Judge *judge, uint64_t first, uint64_t count, double *squared_error) {
    const Comparison *comparison = judge->comparison;
    const Type *type = comparison->type;
    if (comparison->given)
        return false;
    if (comparison->expected && !judge->has_bounds && same_bytes_around(comparison, first, count))
        return true;
    if (!judge->has_only_floats || comparison->rule->bits)
        return false;
    const uint8_t *got = comparison->got;
    const uint8_t *expected = comparison->expected ? comparison->expected : got;
    float gathered[2][VALUE_BLOCK];
    if (type->dense) {
        got += type_place(type, first).offset;
        expected += type_place(type, first).offset;
    } else {
        got = values_gather_floats(type, got, first, count, gathered[0]);
        expected = values_gather_floats(type, expected, first, count, gathered[1]);
    }
    if (!floats_plainly_pass(judge->screen, got, expected, count))
        return false;
    *squared_error += judge->bounds_the_whole ? floats_squared_error(got, expected, count) : 0;
    return true;
}

static double sum_of_squares(const Comparison *comparison, uint64_t first, uint64_t count) {
    Number values[VALUE_BLOCK];
    double sum = 0;
    values_get(comparison->type, comparison->expected, first, count, values);
    for (uint64_t index = 0; index < count; index++) {
        double value = real_of(values[index]);
        if (isfinite(value) && (!comparison->given || comparison->given[first + index]))
            sum += value * value;
    }
    return sum;
}

static void judge_piece(void *context, uint64_t first, uint64_t count) {
    const Judge *judge = context;
    Differences differences = {0};
    for (uint64_t done = 0; done < count; done += VALUE_BLOCK) {
        uint64_t block = MIN(VALUE_BLOCK, count - done);
        if (judge->comparison->rule->has_nmse)
            differences.squared_expected += sum_of_squares(judge->comparison, first + done, block);
        if (plainly_passes(judge, first + done, block, &differences.squared_error))
            differences.compared += block;
        else
            judge_block(judge, &differences, first + done, block);
    }
    judge->pieces[first / VALUE_GRAIN] = differences;
    const Comparison *comparison = judge->comparison;
    if (comparison->expected_file && comparison->type->dense)
        blob_release(blob_slice(*comparison->expected_file, type_place(comparison->type, first).offset,
                                count * comparison->type->leaf.size));
}

static void add_differences(Differences *total, const Differences *piece) {
    for (uint64_t index = 0; index < piece->failed && total->failed + index < EXAMPLES; index++)
        total->first[total->failed + index] = piece->first[index];
    if (piece->worst.distance > total->worst.distance)
        total->worst = piece->worst;
    total->compared += piece->compared;
    total->failed += piece->failed;
    total->out_of_bounds += piece->out_of_bounds;
    total->not_finite += piece->not_finite;
    total->atol = fmax(total->atol, piece->atol);
    total->rtol = fmax(total->rtol, piece->rtol);
    total->relative = fmax(total->relative, piece->relative);
    total->scale = fmax(total->scale, piece->scale);
    total->ulp = MAX(total->ulp, piece->ulp);
    total->squared_expected += piece->squared_expected;
    total->squared_error += piece->squared_error;
}

static Differences judge_all(Judge *judge) {
    uint64_t scalars = judge->comparison->type->scalars;
    parallel_for(scalars, VALUE_GRAIN, judge_piece, judge);
    Differences differences = {0};
    for (uint64_t index = 0; index < ceil_div(scalars, VALUE_GRAIN); index++)
        add_differences(&differences, &judge->pieces[index]);
    return differences;
}

static Overall judge_whole(const Comparison *comparison, const Differences *differences) {
    const Rule *rule = comparison->rule;
    Leaf leaf = comparison->type->leaf;
    double peak = scalar_is_float(leaf.scalar) ? 1 : (double)leaf_highest(leaf);
    Overall overall = {.rmse = sqrt(differences->squared_error / (double)MAX(differences->compared, 1))};
    overall.psnr = 20 * log10(peak / overall.rmse);
    overall.nmse =
        differences->squared_error == 0 ? 0 : differences->squared_error / differences->squared_expected;
    overall.holds = (!rule->has_nmse || overall.nmse <= rule->nmse) &&
                    (!rule->has_rmse || overall.rmse <= rule->rmse) &&
                    (!rule->has_psnr || overall.psnr >= rule->psnr);
    return overall;
}

static bool is_plain_float(Leaf leaf) {
    return leaf.scalar == SCALAR_F32 && leaf_is_plain(leaf);
}

bool compare(Arena *scratch, const Comparison *comparison, Text *report) {
    const Rule *rule = comparison->rule;
    uint64_t pieces = ceil_div(comparison->type->scalars, VALUE_GRAIN);
    Judge judge = {comparison,
                   NEW_ARRAY(scratch, Differences, pieces),
                   rule->has_min || rule->has_max,
                   rule_bounds_the_whole(rule),
                   true,
                   type_has_only(comparison->type, is_plain_float),
                   screen_of(rule),
                   NULL};
    judge.judges_each = !judge.bounds_the_whole || rule->has_tolerance;
    judge.screen.atol = judge.judges_each ? judge.screen.atol : FLT_MAX;
    Differences differences = judge_all(&judge);
    Overall overall = judge_whole(comparison, &differences);
    if (differences.failed <= rule->allow && overall.holds)
        return true;
    // The screen does not look for the worst value, which the report on a bound of the whole names.
    judge.has_only_floats &= judge.judges_each;
    const Shape *shape = &comparison->layout->shape;
    if (shape->rank > 1 && differences.failed > 1)
        judge.wrong = arena_alloc(scratch, comparison->type->scalars);
    differences = judge.judges_each && !judge.wrong ? differences : judge_all(&judge);
    differences.wrong = judge.wrong;
    describe_differences(scratch, comparison, &differences, &overall, report);
    return false;
}
