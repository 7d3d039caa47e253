// The Test Anything Protocol, version 13. The plan comes last, because a run may stop early.
#include "lines.h"
#include "vkrun/report.h"

void tap_begin(Text *text) {
    text_add(text, "TAP version 13\n");
}

void tap_test(Text *text, size_t number, const Test *test) {
    bool is_ok = test->verdict == VERDICT_PASS || test->verdict == VERDICT_SKIP;
    text_printf(text, "%s %zu - ", is_ok ? "ok" : "not ok", number);
    // A bare # would start a directive, and "# TODO" in a name would excuse a failure.
    for (const char *c = test->name; *c; c++) {
        text_add(text, *c == '#' || *c == '\\' ? "\\" : "");
        add_plain(text, c, 1);
    }
    bool has_directive = test->verdict == VERDICT_SKIP || test->verdict == VERDICT_XFAIL;
    if (has_directive) {
        text_add(text, test->verdict == VERDICT_SKIP ? " # SKIP " : " # TODO ");
        add_plain(text, test->message, strcspn(test->message, "\n"));
    }
    text_char(text, '\n');
    add_prefixed_lines(text, "# ", has_directive ? "" : test->message);
}

void tap_end(Text *text, size_t count, bool interrupted) {
    text_printf(text, "%s1..%zu\n", interrupted ? "Bail out! interrupted\n" : "", count);
}
