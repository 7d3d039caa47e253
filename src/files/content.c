// Files that are kept for what they hold, though the command does not read them. `vkrun test --junit *.json`
// names one: the first job becomes the option's value, and is no test.
#include "internal.h"
#include "vkrun/formats.h"

#include <sys/stat.h>

typedef struct {
    Arena *arena;
    Blob file;
    const Json *root;
} Candidate;

static void parse(void *context) {
    Candidate *candidate = context;
    Arena *arena = candidate->arena;
    candidate->root =
        json_parse(arena, source_text_of(arena, "", candidate->file.data, candidate->file.size));
}

static bool is_object_or_comment(Blob file) {
    size_t position = byte_order_mark_size(file.data, file.size);
    while (position < file.size && is_space((char)file.data[position]))
        position++;
    return position < file.size && (file.data[position] == '{' || file.data[position] == '/');
}

static bool has_key_of_a_job(Blob file) {
    for (const char *const *key = WORDS("\"shader\"", "\"source\"", "\"each\"", "\"extends\"", "\"abstract\"",
                                        "\"steps\"", "\"buffers\"", "\"images\"");
         *key; key++)
        if (memmem(file.data, file.size, *key, strlen(*key)))
            return true;
    return false;
}

// The only strings among values are these.
static bool holds_words(const Json *json) {
    if (json->kind == JSON_STRING)
        return word_index(WORDS("nan", "inf", "-inf"), json->text) < 0 && !strstr(json->text, ".address");
    JSON_EACH (item, json)
        if (holds_words(item))
            return true;
    return false;
}

// A job may have a mistake in it, and an earlier output may have a member called "steps" or "source". But
// an output parses and holds no words, whereas a job names a shader or a resource, or says that it is
// abstract.
static bool is_job(Arena *arena, Blob file) {
    if (!is_object_or_comment(file) || !has_key_of_a_job(file))
        return false;
    Candidate candidate = {arena, file, NULL};
    Failure ignored;
    if (!attempt(parse, &candidate, &ignored) || json_get(candidate.root, "abstract"))
        return true;
    return job_is_meant(candidate.root) && holds_words(candidate.root);
}

const char *precious_content(Arena *scratch, const FileUse *destination) {
    if (!S_ISREG(destination->stamp.mode) || !destination->stamp.size)
        return NULL;
    const char *path = path_identity(scratch, destination->path);
    if (word_index(WORDS("comp", "glsl", "hlsl", "slang", "wgsl", "spv", "spvasm"), path_extension(path)) >=
        0)
        return "a shader";
    Blob file = {0};
    file_try_read_unobserved(scratch, path, UINT64_MAX, &file);
    if (file.size <= JOB_MAX_BYTES && is_job(scratch, file))
        return "a job";
    const char *signature = destination->signature;
    if (!signature || !source_location(scratch, path, "", NOWHERE).format)
        return NULL;
    return file.size >= strlen(signature) && memcmp(file.data, signature, strlen(signature)) == 0
               ? NULL
               : "a file of data, which is no earlier report of this kind";
}
