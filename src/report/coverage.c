// Coverage as an LCOV tracefile, and as a summary for people.
#include "vkrun/report.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_RANGES_LISTED = 12 };

// By file and line; a line comes before its branches.
static int by_place(const void *left, const void *right) {
    const CoverageCount *a = left;
    const CoverageCount *b = right;
    int order = strcmp(a->file, b->file);
    uint32_t keys[][2] = {{a->line, b->line}, {a->branch, b->branch}, {a->target, b->target}};
    for (size_t key = 0; key < COUNT_OF(keys) && !order; key++)
        order = (keys[key][0] > keys[key][1]) - (keys[key][0] < keys[key][1]);
    return order;
}

static Coverage sorted(Arena *arena, const Coverage *coverage) {
    Coverage copy = *coverage;
    copy.items = arena_copy(arena, coverage->items, coverage->count * sizeof *copy.items);
    qsort(copy.items, copy.count, sizeof *copy.items, by_place);
    return copy;
}

// Takes the counts of one file from the front.
static Coverage next_file(Coverage *rest) {
    Coverage file = {rest->items, 0, 0};
    while (file.count < rest->count && same_string(rest->items[file.count].file, rest->items->file))
        file.count++;
    *rest = (Coverage){rest->items + file.count, rest->count - file.count, 0};
    return file;
}

typedef struct {
    size_t found, hit;
} Tally;

static Tally tally(const Coverage *file, bool of_branches) {
    Tally result = {0};
    EACH (count, *file) {
        result.found += of_branches == (count->branch != 0);
        result.hit += of_branches == (count->branch != 0) && count->count;
    }
    return result;
}

// A branch on a line that never ran has a dash.
static void add_record(Text *text, const Coverage *file) {
    bool has_run = true;
    text_printf(text, COVERAGE_SIGNATURE "\nSF:%s\n", file->items->file);
    EACH (count, *file) {
        has_run = count->branch ? has_run : count->count != 0;
        if (count->branch)
            text_printf(text,
                        has_run ? "BRDA:%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%" PRIu64 "\n"
                                : "BRDA:%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",-\n",
                        count->line, count->branch - 1, count->target, count->count);
    }
    Tally branches = tally(file, true);
    text_printf(text, "BRF:%zu\nBRH:%zu\n", branches.found, branches.hit);
    EACH (count, *file)
        if (!count->branch)
            text_printf(text, "DA:%" PRIu32 ",%" PRIu64 "\n", count->line, count->count);
    Tally lines = tally(file, false);
    text_printf(text, "LF:%zu\nLH:%zu\nend_of_record\n", lines.found, lines.hit);
}

void coverage_report(Arena *arena, Text *text, const Coverage *coverage) {
    for (Coverage rest = sorted(arena, coverage); rest.count;) {
        Coverage file = next_file(&rest);
        add_record(text, &file);
    }
}

// Lines that never ran, with none that did between them, make one range.
static void add_missed_lines(Text *text, const Coverage *file) {
    size_t ranges = 0;
    const CoverageCount *end = file->items + file->count;
    for (const CoverageCount *first = file->items, *last = first; first < end; first = ++last) {
        if (first->branch || first->count)
            continue;
        while (last + 1 < end && (last[1].branch || !last[1].count))
            last++;
        if (ranges++ == MOST_RANGES_LISTED) {
            text_add(text, " and more");
            return;
        }
        text_printf(text, last->line > first->line ? "%s%" PRIu32 "-%" PRIu32 : "%s%" PRIu32,
                    ranges > 1 ? ", " : "; never run: ", first->line, last->line);
    }
}

void coverage_summary(Arena *arena, Text *text, const Coverage *coverage) {
    const char *here = arena_printf(arena, "%s/", path_identity(arena, "."));
    for (Coverage rest = sorted(arena, coverage); rest.count;) {
        Coverage file = next_file(&rest);
        const char *path = file.items->file;
        Tally lines = tally(&file, false);
        Tally branches = tally(&file, true);
        text_printf(text, "%s: %zu of %zu lines, %zu of %zu branches",
                    path + (starts_with(path, here) ? strlen(here) : 0), lines.hit, lines.found, branches.hit,
                    branches.found);
        add_missed_lines(text, &file);
        text_char(text, '\n');
    }
}
