"""Compiling, caching, constants and the order of steps."""
import subprocess

import numpy as np
from lab import adding_one, block, equal, holding, release_only, shader

TWO_ENTRIES = """
OpCapability Shader
OpCapability VariablePointers
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %pick "pick" %a %b %k
OpEntryPoint GLCompute %clear "clear" %a
OpExecutionMode %pick LocalSize 1 1 1
OpExecutionMode %clear LocalSize 1 1 1
OpDecorate %words ArrayStride 4
OpDecorate %word_pointer ArrayStride 4
OpDecorate %Buffer Block
OpMemberDecorate %Buffer 0 Offset 0
OpDecorate %Push Block
OpMemberDecorate %Push 0 Offset 0
OpDecorate %a DescriptorSet 0
OpDecorate %a Binding 0
OpDecorate %b DescriptorSet 0
OpDecorate %b Binding 1
%void = OpTypeVoid
%function = OpTypeFunction %void
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%zero = OpConstant %uint 0
%one = OpConstant %uint 1
%words = OpTypeRuntimeArray %uint
%Buffer = OpTypeStruct %words
%Push = OpTypeStruct %uint
%buffer_pointer = OpTypePointer StorageBuffer %Buffer
%push_pointer = OpTypePointer PushConstant %Push
%word_pointer = OpTypePointer StorageBuffer %uint
%pushed_pointer = OpTypePointer PushConstant %uint
%a = OpVariable %buffer_pointer StorageBuffer
%b = OpVariable %buffer_pointer StorageBuffer
%k = OpVariable %push_pointer PushConstant
%pick = OpFunction %void None %function
%10 = OpLabel
%11 = OpAccessChain %pushed_pointer %k %zero
%12 = OpLoad %uint %11
%13 = OpIEqual %bool %12 %zero
%14 = OpAccessChain %word_pointer %a %zero %zero
%15 = OpAccessChain %word_pointer %b %zero %zero
%16 = OpSelect %word_pointer %13 %14 %15
%17 = OpPtrAccessChain %word_pointer %16 %one
OpStore %17 %one
OpReturn
OpFunctionEnd
%clear = OpFunction %void None %function
%20 = OpLabel
%21 = OpAccessChain %word_pointer %a %zero %zero
OpStore %21 %zero
OpReturn
OpFunctionEnd
"""


def test_several_entry_points_and_variable_pointers(lab):
    lab.needs("variablePointers")
    job = {
        "shader": lab.save("two.spvasm", TWO_ENTRIES),
        "dispatch": 1,
        "buffers": {"p": {"data": [7, 7], "binding": 0}, "q": {"data": [7, 7], "binding": 1}},
    }
    steps = [{"entry": "pick", "push_constants": [1]}, {"entry": "clear"}]
    equal(lab.values(job | {"steps": steps}), {"p": [0, 7], "q": [7, 1]})
    lab.refuses(job, '"pick", "clear"')


def test_hlsl_registers_of_different_kinds(lab):
    lab.save(
        "s.hlsl",
        """
        StructuredBuffer<float> first : register(t0);
        RWStructuredBuffer<float> second : register(u0);
        RWStructuredBuffer<float> third : register(u1);
        RWByteAddressBuffer words : register(u2);
        Texture2D<float> picture : register(t1);
        RWTexture2D<float> plot : register(u3);
        SamplerState nearest : register(s0);
        cbuffer Settings : register(b0) { float gain; float offset; };
        [numthreads(2, 1, 1)] void main(uint3 id : SV_DispatchThreadID) {
            second[id.x] = first[id.x] * gain + offset;
            third[id.x] = picture.SampleLevel(nearest, float2(0.5, 0.5), 0);
            plot[id.xy] = 3;
            words.Store(4 * id.x, 5);
        }""",
    )
    job = {
        "shader": "s.hlsl",
        "dispatch": 1,
        "samplers": {"nearest": {}},
        "images": {"picture": {"data": [[9]], "format": "r32f"}, "plot": {"size": [2, 1]}},
        "buffers": {
            "first": {"data": [1, 2]},
            "second": {"count": 2},
            "third": {"count": 2},
            "words": {"count": 2},
            "Settings": {"data": {"gain": 10, "offset": 1}},
        },
    }
    equal(lab.values(job), {"second": [11, 21], "third": [9, 9], "words": [5, 5], "plot": [[3, 3]]})
    del job["buffers"]["third"]
    lab.refuses(job, '"third"')


