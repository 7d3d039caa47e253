// The keys of a dispatch. The job's are read first, and a step's are laid over them.
#include "reader.h"

const char *const dispatch_keys[] = {
    "shader",         "source", "each",     "include",        "entry",          "defines",    "include_dirs",
    "optimize",       "target", "dispatch", "push_constants", "spec_constants", "local_size", "subgroup_size",
    "full_subgroups", "bind",   "language", "compiler",       "flops",          "name",       NULL};

void check_define_name(const char *name, Span span) {
    const char *rest = name + identifier_length(name);
    if (rest > name && *rest == '(') {
        for (rest++; is_word_character(*rest) || *rest == ',' || *rest == ' ';)
            rest++;
        rest = *rest == ')' ? rest + 1 : name;
    }
    if (rest == name || *rest)
        refuse(span, "\"%s\" is not a name that can be defined: a name is letters, digits and _", name);
}

static const Template *define_value(Reader *reader, const Json *value) {
    Template plain = {.span = value->span, .text = ""};
    if (value->kind == JSON_STRING)
        return read_template(reader, value);
    if (value->kind >= JSON_ARRAY)
        refuse(value->span, "a define is a number or a string, not %s", json_kind_name(value->kind));
    if (value->kind == JSON_NUMBER)
        plain.text = arena_copy(reader->arena, value->text, value->count);
    // The preprocessor takes the word true for 0.
    if (value->kind == JSON_BOOL)
        plain.text = json_bool(value) ? "1" : "0";
    return arena_copy(reader->arena, &plain, sizeof plain);
}

static void read_defines(Reader *reader, const Json *defines, JobDispatch *dispatch) {
    if (!json_expect(defines, JSON_OBJECT))
        return;
    __typeof__(dispatch->defines) merged = {0};
    EACH (define, dispatch->defines)
        if (!json_get(defines, define->name))
            *APPEND(reader->arena, merged) = *define;
    JSON_EACH (define, defines) {
        check_define_name(define->key, define->key_span);
        *APPEND(reader->arena, merged) = (JobDefine){define->key, define_value(reader, define)};
    }
    dispatch->defines = merged;
}

static Paths read_paths(Reader *reader, const Json *json) {
    Paths paths = {0};
    for (size_t index = 0; index < json_loose_count(json); index++)
        *APPEND(reader->arena, paths) = read_path(reader, json_loose_at(json, index));
    return paths;
}

static const Json *read_lines(const Json *json) {
    for (size_t index = 0; index < json_loose_count(json); index++)
        json_string(json_loose_at(json, index));
    return json;
}

// An empty list stands for the built-in compiler, so that a step can go back to it.
static void read_compiler(Reader *reader, const Json *json, JobDispatch *dispatch) {
    if (json->kind != JSON_ARRAY)
        refuse(json->span, "\"compiler\" is a list of a program and its arguments, as no shell splits them");
    dispatch->compiler = (Paths){0};
    bool has_input = false;
    bool has_output = false;
    JSON_EACH (argument, json) {
        has_input |= strstr(json_string(argument), "{input}") != NULL;
        has_output |= strstr(json_string(argument), "{output}") != NULL;
        *APPEND(reader->arena, dispatch->compiler) = read_path(reader, argument);
    }
    if (json->count && (!has_input || !has_output))
        refuse(json->span, "the compiler's arguments must have {input} and {output} in them");
}

