// vkrun reflect and vkrun init.
#include "cli.h"

#include <sys/stat.h>

static void read_request(const Invocation *invocation, ShaderRequest *request) {
    Arena *arena = invocation->arena;
    Overrides overrides = overrides_of(invocation);
    const char *target = value_of(invocation, OPTION_TARGET);
    *request = (ShaderRequest){.path = invocation->operands.items[0],
                               .entry = value_of(invocation, OPTION_ENTRY),
                               .include_dirs = overrides.include_dirs,
                               .vulkan_minor =
                                   vulkan_minor_of(target ? json_string_of(arena, target, NOWHERE) : NULL)};
    if (same_string(path_extension(request->path), "json"))
        refuse(NOWHERE, "vkrun %s takes a shader, not a job such as %s", commands[invocation->command].name,
               request->path);
    EACH (define, overrides.defines)
        *APPEND(arena, request->defines) = (Define){define->name, define->value};
}

Status command_reflect(Invocation *invocation) {
    ShaderRequest request;
    read_request(invocation, &request);
    const Module *module = shader_load(shaders_new(invocation->arena), invocation->arena, &request);
    Text *text = text_new(invocation->arena);
    (given(invocation, OPTION_JSON) ? reflection_json : reflection_table)(invocation->arena, text, module);
    print_text(text);
    return STATUS_OK;
}

// Null for anything but GLSL that is no shader by itself. A pipe can be read only once, and is left to the
// compiler.
static const SourceText *file_of_functions(Arena *arena, const char *path) {
    if (word_index(WORDS("glsl", "glsli", "h", "inc"), path_extension(path)) < 0 ||
        !S_ISREG(file_stamp(path).mode))
        return NULL;
    const SourceText *source = source_text_read(arena, path, SHADER_MAX_BYTES, NOWHERE);
    return memmem(source->text, source->size, "#version", strlen("#version")) ? NULL : source;
}

Status command_init(Invocation *invocation) {
    Arena *arena = invocation->arena;
    ShaderRequest request;
    read_request(invocation, &request);
    const SourceText *functions = file_of_functions(arena, request.path);
    Text *text = text_new(arena);
    if (functions)
        starter_for_functions(arena, text, functions, &request);
    else
        starter_job(arena, text, shader_load(shaders_new(arena), arena, &request), &request);
    print_text(text);
    return STATUS_OK;
}
