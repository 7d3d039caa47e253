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

static FileUse trace_destination(const Invocation *invocation) {
    return (FileUse){.role = FILE_REPORT,
                     .path = value_of(invocation, OPTION_TRACE),
                     .owner = "the trace",
                     .signature = TRACE_SIGNATURE};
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
    bool has_workers = invocation->command == COMMAND_TEST || invocation->command == COMMAND_BATCH;
    if (!given(invocation, OPTION_NO_CACHE))
        cache_enable();
    if (!given(invocation, OPTION_QUIET))
        progress_enable();
    if ((given(invocation, OPTION_VERBOSE) && !has_workers) || given(invocation, OPTION_TRACE))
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
    stdout_reserve();
    signals_install();
    Process process = {{.arena = arena_new(NULL)}, count, arguments, STATUS_OK};
    const Invocation *invocation = &process.invocation;
    run_part(&process, run_command, &process);
    if (phases_are_recorded())
        run_part(&process, report_phases, &process);
    if (interruption())
        die_by_signal(interruption());
    // The reader of a stream that failed may still be waiting, with its hands on the arena.
    bool is_stuck = given(invocation, OPTION_STREAM) && process.status > STATUS_MISMATCH;
    bool has_workers = invocation->command == COMMAND_TEST || invocation->command == COMMAND_BATCH;
    end_process(is_stuck ? NULL : invocation->arena,
                has_workers || (invocation->session && session_needs_closing(invocation->session)),
                process.status);
}
