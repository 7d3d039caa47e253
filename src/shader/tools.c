// SPIR-V that a job gives as it is, in binary or as assembly.
#include "internal.h"

#include <inttypes.h>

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

// Assembly names no version, and the SPIR-V after that of Vulkan 1.1 forbids what older modules are full
// of: BufferBlock, and variables that the entry point does not list.
Blob spirv_assemble(Arena *arena, const ShaderRequest *request, const SourceText *source) {
    Blob code = spirv_assemble_as(arena, request->vulkan_minor, source);
    uint32_t minor = request->vulkan_minor;
    const char *as_asked = request->vulkan_minor > 1 ? spirv_objection(arena, minor, code, true) : NULL;
    if (!as_asked)
        return code;
    code = spirv_assemble_as(arena, 1, source);
    const char *as_older = spirv_objection(arena, minor, code, true);
    if (as_older && !same_string(as_older, as_asked))
        refuse(request->span, "%s is not valid SPIR-V for Vulkan 1.%" PRIu32 ": %s\nnor for Vulkan 1.1: %s",
               request_name(request), request->vulkan_minor, as_asked, as_older);
    return code;
}

bool spirv_validate(Arena *arena, const ShaderRequest *request, Blob code) {
    uint32_t minor = spirv_vulkan_minor((const uint32_t *)code.data);
    if (!spirv_objection(arena, minor, code, false))
        return false;
    const char *message = spirv_objection(arena, minor, code, true);
    if (message)
        refuse(request->span, "%s is not valid SPIR-V for Vulkan: %s", request_name(request), message);
    return true;
}
