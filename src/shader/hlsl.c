// HLSL to SPIR-V: preprocessed, corrected as text, compiled, and corrected again.
#include "hlsl.h"

static const char *preprocess(Compilation *compilation, Defines *literals) {
    Translation *translation = compilation->translation;
    Arena *arena = translation->arena;
    translation->glslang_source = translation->source;
    compilation->includes.hidden_literals = literals;
    EACH (define, compilation->input.defines)
        define->value = hlsl_hide_literals(arena, (SourceText){.text = define->value}, literals).text;
    Blob text = run_compilation(compilation, COMPILE_ONLY_PREPROCESSES);
    compilation->includes.hidden_literals = NULL;
    return arena_copy(arena, text.data, text.size);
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

static void compile_corrected(Compilation *compilation, const HlslCorrections *corrections,
                              const Defines *literals) {
    Translation *translation = compilation->translation;
    Arena *arena = translation->arena;
    translation->glslang_source =
        source_text_of(arena, translation->source->name, corrections->text, strlen(corrections->text));
    compilation->input.defines = corrections->macros;
    EACH (literal, *literals)
        *APPEND(arena, compilation->input.defines) = *literal;
    translation->compiled.reflected = run_compilation(compilation, 0);
    if (bindings_collide(arena, translation->compiled.reflected)) {
        compilation->input.flags |= COMPILE_SEPARATES_REGISTERS;
        translation->compiled.reflected = run_compilation(compilation, 0);
    }
    validate_translation(translation);
}

// Reports quote the files as the user wrote them.
static Blob with_user_s_text(const Translation *translation, Blob code) {
    Arena *arena = translation->arena;
    Map sources = {0};
    map_set(arena, &sources, translation->source->name, translation->source);
    EACH (dependency, translation->compiled.dependencies) {
        const ShaderFile *file = shader_file(translation->files, dependency->path);
        if (dependency->exists)
            map_set(arena, &sources, file->path,
                    source_text_of(arena, file->path, file->bytes.data, file->bytes.size));
    }
    return spirv_with_sources(arena, code, SpvSourceLanguageHLSL, &sources);
}

void translate_hlsl(Translation *translation) {
    Arena *arena = translation->arena;
    const ShaderRequest *request = translation->request;
    Compiled *compiled = &translation->compiled;
    translation->advice =
        arena_printf(arena, "this is glslang's HLSL, which is older than DXC's; for that one, add %s",
                     compiler_advice(arena, request, "hlsl"));
    // From HLSL, glslang 12 makes buffers that no SPIR-V after that of Vulkan 1.1 allows.
    Compilation compilation = begin_compilation(translation, 1, COMPILE_HLSL);
    Defines literals = {0};
    const char *text = preprocess(&compilation, &literals);
    HlslCorrections corrections;
    for (bool sums_dot = false;; sums_dot = true) {
        corrections = hlsl_corrections(arena, text, sums_dot);
        compile_corrected(&compilation, &corrections, &literals);
        const char *converted = spirv_hlsl_converted_value(arena, compiled->reflected);
        if (!converted)
            break;
        if (sums_dot)
            refuse(request->span,
                   "glslang's HLSL does not compute %s, as in %s; write it out with plain operators",
                   converted, translation->source->name);
    }
    // The optimiser would fold what is still to be corrected, and strip the names that tell which buffers are
    // which. So only a module that needs no correction is optimised beyond what HLSL always is.
    Blob original = compiled->reflected;
    compiled->reflected =
        spirv_correct_hlsl(arena, original, &corrections.byte_address_buffers, request->span);
    if (request->debug_info)
        compiled->reflected = with_user_s_text(translation, compiled->reflected);
    else if (compiled->reflected.size == original.size &&
             memcmp(compiled->reflected.data, original.data, original.size) == 0)
        add_optimized(&compilation);
}
