// GLSL and HLSL to SPIR-V, with the built-in compiler.
#include "internal.h"

static CompilerOutput run_anywhere(Translation *translation, CompilerInput input, Includes *includes) {
    Compilers *compilers = translation->compilers;
    Includer includer = {includes_find, includes};
    CompilerOutput output;
    input.source = includes_begin(includes);
    if (!compilers->own && compilers->elsewhere &&
        compilers->elsewhere(compilers->context, translation->arena, &input, includer, &output))
        return output;
    input.source = includes_begin(includes);
    compilers->own = compilers->own ? compilers->own : compiler_new(compilers->arena);
    return compiler_run(compilers->own, translation->arena, &input, includer);
}

typedef struct {
    Translation *translation;
    CompilerInput input;
    Includes includes;
} Compilation;

static Compilation begin_compilation(Translation *translation, uint32_t newest_minor, uint32_t flags) {
    const ShaderRequest *request = translation->request;
    CompilerInput input = {.entry = request->entry ? request->entry : "main",
                           .vulkan_minor = MIN(request->vulkan_minor, newest_minor),
                           .flags = flags | (request->debug_info ? COMPILE_WITH_DEBUG_INFO : 0)};
    EACH (define, request->defines)
        *APPEND(translation->arena, input.defines) = *define;
    return (Compilation){translation, input, {.translation = translation}};
}

static Blob compile(Compilation *compilation, uint32_t flags) {
    Translation *translation = compilation->translation;
    CompilerInput input = compilation->input;
    input.flags |= flags;
    CompilerOutput output = run_anywhere(translation, input, &compilation->includes);
    // glslang only warns of this, and makes an entry point that does nothing.
    if (strstr(output.messages, "Entry point not found"))
        refuse(translation->request->span, "%s has no function \"%s\"; name its entry point with \"entry\"",
               translation->source->name, input.entry);
    if (!output.succeeded)
        refuse_compilation(translation, output.messages);
    return output.bytes;
}

static void add_optimized(Compilation *compilation) {
    if (compilation->translation->request->optimize)
        compilation->translation->compiled.optimized = compile(compilation, COMPILE_OPTIMIZED);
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
    Compilation compilation = begin_compilation(translation, 3, 0);
    translation->compiled.reflected = compile(&compilation, 0);
    add_optimized(&compilation);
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

void translate_hlsl(Translation *translation) {
    Arena *arena = translation->arena;
    Compiled *compiled = &translation->compiled;
    translation->glslang_source = translation->source;
    translation->advice =
        arena_printf(arena, "this is glslang's HLSL, which is older than DXC's; for that one, add %s",
                     compiler_advice(arena, translation->request, "hlsl"));
    // From HLSL, glslang 12 makes buffers that no SPIR-V after that of Vulkan 1.1 allows.
    Compilation compilation = begin_compilation(translation, 1, COMPILE_HLSL);
    Blob text = compile(&compilation, COMPILE_ONLY_PREPROCESSES);
    HlslCorrections corrections = hlsl_corrections(translation, arena_copy(arena, text.data, text.size));
    EACH (macro, corrections.macros)
        *APPEND(arena, compilation.input.defines) = *macro;
    compiled->reflected = compile(&compilation, 0);
    if (bindings_collide(arena, compiled->reflected)) {
        compilation.input.flags |= COMPILE_SEPARATES_REGISTERS;
        compiled->reflected = compile(&compilation, 0);
    }
    validate_translation(translation);
    // The optimiser would fold what is still to be corrected, and strip the names that tell which buffers are
    // which. So only a module that needs no correction is optimised beyond what HLSL always is.
    Blob original = compiled->reflected;
    compiled->reflected =
        spirv_correct_hlsl(arena, original, &corrections.byte_address_buffers, translation->request->span);
    if (compiled->reflected.size == original.size &&
        memcmp(compiled->reflected.data, original.data, original.size) == 0)
        add_optimized(&compilation);
}
