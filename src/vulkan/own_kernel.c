// Kernels of vkrun's own. They are written in assembly, since starting the GLSL compiler takes 80 ms.
#include "internal.h"
#include "vkrun/spirv.h"

static const char prelude[] = "OpCapability Shader\n"
                              "OpMemoryModel Logical GLSL450\n"
                              "OpEntryPoint GLCompute %main \"main\"\n"
                              "OpExecutionMode %main LocalSize 1 1 1\n"
                              "OpDecorate %words ArrayStride 4\n"
                              "OpMemberDecorate %block 0 Offset 0\n"
                              "OpDecorate %block Block\n"
                              "OpDecorate %buffer DescriptorSet 0\n"
                              "OpDecorate %buffer Binding 0\n"
                              "%void = OpTypeVoid\n"
                              "%bool = OpTypeBool\n"
                              "%uint = OpTypeInt 32 0\n"
                              "%zero = OpConstant %uint 0\n"
                              "%one = OpConstant %uint 1\n"
                              "%two = OpConstant %uint 2\n"
                              "%three = OpConstant %uint 3\n"
                              "%words = OpTypeRuntimeArray %uint\n"
                              "%block = OpTypeStruct %words\n"
                              "%block_pointer = OpTypePointer StorageBuffer %block\n"
                              "%word_pointer = OpTypePointer StorageBuffer %uint\n"
                              "%buffer = OpVariable %block_pointer StorageBuffer\n"
                              "%main_type = OpTypeFunction %void\n"
                              "%main = OpFunction %void None %main_type\n";

DeviceKernel own_kernel(Arena *arena, const char *name, const char *body) {
    static Slot slot = {0, 0, 1, DESCRIPTOR_STORAGE_BUFFER};
    const char *text = arena_printf(arena, "%s%s", prelude, body);
    Blob code = spirv_assemble_as(arena, 1, &(SourceText){name, text, strlen(text), 0});
    return (DeviceKernel){.name = name,
                          .entry = "main",
                          .code = (const uint32_t *)code.data,
                          .words = code.size / 4,
                          .key = hash_bytes(code.data, code.size),
                          .slots = {&slot, 1, 1},
                          .sets = 1,
                          .local_size = {1, 1, 1}};
}
