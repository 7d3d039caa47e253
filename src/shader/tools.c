// Assembling and validating, with SPIRV-Tools.
#include "internal.h"

#include <inttypes.h>
#include <spirv-tools/libspirv.h>

enum { SPIRV_1_6 = 0x10600 };

const char *request_name(const ShaderRequest *request) {
    return request->path ? request->path : "the inline source";
}

uint32_t vulkan_minor_of(const Json *target) {
    return target ? (uint32_t)json_choice(
                        target, WORDS("vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3", "vulkan1.4"))
                  : DEFAULT_VULKAN_MINOR;
}

uint32_t spirv_vulkan_minor(const uint32_t *code) {
    return code[1] >= SPIRV_1_6 ? 3 : 2;
}

static void destroy_context(void *context) {
    spvContextDestroy(context);
}

static spv_context new_context(Arena *arena, uint32_t vulkan_minor) {
    static const spv_target_env environments[] = {SPV_ENV_VULKAN_1_0, SPV_ENV_VULKAN_1_1, SPV_ENV_VULKAN_1_2,
                                                  SPV_ENV_VULKAN_1_3};
    spv_context context = spvContextCreate(environments[MIN(vulkan_minor, 3)]);
    arena_defer(arena, destroy_context, context);
    return context;
}

static const char *take_message(Arena *arena, spv_diagnostic diagnostic) {
    const char *message = arena_strdup(arena, diagnostic ? diagnostic->error : "no reason is given");
    spvDiagnosticDestroy(diagnostic);
    return message;
}

static Blob assemble(Arena *arena, uint32_t vulkan_minor, const SourceText *source) {
    spv_binary binary = NULL;
    spv_diagnostic diagnostic = NULL;
    if (spvTextToBinary(new_context(arena, vulkan_minor), source->text, source->size, &binary, &diagnostic) !=
        SPV_SUCCESS) {
        Span span = {source, diagnostic ? diagnostic->position.index : 0};
        refuse(span, "%s", take_message(arena, diagnostic));
    }
    Blob code = {.data = arena_copy(arena, binary->code, 4 * binary->wordCount),
                 .size = 4 * binary->wordCount};
    spvBinaryDestroy(binary);
    return code;
}

Blob spirv_of_file(Arena *arena, const ShaderRequest *request, Blob file) {
    uint32_t *words = arena_copy(arena, file.data, file.size);
    bool is_whole = file.size >= HEADER_WORDS * sizeof *words && file.size % sizeof *words == 0;
    if (is_whole && words[0] == __builtin_bswap32(SpvMagicNumber))
        for (size_t index = 0; index < file.size / sizeof *words; index++)
            words[index] = __builtin_bswap32(words[index]);
    if (!is_whole || words[0] != SpvMagicNumber)
        refuse(request->span, "%s is not SPIR-V, or is cut short", request_name(request));
    return (Blob){.data = (const uint8_t *)words, .size = file.size};
}

// Gives the validator's objection, or null.
static const char *objection(Arena *arena, spv_context context, Blob code, bool scalar_layout) {
    spv_validator_options options = spvValidatorOptionsCreate();
    spvValidatorOptionsSetRelaxBlockLayout(options, true);
    spvValidatorOptionsSetUniformBufferStandardLayout(options, true);
    spvValidatorOptionsSetAllowLocalSizeId(options, true);
    spvValidatorOptionsSetScalarBlockLayout(options, scalar_layout);
    spvValidatorOptionsSetWorkgroupScalarBlockLayout(options, scalar_layout);
    spv_diagnostic diagnostic = NULL;
    spv_result_t result = spvValidateWithOptions(
        context, options, &(spv_const_binary_t){(const uint32_t *)code.data, code.size / 4}, &diagnostic);
    spvValidatorOptionsDestroy(options);
    const char *message = take_message(arena, diagnostic);
    return result == SPV_SUCCESS ? NULL : message;
}

// Assembly names no version, and the SPIR-V after that of Vulkan 1.1 forbids what older modules are full
// of: BufferBlock, and variables that the entry point does not list.
Blob spirv_assemble(Arena *arena, const ShaderRequest *request, const SourceText *source) {
    Blob code = assemble(arena, request->vulkan_minor, source);
    spv_context context = new_context(arena, request->vulkan_minor);
    const char *as_asked = request->vulkan_minor > 1 ? objection(arena, context, code, true) : NULL;
    if (!as_asked)
        return code;
    code = assemble(arena, 1, source);
    const char *as_older = objection(arena, context, code, true);
    if (as_older && !same_string(as_older, as_asked))
        refuse(request->span, "%s is not valid SPIR-V for Vulkan 1.%" PRIu32 ": %s\nnor for Vulkan 1.1: %s",
               request_name(request), request->vulkan_minor, as_asked, as_older);
    return code;
}

bool spirv_validate(Arena *arena, const ShaderRequest *request, Blob code) {
    spv_context context = new_context(arena, spirv_vulkan_minor((const uint32_t *)code.data));
    if (!objection(arena, context, code, false))
        return false;
    const char *message = objection(arena, context, code, true);
    if (message)
        refuse(request->span, "%s is not valid SPIR-V for Vulkan: %s", request_name(request), message);
    return true;
}
