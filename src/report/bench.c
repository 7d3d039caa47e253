// Benchmark results as a table and as JSON, and against an earlier JSON.
#include "lines.h"
#include "vkrun/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { BAR_WIDTH = 24 };

static NumberText duration(uint64_t nanoseconds) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    NumberText result;
    snprintf(result.text, sizeof result.text, "%.3g %s", value, units[unit]);
    return result;
}

static double percent_of(uint64_t part, uint64_t whole) {
    return whole ? 100 * (double)part / (double)whole : 0;
}

static void add_bar(Text *text, uint64_t value, uint64_t longest, bool with_bars) {
    text_add(text, with_bars ? "  " : "");
    for (uint64_t cell = 0; with_bars && cell < ceil_div(value * BAR_WIDTH, MAX(longest, 1)); cell++)
        text_add(text, "\u2588");
    text_char(text, '\n');
}

static double gigaflops(const StepTiming *step) {
    return step->flops / (double)step->time.median_ns;
}

static void add_statistics(Text *text, const BenchCase *result) {
    EACH (step, result->steps) {
        if (!step->statistics.count)
            continue;
        add_plain(text, step->name, SIZE_MAX);
        EACH (statistic, step->statistics)
            text_printf(text, "%s%s %s", statistic == step->statistics.items ? ": " : ", ", statistic->name,
                        number_text(statistic->value, SCALAR_F32).text);
        text_char(text, '\n');
    }
}

static void add_steps(Text *text, const BenchCase *result, bool with_bars) {
    int width = (int)strlen("total");
    EACH (step, result->steps)
        width = MAX(width, (int)strlen(step->name));
    text_printf(text, "%-*s %8s %10s %8s %10s %10s %12s\n", width, "step", "runs", "median", "spread", "min",
                "max", "bound");
    EACH (step, result->steps) {
        Timing time = step->time;
        text_printf(text, "%-*s %8" PRIu64 " %10s %7.1f%% %10s %10s %7.4g GB/s", width, step->name,
                    step->runs, duration(time.median_ns).text, percent_of(time.spread_ns, time.median_ns),
                    duration(time.min_ns).text, duration(time.max_ns).text,
                    (double)step->bytes / (double)time.median_ns);
        if (step->flops > 0)
            text_printf(text, " %9.5g GFLOP/s", gigaflops(step));
        add_bar(text, time.median_ns, result->time.median_ns, with_bars);
    }
    if (result->steps.count != 1)
        text_printf(text, "%-*s %8s %10s %7.1f%%\n", width, "total", "",
                    duration(result->time.median_ns).text,
                    percent_of(result->time.spread_ns, result->time.median_ns));
    add_statistics(text, result);
}

static void add_ranking(Text *text, const BenchCases *cases, bool with_bars) {
    int width = (int)strlen("case");
    uint64_t slowest = 0;
    EACH (result, *cases) {
        width = MAX(width, (int)strlen(result->name));
        slowest = MAX(slowest, result->time.median_ns);
    }
    text_printf(text, "rank %-*s %10s %8s %8s\n", width, "case", "median", "spread", "to best");
    EACH (result, *cases) {
        if (result->outcome.status)
            continue;
        text_printf(text, "%4zu %-*s %10s %7.1f%% %7.2fx", result->rank, width, result->name,
                    duration(result->time.median_ns).text,
                    percent_of(result->time.spread_ns, result->time.median_ns),
                    percent_of(result->time.median_ns, cases->items->time.median_ns) / 100);
        double flops = 0;
        EACH (step, result->steps)
            flops += step->flops;
        if (flops > 0)
            text_printf(text, " %9.5g GFLOP/s", flops / (double)result->time.median_ns);
        text_add(text, result->is_tied ? "  tied" : with_bars ? "      " : "");
        add_bar(text, result->time.median_ns, slowest, with_bars);
    }
    text_char(text, '\n');
}

void bench_table(Text *text, const char *device, const BenchCases *cases, bool with_bars) {
    if (cases->count > 1)
        add_ranking(text, cases, with_bars);
    if (!cases->items->outcome.status) {
        text_printf(text, "%s on %s, %zu samples\n", cases->items->name, device, cases->items->samples);
        add_steps(text, cases->items, with_bars);
    }
    const char *heading = "\nthese do not fit the device:\n";
    EACH (result, *cases) {
        if (!case_does_not_fit(result))
            continue;
        const char *message = text_string(result->outcome.message);
        text_printf(text, "%s  %s: ", heading, result->name);
        add_plain(text, message, strcspn(message, "\n"));
        text_char(text, '\n');
        heading = "";
    }
}