static void read_shader(Reader *reader, const Json *keys, JobDispatch *dispatch) {
    if (check_at_most_one(keys, WORDS("shader", "source", "each"))) {
        dispatch->shader = read_file(reader, json_get(keys, "shader"), JOB_FILE_SHADER);
        dispatch->source = read_lines(json_get(keys, "source"));
        dispatch->each = read_lines(json_get(keys, "each"));
    }
    if (json_get(keys, "include"))
        dispatch->include = read_lines(json_get(keys, "include"));
    const Json *includer = dispatch->each && dispatch->include ? dispatch->include : dispatch->each;
    includer = includer ? includer : dispatch->source;
    dispatch->folder = includer ? folder_of(reader, includer) : dispatch->shader.folder;
    static const char *const languages[] = {"glsl", "hlsl", NULL};
    if (json_get(keys, "language"))
        dispatch->language = languages[json_choice(json_get(keys, "language"), languages)];
    if (json_get(keys, "compiler"))
        read_compiler(reader, json_get(keys, "compiler"), dispatch);
    if (json_get(keys, "entry"))
        dispatch->entry = json_string(json_get(keys, "entry"));
    if (json_get(keys, "include_dirs"))
        dispatch->include_dirs = read_paths(reader, json_get(keys, "include_dirs"));
    if (json_get(keys, "optimize"))
        dispatch->optimize = json_bool(json_get(keys, "optimize"));
    if (json_get(keys, "target"))
        dispatch->target_minor = json_choice(
            json_get(keys, "target"), WORDS("vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3", "vulkan1.4"));
    read_defines(reader, json_get(keys, "defines"), dispatch);
}

static const JobGroups *read_groups(Reader *reader, const Json *json) {
    JobGroups *groups = NEW(reader->arena, JobGroups);
    groups->span = json->span;
    groups->indirect = read_name(json_get(json, "indirect"));
    if (groups->indirect.text) {
        json_check_keys(json, "an indirect dispatch", KEY_LISTS(WORDS("indirect", "offset")));
        groups->offset = read_expr(reader, json_get(json, "offset"), FIXED);
        return groups;
    }
    groups->counts_threads = json->kind == JSON_OBJECT;
    json_check_keys(groups->counts_threads ? json : NULL, "\"dispatch\"",
                    KEY_LISTS(WORDS("threads", "indirect")));
    const Json *counts = groups->counts_threads ? json_get(json, "threads") : json;
    if (json_loose_count(counts) < 1 || json_loose_count(counts) > 3)
        refuse(json->span, "\"dispatch\" takes one to three numbers of workgroups, or of \"threads\"");
    groups->counts = read_list(reader, counts, EACH_TURN);
    return groups;
}

static JobLocalSize read_local_size(Reader *reader, const Json *json) {
    if (json->kind == JSON_STRING && same_string(json->text, "auto"))
        return (JobLocalSize){.axes = {.span = json->span}, .is_auto = true};
    if (json_loose_count(json) < 1 || json_loose_count(json) > 3)
        refuse(json->span, "\"local_size\" is one to three numbers, or \"auto\"");
    return (JobLocalSize){.axes = read_list(reader, json, FIXED)};
}

static void read_subgroups(Reader *reader, const Json *keys, JobSubgroups *subgroups) {
    const Json *size = json_get(keys, "subgroup_size");
    const Json *full = json_get(keys, "full_subgroups");
    if (size) {
        int end = size->kind == JSON_STRING ? word_index(WORDS("min", "max"), size->text) : -1;
        subgroups->choice = end < 0 ? SUBGROUP_STATED : SUBGROUP_MIN + (unsigned)end;
        subgroups->size = end < 0 ? read_expr(reader, size, FIXED) : NULL;
        subgroups->size_span = size->span;
    }
    if (full) {
        subgroups->full = json_bool(full);
        subgroups->full_span = full->span;
    }
}

static JobBound read_bound(Reader *reader, const Json *json) {
    if (json->kind != JSON_OBJECT)
        return (JobBound){.span = json->span, .resource = read_name(json->kind == JSON_NULL ? NULL : json)};
    const Json *buffer = json_get(json, "buffer");
    const Json *image = json_get(json, "image");
    json_check_keys(json, "a binding",
                    buffer ? KEY_LISTS(WORDS("buffer", "offset", "bytes"))
                           : KEY_LISTS(WORDS("image", "sampler", "mip", "layer", "buffer")));
    const Json *mip = json_get(json, "mip");
    bool each_mip = json_is(mip, JSON_STRING) && same_string(mip->text, "each");
    JobBound bound = {.span = json->span,
                      .resource = read_name(buffer ? buffer : image),
                      .offset = read_expr(reader, json_get(json, "offset"), FIXED),
                      .bytes = read_expr(reader, json_get(json, "bytes"), FIXED),
                      .mip = each_mip ? NULL : read_expr(reader, mip, FIXED),
                      .layer = read_expr(reader, json_get(json, "layer"), FIXED),
                      .each_mip = each_mip,
                      .sampler = read_name(json_get(json, "sampler"))};
    if (buffer || image)
        bound.form = buffer ? BOUND_AS_BUFFER : BOUND_AS_IMAGE;
    else
        bound.resource = bound.sampler;
    if (!bound.resource.text)
        refuse(json->span, "a binding names a \"buffer\", an \"image\" or a \"sampler\"");
    return bound;
}

