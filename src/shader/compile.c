// GLSL and HLSL to SPIR-V, with shaderc.
#include "internal.h"
#include "vkrun/platform.h"

#include <shaderc/shaderc.h>

// HLSL counts its b, t, u and s registers separately; where they collide, each gets a range of its own.
enum { REGISTER_RANGE = 100 };

// glslang first parses its built-in functions, and a quarter of that time would go to page faults.
#define BUILTINS_SIZE (28 * MIB)

struct Compiler {
    shaderc_compiler_t shaderc;
};

typedef struct {
    Arena *arena;
    const ShaderRequest *request;
    Compiled *compiled;
    shaderc_compiler_t shaderc;
    shaderc_compile_options_t options;
    const SourceText *source;
    Map included; // in this pass
    size_t includes;
} Compilation;

static void release_compiler(void *compiler) {
    if (((Compiler *)compiler)->shaderc)
        shaderc_compiler_release(((Compiler *)compiler)->shaderc);
}

Compiler *compiler_new(Arena *arena) {
    Compiler *compiler = NEW(arena, Compiler);
    arena_defer(arena, release_compiler, compiler);
    return compiler;
}

// A file that is not there matters to the cache too: if it appears, it hides one in a later folder.
static bool try_include(Compilation *compilation, const char *path, Blob *content) {
    bool exists = file_try_read(compilation->arena, path, SHADER_MAX_BYTES, content);
    *APPEND(compilation->arena, compilation->compiled->dependencies) =
        (Dependency){path, exists, exists ? hash_bytes(content->data, content->size) : (Hash){0}};
    return exists;
}

static const char *find_include(Compilation *compilation, const char *name, int type, const char *from,
                                Blob *content) {
    Arena *arena = compilation->arena;
    const ShaderRequest *request = compilation->request;
    const char *own_folder = same_string(from, INLINE_NAME) ? request->folder : path_folder(arena, from);
    name = arena_strdup(arena, name);
    if (type == shaderc_include_type_relative &&
        try_include(compilation, path_join(arena, own_folder, name), content))
        return path_join(arena, own_folder, name);
    EACH (folder, request->include_dirs)
        if (try_include(compilation, path_join(arena, *folder, name), content))
            return path_join(arena, *folder, name);
    bool found = type != shaderc_include_type_relative &&
                 try_include(compilation, path_join(arena, own_folder, name), content);
    return found ? path_join(arena, own_folder, name) : NULL;
}

// glslang knows no #pragma once.
static bool is_spent(Compilation *compilation, const char *path, const SourceText *source) {
    const char *pragma = memmem(source->text, source->size, "#pragma once", strlen("#pragma once"));
    if (!pragma || (pragma > source->text && pragma[-1] != '\n'))
        return false;
    const char *identity = path_identity(compilation->arena, path);
    bool seen = map_find(&compilation->included, identity) != NULL;
    map_set(compilation->arena, &compilation->included, identity, compilation);
    return seen;
}

// Runs inside C++, so it reports by its result: one without a name holds a message.
static shaderc_include_result *include(void *context, const char *name, int type, const char *from,
                                       size_t depth) {
    Compilation *compilation = context;
    Arena *arena = compilation->arena;
    shaderc_include_result *result = NEW(arena, shaderc_include_result);
    Blob content = {0};
    bool too_many = depth > SHADER_MAX_INCLUDE_DEPTH || ++compilation->includes > SHADER_MAX_INCLUDES;
    const char *path = too_many ? NULL : find_include(compilation, name, type, from, &content);
    if (path) {
        const SourceText *source = source_text_of(arena, path, content.data, content.size);
        *result = (shaderc_include_result){path, strlen(path), source->text,
                                           is_spent(compilation, path, source) ? 0 : source->size, NULL};
        return result;
    }
    const char *cause =
        too_many ? arena_printf(arena, "more than %d includes deep or %d in all; does a file include itself?",
                                SHADER_MAX_INCLUDE_DEPTH, SHADER_MAX_INCLUDES)
                 : "not found beside the including file, nor in \"include_dirs\" or -I";
    *result = (shaderc_include_result){"", 0, cause, strlen(cause), NULL};
    return result;
}

static void keep_include(void *context, shaderc_include_result *result) {
    (void)context;
    (void)result;
}

static void release_options(void *options) {
    shaderc_compile_options_release(options);
}

static void release_result(void *result) {
    shaderc_result_release(result);
}

