// Says how a comparison failed: how many values, where, by how much, and what would have passed.
#include "internal.h"
#include "vkrun/formats.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// To three digits, and never down: a tolerance that is suggested has to pass. One that is the result of
// arithmetic needs a margin, because the rule's own arithmetic may round the other way.
static NumberText suggested(double value, bool is_exact) {
    double least = is_exact ? value : value * (1 + 1e-12);
    char digits[NUMBER_TEXT_SIZE];
    snprintf(digits, sizeof digits, "%.3g", value);
    if (strtod(digits, NULL) < least)
        snprintf(digits, sizeof digits, "%.3g", strtod(digits, NULL) + pow(10, floor(log10(value)) - 2));
    return number_text(number_real(fmax(strtod(digits, NULL), least)), SCALAR_F64);
}

static void add_value(const Comparison *comparison, Leaf leaf, Number value, Text *report) {
    print_scalar(report, leaf, value, comparison->layout->addresses, false);
    uint64_t stored = 0;
    if (comparison->rule->bits && !leaf.bits && leaf_store(leaf, value, (uint8_t *)&stored))
        text_printf(report, " (0x%0*" PRIx64 ")", 2 * leaf.size, stored);
}

static void add_example(const Comparison *comparison, const char *lead, const Example *example,
                        Text *report) {
    const Rule *rule = comparison->rule;
    Leaf leaf = type_place(comparison->type, example->index).leaf;
    text_printf(report, "  %s", lead);
    add_scalar_name(report, comparison->layout, comparison->first + example->index);
    text_printf(report, ": %s ", comparison->got_label);
    add_value(comparison, leaf, example->got, report);
    if (example->out_of_bounds) {
        bool is_low = rule->has_min && (!rule->has_max || number_compare(example->got, rule->max) <= 0);
        text_printf(report, ", but the %s is %s", is_low ? "min" : "max",
                    number_text(is_low ? rule->min : rule->max, SCALAR_F64).text);
    } else {
        text_printf(report, ", %s ", comparison->expected_label);
        add_value(comparison, leaf, example->expected, report);
        if (example->distance > 0 && isfinite(example->distance))
            text_printf(report, " (off by %.3g)", example->distance);
    }
    if (comparison->provenance)
        text_printf(report, "; %s",
                    comparison->provenance(comparison->context, comparison->first + example->index));
    text_char(report, '\n');
}

// A tolerance that hides a wrong result is no help, so only those that could stand for rounding are named.
static void add_tolerances(const Comparison *comparison, const Differences *differences, Text *report) {
    static const double largest_share = 0.1;
    enum { FEW_ULPS = 2, MOST_ULPS = 1 << 20 };
    bool is_near = differences->relative <= largest_share;
    bool is_adjacent = differences->ulp <= FEW_ULPS;
    char choices[3][2 * NUMBER_TEXT_SIZE];
    size_t count = 0;
    if (is_adjacent ||
        differences->worst.distance <= largest_share * (differences->scale > 0 ? differences->scale : 1))
        snprintf(choices[count++], sizeof *choices, "\"atol\": %s",
                 suggested(differences->atol, comparison->rule->rtol == 0).text);
    if (differences->rtol <= largest_share)
        snprintf(choices[count++], sizeof *choices, "\"rtol\": %s", suggested(differences->rtol, false).text);
    if (is_adjacent || (is_near && differences->ulp <= MOST_ULPS))
        snprintf(choices[count++], sizeof *choices, "\"ulp\": %" PRIu64, differences->ulp);
    text_add(report, count ? "  would pass with " : "  that is too far off to be rounding");
    for (size_t index = 0; index < count; index++)
        text_printf(report, "%s%s", index == 0 ? "" : index + 1 < count ? ", " : " or ", choices[index]);
    text_char(report, '\n');
}

static void add_advice(const Comparison *comparison, const Differences *differences, Text *report) {
    if (differences->not_finite) {
        text_printf(report,
                    "  no tolerance would pass: in %" PRIu64
                    " of them, a NaN or an infinity meets something else\n",
                    differences->not_finite);
        return;
    }
    if (differences->out_of_bounds || comparison->rule->bits ||
        type_place(comparison->type, differences->worst.index).leaf.scalar == SCALAR_ADDRESS)
        return;
    add_tolerances(comparison, differences, report);
}

static void add_headline(const Comparison *comparison, const Differences *differences, const Overall *overall,
                         Text *report) {
    const Rule *rule = comparison->rule;
    const char *name = comparison->layout->name;
    if (differences->failed > rule->allow) {
        bool only_bounds = differences->out_of_bounds == differences->failed;
        const char *verbs[2][2] = {{"differ", "differs"}, {"are out of bounds", "is out of bounds"}};
        text_printf(report, "%" PRIu64 " of %" PRIu64 " values of \"%s\" %s", differences->failed,
                    differences->compared, name, verbs[only_bounds][differences->failed == 1]);
        if (rule->allow)
            text_printf(report, ", and only %" PRIu64 " may", rule->allow);
    } else if (rule->has_rmse && overall->rmse > rule->rmse) {
        text_printf(report, "\"%s\" is off by an rmse of %s, above the bound of %g", name,
                    suggested(overall->rmse, true).text, rule->rmse);
    } else if (rule->has_nmse && !(overall->nmse <= rule->nmse)) {
        text_printf(report, "\"%s\" is off by an nmse of %s, above the bound of %g", name,
                    isfinite(overall->nmse) ? suggested(overall->nmse, true).text : "inf", rule->nmse);
    } else {
        text_printf(report, "\"%s\" has a psnr of %.2f dB, below the bound of %g", name,
                    floor(overall->psnr * 100) / 100, rule->psnr);
    }
    text_char(report, '\n');
}

void describe_differences(Arena *scratch, const Comparison *comparison, const Differences *differences,
                          const Overall *overall, Text *report) {
    add_headline(comparison, differences, overall, report);
    uint64_t shown = MIN(differences->failed, EXAMPLES);
    for (uint64_t index = 0; index < shown; index++)
        add_example(comparison, "", &differences->first[index], report);
    if (differences->failed > shown)
        text_printf(report, "  and %" PRIu64 " more\n", differences->failed - shown);
    if (differences->failed != 1 && differences->worst.distance > 0)
        add_example(comparison, "worst: ", &differences->worst, report);
    if (differences->wrong)
        describe_lines(scratch, comparison, differences->wrong, report);
    if (differences->failed > comparison->rule->allow)
        add_advice(comparison, differences, report);
}
