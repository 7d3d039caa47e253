#include "cli.h"

#include <getopt.h>
#include <math.h>
#include <unistd.h>

enum {
    RUN = 1 << COMMAND_RUN,
    TEST = 1 << COMMAND_TEST,
    BATCH = 1 << COMMAND_BATCH,
    DEBUG = 1 << COMMAND_DEBUG,
    BENCH = 1 << COMMAND_BENCH,
    CHECK = 1 << COMMAND_CHECK,
    REFLECT = 1 << COMMAND_REFLECT,
    DEVICES = 1 << COMMAND_DEVICES,
    RESIDENT = 1 << COMMAND_RESIDENT,
    SHADER = REFLECT | 1 << COMMAND_INIT,
    RUNNING = RUN | TEST | BATCH | BENCH,
    SIMULATED = RUN | TEST | BATCH | DEBUG,
    JOB = RUNNING | CHECK | DEBUG,
    ALL = (1 << COMMANDS) - 1,
    FIRST_LONG_CODE = 256,
};

const Command commands[COMMANDS] = {
    {"run", "JOB", 1, 1, "runs one job; - reads it from standard input", command_run},
    {"test", "[PATH...]", 0, SIZE_MAX, "runs jobs as regression tests", command_test},
    {"batch", "", 0, 0, "answers a request a line on one open device", command_batch},
    {"debug", "JOB", 1, 1, "shows what one invocation does, line by line", command_debug},
    {"bench", "JOB", 1, 1, "times each step with device timestamps", command_bench},
    {"check", "JOB...", 1, SIZE_MAX, "checks jobs against a device, and runs nothing", command_check},
    {"reflect", "SHADER", 1, 1, "shows bindings, layouts, constants and needs", command_reflect},
    {"init", "SHADER", 1, 1, "prints a starter job for a shader", command_init},
    {"devices", "", 0, 0, "lists the devices", command_devices},
    {"resident", "", 0, 0, "lists the processes that keep a device open", command_resident},
};