static ShaderValues read_shader_values(Reader *reader, const Json *keys) {
    ShaderValues values = {.push_constants =
                               read_values(reader, json_get(keys, "push_constants"), &(Dependencies){0})};
    const Json *constants = json_expect(json_get(keys, "spec_constants"), JSON_OBJECT);
    JSON_EACH (constant, constants)
        *APPEND(reader->arena, values.constants) =
            (JobConstant){{constant->key, constant->key_span}, read_expr(reader, constant, FIXED)};
    const Json *bindings = json_expect(json_get(keys, "bind"), JSON_OBJECT);
    JSON_EACH (json, bindings) {
        JobBinding binding = {.key = {json->key, json->key_span}, .span = json->span};
        for (size_t index = 0; index < json_loose_count(json); index++)
            *APPEND(reader->arena, binding.elements) = read_bound(reader, json_loose_at(json, index));
        *APPEND(reader->arena, values.bindings) = binding;
    }
    return values;
}

// Among the job's keys for several steps, these may be meant for the others.
static void check_each(const Json *keys, const JobDispatch *dispatch) {
    if (!dispatch->each && json_get(keys, "include"))
        refuse(json_get(keys, "include")->key_span, "\"include\" goes with \"each\"; a shader has #include");
    for (const char *const *key =
             WORDS("dispatch", "bind", "push_constants", "local_size", "entry", "language", "compiler");
         dispatch->each && *key; key++)
        if (json_get(keys, *key))
            refuse(json_get(keys, *key)->key_span,
                   "\"each\" runs once for every element and sees resources and parameters by their names, "
                   "so it takes no \"%s\"",
                   *key);
}

static void read_over(Reader *reader, const Json *keys, JobDispatch *dispatch) {
    read_shader(reader, keys, dispatch);
    if (json_get(keys, "dispatch"))
        dispatch->groups = read_groups(reader, json_get(keys, "dispatch"));
    if (json_get(keys, "local_size"))
        dispatch->local_size = read_local_size(reader, json_get(keys, "local_size"));
    if (json_get(keys, "flops"))
        dispatch->flops = read_expr(reader, json_get(keys, "flops"), FIXED);
    read_subgroups(reader, keys, &dispatch->subgroups);
    dispatch->own = read_shader_values(reader, keys);
}

void read_dispatch_defaults(Reader *reader, const Json *root) {
    reader->reads_defaults = true;
    reader->defaults.target_minor = TARGET_DEFAULT;
    reader->default_name = json_string(json_get(root, "name"));
    read_over(reader, root, &reader->defaults);
    reader->reads_defaults = false;
    // Without steps there is one shader, and the keys are all its own.
    if (!json_get(root, "steps")) {
        check_each(root, &reader->defaults);
        return;
    }
    reader->job->shared = reader->defaults.own;
    reader->defaults.local_size.is_inherited = true;
}

const JobDispatch *read_dispatch(Reader *reader, const Json *step) {
    JobDispatch *dispatch = arena_copy(reader->arena, &reader->defaults, sizeof *dispatch);
    if (step)
        read_over(reader, step, dispatch);
    check_each(step, dispatch);
    if (!dispatch->shader.template && !dispatch->source && !dispatch->each)
        refuse(step ? step->span : reader->job->span,
               "there is no shader to run here; give \"shader\", \"source\" or \"each\"");
    return dispatch;
}
