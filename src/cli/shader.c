// vkrun reflect and vkrun init.
#include "cli.h"

static const Module *load_shader(const Invocation *invocation, ShaderRequest *request) {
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
    return shader_load(shaders_new(arena), arena, request);
}

Status command_reflect(Invocation *invocation) {
    ShaderRequest request;
    const Module *module = load_shader(invocation, &request);
    Text *text = text_new(invocation->arena);
    (given(invocation, OPTION_JSON) ? reflection_json : reflection_table)(invocation->arena, text, module);
    print_text(text);
    return STATUS_OK;
}

Status command_init(Invocation *invocation) {
    ShaderRequest request;
    const Module *module = load_shader(invocation, &request);
    Text *text = text_new(invocation->arena);
    starter_job(invocation->arena, text, module, &request);
    print_text(text);
    return STATUS_OK;
}
