// What to do about a shader that the built-in compiler cannot take.
#include "internal.h"

#ifdef VKRUN_CURRENT_TOOLCHAIN
const char toolchain_advice[] = "";
#else
const char toolchain_advice[] = "; \"make setup install TOOLCHAIN=current\" builds vkrun with a newer one";
#endif

const char *compiler_advice(Arena *arena, const ShaderRequest *request, const char *language) {
    if (same_string(language, "wgsl"))
        return "\"compiler\": [\"naga\", \"{input}\", \"{output}\"]";
    if (same_string(language, "slang"))
        return "\"compiler\": [\"slangc\", \"{input}\", \"-target\", \"spirv\", \"-o\", \"{output}\"]";
    return arena_printf(arena,
                        "\"compiler\": [\"dxc\", \"-spirv\", \"-T\", \"cs_6_6\", \"-E\", \"%s\", "
                        "\"-fspv-target-env=vulkan1.2\", \"{input}\", \"-Fo\", \"{output}\"]",
                        request->entry ? request->entry : "main");
}
