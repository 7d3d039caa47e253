// The built-in compiler, which is shaderc.
#include "vkrun/compiler.h"
#include "vkrun/platform.h"

#include <shaderc/shaderc.h>
#include <string.h>

enum { REGISTER_RANGE = 100 };

// A quarter of the time for glslang's built-in functions would go to page faults.
#define BUILTINS_SIZE (28 * MIB)

struct Compiler {
    shaderc_compiler_t shaderc;
};

typedef struct {
    Arena *arena;
    Includer includer;
    Include include; // the one in hand
    shaderc_include_result *found;
    bool has_failed; // inside a callback
    Failure failure;
} Compilation;

static void release_compiler(void *shaderc) {
    shaderc_compiler_release(shaderc);
}

static void release_options(void *options) {
    shaderc_compile_options_release(options);
}

static void release_result(void *result) {
    shaderc_result_release(result);
}

Compiler *compiler_new(Arena *arena) {
    Compiler *compiler = NEW(arena, Compiler);
    platform_prepare_heap(BUILTINS_SIZE);
    compiler->shaderc = shaderc_compiler_initialize();
    arena_defer(arena, release_compiler, compiler->shaderc);
    return compiler;
}

static void find_include(void *context) {
    Compilation *compilation = context;
    SourceText found = compilation->includer.find(compilation->includer.context, &compilation->include);
    const char *name = found.name ? found.name : "";
    compilation->found = NEW(compilation->arena, shaderc_include_result);
    *compilation->found = (shaderc_include_result){name, strlen(name), found.text, found.size, NULL};
}

// A failure must not jump through the compiler's C++ frames, so it is kept until the compiler has returned.
static shaderc_include_result *include(void *context, const char *name, int type, const char *from,
                                       size_t depth) {
    static shaderc_include_result failed = {"", 0, "", 0, NULL};
    Compilation *compilation = context;
    compilation->include = (Include){name, from, type == shaderc_include_type_relative, depth};
    compilation->has_failed =
        compilation->has_failed || !attempt(find_include, compilation, &compilation->failure);
    return compilation->has_failed ? &failed : compilation->found;
}

static void keep_include(void *context, shaderc_include_result *result) {
    (void)context;
    (void)result;
}

static void set_hlsl(shaderc_compile_options_t options, bool separates_registers) {
    shaderc_compile_options_set_source_language(options, shaderc_source_language_hlsl);
    shaderc_compile_options_set_auto_bind_uniforms(options, true);
    shaderc_compile_options_set_hlsl_io_mapping(options, true);
    // HLSL's min, max, clamp and saturate prefer a number to a NaN.
    shaderc_compile_options_set_nan_clamp(options, true);
    if (!separates_registers)
        return;
    shaderc_compile_options_set_binding_base(options, shaderc_uniform_kind_texture, REGISTER_RANGE);
    shaderc_compile_options_set_binding_base(options, shaderc_uniform_kind_unordered_access_view,
                                             2 * REGISTER_RANGE);
    shaderc_compile_options_set_binding_base(options, shaderc_uniform_kind_sampler, 3 * REGISTER_RANGE);
}

static shaderc_compile_options_t options_of(Arena *arena, const CompilerInput *input) {
    shaderc_compile_options_t options = shaderc_compile_options_initialize();
    arena_defer(arena, release_options, options);
    shaderc_compile_options_set_target_env(options, shaderc_target_env_vulkan,
                                           1U << 22 | input->vulkan_minor << 12);
    EACH (define, input->defines)
        shaderc_compile_options_add_macro_definition(options, define->name, strlen(define->name),
                                                     define->value, strlen(define->value));
    if (input->flags & COMPILE_WITH_DEBUG_INFO)
        shaderc_compile_options_set_generate_debug_info(options);
    if (input->flags & COMPILE_OPTIMIZED)
        shaderc_compile_options_set_optimization_level(options, shaderc_optimization_level_performance);
    if (input->flags & COMPILE_HLSL)
        set_hlsl(options, input->flags & COMPILE_SEPARATES_REGISTERS);
    return options;
}

CompilerOutput compiler_run(const Compiler *compiler, Arena *arena, const CompilerInput *input,
                            Includer includer) {
    Compilation compilation = {.arena = arena, .includer = includer};
    shaderc_compile_options_t options = options_of(arena, input);
    shaderc_compile_options_set_include_callbacks(options, include, keep_include, &compilation);
    __typeof__(shaderc_compile_into_spv) *stage = input->flags & COMPILE_ONLY_PREPROCESSES
                                                      ? shaderc_compile_into_preprocessed_text
                                                      : shaderc_compile_into_spv;
    shaderc_compilation_result_t result =
        stage(compiler->shaderc, input->source.text, input->source.size, shaderc_compute_shader,
              input->source.name, input->entry, options);
    arena_defer(arena, release_result, result);
    if (compilation.has_failed)
        fail_again(&compilation.failure);
    return (CompilerOutput){shaderc_result_get_compilation_status(result) ==
                                shaderc_compilation_status_success,
                            shaderc_result_get_error_message(result),
                            {.data = (const uint8_t *)shaderc_result_get_bytes(result),
                             .size = shaderc_result_get_length(result)}};
}