def test_spirv_files_in_either_byte_order(lab):
    lab.save("s.comp", adding_one()["source"])
    for target in ("vulkan1.0", "vulkan1.2"):
        subprocess.run(["glslc", f"--target-env={target}", "s.comp", "-o", "s.spv"], cwd=lab.folder, check=True)
        lab.save("swapped.spv", np.fromfile(lab.path("s.spv"), "u4").byteswap())
        for name in ("s.spv", "swapped.spv"):
            equal(lab.values({"shader": name, "buffers": {"v": {"data": [1]}}, "dispatch": 1}), {"v": [2]})


def test_defines_from_job_step_and_command_line(lab):
    job = {
        "source": shader(block("v"), "#if ON\nv[AT] = A + B + C;\n#endif"),
        "params": {"p": 2.0, "word": "0x10"},
        "defines": {"A": 1, "B": "${p} / 4", "C": "${word}", "ON": True},
        "buffers": {"v": {"count": 2}},
        "dispatch": 1,
        "steps": [{"defines": {"AT": 0}}, {"defines": {"AT": 1, "A": 100}}],
    }
    equal(lab.values(job), {"v": [17.5, 116.5]})
    equal(lab.values(job, "-DA=7", "-D", "A=0", "-s", "p=1 + 3.0"), {"v": [17, 17]})


def test_parameters_as_text(lab):
    job = holding("T", data=[1.0], output="${name}-${day}-${n * 2}.json") | {
        "params": {"type": "int", "name": "out/a b", "day": "2027-01-02", "n": 4},
        "defines": {"T": "${type}"},
    }
    lab.run(job)
    equal(lab.path("out/a b-2027-01-02-8.json").read_text(), "[1]\n")
    lab.refuses(job, ['"eight"', 'parameter "n"'], "-s", "n=eight")


def test_includes_and_their_cache(lab):
    lab.env["VKRUN_CACHE_DIR"] = str(lab.path("cache"))
    lab.save("far/k.glsl", "\ufeff#pragma once\r\nconst int K = 1;\r\n")
    source = shader('#include "k.glsl"\n#include <k.glsl>\n' + block("v"), "v[0] = K;")
    job = holding(count=1) | {"source": source, "include_dirs": ["near", "far"]}
    for name, value in (("far", 1), ("far", 2), ("near", 3)):
        lab.save(f"{name}/k.glsl", f"#pragma once\nconst int K = {value};\n")
        equal(lab.values(job, "-v", says="compile"), {"v": [value]})
        assert "compile" not in lab.run(job, "-v").message
    lab.run(job, "-v", "--no-cache", says="compile")


def test_the_cache_survives_damage_and_company(lab):
    lab.env["VKRUN_LINGER"] = "0"
    lab.env["VKRUN_CACHE_DIR"] = str(lab.path("cache"))
    lab.save("job.json", adding_one())
    for damage in (None, lambda data: data[:-1], lambda data: b"", lambda data: bytes([data[0] ^ 4]) + data[1:]):
        entries = [path for path in lab.path("cache").rglob("*") if path.is_file()]
        assert entries or not damage
        for path in entries:
            path.write_bytes(damage(path.read_bytes()))
        for process in [lab.start("job.json") for _ in range(3)]:
            equal(process.communicate(), (b'{"v": [2, 3, 4]}\n', b""))
    assert not list(lab.path("cache").rglob(".vkrun-*"))
    equal(lab.values(adding_one(), env={"VKRUN_CACHE_DIR": "/proc/none"}), {"v": [2, 3, 4]})


