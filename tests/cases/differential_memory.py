"""Atomics, pointers, layouts and descriptors on the simulator, against plain Python and, where it can, the device."""
import subprocess
from itertools import accumulate

import numpy as np
from differential_subgroups import KINDS
from lab import NO_DRIVER, block, equal, shader

HEAD = "".join(
    f"#extension GL_{name} : enable\n"
    for name in """KHR_memory_scope_semantics EXT_shader_atomic_int64 EXT_shader_atomic_float EXT_shader_atomic_float2
    EXT_shader_image_int64 EXT_shared_memory_block EXT_null_initializer EXT_nonuniform_qualifier EXT_buffer_reference2
    EXT_buffer_reference_uvec2""".split()
)
I = np.arange(16)  # noqa: E741
NODE = "layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Node { uint16_t a, b; uint c[2]; };"
# Declarations, a body for 16 invocations, what it makes of v, which starts as 0 to 15, and whether devices run it.
PROGRAMS = {
    "aliased shared blocks": (
        "shared A { uint words[16]; }; shared B { uint8_t bytes[64]; }; shared C { layout(offset = 8) uvec2 p; };",
        "words[i] = i * 0x01020304; barrier(); v[i] = bytes[63 - 4 * i - i % 4] + p.y;",
        [((15 - i) * 0x01020304 >> 8 * (3 - i % 4) & 255) + 3 * 0x01020304 for i in I],
        False,
    ),
    "a row-major matrix in shared memory": (
        "layout(row_major, scalar) shared A { mat3x2 m; }; shared B { float f[6]; };",
        "if (i < 6) f[i] = i; barrier(); v[i] = uint(m[i % 3][i % 2] + 10 * (m * vec3(1, 0, 1)).y);",
        I % 3 + 3 * (I % 2) + 80,
        False,
    ),
    "zeroed shared memory": (
        "struct S { uint8_t a; double b[3]; }; shared S s[16] = {}; shared uint n = {};",
        "atomicAdd(n, 1); barrier(); v[i] = n + s[15 - i].a + uint(s[i].b[i % 3]);",
        0 * I + 16,
        False,
    ),
    "addresses": (
        NODE + "layout(push_constant) uniform P { Node first; };",
        "Node n = first + i / 4; uvec2 halves = uvec2(n); uint c = Node(halves).c[i % 2] + Node(uint64_t(n) + 4).a;"
        "memoryBarrier(); barrier(); v[i] = c + 100 * uint(n - first) + 1000 * uint(uint64_t(n) - uint64_t(first));",
        (I // 4 * 3 + 1) * 2 + I % 2 + 12100 * (I // 4),
        True,
    ),
    "arrays that constants size": (
        "layout(constant_id = 0) const int N = 1; const int M = N * 3 % 4 + (N > 2 ? N << 1 : 0); shared uint s[M];"
        "const ivec2 pair = ivec2(N, M).yx; const uint table[3] = uint[](7, 8, 9);",
        "if (i < M) s[i] = i; barrier(); uint own[N]; for (int k = 0; k < N; k++) own[k] = k * i;"
        "v[i] = s[s.length() - 1] + own[i % N] + pair.x * table[i % 3];",
        12 + I % 5 * I + 13 * (7 + I % 3),
        True,
    ),
    "swizzles and second results": (
        "void swap(inout vec2 a, out float b) { b = a.x; a = a.yx; }",
        "vec4 q = vec4(i, 1, 2, 3); q.wy = q.xz; swap(q.zx, q[i % 2 * 2 + 1]); float whole[2]; int e[2]; uint c;"
        "modf(i + 0.5, whole[i % 2]); frexp(float(i + 1), e[i % 2]); uaddCarry(-8, i, c);"
        "v[i] = uint(dot(q, vec4(1, 20, 400, 8000)) + whole[i % 2]) + e[i % 2] + c;",
        2 + 40 + 400 * I + 8000 * np.where(I % 2, 2, I) + I + np.frexp(I + 1)[1] + (I >= 8),
        True,
    ),
    "the written part of a packed vector": (
        "",
        "u8vec4 b; b.y = uint8_t(i); vec2 h; h.y = i;"
        "v[i] = (pack32(b) >> 8 & 255) + uint(unpackHalf2x16(packHalf2x16(h)).y);",
        2 * I,
        False,
    ),
    "atomics on an image of 64 bits": (
        "layout(binding = 1, r64i) uniform i64image1D wide;",
        "imageAtomicMin(wide, 0, -(int64_t(i) << 33)); memoryBarrier(); barrier();"
        "v[i] = uint(-imageLoad(wide, 0).x >> 33);",
        0 * I + 15,
        False,
    ),
}


def test_programs(lab):
    for name, (declarations, body, expected, runs_on_devices) in PROGRAMS.items():
        job = {
            "source": shader(HEAD + block("v", 0, "uint") + declarations, body, 16),
            "buffers": {"v": {"count": 16, "fill": "i", "output": "-"}},
            "dispatch": 1,
        }
        job |= {"push_constants": {"first": "v.address"}} if "first" in body else {}
        job |= {"spec_constants": {"N": 5}} if "constant_id" in declarations else {}
        job |= {"images": {"wide": {"size": [1]}}} if "wide" in body else {}
        equal((name, lab.values(job, "--sanitize", env=NO_DRIVER)["v"]), (name, list(expected)))
        if runs_on_devices:
            equal((name, lab.values(job)["v"]), (name, list(expected)))


def atomic_shader(name, operations, is_shared):
    memory = f"shared {name} cells[{len(operations)}];" if is_shared else block("cells", 2, name)
    scope = "gl_ScopeWorkgroup, 0, 0"
    body = f"if (i < {len(operations)}) atomicStore(cells[i], given[16], {scope}); barrier();\n"
    for row, operation in enumerate(operations):
        compared = "given[(i + 16) % 17], " * (operation == "CompSwap")
        body += f"made[{17 * row} + i] = atomic{operation}(cells[{row}], {compared}given[i]);\n"
    body += f"barrier(); if (i < {len(operations)}) made[17 * i + 16] = atomicLoad(cells[i], {scope});"
    return shader(HEAD + block("given", 0, name) + block("made", 1, name) + memory, body, 16)


@np.errstate(all="ignore")
def test_atomics_at_each_width(lab):
    """The simulator takes the lanes in order, so each gets what those before it have made."""
    random = np.random.default_rng(1)
    for name in ("int", "uint", "int64_t", "uint64_t", "float16_t", "float", "double"):
        kind = KINDS[name]
        operations = {"Add": np.add, "Min": np.minimum, "Max": np.maximum, "Exchange": lambda old, new: new}
        given = random.normal(size=17).astype(kind)
        if kind[0] != "f":
            operations |= {"And": np.bitwise_and, "Or": np.bitwise_or, "Xor": np.bitwise_xor}
            operations["CompSwap"] = lambda old, new: new
            given = random.integers(0, 2**64, 17, "u8").astype(kind)
        expected = [list(accumulate(given[:16], model, initial=given[16])) for model in operations.values()]
        for is_shared in (False, True):
            buffers = {"given": {"file": lab.save("given.npy", given)}}
            buffers["made"] = {"count": 17 * len(operations), "output": "made.npy"}
            buffers |= {} if is_shared else {"cells": {"count": len(operations)}}
            job = {"source": atomic_shader(name, operations, is_shared), "buffers": buffers, "dispatch": 1}
            lab.run(job, "--sanitize", env=NO_DRIVER)
            equal(np.load(lab.path("made.npy")), np.ravel(expected))


def test_arrays_of_descriptors(lab):
    declarations = """
        layout(binding = 1) buffer B { uint first; uint rest[]; } b[]; layout(binding = 2) uniform U { uint k; } u[2];
        layout(binding = 3) uniform utexture1D t[]; layout(binding = 4) uniform sampler s[2];
        layout(binding = 5, r32ui) uniform uimage1D m[2];
        uint pick(utexture1D from, sampler with) { return textureLod(usampler1D(from, with), 1.25, 0).x; }"""
    body = """
        imageAtomicAdd(m[nonuniformEXT(i % 2)], 0, i); memoryBarrier(); barrier();
        v[i] = b[nonuniformEXT(i % 3)].rest.length() + 10 * u[nonuniformEXT(i % 2)].k + 100 * b[i % 3].first
            + 1000 * pick(t[nonuniformEXT(i / 8)], s[nonuniformEXT(i % 2)]) + 10000 * imageLoad(m[i / 8], 0).x;"""
    buffers = {f"b{k}": {"data": {"first": k, "rest": [0] * (k + 1)}} for k in range(3)}
    buffers |= {f"u{k}": {"data": k + 4} for k in range(2)} | {"v": {"count": 16, "output": "-"}}
    images = {f"t{k}": {"format": "r8ui", "data": [1 + k, 5 + k]} for k in range(2)} | {
        f"m{k}": {"size": [1]} for k in range(2)
    }
    job = {
        "source": shader(HEAD + block("v", 0, "uint") + declarations, body, 16),
        "buffers": buffers,
        "images": images,
        "samplers": {"s0": {"address": "repeat"}, "s1": {}},
        "bind": {name: [f"{name}{k}" for k in range(2 + (name == "b"))] for name in "butsm"},
        "dispatch": 1,
    }
    expected = I % 3 * 101 + 1 + 10 * (4 + I % 2) + 1000 * (1 + 4 * (I % 2) + I // 8) + 10000 * (56 + 8 * (I // 8))
    equal(lab.values(job, "--sanitize", env=NO_DRIVER)["v"], list(expected))


def test_built_ins_of_an_indirect_dispatch(lab):
    body = """
        uvec3 size = gl_NumWorkGroups * gl_WorkGroupSize, at = gl_GlobalInvocationID;
        v[(at.z * size.y + at.y) * size.x + at.x] =
            uvec4(gl_LocalInvocationID + 8 * gl_WorkGroupID, gl_LocalInvocationIndex);"""
    job = {
        "source": shader(block("v", 0, "uvec4"), body, "local_size_x = 3, local_size_y = 2, local_size_z = 5"),
        "buffers": {"v": {"count": 720, "output": "-"}, "counts": {"type": "uint", "data": [9, 2, 4, 3]}},
        "dispatch": {"indirect": "counts", "offset": 4},
    }
    equal(lab.values(job, "--sanitize", env=NO_DRIVER), lab.values(job))


def test_printf(lab):
    call = 'debugPrintfEXT("%d %u %#x %5.2f|%-4d|%e %v3f %v2d %lu %lx %%", -1, -1, 255, 1.5, i, 0.1, vec3(1, 2, 3)'
    source = shader("", call + ", ivec2(4, -5), 1ul << 40, -1l);", 2)
    lines = lab.run({"source": source, "dispatch": 1}, "--sanitize", env=NO_DRIVER).message.splitlines()
    rest = "1.000000e-01 1.000000, 2.000000, 3.000000 4, -5 1099511627776 ffffffffffffffff %"
    equal(lines, [f"-1 4294967295 0xff  1.50|{i}   |{rest}" for i in range(2)])


def test_a_stream_whose_last_record_is_short(lab):
    source = shader(block("v") + block("total", 1), "if (i < v.length()) v[i] += total[0] + v.length();", 4)
    count = shader(block("total", 1), "total[0] += 100;")
    job = {
        "buffers": {"v": {"count": 6, "file": "raw:-", "output": "raw:-"}, "total": {"count": 1}},
        "steps": [{"source": source, "dispatch": {"threads": "v.count"}}, {"source": count, "dispatch": 1}],
    }
    given = np.arange(15, dtype="f4").tobytes()
    simulated = lab.run(job, "--stream", "--sanitize", stdin=given, env=NO_DRIVER).stdout
    equal(len(simulated), len(given))
    equal(simulated, lab.run(job, "--stream", stdin=given).stdout)


MODULE = """
    OpCapability Shader
    OpCapability VariablePointers
    OpCapability GroupNonUniformRotateKHR
    OpCapability Int64
    OpExtension "SPV_KHR_subgroup_rotate"
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %v %w %near %index
    OpExecutionMode %main LocalSize 16 1 1
    OpName %v "v"
    OpName %w "w"
    OpDecorate %index BuiltIn LocalInvocationIndex
    OpDecorate %words ArrayStride 4
    OpDecorate %to_word ArrayStride 4
    OpDecorate %Block Block
    OpMemberDecorate %Block 0 Offset 0
    OpDecorate %v DescriptorSet 0
    OpDecorate %v Binding 0
    OpDecorate %w DescriptorSet 0
    OpDecorate %w Binding 1
    %void = OpTypeVoid
    %bool = OpTypeBool
    %uint = OpTypeInt 32 0
    %long = OpTypeInt 64 1
    %pair = OpTypeVector %uint 2
    {constants}
    %minus = OpConstant %long -1
    %words = OpTypeRuntimeArray %uint
    %sixteen = OpTypeArray %uint %c16
    %Block = OpTypeStruct %words
    %to_block = OpTypePointer StorageBuffer %Block
    %to_word = OpTypePointer StorageBuffer %uint
    %to_pointer = OpTypePointer Function %to_word
    %to_sixteen = OpTypePointer Workgroup %sixteen
    %to_shared = OpTypePointer Workgroup %uint
    %to_index = OpTypePointer Input %uint
    %function = OpTypeFunction %void
    %chooser = OpTypeFunction %to_word %bool %to_word %to_word
    %null = OpConstantNull %to_word
    %nothing = OpUndef %pair
    %v = OpVariable %to_block StorageBuffer
    %w = OpVariable %to_block StorageBuffer
    %near = OpVariable %to_sixteen Workgroup
    %index = OpVariable %to_index Input
    %choose = OpFunction %to_word None %chooser
    %which = OpFunctionParameter %bool
    %first = OpFunctionParameter %to_word
    %second = OpFunctionParameter %to_word
    %choice = OpLabel
    OpSelectionMerge %otherwise None
    OpBranchConditional %which %so %otherwise
    %so = OpLabel
    OpReturnValue %first
    %otherwise = OpLabel
    OpReturnValue %second
    OpFunctionEnd
    %main = OpFunction %void None %function
    %start = OpLabel
    %kept = OpVariable %to_pointer Function
    %i = OpLoad %uint %index
    %is_low = OpULessThan %bool %i %c4
    %in_v = OpAccessChain %to_word %v %c0 %i
    %in_w = OpAccessChain %to_word %w %c0 %i
    {body}
    OpStore %in_v %result
    OpReturn
    OpFunctionEnd
"""
# Instructions between semicolons, and the result, where v starts as 0 to 15 and w as 100 to 131.
ASSEMBLIES = {
    "%p = OpSelect %to_word %is_low %in_v %in_w; %result = OpLoad %uint %p": I + 100 * (I >= 4),
    "%p = OpFunctionCall %to_word %choose %is_low %in_w %in_v; OpStore %kept %p; %q = OpLoad %to_word %kept;"
    "%old = OpAtomicIIncrement %uint %q %c1 %c0; %result = OpLoad %uint %p": I + 1 + 100 * (I < 4),
    "%p = OpPtrAccessChain %to_word %in_w %c16; %q = OpPtrAccessChain %to_word %p %minus;"
    "%d = OpPtrDiff %uint %q %in_w; %x = OpLoad %uint %q; %result = OpIAdd %uint %x %d": I + 130,
    "%p = OpSelect %to_word %is_low %null %in_w; %same = OpPtrEqual %bool %p %null;"
    "%result = OpSelect %uint %same %c1 %c2": 1 + (I >= 4),
    "OpCopyMemory %in_v %in_w; %x = OpAtomicIDecrement %uint %in_v %c1 %c0; %y = OpAtomicISub %uint %in_v %c1 %c0 %i;"
    "%result = OpLoad %uint %in_v": 0 * I + 99,
    "%own = OpAccessChain %to_shared %near %i; OpStore %own %i; OpControlBarrier %c2 %c2 %c264;"
    "%base = OpAccessChain %to_shared %near %c3; %p = OpSelect %to_shared %is_low %own %base;"
    "%q = OpPtrAccessChain %to_shared %p %c2; %result = OpLoad %uint %q": np.minimum(I, 3) + 2,
    "OpBranch %loop; %loop = OpLabel; %a = OpPhi %uint %c1 %start %b %loop; %b = OpPhi %uint %c2 %start %a %loop;"
    "%p = OpPhi %to_word %in_w %start %q %loop; %k = OpPhi %uint %c0 %start %next %loop; %next = OpIAdd %uint %k %c1;"
    "%q = OpPtrAccessChain %to_word %p %c1; %more = OpULessThan %bool %k %i; OpLoopMerge %end %loop None;"
    "OpBranchConditional %more %loop %end; %end = OpLabel; %x = OpLoad %uint %p;"
    "%result = OpIMul %uint %x %a": (100 + 2 * I) * (1 + I % 2),
    "%x = OpSConvert %long %i; %y = OpIMul %long %x %minus; OpSelectionMerge %end None;"
    "OpSwitch %y %end -3 %three 4294967294 %never -5 %three; %three = OpLabel; OpBranch %end; %never = OpLabel;"
    "OpUnreachable; %end = OpLabel; %result = OpPhi %uint %c1 %three %c2 %start": 2 - np.isin(I, [3, 5]),
    "%x = OpCompositeInsert %pair %i %nothing 1; %y = OpVectorShuffle %pair %x %nothing 0xFFFFFFFF 1;"
    "%result = OpCompositeExtract %uint %y 1": I,
    "%x = OpGroupNonUniformRotateKHR %uint %c3 %i %c3 %c4;"
    "%result = OpGroupNonUniformRotateKHR %uint %c3 %x %c1 %c16": (I + 1) % 16 // 4 * 4 + I % 4,
}


def assembly(body):
    constants = "\n".join(f"%c{k} = OpConstant %uint {k}" for k in (0, 1, 2, 3, 4, 16, 264, 2**30))
    return MODULE.format(constants=constants, body=body.replace(";", "\n"))


def test_what_glsl_cannot_spell(lab):
    buffers = {"v": {"count": 16, "fill": "i", "output": "-"}, "w": {"count": 32, "fill": "100 + i"}}
    for body, expected in ASSEMBLIES.items():
        job = {"shader": lab.save("s.spvasm", assembly(body)), "buffers": buffers, "dispatch": 1}
        equal((body, lab.values(job, "--sanitize", env=NO_DRIVER)["v"]), (body, list(expected)))


def test_a_table_that_only_some_invocations_fill(lab):
    for condition, checks in ("i < 16", {}), ("i < 15", {"status": 4, "says": "[uninitialized]"}):
        body = f"uint table[3]; if ({condition}) table = uint[](7, 8, 9); v[i] = table[i % 3];"
        job = {"source": shader(block("v", 0, "uint"), body, 16), "buffers": {"v": {"count": 16}}, "dispatch": 1}
        lab.run(job, "--sanitize", env=NO_DRIVER, **checks)


def test_undefined_results_of_other_instructions(lab):
    buffers = {"v": {"count": 16}, "w": {"count": 16}}
    for body, check in {
        "%result = OpGroupNonUniformRotateKHR %uint %c3 %i %i": "undefined",
        "%result = OpGroupNonUniformRotateKHR %uint %c3 %i %c1 %c1073741824": "undefined",
        "%result = OpCompositeExtract %uint %nothing 1": "uninitialized",
        "%x = OpCompositeConstruct %pair %i %i; %y = OpVectorShuffle %pair %x %x 0xFFFFFFFF 1;"
        "%result = OpCompositeExtract %uint %y 0": "uninitialized",
        "%p = OpSelect %to_word %is_low %null %in_w; %result = OpLoad %uint %p": "bounds",
        "%p = OpPtrAccessChain %to_word %in_w %minus; %result = OpLoad %uint %p": "bounds",
        "%p = OpPtrAccessChain %to_word %in_w %c1073741824; %result = OpLoad %uint %p": "bounds",
        "%result = OpPtrDiff %uint %in_v %in_w": "undefined",
    }.items():
        job = {"shader": lab.save("s.spvasm", assembly(body)), "buffers": buffers, "dispatch": 1}
        lab.run(job, "--sanitize", status=4, says=f"[{check}]", env=NO_DRIVER)


def test_directed_rounding_to_halves(lab):
    """The decoration is allowed only on what goes straight to a buffer."""
    lab.save("s.comp", shader(block("given") + block("made", 1, "float16_t"), "made[i] = float16_t(given[i]);", 64))
    command = ["glslc", "-S", "--target-env=vulkan1.2", "s.comp", "-o", "-"]
    text = subprocess.check_output(command, cwd=lab.folder, text=True)
    converted = next(line.split()[0] for line in text.splitlines() if "OpFConvert" in line)
    given = np.random.default_rng(1).normal(size=64).astype("f4")
    given[:8] = [65519, 65520, -1e9, np.inf, 1e-9, -1e-7, 0.5, 2049]
    with np.errstate(over="ignore"):
        nearest = given.astype("f2")
    toward_zero = np.where(np.abs(nearest) > np.abs(given), np.nextafter(nearest, np.float16(0)), nearest)
    for mode, expected in {"RTE": nearest, "RTZ": toward_zero}.items():
        module = text.replace("OpDecorate", f"OpDecorate {converted} FPRoundingMode {mode}\nOpDecorate", 1)
        buffers = {"given": {"file": lab.save("given.npy", given)}, "made": {"count": 64, "output": "made.npy"}}
        lab.run(
            {"shader": lab.save("s.spvasm", module), "buffers": buffers, "dispatch": 1}, "--sanitize", env=NO_DRIVER
        )
        equal(np.load(lab.path("made.npy")), expected)