static void set_options(Compilation *compilation, Language language) {
    const ShaderRequest *request = compilation->request;
    shaderc_compile_options_t options = shaderc_compile_options_initialize();
    arena_defer(compilation->arena, release_options, options);
    compilation->options = options;
    // Vulkan 1.4 takes the same SPIR-V as 1.3, and older compilers have not heard of it. From HLSL, glslang
    // 12 makes buffers that no SPIR-V after that of Vulkan 1.1 allows.
    uint32_t minor = MIN(request->vulkan_minor, language == LANGUAGE_HLSL ? 1U : 3U);
    shaderc_compile_options_set_target_env(options, shaderc_target_env_vulkan, 1U << 22 | minor << 12);
    shaderc_compile_options_set_include_callbacks(options, include, keep_include, compilation);
    EACH (define, request->defines)
        shaderc_compile_options_add_macro_definition(options, define->name, strlen(define->name),
                                                     define->value, strlen(define->value));
    if (request->debug_info)
        shaderc_compile_options_set_generate_debug_info(options);
    if (language == LANGUAGE_HLSL) {
        shaderc_compile_options_set_source_language(options, shaderc_source_language_hlsl);
        shaderc_compile_options_set_auto_bind_uniforms(options, true);
        shaderc_compile_options_set_hlsl_io_mapping(options, true);
    }
}

static Blob run_compiler(Compilation *compilation) {
    const ShaderRequest *request = compilation->request;
    const SourceText *source = compilation->source;
    compilation->included = (Map){0};
    compilation->includes = 0;
    compilation->compiled->dependencies.count = 0;
    shaderc_compilation_result_t result = shaderc_compile_into_spv(
        compilation->shaderc, source->text, source->size, shaderc_compute_shader, source->name,
        request->entry ? request->entry : "main", compilation->options);
    arena_defer(compilation->arena, release_result, result);
    // glslang only warns of this, and makes an entry point that does nothing.
    if (strstr(shaderc_result_get_error_message(result), "Entry point not found"))
        refuse(request->span, "%s has no function \"%s\"; name its entry point with \"entry\"", source->name,
               request->entry ? request->entry : "main");
    if (shaderc_result_get_compilation_status(result) != shaderc_compilation_status_success)
        refuse_compilation(compilation->arena, request, source, shaderc_result_get_error_message(result));
    return (Blob){.data = (const uint8_t *)shaderc_result_get_bytes(result),
                  .size = shaderc_result_get_length(result)};
}

static bool bindings_collide(Arena *arena, Blob code) {
    const Spirv *spirv =
        spirv_index(arena, (const uint32_t *)code.data, code.size / 4, "the compiled shader");
    Map slots = {0};
    EACH (variable, spirv->globals) {
        const uint32_t *binding = spirv_decoration(spirv, (*variable)[2], WHOLE, SpvDecorationBinding);
        uint32_t slot[] = {spirv_decoration_value(spirv, (*variable)[2], WHOLE, SpvDecorationDescriptorSet),
                           binding ? *binding : 0};
        if (binding && map_get(&slots, slot, sizeof slot))
            return true;
        if (binding)
            *map_slot(arena, &slots, slot, sizeof slot) = arena;
    }
    return false;
}

static void separate_registers(shaderc_compile_options_t options) {
    shaderc_compile_options_set_binding_base(options, shaderc_uniform_kind_texture, REGISTER_RANGE);
    shaderc_compile_options_set_binding_base(options, shaderc_uniform_kind_unordered_access_view,
                                             2 * REGISTER_RANGE);
    shaderc_compile_options_set_binding_base(options, shaderc_uniform_kind_sampler, 3 * REGISTER_RANGE);
}

void compile_source(Compiler *compiler, Arena *arena, const ShaderRequest *request, Language language,
                    const SourceText *source, Compiled *compiled) {
    if (language == LANGUAGE_GLSL && !memmem(source->text, source->size, "version", strlen("version")))
        refuse(request->path ? (Span){source, 0} : request->span,
               "the shader must start with a line such as #version 450");
    if (language == LANGUAGE_GLSL && request->entry && !same_string(request->entry, "main"))
        refuse(request->span, "the entry point of GLSL is always main, not \"%s\"", request->entry);
    if (!compiler->shaderc) {
        platform_prepare_heap(BUILTINS_SIZE);
        compiler->shaderc = shaderc_compiler_initialize();
    }
    Compilation compilation = {.arena = arena,
                               .request = request,
                               .compiled = compiled,
                               .shaderc = compiler->shaderc,
                               .source = source};
    set_options(&compilation, language);
    compiled->reflected = run_compiler(&compilation);
    if (language == LANGUAGE_HLSL && bindings_collide(arena, compiled->reflected)) {
        separate_registers(compilation.options);
        compiled->reflected = run_compiler(&compilation);
    }
    if (request->optimize) {
        shaderc_compile_options_set_optimization_level(compilation.options,
                                                       shaderc_optimization_level_performance);
        compiled->optimized = run_compiler(&compilation);
    }
}
