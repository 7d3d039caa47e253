// GitHub Actions' workflow commands, which put a failure beside its line.
#include "vkrun/report.h"

static void add_escaped(Text *text, const char *string, const char *special) {
    for (; *string; string++) {
        if (strchr(special, *string))
            text_printf(text, "%%%02X", (unsigned)*string);
        else
            text_char(text, *string);
    }
}

void github_annotation(Text *text, const Test *test) {
    if (test->verdict != VERDICT_FAIL && test->verdict != VERDICT_ERROR)
        return;
    text_add(text, "::error file=");
    add_escaped(text, test->file, "%\r\n:,");
    text_printf(text, ",line=%zu,title=", test->line);
    add_escaped(text, test->name, "%\r\n:,");
    text_add(text, "::");
    add_escaped(text, test->message, "%\r\n");
    text_char(text, '\n');
}
