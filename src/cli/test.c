// vkrun test and vkrun batch.
#include "cli.h"
#include "vkrun/signals.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const Invocation *invocation;
    ConsoleStyle style;
    bool is_machine_read; // of standard output; what is for people then goes to standard error
    bool annotates;
    Text *text;
    size_t reported;
} Reporter;

static void read_shard(const Invocation *invocation, SuiteOptions *suite) {
    const char *text = value_of(invocation, OPTION_SHARD);
    char *end = NULL;
    if (!text)
        return;
    suite->shard = is_digit(*text) ? strtoull(text, &end, 10) : 0;
    suite->shards = end && *end == '/' && is_digit(end[1]) ? strtoull(end + 1, &end, 10) : 0;
    if (!suite->shard || suite->shard > suite->shards || *end)
        refuse(NOWHERE, "--shard takes I/N with I from 1 to N, not \"%s\"", text);
}

SuiteOptions *suite_options_of(const Invocation *invocation) {
    SuiteOptions *suite = NEW(invocation->arena, SuiteOptions);
    *suite = (SuiteOptions){.paths = invocation->operands,
                            .filters = invocation->values[OPTION_FILTER],
                            .workers = count_of(invocation, OPTION_JOBS, 0),
                            .repeat = count_of(invocation, OPTION_REPEAT, 1),
                            .against = value_of(invocation, OPTION_AGAINST),
                            .artifacts = value_of(invocation, OPTION_ARTIFACTS),
                            .update = given(invocation, OPTION_UPDATE),
                            .watch = given(invocation, OPTION_WATCH),
                            .fail_fast = given(invocation, OPTION_FAIL_FAST),
                            .tracks_files =
                                given(invocation, OPTION_UPDATE) || given(invocation, OPTION_ARTIFACTS) ||
                                given(invocation, OPTION_JUNIT) || given(invocation, OPTION_COVERAGE) ||
                                given(invocation, OPTION_WATCH),
                            .gpu = gpu_options_of(invocation),
                            .overrides = overrides_of(invocation)};
    read_shard(invocation, suite);
    return suite;
}

// With all the options that bear on the outcome, but for -s, which depends on the job.
static const char *rerun_command(Arena *arena, const Invocation *invocation) {
    static const OptionId kept[] = {OPTION_DEVICE,    OPTION_INPUT,   OPTION_DEFINE,       OPTION_INCLUDE,
                                    OPTION_NO_EXPECT, OPTION_REPEAT,  OPTION_AGAINST,      OPTION_VALIDATE,
                                    OPTION_TIMEOUT,   OPTION_PROFILE, OPTION_SUBGROUP_SIZE};
    Text *command = text_new(arena);
    text_add(command, uses_simulator(invocation) ? "vkrun test --sanitize" : "vkrun test");
    for (size_t index = 0; index < COUNT_OF(kept); index++)
        EACH (value, invocation->values[kept[index]]) {
            text_printf(command, " %s%s", option_spelling(arena, kept[index]),
                        options[kept[index]].value ? " " : "");
            if (options[kept[index]].value)
                text_shell_word(command, *value);
        }
    return text_string(command);
}

static void print_for_people(const Reporter *reporter) {
    progress_clear();
    if (reporter->is_machine_read)
        print_error_text(reporter->text);
    else
        print_text(reporter->text);
}

static void report_test(void *context, const Test *test) {
    Reporter *reporter = context;
    if (given(reporter->invocation, OPTION_TAP)) {
        tap_test(reporter->text, ++reporter->reported, test);
        progress_clear();
        print_text(reporter->text);
    } else if (!test->is_kept || test->verdict == VERDICT_FAIL || test->verdict == VERDICT_ERROR) {
        console_test(reporter->text, &reporter->style, test);
    }
    if (reporter->annotates)
        github_annotation(reporter->text, test, getenv("GITHUB_WORKSPACE"));
    if (reporter->text->size)
        print_for_people(reporter);
}

static bool is_printed(const Invocation *invocation, OptionId report) {
    return given(invocation, report) && path_is_stdout(value_of(invocation, report));
}

static Reporter reporter_of(Arena *arena, const Invocation *invocation) {
    int formats = given(invocation, OPTION_JSON) + given(invocation, OPTION_TAP) +
                  is_printed(invocation, OPTION_JUNIT) + is_printed(invocation, OPTION_COVERAGE);
    if (formats > 1)
        refuse(NOWHERE, "standard output can hold only one of --json, --tap, --junit - and --coverage -");
    bool on_terminal = formats ? isatty(STDERR_FILENO) : stdout_is_terminal();
    bool verbose = given(invocation, OPTION_VERBOSE);
    const char *no_colour = getenv("NO_COLOR");
    ConsoleStyle style = {on_terminal && !(no_colour && *no_colour) && !same_string(getenv("TERM"), "dumb"),
                          given(invocation, OPTION_QUIET) || (formats && !verbose), verbose,
                          rerun_command(arena, invocation)};
    return (Reporter){invocation,      style, formats > 0, same_string(getenv("GITHUB_ACTIONS"), "true"),
                      text_new(arena), 0};
}

