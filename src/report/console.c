#include "lines.h"
#include "vkrun/report.h"

static const char *const labels[] = {"pass ", "FAIL ", "ERROR", "skip ", "xfail"};
static const char *const colours[] = {"32", "1;31", "1;31", "33", "33"};

static void add_coloured(Text *text, const ConsoleStyle *style, Verdict verdict, const char *words) {
    if (style->colour)
        text_printf(text, "\033[%sm%s\033[0m", colours[verdict], words);
    else
        text_add(text, words);
}

static void add_rerun(Text *text, const ConsoleStyle *style, const Test *test) {
    Arena *arena = arena_new(NULL);
    Text *command = text_new(arena);
    text_printf(command, "%s %s", style->command, *test->path == '-' ? "./" : "");
    text_shell_word(command, test->path);
    const Settings *lists[] = {&test->settings, &test->axes};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        EACH (setting, *lists[list]) {
            if (list == 0 && setting_value(&test->axes, setting->name))
                continue;
            text_add(command, " -s ");
            text_shell_word(command, arena_printf(arena, "%s=%s", setting->name, setting->value));
        }
    add_prefixed_lines(text, "      rerun: ", text_string(command));
    arena_free(arena);
}

void console_test(Text *text, const ConsoleStyle *style, const Test *test) {
    bool went_wrong = test->verdict == VERDICT_FAIL || test->verdict == VERDICT_ERROR;
    if (style->quiet && !went_wrong)
        return;
    add_coloured(text, style, test->verdict, labels[test->verdict]);
    text_char(text, ' ');
    add_plain(text, test->name, SIZE_MAX);
    if (style->verbose)
        text_printf(text, " (%.1f ms)", test->seconds * 1e3);
    if (test->verdict == VERDICT_SKIP || test->verdict == VERDICT_XFAIL) {
        const char *reason = strstr(test->message, "skipped: ");
        reason = reason ? reason + strlen("skipped: ") : test->message;
        text_add(text, ": ");
        add_plain(text, reason, strcspn(reason, "\n"));
    }
    text_char(text, '\n');
    // The bar keeps a line that starts with :: from being a command to a CI runner.
    if (went_wrong || test->verdict == VERDICT_PASS)
        add_prefixed_lines(text, "      | ", test->message);
    if (went_wrong)
        add_rerun(text, style, test);
}

void console_summary(Text *text, const ConsoleStyle *style, const Suite *suite) {
    const size_t *counts = suite->counts;
    size_t unreached = suite->tests.count - counts[VERDICT_PASS] - counts[VERDICT_SKIP] -
                       counts[VERDICT_XFAIL] - suite_failures(suite);
    if (suite->device && !style->quiet)
        text_printf(text, "on %s, in %.2f s\n", suite->device, suite->seconds);
    if (unreached)
        text_printf(text, "stopped with %zu not run\n", unreached);
    if (!counts[VERDICT_PASS] && !suite_failures(suite) && suite->tests.count)
        text_add(text, "no test passed, so this run shows nothing\n");
    bool is_green = counts[VERDICT_PASS] && !suite_failures(suite);
    if (style->colour)
        text_printf(text, "\033[%sm", colours[is_green ? VERDICT_PASS : VERDICT_FAIL]);
    text_printf(text, "%zu passed, %zu failed", counts[VERDICT_PASS], suite_failures(suite));
    if (counts[VERDICT_SKIP])
        text_printf(text, ", %zu skipped", counts[VERDICT_SKIP]);
    if (counts[VERDICT_XFAIL])
        text_printf(text, ", %zu failed as expected", counts[VERDICT_XFAIL]);
    text_add(text, style->colour ? "\033[0m\n" : "\n");
}