const Option options[OPTIONS] = {
    [OPTION_DEVICE] = {"device", 'd', "SEL", JOB | DEVICES, "index, part of a name, UUID, gpu, or cpu"},
    [OPTION_SET] = {"set", 's', "NAME=VALUE", JOB, "set a parameter, or pin an axis of the matrix"},
    [OPTION_INPUT] = {"input", 'i', "NAME=SOURCE", JOB, "replace the source of a resource"},
    [OPTION_OUTPUT] = {"output", 'o', "NAME[=DEST]", RUN | BATCH | CHECK,
                       "write a resource; by default to standard output"},
    [OPTION_DEFINE] = {NULL, 'D', "NAME[=VALUE]", JOB | SHADER, "define a macro in every shader"},
    [OPTION_INCLUDE] = {NULL, 'I', "DIR", JOB | SHADER, "search this folder for includes"},
    [OPTION_EACH] = {"each", 'e', "STATEMENTS", RUN | DEBUG | BENCH | CHECK,
                     "run GLSL for every element, in place of a job"},
    [OPTION_STREAM] = {"stream", 0, "[=end]", RUN | CHECK, "run the steps for each record on standard input"},
    [OPTION_WATCH] = {"watch", 0, NULL, RUN | TEST, "run again whenever a file that was read changes"},
    [OPTION_NO_EXPECT] = {"no-expect", 0, NULL, JOB, "leave the expectations unchecked"},
    [OPTION_JOBS] = {"jobs", 'j', "N", TEST | BATCH, "use N worker processes"},
    [OPTION_FILTER] = {"filter", 0, "GLOB", TEST, "run the tests whose names match"},
    [OPTION_SHARD] = {"shard", 0, "I/N", TEST, "run part I of N"},
    [OPTION_LIST] = {"list", 0, NULL, TEST, "print the names of the tests"},
    [OPTION_FAIL_FAST] = {"fail-fast", 0, NULL, TEST, "stop at the first failure"},
    [OPTION_JUNIT] = {"junit", 0, "FILE", TEST, "write a JUnit XML report"},
    [OPTION_TAP] = {"tap", 0, NULL, TEST, "print TAP"},
    [OPTION_UPDATE] = {"update", 0, NULL, TEST, "write failing and missing golden files"},
    [OPTION_ARTIFACTS] = {"artifacts", 0, "DIR", TEST, "keep the results that fail"},
    [OPTION_REPEAT] = {"repeat", 0, "N", TEST, "run each job N times, and compare the results"},
    [OPTION_AGAINST] = {"against", 0, "SEL", TEST, "run on this device too, and compare the results"},
    [OPTION_SANITIZE] = {"sanitize", 0, NULL, SIMULATED, "run on the simulator, which finds races and more"},
    [OPTION_SUBGROUP_SIZE] = {"subgroup-size", 0, "N[,N...]", SIMULATED,
                              "simulate subgroups of so many lanes"},
    [OPTION_COVERAGE] = {"coverage", 0, "FILE", TEST, "sanitize, and write line and branch coverage as LCOV"},
    [OPTION_INVOCATION] = {"invocation", 0, "X,Y,Z", DEBUG, "trace this global invocation"},
    [OPTION_STEP] = {"step", 0, "STEP", DEBUG, "only in the step of this name or number"},
    [OPTION_WHY] = {"why", 0, "SCALAR", DEBUG, "trace what last wrote a scalar, such as c[36, 0]"},
    [OPTION_BASELINE] = {"baseline", 0, "FILE", BENCH, "compare with an earlier --json"},
    [OPTION_MAX_SLOWDOWN] = {"max-slowdown", 0, "PERCENT", BENCH,
                             "fail if slower than that by more; default 10"},
    [OPTION_NO_ROBUST] = {"no-robust", 0, NULL, BENCH, "time without robust access"},
    [OPTION_PROFILE] = {"profile", 0, "FILE", CHECK | SIMULATED,
                        "take the limits of a saved device, or minimum"},
    [OPTION_ENTRY] = {"entry", 0, "NAME", SHADER, "use this entry point"},
    [OPTION_TARGET] = {"target", 0, "VERSION", SHADER, "compile for vulkan1.0 to vulkan1.4"},
    [OPTION_STOP] = {"stop", 0, NULL, RESIDENT, "end them"},
    [OPTION_JSON] = {"json", 0, NULL, TEST | DEBUG | BENCH | REFLECT | DEVICES | RESIDENT, "print JSON"},
    [OPTION_VALIDATE] = {"validate", 0, NULL, RUNNING, "run under the Khronos validation layer"},
    [OPTION_TIMEOUT] = {"timeout", 0, "SECONDS", JOB, "override the timeout of the job; 0 for none"},
    [OPTION_NO_CACHE] = {"no-cache", 0, NULL, ALL, "neither read nor write the disk cache"},
    [OPTION_PRIORITY] = {"priority", 0, "LEVEL", RUNNING, "ask for a queue of low or high priority"},
    [OPTION_TRACE] = {"trace", 0, "FILE", RUN | BENCH, "write a Chrome trace of host and device"},
    [OPTION_VERBOSE] = {"verbose", 'v', NULL, ALL, "name the device and time each phase"},
    [OPTION_QUIET] = {"quiet", 'q', NULL, ALL, "print only results and failures"},
    [OPTION_HELP] = {"help", 'h', NULL, ALL, "show this help"},
    [OPTION_VERSION] = {"version", 0, NULL, ALL, "show the version"},
    [OPTION_COMPLETION] = {"completion", 0, "SHELL", RUN, "print completions for bash, zsh or fish"},
};

const char *option_spelling(Arena *arena, OptionId option) {
    return options[option].name ? arena_printf(arena, "--%s", options[option].name)
                                : arena_printf(arena, "-%c", options[option].letter);
}

static int code_of(OptionId option) {
    return options[option].letter ? options[option].letter : FIRST_LONG_CODE + (int)option;
}

static OptionId option_with_code(int code) {
    OptionId option = 0;
    while (option < OPTIONS && code_of(option) != code)
        option++;
    return option;
}

static _Noreturn void refuse_option(Arena *arena, const char *argument, bool lacks_value) {
    OptionId known = option_with_code(optopt);
    if (known < OPTIONS)
        refuse(NOWHERE, "%s %s%s", option_spelling(arena, known),
               lacks_value ? "needs a value: " : "takes no value", lacks_value ? options[known].value : "");
    Suggestion suggestion = {.word = optopt ? arena_printf(arena, "-%c", optopt)
                                            : arena_copy(arena, argument, strcspn(argument, "="))};
    for (OptionId option = 0; option < OPTIONS && !optopt; option++)
        suggest(&suggestion, option_spelling(arena, option));
    refuse(NOWHERE, "there is no option %s%s", suggestion.word,
           suggestion.best ? suggestion_phrase(&suggestion) : "; see vkrun --help");
}

