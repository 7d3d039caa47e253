// Collecting findings: each place once with a count, unless the job suppresses it.
#include "internal.h"
#include "vkrun/file.h"

#include <inttypes.h>

struct Report {
    Check check;
    const Line *line, *other;
    Report *same_place; // the one that is shown, which may be this one; null if it is suppressed
    uint64_t count;
    Text *text;
};

const char *line_place(Arena *arena, const Line *line) {
    if (!line->line)
        return arena_printf(arena, "%s, %s", line->file, line->instruction);
    const char *within =
        line->inline_line ? arena_printf(arena, " (line %" PRIu32 " of the source)", line->inline_line) : "";
    return arena_printf(arena, "%s:%" PRIu32 "%s", line->file, line->line, within);
}

const char *range_path(Arena *arena, const Range *range, uint32_t offset, const Type *part) {
    if (!range->region)
        return arena_printf(arena, "byte %" PRIu32 " of %s", offset, range->memory->name);
    Text *text = text_new(arena);
    text_add(text, range->region->variable->storage == STORAGE_SHARED ? "shared " : "");
    variable_path(text, range->region, offset, part);
    if (range->codec)
        texel_path(text, range, offset);
    return text_string(text);
}

const char *invocation_name(Arena *arena, const Program *program, uint32_t lane, const uint32_t *workgroup) {
    const uint32_t *size = program->local_size;
    const char *own = size[0] == program->lanes
                          ? arena_printf(arena, "invocation %" PRIu32, lane)
                          : arena_printf(arena, "invocation (%" PRIu32 ", %" PRIu32 ", %" PRIu32 ")",
                                         lane % size[0], lane / size[0] % size[1], lane / size[0] / size[1]);
    return workgroup ? arena_printf(arena, "%s of workgroup (%" PRIu32 ", %" PRIu32 ", %" PRIu32 ")", own,
                                    workgroup[0], workgroup[1], workgroup[2])
                     : own;
}

// A job names a file by as much of the end of its path as it likes.
static bool is_at(const Suppression *suppression, const Line *line) {
    const char *wanted = suppression->file;
    while (starts_with(wanted, "./") || starts_with(wanted, "../"))
        wanted = strchr(wanted, '/') + 1;
    if (!line || strlen(line->file) < strlen(wanted) ||
        (suppression->line && suppression->line != line->line))
        return false;
    const char *end = line->file + strlen(line->file) - strlen(wanted);
    return same_string(end, wanted) && (end == line->file || end[-1] == '/');
}

static bool is_suppressed(const Sanitizer *sanitizer, const Report *report) {
    EACH (suppression, sanitizer->suppressions)
        if (suppression->check == report->check &&
            (!suppression->file || is_at(suppression, report->line) || is_at(suppression, report->other)))
            return true;
    return false;
}

// Kernels that differ only in their constants have lines of their own at the same places.
static Report *new_report(Sanitizer *sanitizer, Check check, const Line *line, const Line *other) {
    Report *report = NEW(sanitizer->arena, Report);
    *report = (Report){.check = check, .line = line, .other = other};
    if (is_suppressed(sanitizer, report))
        return report;
    const char *place =
        arena_printf(sanitizer->scratch, "%d %s", check, line_place(sanitizer->scratch, line));
    report->same_place = map_find(&sanitizer->reports_by_place, place);
    if (!report->same_place) {
        map_set(sanitizer->arena, &sanitizer->reports_by_place, place, report->same_place = report);
        *APPEND(sanitizer->arena, sanitizer->reports) = report;
    }
    return report;
}

Text *finding_begin(Sanitizer *sanitizer, Check check, const Line *line, const Line *other, uint32_t lane) {
    Report *report = sanitizer->latest;
    if (!report || report->check != check || report->line != line || report->other != other) {
        uintptr_t key[] = {check, (uintptr_t)line, (uintptr_t)other};
        report = map_get(&sanitizer->reports_by_cause, key, sizeof key);
        report = report ? report : new_report(sanitizer, check, line, other);
        *map_slot(sanitizer->arena, &sanitizer->reports_by_cause, key, sizeof key) = sanitizer->latest =
            report;
    }
    bool is_first = report->same_place && !report->same_place->count++;
    if (!is_first && (!report->same_place || lane != sanitizer->watched_lane))
        return NULL;
    arena_reset(sanitizer->scratch);
    Text *text = sanitizer->text = is_first ? (report->text = text_new(sanitizer->arena)) : sanitizer->repeat;
    sanitizer->news = lane == sanitizer->watched_lane ? text : sanitizer->news;
    text->size = 0;
    text_printf(text, line->line ? "%s:%" PRIu32 ": error: " : "%s: error: ", line->file, line->line);
    return text;
}

void finding_place(Sanitizer *sanitizer, const char *action, uint32_t lane) {
    Text *text = sanitizer->text;
    const Line *line = sanitizer->latest->line;
    if (line->inline_line)
        text_printf(text, " (line %" PRIu32 " of the source)", line->inline_line);
    text_printf(text, " [%s]\n", check_names[sanitizer->latest->check]);
    if (line->text || line->instruction)
        text_printf(text, "      %s\n", line->text ? line->text : line->instruction);
    if (action)
        text_printf(text, "  %s by %s, in %s\n", action,
                    invocation_name(sanitizer->scratch, sanitizer->now.program, lane, sanitizer->workgroup),
                    sanitizer->now.command->title);
}

bool runs_hlsl(const Sanitizer *sanitizer) {
    return same_string(path_extension(sanitizer->now.program->name), "hlsl");
}

void sanitizer_watch(Sanitizer *sanitizer, uint32_t lane) {
    sanitizer->watched_lane = lane;
    sanitizer->news = NULL;
}

const char *sanitizer_news(Sanitizer *sanitizer) {
    Text *news = sanitizer->news;
    sanitizer->news = NULL;
    return news ? text_string(news) : NULL;
}

void collect_findings(const Sanitizer *sanitizer, Arena *arena, Findings *findings) {
    EACH (item, sanitizer->reports) {
        const Report *report = *item;
        const char *more = report->count > 1 ? arena_printf(arena, "  and %" PRIu64 " more time%s\n",
                                                            report->count - 1, report->count > 2 ? "s" : "")
                                             : "";
        *APPEND(arena, *findings) =
            (Finding){report->check, arena_strdup(arena, report->line->file), report->line->line,
                      arena_printf(arena, "%s%s", text_string(report->text), more)};
    }
}
