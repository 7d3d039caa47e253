// What the options mean to every command that takes them.
#include "cli.h"

#include <stdlib.h>
#include <unistd.h>

// `otherwise` is the value where there is no "=", or null if there must be one.
static Settings settings_of(const Invocation *invocation, OptionId option, const char *otherwise) {
    Settings settings = {0};
    EACH (text, invocation->values[option]) {
        const char *equals = strchr(*text, '=');
        bool lacks_name = !equals && (!otherwise || strpbrk(*text, "./:"));
        if (lacks_name || equals == *text || !**text)
            refuse(NOWHERE, "%s takes %s, not \"%s\"", option_spelling(invocation->arena, option),
                   options[option].value, *text);
        *APPEND(invocation->arena, settings) = (Setting){
            arena_copy(invocation->arena, *text, strcspn(*text, "=")), equals ? equals + 1 : otherwise};
    }
    return settings;
}

static StreamMode stream_mode(const Invocation *invocation) {
    const char *mode = value_of(invocation, OPTION_STREAM);
    if (mode && *mode && !same_string(mode, "end"))
        refuse(NOWHERE, "--stream stands alone or as --stream=end, not with \"%s\"", mode);
    if (!mode)
        return STREAM_OFF;
    return *mode ? STREAM_END : STREAM_EACH;
}

static const char *statements_of(const Invocation *invocation) {
    const char *all = NULL;
    EACH (statements, invocation->values[OPTION_EACH])
        all = all ? arena_printf(invocation->arena, "%s\n;%s", all, *statements) : *statements;
    return all;
}

// As with glslc, a macro that is given no value has an empty one.
Overrides overrides_of(const Invocation *invocation) {
    Settings defines = settings_of(invocation, OPTION_DEFINE, "");
    EACH (define, defines)
        check_define_name(define->name, NOWHERE);
    return (Overrides){.parameters = settings_of(invocation, OPTION_SET, NULL),
                       .inputs = settings_of(invocation, OPTION_INPUT, NULL),
                       .outputs = settings_of(invocation, OPTION_OUTPUT, "-"),
                       .defines = defines,
                       .include_dirs = invocation->values[OPTION_INCLUDE],
                       .statements = statements_of(invocation),
                       .stream = stream_mode(invocation),
                       .no_expect = given(invocation, OPTION_NO_EXPECT),
                       .has_timeout = given(invocation, OPTION_TIMEOUT),
                       .timeout = number_of(invocation, OPTION_TIMEOUT, 0, 0)};
}

static Priority priority_of(const Invocation *invocation) {
    const char *level = value_of(invocation, OPTION_PRIORITY);
    int index = word_index(WORDS("low", "high"), level);
    if (level && index < 0)
        refuse(NOWHERE, "--priority is low or high, not \"%s\"", level);
    if (level && uses_simulator(invocation))
        fail(STATUS_DEVICE, NOWHERE, "the simulator has no queue, so it grants no priority");
    return level ? PRIORITY_LOW + (unsigned)index : PRIORITY_DEFAULT;
}

// These want a device that is opened in another way, is timed, or stays with the command.
static bool needs_own_device(const Invocation *invocation) {
    return invocation->command == COMMAND_BENCH || given(invocation, OPTION_VALIDATE) ||
           given(invocation, OPTION_NO_CACHE) || given(invocation, OPTION_PRIORITY) ||
           given(invocation, OPTION_TRACE) || given(invocation, OPTION_WATCH);
}

GpuOptions gpu_options_of(const Invocation *invocation) {
    Priority priority = priority_of(invocation);
    if (uses_simulator(invocation))
        return simulator_options_of(invocation);
    const char *selector =
        given(invocation, OPTION_DEVICE) ? value_of(invocation, OPTION_DEVICE) : getenv("VKRUN_DEVICE");
    return (GpuOptions){.backend = needs_own_device(invocation) ? &vulkan_backend : &resident_backend,
                        .expected_jobs = invocation->command != COMMAND_BATCH,
                        .selector = selector && *selector ? selector : NULL,
                        .checks = given(invocation, OPTION_VALIDATE) ? CHECKS_ALL : CHECKS_NONE,
                        .priority = priority,
                        .without_robustness = given(invocation, OPTION_NO_ROBUST)};
}

Session *open_session(Invocation *invocation, const GpuOptions *gpu) {
    return invocation->session = session_open(invocation->arena, gpu);
}

Inputs *inputs_for(Arena *arena, const char *job_path) {
    Inputs *inputs = NEW(arena, Inputs);
    *inputs = (Inputs){.arena = arena, .stdin_reader = path_is_stdin(job_path) ? "the job" : NULL};
    return inputs;
}

void print_error_text(Text *text) {
    progress_clear();
    write_fully(STDERR_FILENO, text->data, text->size);
    text->size = 0;
}