static FileUse junit_destination(const Invocation *invocation) {
    return (FileUse){.role = FILE_REPORT,
                     .path = value_of(invocation, OPTION_JUNIT),
                     .owner = "the JUnit report",
                     .signature = JUNIT_SIGNATURE};
}

static FileUse coverage_destination(const Invocation *invocation) {
    return (FileUse){.role = FILE_REPORT,
                     .path = value_of(invocation, OPTION_COVERAGE),
                     .owner = "the coverage report",
                     .signature = COVERAGE_SIGNATURE};
}

static void write_reports(Arena *arena, const Reporter *reporter, const Suite *suite) {
    const Invocation *invocation = reporter->invocation;
    Text *text = reporter->text;
    if (given(invocation, OPTION_TAP))
        tap_end(text, reporter->reported, suite->interrupted);
    if (given(invocation, OPTION_JSON))
        json_report(text, suite);
    print_text(text);
    if (!given(invocation, OPTION_QUIET))
        coverage_summary(arena, text, &suite->coverage);
    if (!given(invocation, OPTION_TAP))
        console_summary(text, &reporter->style, suite);
    print_for_people(reporter);
    if (given(invocation, OPTION_JUNIT)) {
        junit_report(text, suite);
        files_write(suite->files, junit_destination(invocation), text_blob(text));
    }
    if (given(invocation, OPTION_COVERAGE)) {
        text->size = 0;
        coverage_report(arena, text, &suite->coverage);
        files_write(suite->files, coverage_destination(invocation), text_blob(text));
    }
}

// One run of the suite. With --watch there are many.
typedef struct {
    const Invocation *invocation;
    SuiteOptions *options;
    Pool *pool;
    Arena *arena;
    Files *files;
    Suite suite;
    const Suite *earlier; // or null
    bool is_news;         // false if it would only repeat the earlier one
    Status status;
} Round;

static void find_tests(Round *round) {
    files_observe(round->files);
    if (given(round->invocation, OPTION_JUNIT))
        files_add(round->files, junit_destination(round->invocation));
    if (given(round->invocation, OPTION_COVERAGE))
        files_add(round->files, coverage_destination(round->invocation));
    round->suite = suite_find(round->arena, round->options, round->files);
    files_check(round->files);
    if (round->suite.selected == 0)
        refuse(NOWHERE, round->options->filters.count
                            ? "no test's name matches the filter; a pattern must match the "
                              "whole name, as '*blur*' does, and --list shows the names"
                            : "there is no job here: no .json file has \"shader\", "
                              "\"source\", \"steps\", \"buffers\" or \"images\"");
}

static void run_round(void *argument) {
    Round *round = argument;
    const Invocation *invocation = round->invocation;
    Suite *suite = &round->suite;
    Reporter reporter = reporter_of(round->arena, invocation);
    find_tests(round);
    if (given(invocation, OPTION_LIST)) {
        EACH (test, suite->tests)
            text_printf(reporter.text, "%s\n", test->name);
        print_text(reporter.text);
        return;
    }
    round->is_news = !round->earlier || suite_keep_replies(round->arena, suite, round->earlier);
    if (!round->is_news)
        return;
    round->options->gpu.expected_jobs = saturating_mul(suite->tests.count, round->options->repeat);
    if (given(invocation, OPTION_TAP))
        tap_begin(reporter.text);
    suite_run(round->arena, round->pool, suite, round->options, report_test, &reporter);
    write_reports(round->arena, &reporter, suite);
    bool is_green = !suite_failures(suite) && (suite->counts[VERDICT_PASS] || suite->tests.count == 0);
    round->status = is_green ? STATUS_OK : STATUS_MISMATCH;
}

// A mistake that would have ended the command, such as a path that has gone, may be mended by the next
// change.
static void watch_tests(Round round) {
    Arena *spare = arena_new(round.invocation->arena);
    for (bool has_run = true; !interruption();) {
        if (round.is_news)
            say_watching(round.invocation, round.status);
        watch_files(files_uses(round.files));
        Suite earlier = round.suite;
        Arena *arena = spare;
        spare = round.arena;
        arena_reset(arena);
        round = (Round){round.invocation, round.options,
                        round.pool,       arena,
                        files_new(arena), .earlier = has_run ? &earlier : NULL};
        Failure failure;
        has_run = interruption() || attempt(run_round, &round, &failure);
        if (!has_run) {
            fputs(failure.message, stderr);
            round.status = failure.status;
            round.is_news = true;
        }
    }
}

Status command_test(Invocation *invocation) {
    if (given(invocation, OPTION_WATCH))
        check_watch(invocation);
    Round round = {.invocation = invocation,
                   .options = suite_options_of(invocation),
                   .arena = arena_new(invocation->arena)};
    round.files = files_new(round.arena);
    round.pool = suite_workers(invocation->arena, round.options);
    run_round(&round);
    if (given(invocation, OPTION_WATCH))
        watch_tests(round);
    return round.status;
}

Status command_batch(Invocation *invocation) {
    return batch_run(invocation->arena, suite_options_of(invocation));
}
