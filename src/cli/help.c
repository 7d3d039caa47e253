// Help and shell completion, from the tables.
#include "cli.h"

static bool has_value(const Option *option) {
    return option->value && *option->value != '[';
}

static void add_option_line(Text *text, const Option *option) {
    size_t start = text->size;
    text_add(text, "  ");
    if (option->letter)
        text_printf(text, "-%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        text_printf(text, "--%s", option->name);
    text_printf(text, "%s%s", has_value(option) ? " " : "", option->value ? option->value : "");
    text_printf(text, "%*s%s\n", (int)(28 - (text->size - start)), "", option->help);
}

void add_help(Text *text, const Invocation *invocation) {
    const Command *command = &commands[invocation->command];
    if (invocation->names_command) {
        text_printf(text, "vkrun %s [OPTIONS] %s: %s\n", command->name, command->operands, command->help);
    } else {
        text_add(text, "vkrun runs Vulkan compute shaders from a JSON job file.\n\n");
        for (CommandId id = 0; id < COMMANDS; id++)
            text_printf(text, "  %-8s %-9s  %s\n", id == COMMAND_RUN ? "[run]" : commands[id].name,
                        commands[id].operands, commands[id].help);
        text_add(text, "\nvkrun COMMAND --help has more. The manual starts at vkrun(1).\n");
    }
    text_add(text, invocation->names_command ? "" : "\n");
    // test has more options than a screen has lines, so it only names those that every job takes.
    bool abridges = invocation->command == COMMAND_TEST;
    for (OptionId id = 0; id < OPTIONS; id++) {
        bool is_everyday =
            (id <= OPTION_WATCH && id != OPTION_DEFINE && id != OPTION_INCLUDE) || id == OPTION_VERSION;
        bool is_abridged = abridges && (id <= OPTION_INCLUDE || id >= OPTION_NO_CACHE);
        if (takes(invocation->command, &options[id]) &&
            (invocation->names_command ? !is_abridged : is_everyday))
            add_option_line(text, &options[id]);
    }
    text_add(text, abridges ? "As for run: --device, --set, --input, -D, -I, --no-cache, --priority, -v, -q\n"
                            : "");
}

static void add_bash(Text *text) {
    text_add(text, "_vkrun() {\n    local command=run word words\n    for word in "
                   "\"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n        case $word in ");
    for (CommandId id = 0; id < COMMANDS; id++)
        text_printf(text, "%s%s", id ? "|" : "", commands[id].name);
    text_add(text, ") command=$word; break ;; esac\n    done\n    case $command in\n");
    for (CommandId id = 0; id < COMMANDS; id++) {
        text_printf(text, "    %s) words='", commands[id].name);
        for (const Option *option = options; option < options + OPTIONS; option++)
            if (takes(id, option) && option->name)
                text_printf(text, "--%s ", option->name);
        text_add(text, "' ;;\n");
    }
    text_add(text, "    esac\n    word=${COMP_WORDS[COMP_CWORD]}\n    if [[ $word == -* ]]; then\n        "
                   "COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n"
                   "    elif ((COMP_CWORD == 1)); then\n        compopt -o filenames 2>/dev/null\n        "
                   "mapfile -t COMPREPLY < <(compgen -f -W '");
    for (CommandId id = 0; id < COMMANDS; id++)
        text_printf(text, "%s ", commands[id].name);
    text_add(text, "' -- \"$word\")\n    fi\n}\ncomplete -o default -F _vkrun vkrun\n");
}

static void add_zsh_option(Text *text, const Option *option, bool is_long) {
    if (is_long)
        text_printf(text, " '*--%s%s", option->name, has_value(option) ? "=" : "");
    else
        text_printf(text, " '*-%c%s", option->letter, has_value(option) ? "+" : "");
    text_printf(text, "[%s]%s'", option->help, has_value(option) ? ":value:_files" : "");
}

static void add_zsh(Text *text) {
    text_add(text, "#compdef vkrun\nlocal -a names flags\nnames=(");
    for (CommandId id = 0; id < COMMANDS; id++)
        text_printf(text, "%s ", commands[id].name);
    text_add(text, ")\ncase ${${words:*names}[1]:-run} in\n");
    for (CommandId id = 0; id < COMMANDS; id++) {
        text_printf(text, "%s) flags=(", commands[id].name);
        for (const Option *option = options; option < options + OPTIONS; option++) {
            if (takes(id, option) && option->name)
                add_zsh_option(text, option, true);
            if (takes(id, option) && option->letter)
                add_zsh_option(text, option, false);
        }
        text_add(text, " ) ;;\n");
    }
    text_add(text, "esac\n_arguments -s $flags '1: :{_alternative \"commands:command:($names)\" "
                   "files:file:_files}' '*:file:_files'\n");
}

static void add_fish(Text *text) {
    for (CommandId id = 0; id < COMMANDS; id++)
        text_printf(text, "complete -c vkrun -n __fish_use_subcommand -a %s -d \"%s\"\n", commands[id].name,
                    commands[id].help);
    for (const Option *option = options; option < options + OPTIONS; option++) {
        // Where no command is named, it is run: so its options go by the commands that lack them.
        bool by_exclusion = takes(COMMAND_RUN, option);
        text_printf(text, "complete -c vkrun -n '%s__fish_seen_subcommand_from", by_exclusion ? "not " : "");
        for (CommandId id = 0; id < COMMANDS; id++)
            if (takes(id, option) != by_exclusion)
                text_printf(text, " %s", commands[id].name);
        text_char(text, '\'');
        if (option->letter)
            text_printf(text, " -s %c", option->letter);
        if (option->name)
            text_printf(text, " -l %s", option->name);
        text_printf(text, "%s -d '%s'\n", has_value(option) ? " -r" : "", option->help);
    }
}

void add_completion(Text *text, const char *shell) {
    static void (*const writers[])(Text *) = {add_bash, add_zsh, add_fish};
    int index = word_index(WORDS("bash", "zsh", "fish"), shell);
    if (index < 0)
        refuse(NOWHERE, "there are completions for bash, zsh and fish, not for \"%s\"", shell);
    writers[index](text);
}
