// A compiler that the job names: a program that is run with no shell, and leaves SPIR-V in a file.
#include "internal.h"
#include "vkrun/timing.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    Translation *translation;
    Arena *scratch;
    const char *folder; // that it runs in; this and the paths are absolute
    const char *input, *output, *depfile, *log;
    Strings include_dirs;
    struct timespec start;
} Program;

static const char *absolute(Arena *arena, const char *path) {
    return path_join(arena, path_identity(arena, "."), path);
}

static const char *folder_of(Arena *arena, const ShaderRequest *request) {
    return path_identity(arena, request->folder && *request->folder ? request->folder : ".");
}

// The name itself if there is no such program; starting it then says so.
static const char *find_program(Arena *arena, const ShaderRequest *request) {
    const char *name = request->compiler.items[0];
    const char *folder = folder_of(arena, request);
    if (strchr(name, '/'))
        return path_join(arena, folder, name);
    char *rest = arena_strdup(arena, getenv("PATH") ? getenv("PATH") : "");
    while (rest) {
        const char *path = path_join(arena, folder, path_join(arena, strsep(&rest, ":"), name));
        if (access(path, X_OK) == 0 && S_ISREG(file_stamp(path).mode))
            return path;
    }
    return name;
}

Hash program_identity(Arena *arena, const ShaderRequest *request) {
    FileStamp stamp = file_stamp(find_program(arena, request));
    Text *facts = text_new(arena);
    text_append(facts, &stamp, sizeof stamp);
    text_printf(facts, "%s\n%s", absolute(arena, ""), folder_of(arena, request));
    return hash_bytes(facts->data, facts->size);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static void remove_folder(void *folder) {
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

// Compilers tell what to read and write by the extensions, so these are files with names.
static void settle_paths(Program *program) {
    Arena *arena = program->scratch;
    const ShaderRequest *request = program->translation->request;
    const char *temporary = getenv("TMPDIR");
    char *own =
        arena_printf(arena, "%s/vkrun-XXXXXX", absolute(arena, temporary && *temporary ? temporary : "/tmp"));
    if (!mkdtemp(own))
        fail(STATUS_RUN, NOWHERE, "cannot make the folder %s for the compiler: %s", own, strerror(errno));
    arena_defer(arena, remove_folder, own);
    program->folder = folder_of(arena, request);
    program->output = path_join(arena, own, "output.spv");
    program->depfile = path_join(arena, own, "output.d");
    program->log = path_join(arena, own, "messages");
    if (request->path && S_ISREG(file_stamp(request->path).mode) && !path_is_stdin(request->path)) {
        program->input = absolute(arena, request->path);
    } else {
        const SourceText *source = program->translation->source;
        program->input = arena_printf(arena, "%s/source.%s", own,
                                      same_string(request->language, "hlsl") ? "hlsl" : "comp");
        file_write(program->input, source->text, source->size);
        *APPEND(arena, program->include_dirs) = program->folder;
    }
    EACH (folder, request->include_dirs)
        *APPEND(arena, program->include_dirs) = absolute(arena, *folder);
}

static const char *substituted(const Program *program, const char *argument) {
    const char *const *places = WORDS("{input}", "{output}", "{depfile}");
    const char *values[] = {program->input, program->output, program->depfile};
    Text *text = text_new(program->scratch);
    while (*argument) {
        size_t place = 0;
        while (places[place] && !starts_with(argument, places[place]))
            place++;
        text_append(text, places[place] ? values[place] : argument,
                    places[place] ? strlen(values[place]) : 1);
        argument += places[place] ? strlen(places[place]) : 1;
    }
    return text_string(text);
}

static char *const *arguments_of(const Program *program) {
    Arena *arena = program->scratch;
    const ShaderRequest *request = program->translation->request;
    Strings arguments = {0};
    EACH (argument, request->compiler)
        *APPEND(arena, arguments) = substituted(program, *argument);
    EACH (define, request->defines)
        *APPEND(arena, arguments) = arena_printf(arena, "-D%s=%s", define->name, define->value);
    EACH (folder, program->include_dirs)
        *APPEND(arena, arguments) = arena_printf(arena, "-I%s", *folder);
    *APPEND(arena, arguments) = NULL;
    return (char *const *)arguments.items;
}

static pid_t start(const Program *program) {
    const ShaderRequest *request = program->translation->request;
    const char *path = find_program(program->scratch, request);
    char *const *arguments = arguments_of(program);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, program->folder);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, program->log, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    // The signals that vkrun ignores would stay ignored in the program.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = 0;
    int error = *path == '/' ? posix_spawn(&child, path, &actions, &attributes, arguments, environ) : ENOENT;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error)
        refuse(request->span, "cannot run the compiler %s: %s", arguments[0],
               *path == '/' ? strerror(error) : "it is not on the PATH");
    return child;
}

