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
    Translation *translation;
    shaderc_compile_options_t options;
    Includes includes;
    bool has_failed; // inside a callback
    Failure failure;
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

typedef struct {
    Compilation *compilation;
    const char *name, *from;
    int type;
    size_t depth;
    shaderc_include_result *result;
} Inclusion;

// A result without a name holds a message.
static void find_include(void *context) {
    Inclusion *inclusion = context;
    Arena *arena = inclusion->compilation->translation->arena;
    const char *problem = NULL;
    const SourceText *found = includes_find(
        &inclusion->compilation->includes, arena_strdup(arena, inclusion->name),
        inclusion->type == shaderc_include_type_relative, inclusion->from, inclusion->depth, &problem);
    inclusion->result = NEW(arena, shaderc_include_result);
    *inclusion->result =
        found ? (shaderc_include_result){found->name, strlen(found->name), found->text, found->size, NULL}
              : (shaderc_include_result){"", 0, problem, strlen(problem), NULL};
}

// A failure must not jump through the compiler's C++ frames, so it is kept until the compiler has returned.
static shaderc_include_result *include(void *context, const char *name, int type, const char *from,
                                       size_t depth) {
    static shaderc_include_result failed = {"", 0, "", 0, NULL};
    Compilation *compilation = context;
    Inclusion inclusion = {compilation, name, from, type, depth, NULL};
    compilation->has_failed =
        compilation->has_failed || !attempt(find_include, &inclusion, &compilation->failure);
    return compilation->has_failed ? &failed : inclusion.result;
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

static void add_define(const Compilation *compilation, const Define *define) {
    shaderc_compile_options_add_macro_definition(compilation->options, define->name, strlen(define->name),
                                                 define->value, strlen(define->value));
}

static Compilation *begin_compilation(Translation *translation, uint32_t newest_minor) {
    const ShaderRequest *request = translation->request;
    if (!translation->compiler->shaderc) {
        platform_prepare_heap(BUILTINS_SIZE);
        translation->compiler->shaderc = shaderc_compiler_initialize();
    }
    Compilation *compilation = NEW(translation->arena, Compilation);
    shaderc_compile_options_t options = shaderc_compile_options_initialize();
    arena_defer(translation->arena, release_options, options);
    compilation->translation = compilation->includes.translation = translation;
    compilation->options = options;
    shaderc_compile_options_set_target_env(options, shaderc_target_env_vulkan,
                                           1U << 22 | MIN(request->vulkan_minor, newest_minor) << 12);
    shaderc_compile_options_set_include_callbacks(options, include, keep_include, compilation);
    EACH (define, request->defines)
        add_define(compilation, define);
    if (request->debug_info)
        shaderc_compile_options_set_generate_debug_info(options);
    return compilation;
}

// `stage` is one of shaderc's functions that compile.
static Blob run_compiler(Compilation *compilation, __typeof__(shaderc_compile_into_spv) *stage) {
    const Translation *translation = compilation->translation;
    const ShaderRequest *request = translation->request;
    const SourceText *source = includes_begin(&compilation->includes);
    const char *entry = request->entry ? request->entry : "main";
    shaderc_compilation_result_t result =
        stage(translation->compiler->shaderc, source->text, source->size, shaderc_compute_shader,
              source->name, entry, compilation->options);
    arena_defer(translation->arena, release_result, result);
    if (compilation->has_failed)
        fail_again(&compilation->failure);
    // glslang only warns of this, and makes an entry point that does nothing.
    if (strstr(shaderc_result_get_error_message(result), "Entry point not found"))
        refuse(request->span, "%s has no function \"%s\"; name its entry point with \"entry\"", source->name,
               entry);
    if (shaderc_result_get_compilation_status(result) != shaderc_compilation_status_success)
        refuse_compilation(translation, shaderc_result_get_error_message(result));
    return (Blob){.data = (const uint8_t *)shaderc_result_get_bytes(result),
                  .size = shaderc_result_get_length(result)};
}

static void add_optimized(Compilation *compilation) {
    if (!compilation->translation->request->optimize)
        return;
    shaderc_compile_options_set_optimization_level(compilation->options,
                                                   shaderc_optimization_level_performance);
    compilation->translation->compiled.optimized = run_compiler(compilation, shaderc_compile_into_spv);
}

void translate_glsl(Translation *translation) {
    const ShaderRequest *request = translation->request;
    const SourceText *source = translation->source;
    translation->glslang_source = without_godot_sections(translation->arena, source);
    if (!memmem(source->text, source->size, "version", strlen("version")))
        refuse(request->path ? (Span){source, 0} : request->span,
               "the shader must start with a line such as #version 450");
    if (request->entry && !same_string(request->entry, "main"))
        refuse(request->span, "the entry point of GLSL is always main, not \"%s\"", request->entry);
    // Vulkan 1.4 takes the same SPIR-V as 1.3, and older compilers have not heard of it.
    Compilation *compilation = begin_compilation(translation, 3);
    translation->compiled.reflected = run_compiler(compilation, shaderc_compile_into_spv);
    add_optimized(compilation);
    validate_translation(translation);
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

void translate_hlsl(Translation *translation) {
    Arena *arena = translation->arena;
    Compiled *compiled = &translation->compiled;
    translation->glslang_source = translation->source;
    translation->advice =
        arena_printf(arena, "this is glslang's HLSL, which is older than DXC's; for that one, add %s",
                     compiler_advice(arena, translation->request, "hlsl"));
    // From HLSL, glslang 12 makes buffers that no SPIR-V after that of Vulkan 1.1 allows.
    Compilation *compilation = begin_compilation(translation, 1);
    shaderc_compile_options_set_source_language(compilation->options, shaderc_source_language_hlsl);
    shaderc_compile_options_set_auto_bind_uniforms(compilation->options, true);
    shaderc_compile_options_set_hlsl_io_mapping(compilation->options, true);
    // HLSL's min, max, clamp and saturate prefer a number to a NaN.
    shaderc_compile_options_set_nan_clamp(compilation->options, true);
    Blob text = run_compiler(compilation, shaderc_compile_into_preprocessed_text);
    HlslCorrections corrections = hlsl_corrections(translation, arena_copy(arena, text.data, text.size));
    EACH (macro, corrections.macros)
        add_define(compilation, macro);
    compiled->reflected = run_compiler(compilation, shaderc_compile_into_spv);
    if (bindings_collide(arena, compiled->reflected)) {
        separate_registers(compilation->options);
        compiled->reflected = run_compiler(compilation, shaderc_compile_into_spv);
    }
    validate_translation(translation);
    // The optimiser would fold what is still to be corrected, and strip the names that tell which buffers are
    // which. So only a module that needs no correction is optimised beyond what HLSL always is.
    Blob original = compiled->reflected;
    compiled->reflected =
        spirv_correct_hlsl(arena, original, &corrections.byte_address_buffers, translation->request->span);
    if (compiled->reflected.size == original.size &&
        memcmp(compiled->reflected.data, original.data, original.size) == 0)
        add_optimized(compilation);
}