def test_the_cache_is_bounded_and_removes_only_its_own(lab):
    lab.env |= {"VKRUN_CACHE_DIR": "", "XDG_CACHE_HOME": str(lab.folder)}
    for folder in range(64):
        lab.save(f"vkrun/{folder:02x}/notes.txt", "mine")
        with open(lab.path(f"vkrun/{folder:02x}/{'a' * 32}"), "wb") as old:
            old.truncate(4 << 20)
    lab.run(adding_one())
    changed = [folder for folder in lab.path("vkrun").iterdir() if not (folder / ("a" * 32)).exists()]
    assert changed and all(len(list(folder.iterdir())) >= 2 and (folder / "notes.txt").exists() for folder in changed)


def test_workgroup_size_and_its_constants(lab):
    source = shader(
        "layout(constant_id = 0) const uint WIDTH = 16; shared uint s[WIDTH * 2];" + block("v", 0, "uvec3"),
        "s[i] = WIDTH; v[0] = uvec3(gl_WorkGroupSize.xy, s[i]);",
        "local_size_x_id = 0, local_size_y_id = 1",
    )
    job = {"source": source, "buffers": {"v": {"count": 1}}, "dispatch": [1, 1]}
    equal(lab.values(job), {"v": [[16, 1, 16]]})
    equal(lab.values(job | {"local_size": [4, 2]}), {"v": [[4, 2, 4]]})
    equal(lab.values(job | {"local_size": "auto", "spec_constants": {"WIDTH": 32}}), {"v": [[32, 8, 32]]})
    equal(
        lab.values(job | {"spec_constants": {"0": 2}, "steps": [{"spec_constants": {"WIDTH": 8}}]}), {"v": [[8, 1, 8]]}
    )
    lab.refuses(job | {"local_size": 4, "spec_constants": {"WIDTH": 8}}, "also set another way")
    lab.refuses(job | {"spec_constants": {"WIDTH": 0}}, "would be 0")
    lab.refuses(adding_one(local_size=8), "fixed at 32")


def test_subgroup_size(lab):
    job = holding("uint", count=1) | {"source": shader(block("v", 0, "uint"), "v[0] = gl_SubgroupSize;", 128)}
    for end in ("min", "max"):
        equal(lab.values(job | {"subgroup_size": end}), {"v": [lab.device["subgroup_sizes"][end]]})
    lab.refuses(job | {"subgroup_size": 1024}, "maxSubgroupSize", status=3)
    lab.refuses(job | {"subgroup_size": 12}, "power of two")
    lab.refuses(holding(count=1) | {"full_subgroups": True}, "ull", status=3)


def test_barriers_stand_exactly_between_dependent_steps(lab):
    def step(reads, writes):
        return {"bind": {"source": reads, "target": writes}}

    source = shader(block("source", 0, access="readonly") + block("target", 1), "target[0] = source[0];")
    job = {
        "source": source,
        "dispatch": 1,
        "buffers": {name: {"count": 1} for name in "abcd"},
        "steps": [
            step("a", "b"),
            step("a", "c"),
            step("b", "d"),
            step("c", "b"),
            step("c", "b"),
            {"swap": ["a", "b"]},
            step("a", "d"),
        ],
    }
    calls = [call for call in lab.vulkan_calls(job, "-o", "d") if call in ("barrier", "dispatch")]
    marks = "".join(call[0] for call in calls).strip("b")
    equal(marks, "ddbdbdbdbd")


def test_a_loop_takes_few_submissions(lab):
    job = adding_one({"count": 1, "expect": [5000]}, steps=[{"repeat": 5000, "steps": [{}]}])
    calls = lab.vulkan_calls(job)
    equal(calls.count("dispatch"), 5000)
    assert calls.count("vkQueueSubmit") < 250 and calls.count("vkAllocateDescriptorSets") == 1


