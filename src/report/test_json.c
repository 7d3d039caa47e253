#include "vkrun/report.h"

static void add_findings(Text *text, const Findings *findings) {
    text_add(text, ", \"findings\": [");
    EACH (finding, *findings) {
        text_printf(text, "%s{\"check\": \"%s\", \"file\": ", finding == findings->items ? "" : ", ",
                    check_names[finding->check]);
        text_json(text, finding->file);
        text_printf(text, ", \"line\": %zu, \"message\": ", finding->line);
        text_json(text, finding->message);
        text_char(text, '}');
    }
    text_char(text, ']');
}

void json_report(Text *text, const Suite *suite) {
    text_add(text, "{\"device\": ");
    text_json(text, suite->device ? suite->device : "");
    text_printf(text, ", \"passed\": %zu, \"failed\": %zu, \"skipped\": %zu, \"xfailed\": %zu, \"tests\": [",
                suite->counts[VERDICT_PASS], suite_failures(suite), suite->counts[VERDICT_SKIP],
                suite->counts[VERDICT_XFAIL]);
    EACH (test, suite->tests) {
        if (!test->finished)
            continue;
        text_add(text, test == suite->tests.items ? "\n  {\"name\": " : ",\n  {\"name\": ");
        text_json(text, test->name);
        text_printf(text,
                    ", \"status\": \"%s\", \"seconds\": %.6f, \"message\": ", verdict_names[test->verdict],
                    test->seconds);
        text_json(text, test->message);
        add_findings(text, &test->findings);
        text_char(text, '}');
    }
    text_add(text, "\n]}\n");
}
