// Assembling and validating, with SPIRV-Tools.
#include "vkrun/spirv.h"

#include <spirv-tools/libspirv.h>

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

Blob spirv_assemble_as(Arena *arena, uint32_t vulkan_minor, const SourceText *source) {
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

const char *spirv_objection(Arena *arena, uint32_t vulkan_minor, Blob code, bool scalar_layout) {
    spv_context context = new_context(arena, vulkan_minor);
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
