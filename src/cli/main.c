#include "cli.h"
#include "vkrun/cache.h"
#include "vkrun/signals.h"

#include <stdio.h>

typedef struct {
    Invocation invocation;
    int count;
    char **arguments;
    Status status;
} Process;

static bool print_information(const Invocation *invocation) {
    Text *text = text_new(invocation->arena);
    if (given(invocation, OPTION_HELP))
        add_help(text, invocation);
    else if (given(invocation, OPTION_VERSION))
        text_add(text, "vkrun " VKRUN_VERSION "\n");
    else if (given(invocation, OPTION_COMPLETION))
        add_completion(text, value_of(invocation, OPTION_COMPLETION));
    else
        return false;
    print_text(text);
    return true;
}

static bool has_workers(const Invocation *invocation) {
    return invocation->command == COMMAND_TEST || invocation->command == COMMAND_BATCH ||
           given(invocation, OPTION_WATCH);
}

static FileUse trace_destination(const Invocation *invocation) {
    return (FileUse){.role = FILE_REPORT,
                     .path = value_of(invocation, OPTION_TRACE),
                     .owner = "the trace",
                     .signature = TRACE_SIGNATURE};
}

void protect_from_trace(const Invocation *invocation, const Job *job, const Overrides *overrides) {
    if (!given(invocation, OPTION_TRACE))
        return;
    FileUses uses = files_of_job(invocation->arena, job, &overrides->parameters);
    EACH (input, overrides->inputs)
        *APPEND(invocation->arena, uses) =
            (FileUse){.role = FILE_INPUT,
                      .path = source_location(invocation->arena, input->value, "", NOWHERE).path,
                      .owner = job->name};
    // With --no-expect a golden file is none, and an output may make it anew.
    EACH (use, uses)
        if (use->role != FILE_GOLDEN || !overrides->no_expect)
            files_add(invocation->files, *use);
}

static void run_command(void *argument) {
    Process *process = argument;
    Invocation *invocation = &process->invocation;
    parse_arguments(invocation, process->count, process->arguments);
    if (print_information(invocation))
        return;
    invocation->files = files_new(invocation->arena);
    files_observe(invocation->files);
    if (given(invocation, OPTION_TRACE))
        files_add(invocation->files, trace_destination(invocation));
    files_check(invocation->files);
    // The compiler's first shader takes 80 ms, which --watch spends at its start instead of at the first
    // save.
    if (!given(invocation, OPTION_NO_CACHE) && !given(invocation, OPTION_WATCH))
        cache_enable();
    if (!given(invocation, OPTION_QUIET))
        progress_enable();
    if ((given(invocation, OPTION_VERBOSE) && !has_workers(invocation)) || given(invocation, OPTION_TRACE))
        phases_enable();
    process->status = commands[invocation->command].run(invocation);
}

static void report_phases(void *argument) {
    const Process *process = argument;
    const Invocation *invocation = &process->invocation;
    Text *text = text_new(invocation->arena);
    Phases phases = phases_recorded();
    if (given(invocation, OPTION_VERBOSE))
        phase_table(text, &phases);
    print_error_text(text);
    if (!given(invocation, OPTION_TRACE))
        return;
    // The refusal of the trace's path may be what ended the command, and is not said twice.
    Failure refusal;
    if (process->status == STATUS_INPUT &&
        !files_allow(invocation->files, trace_destination(invocation), &refusal))
        return;
    chrome_trace(text, &phases);
    files_write(invocation->files, trace_destination(invocation), text_blob(text));
}

static void run_part(Process *process, void (*part)(void *), void *argument) {
    Failure failure;
    if (attempt(part, argument, &failure))
        return;
    progress_clear();
    fputs(failure.message, stderr);
    process->status = failure.status;
}

int main(int count, char **arguments) {
    if (same_string(arguments[0], RESIDENT_NAME))
        resident_main(count, arguments);
    stdout_reserve();
    signals_install();
    Process process = {{.arena = arena_new(NULL)}, count, arguments, STATUS_OK};
    const Invocation *invocation = &process.invocation;
    run_part(&process, run_command, &process);
    if (phases_are_recorded())
        run_part(&process, report_phases, &process);
    if (interruption())
        die_by_signal(interruption());
    end_process(invocation->arena,
                has_workers(invocation) ||
                    (invocation->session && session_needs_closing(invocation->session)),
                process.status);
}
