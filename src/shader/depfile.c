// The make rule in which a compiler lists the files that it read.
#include "internal.h"

#include <sys/stat.h>

static size_t separator_length(const char *at) {
    if (starts_with(at, "\\\r\n"))
        return 3;
    return starts_with(at, "\\\n") ? 2 : is_space(*at);
}

static const char *take_word(Arena *arena, const char **at) {
    Text *word = text_new(arena);
    for (; **at && !separator_length(*at); ++*at) {
        *at += (**at == '\\' && (*at)[1] && strchr(" #:\\[]", (*at)[1])) || starts_with(*at, "$$");
        text_char(word, **at);
    }
    return text_string(word);
}

// glslc does not escape the spaces in a path, so words that name no file are joined to those after them.
void depfile_read(Arena *arena, const char *text, const char *folder, Strings *paths) {
    const char *unfinished = NULL;
    for (bool is_past_target = false; *text;) {
        if (separator_length(text)) {
            is_past_target &= *text != '\n';
            text += separator_length(text);
            continue;
        }
        const char *word = take_word(arena, &text);
        if (!is_past_target) {
            is_past_target = text[-1] == ':';
            continue;
        }
        unfinished =
            unfinished ? arena_printf(arena, "%s %s", unfinished, word) : path_join(arena, folder, word);
        struct stat status;
        if (stat(unfinished, &status) == 0 && S_ISREG(status.st_mode)) {
            *APPEND(arena, *paths) = unfinished;
            unfinished = NULL;
        }
    }
    if (unfinished)
        *APPEND(arena, *paths) = unfinished;
}