@release_only
def test_ten_times_the_usual_size(lab):
    equal(lab.values(adding_one({"count": 1}, steps=[{} for _ in range(10000)])), {"v": [10000]})
    buffers = {f"b{k}": {"count": f"b{k + 1}.count" if k < 999 else 2} for k in range(1000)}
    equal(
        lab.values(adding_one(buffers=buffers, dispatch=1, steps=[{"bind": {"v": name}} for name in buffers])),
        {name: [1, 1] for name in buffers},
    )
    numbers = list(range(1000000))
    equal(lab.values(holding(data=numbers))["v"], numbers)
    peaks = []
    for turns in (10000, 300000):
        loop = {"repeat": turns, "index": "k", "steps": [{"dispatch": "1 + 0 * k"}]}
        lab.save("job.json", adding_one({"count": 1, "expect": [turns]}, steps=[loop]))
        peaks.append(lab.peak_mib("vkrun job.json"))
    assert peaks[1] < peaks[0] + 16, peaks


OLD_STYLE = """
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 1 1 1
    OpDecorate %Block BufferBlock
    OpMemberDecorate %Block 0 Offset 0
    OpDecorate %v DescriptorSet 0
    OpDecorate %v Binding 0
    %void = OpTypeVoid
    %function = OpTypeFunction %void
    %uint = OpTypeInt 32 0
    %Block = OpTypeStruct %uint
    %to_block = OpTypePointer Uniform %Block
    %to_uint = OpTypePointer Uniform %uint
    %v = OpVariable %to_block Uniform
    %zero = OpConstant %uint 0
    %seven = OpConstant %uint 7
    %main = OpFunction %void None %function
    %start = OpLabel
    %place = OpAccessChain %to_uint %v %zero
    OpStore %place %seven
    OpReturn
    OpFunctionEnd
"""


def test_assembly_in_the_style_of_older_versions(lab):
    job = {"shader": lab.save("old.spvasm", OLD_STYLE), "dispatch": 1, "buffers": {"v": {"binding": 0}}}
    equal(lab.values(job), {"v": 7})
    lab.save("old.spvasm", OLD_STYLE.replace("%place %seven", "%seven %place"))
    lab.refuses(job, ["BufferBlock", "nor for Vulkan 1.1", "OpStore"])


def test_a_size_that_is_no_constant(lab):
    for size in ("%word_pointer", "%a"):
        mode = f"OpExecutionModeId %clear LocalSizeId %one %one {size}"
        lab.save("s.spvasm", TWO_ENTRIES.replace("OpExecutionMode %clear LocalSize 1 1 1", mode))
        lab.call("reflect", "s.spvasm", "--entry", "clear", status=2, says="constant")


def test_an_image_and_a_sampler_on_one_binding(lab):
    declarations = "layout(binding = 1) uniform texture2D picture; layout(binding = 1) uniform sampler blend;"
    job = holding(count=1) | {
        "source": shader(declarations + block("v"), "v[0] = textureLod(sampler2D(picture, blend), vec2(0.5), 0).x;"),
        "images": {"picture": {"format": "r16f", "data": [[1, 4]], "sampler": "blend"}},
        "samplers": {"blend": {"filter": "linear"}},
    }
    equal(lab.values(job, "--validate"), {"v": [2.5]})


def test_what_replaces_text_stays_text(lab):
    job = holding(file="${day}-${n}.txt") | {"params": {"day": "today", "n": "1 + 1"}}
    lab.save("2027-1-4-6.txt", "5")
    equal(lab.values(job, "-s", "day=2027-1-4", "-s", "n=2*3"), {"v": [5]})


def test_a_block_with_no_members_needs_nothing(lab):
    code = OLD_STYLE.replace(
        "%void =", "OpDecorate %Empty Block\nOpDecorate %e DescriptorSet 0\nOpDecorate %e Binding 1\n%void ="
    )
    empty = "%Empty = OpTypeStruct\n%to_empty = OpTypePointer Uniform %Empty\n%e = OpVariable %to_empty Uniform\n"
    lab.save("s.spvasm", code.replace("%zero =", f"{empty}%zero ="))
    equal(lab.values({"shader": "s.spvasm", "dispatch": 1, "buffers": {"v": {"binding": 0}}}), {"v": 7})
