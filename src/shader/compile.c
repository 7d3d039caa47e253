// Runs of the built-in compiler on one shader, and GLSL to SPIR-V with them.
#include "internal.h"

static CompilerOutput run_anywhere(Translation *translation, CompilerInput input, Includes *includes) {
    Compilers *compilers = translation->compilers;
    Includer includer = {includes_find, includes};
    if (!compilers->own && compilers->elsewhere) {
        CompilerOutput output;
        input.source = includes_begin(includes);
        if (compilers->elsewhere(compilers->context, translation->arena, &input, includer, &output))
            return output;
    }
    input.source = includes_begin(includes);
    compilers->own = compilers->own ? compilers->own : compiler_new(compilers->arena);
    return compiler_run(compilers->own, translation->arena, &input, includer);
}

Compilation begin_compilation(Translation *translation, uint32_t newest_minor, uint32_t flags) {
    const ShaderRequest *request = translation->request;
    CompilerInput input = {.entry = request->entry ? request->entry : "main",
                           .vulkan_minor = MIN(request->vulkan_minor, newest_minor),
                           .flags = flags | (request->debug_info ? COMPILE_WITH_DEBUG_INFO : 0)};
    EACH (define, request->defines)
        *APPEND(translation->arena, input.defines) = *define;
    return (Compilation){translation, input, {.translation = translation}};
}

Blob run_compilation(Compilation *compilation, uint32_t flags) {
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

void add_optimized(Compilation *compilation) {
    if (compilation->translation->request->optimize)
        compilation->translation->compiled.optimized = run_compilation(compilation, COMPILE_OPTIMIZED);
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
    translation->compiled.reflected = run_compilation(&compilation, 0);
    add_optimized(&compilation);
    validate_translation(translation);
}
