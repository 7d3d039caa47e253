// SPIR-V that a job gives as it is, in binary or as assembly.
#include "internal.h"

#include <inttypes.h>

const char *request_name(const ShaderRequest *request) {
    return request->path ? request->path : "the inline source";
}

uint32_t vulkan_minor_of(const Json *target) {
    return target ? (uint32_t)json_choice(
                        target, WORDS("vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3", "vulkan1.4"))
                  : DEFAULT_VULKAN_MINOR;
}

uint32_t spirv_vulkan_minor(const uint32_t *code) {
    return 1U + (code[1] >= SPIRV_1_4) + (code[1] >= SPIRV_1_6);
}

// Gives why the code is invalid, or else takes it as the result and gives null.
static const char *try_code(Translation *translation, Blob code) {
    uint32_t minor = MAX(spirv_vulkan_minor((const uint32_t *)code.data), DEFAULT_VULKAN_MINOR);
    translation->compiled.reflected = code;
    translation->compiled.scalar_layout = spirv_objection(translation->arena, minor, code, false) != NULL;
    return translation->compiled.scalar_layout ? spirv_objection(translation->arena, minor, code, true)
                                               : NULL;
}

static _Noreturn void refuse_invalid(const ShaderRequest *request, const char *objection) {
    bool may_be_newer =
        strstr(objection, "Invalid capability operand") || strstr(objection, "Invalid opcode");
    refuse(request->span, "%s is not valid SPIR-V for Vulkan: %s%s%s", request_name(request), objection,
           may_be_newer ? "\n  it may be newer than the built-in validator" : "",
           may_be_newer ? toolchain_advice : "");
}

void validate_translation(Translation *translation) {
    const char *objection = try_code(translation, translation->compiled.reflected);
    if (objection)
        refuse_invalid(translation->request, objection);
}

// Keeps as much of the debug information as is valid. The objection comes with names, to be of use.
static const char *take_code(Translation *translation, Blob code) {
    Arena *arena = translation->arena;
    if (!try_code(translation, spirv_without_debug_info(arena, code, DEBUG_NON_SEMANTIC)))
        return NULL;
    const char *objection = try_code(translation, spirv_without_debug_info(arena, code, DEBUG_LINES));
    return objection && try_code(translation, spirv_without_debug_info(arena, code, DEBUG_NAMES)) ? objection
                                                                                                  : NULL;
}

void translate_binary(Translation *translation) {
    const ShaderRequest *request = translation->request;
    size_t size = translation->source->size;
    uint32_t *words = arena_copy(translation->arena, translation->source->text, size);
    bool is_whole = size >= HEADER_WORDS * sizeof *words && size % sizeof *words == 0;
    if (is_whole && words[0] == __builtin_bswap32(SpvMagicNumber))
        for (size_t index = 0; index < size / sizeof *words; index++)
            words[index] = __builtin_bswap32(words[index]);
    if (!is_whole || words[0] != SpvMagicNumber)
        refuse(request->span, "%s is not SPIR-V, or is cut short", request_name(request));
    const char *objection = take_code(translation, (Blob){.data = (const uint8_t *)words, .size = size});
    if (objection)
        refuse_invalid(request, objection);
}

// An assembler refuses the name of a source language that is newer than itself. Nothing depends on it.
static const SourceText *without_source_language(Arena *arena, const SourceText *source) {
    char *text = arena_copy(arena, source->text, source->size);
    for (char *at = strstr(text, "OpSource "); at; at = strstr(at + 1, "OpSource ")) {
        char *language = at + strlen("OpSource") + strspn(at + strlen("OpSource"), " ");
        size_t length = identifier_length(language);
        if (length >= strlen("GLSL"))
            memcpy(memset(language, ' ', length), "GLSL", 4); // NOLINT(bugprone-not-null-terminated-result)
    }
    return source_text_of(arena, source->name, text, source->size);
}

// Assembly names no version, and the SPIR-V after that of Vulkan 1.1 forbids what older modules are full
// of: BufferBlock, and variables that the entry point does not list.
void translate_assembly(Translation *translation) {
    const ShaderRequest *request = translation->request;
    Arena *arena = translation->arena;
    const SourceText *source = without_source_language(arena, translation->source);
    const char *as_asked = take_code(translation, spirv_assemble_as(arena, request->vulkan_minor, source));
    if (!as_asked)
        return;
    const char *as_older =
        request->vulkan_minor > 1 ? take_code(translation, spirv_assemble_as(arena, 1, source)) : as_asked;
    if (same_string(as_older, as_asked))
        refuse_invalid(request, as_asked);
    if (as_older)
        refuse(request->span, "%s is not valid SPIR-V for Vulkan 1.%" PRIu32 ": %s\nnor for Vulkan 1.1: %s",
               request_name(request), request->vulkan_minor, as_asked, as_older);
}
