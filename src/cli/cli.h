// The command line: one table of commands and one of options, which parsing, help and completion all read.
// Only the main thread uses an invocation.
#pragma once

#include "vkrun/files.h"
#include "vkrun/report.h"

typedef enum {
    COMMAND_RUN,
    COMMAND_TEST,
    COMMAND_BATCH,
    COMMAND_DEBUG,
    COMMAND_BENCH,
    COMMAND_CHECK,
    COMMAND_REFLECT,
    COMMAND_INIT,
    COMMAND_DEVICES,
    COMMAND_RESIDENT,
    COMMANDS
} CommandId;

typedef enum {
    OPTION_DEVICE,
    OPTION_SET,
    OPTION_INPUT,
    OPTION_OUTPUT,
    OPTION_DEFINE,
    OPTION_INCLUDE,
    OPTION_EACH,
    OPTION_STREAM,
    OPTION_WATCH,
    OPTION_NO_EXPECT,
    OPTION_JOBS,
    OPTION_FILTER,
    OPTION_SHARD,
    OPTION_LIST,
    OPTION_FAIL_FAST,
    OPTION_JUNIT,
    OPTION_TAP,
    OPTION_UPDATE,
    OPTION_ARTIFACTS,
    OPTION_REPEAT,
    OPTION_AGAINST,
    OPTION_SANITIZE,
    OPTION_SUBGROUP_SIZE,
    OPTION_COVERAGE,
    OPTION_INVOCATION,
    OPTION_STEP,
    OPTION_WHY,
    OPTION_BASELINE,
    OPTION_MAX_SLOWDOWN,
    OPTION_NO_ROBUST,
    OPTION_PROFILE,
    OPTION_ENTRY,
    OPTION_TARGET,
    OPTION_STOP,
    OPTION_JSON,
    OPTION_VALIDATE,
    OPTION_TIMEOUT,
    OPTION_NO_CACHE,
    OPTION_PRIORITY,
    OPTION_TRACE,
    OPTION_VERBOSE,
    OPTION_QUIET,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COMPLETION,
    OPTIONS,
} OptionId;

typedef struct {
    const char *name;  // the long form, or null
    char letter;       // or 0
    const char *value; // its name in help; null for a flag, and in brackets if it may be left out
    unsigned commands; // a bit for each that takes it
    const char *help;
} Option;
extern const Option options[OPTIONS];

static inline bool takes(CommandId command, const Option *option) {
    return option->commands >> command & 1;
}

typedef struct {
    Arena *arena;
    CommandId command;
    bool names_command;
    Strings operands;
    Strings values[OPTIONS]; // each time that an option was given; "" for a flag
    Files *files;            // that the command reads and writes
    Session *session;        // if the command opened one
} Invocation;

typedef struct {
    const char *name, *operands;
    size_t fewest, most;
    const char *help;
    Status (*run)(Invocation *);
} Command;
extern const Command commands[COMMANDS];

void parse_arguments(Invocation *invocation, int count, char **arguments);
static inline bool given(const Invocation *invocation, OptionId option) {
    return invocation->values[option].count > 0;
}
// The last value, or null.
const char *value_of(const Invocation *invocation, OptionId option);
// Refuses anything but a number from `lowest` on.
double number_of(const Invocation *invocation, OptionId option, double lowest, double otherwise);
uint64_t count_of(const Invocation *invocation, OptionId option, uint64_t otherwise);
const char *option_spelling(Arena *arena, OptionId option);

Overrides overrides_of(const Invocation *invocation);
GpuOptions gpu_options_of(const Invocation *invocation);
// Refuses the options of the simulator where there is none.
bool uses_simulator(const Invocation *invocation);
GpuOptions simulator_options_of(const Invocation *invocation);
Session *open_session(Invocation *invocation, const GpuOptions *gpu);
// The files that a job reads, where the job itself may have come from standard input.
Inputs *inputs_for(Arena *arena, const char *job_path);
// A trace is written even if the job fails before it has read its files, so this names them beforehand.
void protect_from_trace(const Invocation *invocation, const Job *job, const Overrides *overrides);
SuiteOptions *suite_options_of(const Invocation *invocation);
// Refuses what cannot go with --watch.
void check_watch(const Invocation *invocation);
void say_watching(const Invocation *invocation, Status status);
void print_error_text(Text *text);

void add_help(Text *text, const Invocation *invocation);
void add_completion(Text *text, const char *shell);

Status command_run(Invocation *invocation);
Status command_test(Invocation *invocation);
Status command_batch(Invocation *invocation);
Status command_debug(Invocation *invocation);
Status command_bench(Invocation *invocation);
Status command_check(Invocation *invocation);
Status command_reflect(Invocation *invocation);
Status command_init(Invocation *invocation);
Status command_devices(Invocation *invocation);
Status command_resident(Invocation *invocation);
