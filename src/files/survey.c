// The files of a job that is not planned: one that a filter leaves out, or that fails before it reads them.
#include "vkrun/files.h"

#include <glob.h>

typedef struct {
    Arena *arena;
    const Job *job;
    const Scope *scope;
    FileUses uses;
    const Template *template; // to expand
    const char *text;
} Survey;

static void expand(void *context) {
    Survey *survey = context;
    survey->text = template_text(survey->arena, survey->template, survey->scope);
}

// Null if that takes more than the parameters.
static const char *try_to_expand(Survey *survey, const Template *template) {
    Failure ignored;
    survey->template = template;
    return attempt(expand, survey, &ignored) ? survey->text : NULL;
}

static const char *escaped_for_glob(Arena *arena, const char *literal) {
    Text *escaped = text_new(arena);
    for (; *literal; literal++) {
        text_add(escaped, strchr("\\*?[", *literal) ? "\\" : "");
        text_char(escaped, *literal);
    }
    return text_string(escaped);
}

static const char *glob_pattern(Survey *survey, const Template *template) {
    Text *pattern = text_new(survey->arena);
    EACH (piece, template->pieces) {
        text_add(pattern, escaped_for_glob(survey->arena, piece->text));
        TemplatePiece alone[] = {{"", piece->value}, {"", NULL}};
        const char *value =
            piece->value ? try_to_expand(survey, &(Template){template->span, template->text, {alone, 2, 2}})
                         : "";
        text_add(pattern, value ? escaped_for_glob(survey->arena, value) : "[-0-9]*");
    }
    return text_string(pattern);
}

static const char *path_in(Survey *survey, const JobFile *file, const char *folder, const char *text) {
    if (file->role == JOB_FILE_SHADER)
        return path_join(survey->arena, folder, text);
    return source_location(survey->arena, text, folder, file->path.template->span).path;
}

static void add(Survey *survey, const JobFile *file, const char *path) {
    static const FileRole roles[] = {
        [JOB_FILE_SHADER] = FILE_READ, [JOB_FILE_INPUT] = FILE_INPUT, [JOB_FILE_GOLDEN] = FILE_GOLDEN};
    *APPEND(survey->arena, survey->uses) =
        (FileUse){.role = roles[file->role], .path = path, .owner = survey->job->name};
}

static void add_file(Survey *survey, const JobFile *file) {
    const char *whole = try_to_expand(survey, file->path.template);
    if (whole) {
        add(survey, file, path_in(survey, file, file->path.folder, whole));
        return;
    }
    const char *folder = escaped_for_glob(survey->arena, file->path.folder);
    glob_t found = {0};
    glob(path_in(survey, file, folder, glob_pattern(survey, file->path.template)), 0, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++)
        add(survey, file, arena_strdup(survey->arena, found.gl_pathv[index]));
    globfree(&found);
}

FileUses files_of_job(Arena *arena, const Job *job, const Settings *parameters) {
    Survey survey = {.arena = arena, .job = job, .scope = job_parameters(arena, job, parameters)};
    EACH (file, job->files)
        add_file(&survey, file);
    return survey.uses;
}
