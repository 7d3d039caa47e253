"""SPIR-V as DXC, Slang and compilers newer than vkrun's tools write it."""
import json
import subprocess

import numpy as np
from lab import block, equal, shader

MODULE = """
    OpCapability Shader
    OpCapability StorageImageReadWithoutFormat
    OpCapability StorageImageWriteWithoutFormat
    OpExtension "SPV_KHR_non_semantic_info"
    OpExtension "SPV_GOOGLE_hlsl_functionality1"
    OpExtension "SPV_GOOGLE_user_type"
    %debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.100"
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %v
    OpExecutionMode %main LocalSize 1 1 1
    %file = OpString "kernel.slang"
    OpSource HLSL 1
    OpName %v "v"
    OpDecorate %words ArrayStride 4
    OpDecorate %Block Block
    OpMemberDecorate %Block 0 Offset 0
    OpDecorate %v DescriptorSet 0
    OpDecorate %v Binding 0
    OpDecorateString %v UserTypeGOOGLE "rwstructuredbuffer:<uint>"
    %void = OpTypeVoid
    %function = OpTypeFunction %void
    %uint = OpTypeInt 32 0
    %words = OpTypeRuntimeArray %uint
    %Block = OpTypeStruct %words
    %to_block = OpTypePointer StorageBuffer %Block
    %to_uint = OpTypePointer StorageBuffer %uint
    %v = OpVariable %to_block StorageBuffer
    %zero = OpConstant %uint 0
    %one = OpConstant %uint 1
    %line = OpConstant %uint 42
    %source = OpExtInst %void %debug DebugSource %file
    %wrong = OpExtInst %void %debug DebugTypeBasic %zero %file %file %file
    %main = OpFunction %void None %function
    %start = OpLabel
    %here = OpExtInst %void %debug DebugLine %source %line %line %one %one
    %place = OpAccessChain %to_uint %v %zero %one
    OpStore %place %line
    OpReturn
    OpFunctionEnd
"""
JOB = {"dispatch": 1, "buffers": {"v": {"count": 2, "binding": 0}}}
OP_SOURCE, OP_NAME, OP_EXT_INST, OP_EXT_INST_WITH_FORWARD_REFS = 3, 5, 12, 4433


def assembled(lab):
    lab.save("s.spvasm", MODULE)
    subprocess.run(["spirv-as", "--target-env", "vulkan1.2", "s.spvasm", "-o", "s.spv"], cwd=lab.folder, check=True)
    words, starts, at = np.fromfile(lab.path("s.spv"), "<u4"), {}, 5
    while at < len(words):
        starts.setdefault(words[at] & 0xFFFF, at)
        at += words[at] >> 16
    return words, starts


def test_debug_information_never_gets_a_module_refused(lab):
    words, starts = assembled(lab)
    forward = words[starts[OP_EXT_INST]] - OP_EXT_INST + OP_EXT_INST_WITH_FORWARD_REFS
    for place, value in [
        (starts[OP_SOURCE] + 1, 11),
        (starts[OP_SOURCE] + 1, 999),
        (starts[OP_EXT_INST], forward),
        (starts[OP_NAME] + 1, 9999),
    ]:
        changed = words.copy()
        changed[place] = value
        equal(lab.values(JOB | {"shader": lab.save("s.spv", changed)}, "--validate"), {"v": [0, 42]})
        lab.call("check", "--profile", "minimum", "job.json")
    equal(lab.values(JOB | {"shader": lab.save("s.spvasm", MODULE.replace("HLSL 1", "Slang 1"))}), {"v": [0, 42]})


def test_lines_outlast_the_rest_of_the_debug_information(lab):
    lab.needs_cpu()
    job = {"shader": lab.save("s.spvasm", MODULE), "dispatch": 1, "buffers": {"v": {"count": 1}}}
    lab.run(job, "--validate", status=4, says="kernel.slang:42")


def test_format_needs_follow_from_the_instructions(lab):
    def needs(body):
        head = "#extension GL_EXT_shader_image_load_formatted : require\n"
        images = "layout(binding = 1, r32f) uniform image2D typed; layout(binding = 2) uniform image2D untyped;"
        lab.save("s.comp", shader(head + images + block("v"), body))
        return " ".join(json.loads(lab.call("reflect", "s.comp", "--json").stdout)["needs"])

    assert "Format" not in needs("v[0] = imageLoad(typed, ivec2(0)).x + imageSize(untyped).x;")
    reading, writing = needs("v[0] = imageLoad(untyped, ivec2(0)).x;"), needs("imageStore(untyped, ivec2(0), vec4(1));")
    assert "ReadWithoutFormat" in reading and "WriteWithoutFormat" not in reading
    assert "WriteWithoutFormat" in writing and "ReadWithoutFormat" not in writing


def test_a_struct_is_copied_into_one_of_another_name(lab):
    lab.save(
        "s.spvasm",
        """OpCapability Shader OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %v OpExecutionMode %main LocalSize 1 1 1
        OpName %v "v" OpName %Stored "Pair_std430" OpMemberName %Stored 0 "a" OpMemberName %Stored 1 "b"
        OpName %Plain "Pair" OpMemberName %Plain 0 "first" OpMemberName %Plain 1 "second"
        OpMemberDecorate %Stored 0 Offset 0 OpMemberDecorate %Stored 1 Offset 4
        OpDecorate %Block Block OpMemberDecorate %Block 0 Offset 0
        OpDecorate %v DescriptorSet 0 OpDecorate %v Binding 0
        %void = OpTypeVoid %function = OpTypeFunction %void %uint = OpTypeInt 32 0 %zero = OpConstant %uint 0
        %Stored = OpTypeStruct %uint %uint %Plain = OpTypeStruct %uint %uint %Block = OpTypeStruct %Stored
        %to_block = OpTypePointer StorageBuffer %Block %to_stored = OpTypePointer StorageBuffer %Stored
        %to_uint = OpTypePointer StorageBuffer %uint %v = OpVariable %to_block StorageBuffer
        %main = OpFunction %void None %function %1 = OpLabel
        %2 = OpAccessChain %to_stored %v %zero %3 = OpLoad %Stored %2 %4 = OpCopyLogical %Plain %3
        %5 = OpCompositeExtract %uint %4 1 %6 = OpAccessChain %to_uint %2 %zero OpStore %6 %5
        OpReturn OpFunctionEnd""",
    )
    job = {"shader": "s.spvasm", "dispatch": 1, "buffers": {"v": {"data": {"a": 1, "b": 7}}}}
    equal(lab.values(job), {"v": {"a": 7, "b": 7}})
