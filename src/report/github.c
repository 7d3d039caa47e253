// GitHub Actions' workflow commands, which put a failure beside its line.
#include "vkrun/report.h"

#include <sys/stat.h>

static void add_escaped(Text *text, const char *string, const char *special) {
    for (; *string; string++) {
        if (strchr(special, *string))
            text_printf(text, "%%%02X", (unsigned)*string);
        else
            text_char(text, *string);
    }
}

// A checkout has a folder .git, and may lie below the workspace. A submodule has a file of that name, and its
// paths count from the checkout around it, if there is one.
static const char *root_above(Arena *arena, const char *file, const char *workspace) {
    const char *root = NULL;
    for (const char *folder = path_folder(arena, file); strlen(folder) > 1;
         folder = path_folder(arena, folder)) {
        struct stat status;
        bool has_git = stat(path_join(arena, folder, ".git"), &status) == 0;
        if ((has_git && S_ISDIR(status.st_mode)) || same_string(folder, workspace))
            return folder;
        root = has_git ? folder : root;
    }
    return root;
}

// GitHub finds a file by its path from the root of the repository, whatever the working directory is.
static void add_path(Text *text, const char *path, const char *workspace) {
    Arena *arena = arena_new(NULL);
    const char *file = path_identity(arena, path);
    const char *root =
        root_above(arena, file, workspace && *workspace ? path_identity(arena, workspace) : NULL);
    add_escaped(text, root ? file + strlen(root) + 1 : path, "%\r\n:,");
    arena_free(arena);
}

static void annotate(Text *text, const Test *test, const Finding *place, const char *workspace) {
    text_add(text, "::error file=");
    add_path(text, place->file, workspace);
    text_printf(text, ",line=%zu,title=", MAX(place->line, (size_t)1));
    add_escaped(text, test->name, "%\r\n:,");
    text_add(text, "::");
    add_escaped(text, place->message, "%\r\n");
    text_char(text, '\n');
}

void github_annotation(Text *text, const Test *test, const char *workspace) {
    if (test->verdict != VERDICT_FAIL && test->verdict != VERDICT_ERROR)
        return;
    EACH (finding, test->findings)
        annotate(text, test, finding, workspace);
    if (!test->findings.count)
        annotate(text, test, &(Finding){.file = test->file, .line = test->line, .message = test->message},
                 workspace);
}