// Gives the wait status. Where waiting has a limit, as in a test, the program has it too.
static int await(const Program *program, pid_t child) {
    const ShaderRequest *request = program->translation->request;
    int limit_ms = file_waiting_limit_ms();
    uint64_t begun = clock_ns();
    int status = 0;
    while (waitpid(child, &status, limit_ms < 0 ? 0 : WNOHANG) != child) {
        if (limit_ms >= 0 && (clock_ns() - begun) / 1000000 > (uint64_t)limit_ms) {
            kill(child, SIGKILL);
            waitpid(child, &status, 0);
            fail(STATUS_RUN, request->span, "the compiler %s did not finish within the timeout",
                 request->compiler.items[0]);
        }
        poll(NULL, 0, 1);
    }
    return status;
}

// Empty if the program has not written it.
static Blob result_in(const Program *program, const char *path) {
    Blob file = {0};
    file_try_read_unobserved(program->scratch, path, SHADER_MAX_BYTES, &file);
    return (Blob){.data = arena_copy(program->translation->arena, file.data, file.size), .size = file.size};
}

static void depend_on(Program *program, const char *path, bool must_exist) {
    Translation *translation = program->translation;
    const ShaderFile *file = shader_file(translation->files, path);
    *APPEND(translation->arena, translation->compiled.dependencies) =
        (FileDependency){file->path, !file->error, file->content};
    // A file that changed while the program ran may not hold what the program read.
    uint64_t start_ns = (uint64_t)program->start.tv_sec * 1000000000U + (uint64_t)program->start.tv_nsec;
    translation->has_unknown_dependencies |=
        file->error ? must_exist : file_stamp(path).changed_ns > start_ns;
}

// A file of the same name that appears in an earlier folder would be included instead.
static void depend_on_earlier_folders(Program *program, const char *path) {
    Arena *arena = program->scratch;
    EACH (folder, program->include_dirs) {
        const char *prefix = path_join(arena, *folder, "");
        if (!starts_with(path, prefix))
            continue;
        const char *name = path + strlen(prefix);
        depend_on(program, path_join(arena, path_folder(arena, program->input), name), false);
        for (const char **earlier = program->include_dirs.items; earlier < folder; earlier++)
            depend_on(program, path_join(arena, *earlier, name), false);
    }
}

static void note_dependencies(Program *program) {
    Arena *arena = program->scratch;
    Translation *translation = program->translation;
    Strings paths = {0};
    depfile_read(arena, (const char *)result_in(program, program->depfile).data, program->folder, &paths);
    translation->has_unknown_dependencies = paths.count == 0;
    EACH (path, paths) {
        if (same_string(*path, program->input))
            continue;
        depend_on(program, *path, true);
        depend_on_earlier_folders(program, *path);
    }
    // An argument may be a script, or a file of options.
    const Strings *arguments = &translation->request->compiler;
    for (size_t index = 1; index < arguments->count; index++)
        if (S_ISREG(file_stamp(path_join(arena, program->folder, arguments->items[index])).mode))
            depend_on(program, path_join(arena, program->folder, arguments->items[index]), true);
    if (translation->request->path && S_ISREG(file_stamp(translation->request->path).mode))
        depend_on(program, translation->request->path, true);
}

static void run_program(Arena *scratch, void *argument) {
    Translation *translation = argument;
    const ShaderRequest *request = translation->request;
    Program program = {.translation = translation, .scratch = scratch};
    settle_paths(&program);
    clock_gettime(CLOCK_REALTIME, &program.start);
    int status = await(&program, start(&program));
    note_dependencies(&program);
    Blob code = result_in(&program, program.output);
    if (status == 0 && code.size) {
        translation->source =
            arena_copy(translation->arena, &(SourceText){.text = (const char *)code.data, .size = code.size},
                       sizeof(SourceText));
        return;
    }
    const char *ending = "wrote nothing to {output}";
    if (status)
        ending = WIFSIGNALED(status)
                     ? arena_printf(scratch, "was ended by a signal: %s", strsignal(WTERMSIG(status)))
                     : arena_printf(scratch, "failed with exit %d", WEXITSTATUS(status));
    Failure failure;
    failure_set(&failure, STATUS_INPUT, request->span, "%s does not compile: %s %s", request_name(request),
                request->compiler.items[0], ending);
    failure_note(&failure, "%s", (const char *)result_in(&program, program.log).data);
    fail_again(&failure);
}

void translate_with_program(Translation *translation) {
    if (translation->request->optimize)
        refuse(translation->request->span,
               "\"optimize\" is for the built-in compiler; give \"compiler\" its own option, such as -O");
    with_scratch(run_program, translation);
    translate_binary(translation);
}