static void read_options(Invocation *invocation, int count, char **arguments) {
    struct option long_forms[OPTIONS + 1] = {0};
    size_t long_count = 0;
    // Operands are handed over in place, and mistakes are ours to report.
    Text *letters = text_new(invocation->arena);
    text_add(letters, "-:");
    for (OptionId id = 0; id < OPTIONS; id++) {
        const Option *option = &options[id];
        int takes = option->value && *option->value == '[' ? optional_argument : option->value != NULL;
        if (option->name)
            long_forms[long_count++] = (struct option){option->name, takes, NULL, code_of(id)};
        if (option->letter)
            text_printf(letters, "%c%s", option->letter, takes ? ":" : "");
    }
    for (int code = 0;
         (code = getopt_long(count, arguments, text_string(letters), long_forms, NULL)) != -1;) {
        if (code == '?' || code == ':')
            refuse_option(invocation->arena, arguments[optind - 1], code == ':');
        Strings *list = code == 1 ? &invocation->operands : &invocation->values[option_with_code(code)];
        *APPEND(invocation->arena, *list) = optarg ? optarg : "";
    }
    for (; optind < count; optind++)
        *APPEND(invocation->arena, invocation->operands) = arguments[optind];
}

static void check_operands(const Invocation *invocation) {
    const Command *command = &commands[invocation->command];
    const Strings *operands = &invocation->operands;
    Suggestion suggestion = {.word = operands->count ? operands->items[0] : ""};
    for (CommandId id = 0; id < COMMANDS && !invocation->names_command; id++)
        suggest(&suggestion, commands[id].name);
    bool is_word = !invocation->names_command && is_identifier(suggestion.word);
    if (is_word && access(suggestion.word, F_OK) != 0)
        refuse(NOWHERE, "there is no command or file \"%s\"%s", suggestion.word,
               suggestion.best ? suggestion_phrase(&suggestion) : "; see vkrun --help");
    if (operands->count < command->fewest)
        refuse(NOWHERE, "vkrun %s needs %s; see vkrun --help", command->name, command->operands);
    if (operands->count > command->most)
        refuse(NOWHERE, "\"%s\" is one operand too many for vkrun %s%s", operands->items[command->most],
               command->name, invocation->command == COMMAND_RUN ? "; vkrun test runs several jobs" : "");
}

void parse_arguments(Invocation *invocation, int count, char **arguments) {
    read_options(invocation, count, arguments);
    for (CommandId id = 0; id < COMMANDS && invocation->operands.count && !invocation->names_command; id++)
        if (same_string(invocation->operands.items[0], commands[id].name)) {
            invocation->command = id;
            invocation->names_command = true;
            invocation->operands.items++;
            invocation->operands.count--;
            invocation->operands.capacity--;
        }
    if (given(invocation, OPTION_HELP) || given(invocation, OPTION_VERSION) ||
        given(invocation, OPTION_COMPLETION))
        return;
    bool has_statements = given(invocation, OPTION_EACH) && takes(invocation->command, &options[OPTION_EACH]);
    if (has_statements && invocation->operands.count)
        refuse(NOWHERE,
               "-e takes the place of a job, so \"%s\" is one operand too many; put the statements in "
               "quotes, and name files with -i and -o",
               invocation->operands.items[0]);
    if (has_statements)
        *APPEND(invocation->arena, invocation->operands) = "-e";
    check_operands(invocation);
    // With -e, an output declares a resource even where none is written.
    for (OptionId option = 0; option < OPTIONS; option++)
        if (given(invocation, option) && !takes(invocation->command, &options[option]) &&
            !(has_statements && option == OPTION_OUTPUT))
            refuse(NOWHERE, "vkrun %s does not take %s; see vkrun %s --help",
                   commands[invocation->command].name, option_spelling(invocation->arena, option),
                   commands[invocation->command].name);
}

const char *value_of(const Invocation *invocation, OptionId option) {
    const Strings *values = &invocation->values[option];
    return values->count ? values->items[values->count - 1] : NULL;
}

double number_of(const Invocation *invocation, OptionId option, double lowest, double otherwise) {
    const char *text = value_of(invocation, option);
    Number number = number_real(otherwise);
    size_t length = text ? strlen(text) : 0;
    length -= option == OPTION_MAX_SLOWDOWN && length && text[length - 1] == '%';
    if (text && (number_parse(text, length, SCALAR_F64, &number) || !(real_of(number) >= lowest) ||
                 isinf(real_of(number))))
        refuse(NOWHERE, "%s takes a number from %g on, not \"%s\"",
               option_spelling(invocation->arena, option), lowest, text);
    return real_of(number);
}

uint64_t count_of(const Invocation *invocation, OptionId option, uint64_t otherwise) {
    double count = number_of(invocation, option, 1, (double)otherwise);
    if (count != floor(count) || count > UINT32_MAX)
        refuse(NOWHERE, "%s takes a whole number, not \"%s\"", option_spelling(invocation->arena, option),
               value_of(invocation, option));
    return (uint64_t)count;
}
