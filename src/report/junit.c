// JUnit XML, in the form that Jenkins and GitLab read.
#include "vkrun/report.h"

// XML 1.0 has no way to write most control characters, nor U+FFFE and U+FFFF.
static void add_escaped(Text *text, const char *string, size_t size, bool in_attribute) {
    for (size_t index = 0; index < size && string[index]; index += MAX(utf8_length(string + index), 1)) {
        const char *c = string + index;
        bool is_layout = *c == '\n' || *c == '\t' || *c == '\r';
        if (strchr("<>&\"", *c) || (is_layout && (in_attribute || *c == '\r')))
            text_printf(text, "&#%d;", *c);
        else if (utf8_length(c) == 0 || ((uint8_t)*c < ' ' && !is_layout) || starts_with(c, "\xEF\xBF\xBE") ||
                 starts_with(c, "\xEF\xBF\xBF"))
            text_add(text, "&#xFFFD;");
        else
            text_append(text, c, utf8_length(c));
    }
}

static void add_attribute(Text *text, const char *name, const char *value, size_t size) {
    text_printf(text, " %s=\"", name);
    add_escaped(text, value, size, true);
    text_char(text, '"');
}

static void add_case(Text *text, const Test *test) {
    static const char *const elements[] = {NULL, "failure", "error", "skipped", "skipped"};
    const char *slash = strrchr(test->path, '/');
    text_add(text, "    <testcase");
    add_attribute(text, "name", test->name, SIZE_MAX);
    add_attribute(text, "classname", slash ? test->path : "vkrun",
                  slash ? (size_t)(slash - test->path) : SIZE_MAX);
    add_attribute(text, "file", test->path, SIZE_MAX);
    text_printf(text, " time=\"%.6f\"", test->seconds);
    const char *element = elements[test->verdict];
    if (!element) {
        text_add(text, "/>\n");
        return;
    }
    text_printf(text, ">\n      <%s", element);
    add_attribute(text, "message", test->message, strcspn(test->message, "\n"));
    text_char(text, '>');
    add_escaped(text, test->message, SIZE_MAX, false);
    text_printf(text, "</%s>\n    </testcase>\n", element);
}

void junit_report(Text *text, const Suite *suite) {
    const size_t *counts = suite->counts;
    size_t skipped = counts[VERDICT_SKIP] + counts[VERDICT_XFAIL];
    text_add(text, JUNIT_SIGNATURE " version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    text_printf(text,
                "  <testsuite name=\"vkrun\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\" "
                "time=\"%.6f\">\n",
                counts[VERDICT_PASS] + suite_failures(suite) + skipped, counts[VERDICT_FAIL],
                counts[VERDICT_ERROR], skipped, suite->seconds);
    text_add(text, "    <properties>\n      <property name=\"device\"");
    add_attribute(text, "value", suite->device ? suite->device : "", SIZE_MAX);
    text_add(text, "/>\n    </properties>\n");
    EACH (test, suite->tests)
        if (test->finished)
            add_case(text, test);
    text_add(text, "  </testsuite>\n</testsuites>\n");
}