static void add_parameters(Text *text, const BenchCase *result) {
    text_add(text, "{\"params\": {");
    EACH (parameter, result->parameters) {
        text_printf(text, "%s\"%s\": ", parameter == result->parameters.items ? "" : ", ", parameter->name);
        if (json_is_plain_number(parameter->value, strlen(parameter->value)) ||
            word_index(WORDS("true", "false"), parameter->value) >= 0)
            text_add(text, parameter->value);
        else
            text_json(text, parameter->value);
    }
    text_char(text, '}');
}

static void add_timing(Text *text, Timing time) {
    text_printf(text,
                ", \"median_ns\": %" PRIu64 ", \"min_ns\": %" PRIu64 ", \"max_ns\": %" PRIu64
                ", \"spread_ns\": %" PRIu64,
                time.median_ns, time.min_ns, time.max_ns, time.spread_ns);
}

static void add_step(Text *text, const StepTiming *step) {
    text_add(text, "{\"name\": ");
    text_json(text, step->name);
    add_timing(text, step->time);
    text_printf(text, ", \"runs\": %" PRIu64 ", \"bytes\": %" PRIu64, step->runs, step->bytes);
    if (step->flops > 0)
        text_printf(text, ", \"flops\": %.17g, \"gflops\": %.6g", step->flops, gigaflops(step));
    EACH (statistic, step->statistics) {
        text_add(text, statistic == step->statistics.items ? ", \"statistics\": {" : ", ");
        text_json(text, statistic->name);
        text_printf(text, ": %s",
                    isfinite(real_of(statistic->value)) ? number_text(statistic->value, SCALAR_F64).text
                                                        : "null");
    }
    text_add(text, step->statistics.count ? "}}" : "}");
}

static void add_case(Text *text, const BenchCase *result) {
    add_parameters(text, result);
    add_timing(text, result->time);
    text_printf(text, ", \"samples\": %zu, \"rank\": %zu, \"tied\": %s, \"steps\": [", result->samples,
                result->rank, result->is_tied ? "true" : "false");
    EACH (step, result->steps) {
        text_add(text, step == result->steps.items ? "\n    " : ",\n    ");
        add_step(text, step);
    }
    text_add(text, "]}");
}

void bench_json(Text *text, const char *device, const BenchCases *cases) {
    text_add(text, "{\"device\": ");
    text_json(text, device);
    text_add(text, ", \"cases\": [");
    EACH (result, *cases)
        if (!result->outcome.status) {
            text_add(text, result == cases->items ? "\n  " : ",\n  ");
            add_case(text, result);
        }
    text_add(text, "\n], \"unfit\": [");
    const char *separator = "\n  ";
    EACH (result, *cases)
        if (case_does_not_fit(result)) {
            text_add(text, separator);
            add_parameters(text, result);
            text_add(text, ", \"message\": ");
            text_json(text, text_string(result->outcome.message));
            text_char(text, '}');
            separator = ",\n  ";
        }
    text_add(text, "]}\n");
}

// Another program may have spelt a number differently when it saved the file.
static bool same_value(const Json *saved, const char *value) {
    Number number;
    if (json_is(saved, JSON_NUMBER) && !number_parse(value, strlen(value), SCALAR_F64, &number))
        return number_compare(evaluate(saved, SCALAR_F64, NULL), number) == 0;
    return saved && saved->kind < JSON_ARRAY && saved->count == strlen(value) &&
           memcmp(saved->text, value, saved->count) == 0;
}

static const Json *earlier_median(const Json *baseline, const BenchCase *result) {
    JSON_EACH (earlier, json_get(baseline, "cases")) {
        const Json *parameters = json_get(earlier, "params");
        bool same = json_is(parameters, JSON_OBJECT) && parameters->count == result->parameters.count;
        EACH (parameter, result->parameters)
            same = same && same_value(json_get(parameters, parameter->name), parameter->value);
        if (same && json_get(earlier, "median_ns"))
            return json_expect(json_get(earlier, "median_ns"), JSON_NUMBER);
    }
    refuse(NOWHERE, "the baseline %s has no time for %s; make it anew with vkrun bench --json",
           baseline->span.source->name, result->name);
}

bool bench_regressions(Text *text, const Json *baseline, const BenchCases *cases, double percent) {
    size_t start = text->size;
    EACH (result, *cases) {
        if (result->outcome.status)
            continue;
        uint64_t before = (uint64_t)MIN(MAX(evaluate_real(earlier_median(baseline, result), NULL), 1), 1e18);
        double slowdown = percent_of(result->time.median_ns, before) - 100;
        if (slowdown > percent)
            text_printf(text,
                        "vkrun: error: %s takes %s, which is %.1f%% more than the baseline's %s; the most "
                        "allowed is %g%%\n",
                        result->name, duration(result->time.median_ns).text, slowdown, duration(before).text,
                        percent);
    }
    return text->size > start;
}
