"""Ways of writing that real shaders use and that are no finding, each beside the mistake that looks like it."""
import json
import re
import subprocess

import numpy as np
from lab import block, equal
from sanitizer import SHARED, Y, clean, finds, job_of, sanitize, x

JUNK = {"y": {"count": 256, "uninitialized": True, "output": "-"}}
SET_HALF = """uint old, next;
    do {{
        old = atomicCompSwap({word}, 0, 0);
        vec2 halves = unpackHalf2x16(old);
        halves[h] = float(x[i] + h);
        next = packHalf2x16(halves);
    }} while ({changed});"""


def halves(i):
    return int(np.array([x(i), x(i) + 1], np.float16).view(np.uint32)[0])


def test_half_a_word_is_written_by_compare_and_swap(lab):
    for changed in ("atomicCompSwap(y[i], old, next) != old", "old != atomicCompSwap(y[i], old, next)"):
        body = "for (uint h = 0; h < 2; h++) {" + SET_HALF.format(word="y[i]", changed=changed) + "}"
        clean(lab, body, halves, buffers=JUNK)
    body = SET_HALF.format(word="s[t / 2]", changed="atomicCompSwap(s[t / 2], old, next) != old")
    body = "uint h = t % 2; i -= h;" + body + "barrier(); y[i + h] = s[t / 2];"
    clean(lab, body, lambda i: halves(i & ~1))


def test_bytes_are_written_by_masking(lab):
    each_byte = "for (uint at = 0; at < 32; at += 8) "
    for write in (
        "{ atomicAnd(y[i], ~(255u << at)); atomicOr(y[i], (x[i] & 255) << at); }",
        "y[i] = bitfieldInsert(y[i], x[i], int(at), 8);",
    ):
        clean(lab, each_byte + write, lambda i: x(i) % 256 * 0x01010101, buffers=JUNK)


def test_the_bytes_that_are_put_back_stay_unwritten(lab):
    body = "y[i] = bitfieldInsert(y[i], x[i], 0, «24¦32»);\nif (y[i] > 9) s[t] = 1; //!"
    finds(lab, "uninitialized", body, buffers=JUNK)
    finds(lab, "uninitialized", "uint v«¦ = 0»;\ny[i] = bitfieldInsert(v, x[i], 0, 24); //!", buffers=JUNK)
    body = "if (t % 2 == 0) { «¦y[i] = 0;»\ny[i + 1] = bitfieldInsert(y[i], x[i], 0, 24); } //!"
    finds(lab, "uninitialized", body, buffers=JUNK)


def test_compare_and_swap_still_needs_a_start_where_it_matters(lab):
    claim = "«¦y[i] = 0;»\natomicCompSwap(y[i], 0, x[i]); //!"
    finds(lab, "uninitialized", claim, buffers=JUNK)
    add = "«¦y[i] = 0;» uint old;\ndo old = y[i]; while (atomicCompSwap(y[i], old, old + x[i]) != old); //!"
    finds(lab, "uninitialized", add, buffers=JUNK, says=["stored in y[0]"])
    finds(lab, "uninitialized", "«¦s[t] = 0;» atomicCompSwap(s[t], 0, 0);\ny[i] = s[t] + x[i]; //!")


def test_a_swizzle_reads_only_its_components(lab):
    vectors = SHARED + "shared uvec4 v[64];"
    body = "v[t] = uvec4(x[i]); barrier();\nv[t].w = 0; //!\nuvec3 near = v[t ^ 1].«xyw¦xyz»; //!\ny[i] = near.x;"
    finds(lab, "race", body, vectors, says=["v[1].w"])
    equal(json.loads(sanitize(lab, job_of(lab, body, vectors)[0]).stdout)["y"], [x(i ^ 1) for i in range(256)])
    finds(lab, "bounds", "uvec2 dropped = v[t «+¦^» 1].zw; //!\ny[i] = x[i];", vectors)


def test_values_that_are_dropped_on_the_way(lab):
    shuffle = "subgroupShuffle(v, gl_SubgroupInvocationID - d)"
    for add in (f"{shuffle} * uint(t % 32 >= d)", f"mix(0u, {shuffle}, t % 32 >= d)"):
        body = f"uint v = x[i]; for (uint d = 1; d < 32; d *= 2) v += {add}; y[i] = v;"
        clean(lab, body, lambda i: sum(map(x, range(i & ~31, i + 1))))
    clean(lab, "uint v; if (t % 32 == 0) v = x[i]; y[i] = subgroupBroadcastFirst(v);", lambda i: x(i & ~31))
    clean(lab, "vec2 v; v.x = 1 + 0 * x[i]; y[i] = packHalf2x16(v) & 0xFFFF;", lambda i: 0x3C00)
    clean(lab, "uint n = x[i] % 33; y[i] = n == 32 ? ~0u : (1u << n) - 1;", lambda i: 2 ** (x(i) % 33) - 1)


def test_spirv_without_lines_is_named_as_its_disassembly_has_it(lab):
    job, _ = job_of(lab, "y[i + 1] = x[i + 1];")
    subprocess.run(["glslc", "--target-env=vulkan1.2", lab.path("s.comp"), "-o", lab.path("s.spv")], check=True)
    assembly = subprocess.check_output(["spirv-dis", "--raw-id", lab.path("s.spv")], text=True)
    message = sanitize(lab, job | {"shader": "s.spv"}, status=4).message
    assert re.search(r"%\d+ = OpLoad", message)[0] in assembly
    assert "OpStore " + re.search(r"OpStore at word \d+, to (%\d+)", message)[1] + " " in assembly
    # As DXC leaves a structured buffer: the variable has a name, and its block's only member has none.
    assembly = re.sub(r'OpMemberName %\d+ 0 "x"', "", assembly)
    lab.save("s.spvasm", re.sub(r'(OpName %\d+ "Of_x"\s+OpName %\d+) ""', r'\1 "x"', assembly))
    sanitize(lab, job | {"shader": "s.spvasm"}, status=4, says=["error: x[256] is out of bounds"])


def test_an_atomic_load_from_memory_that_nothing_writes(lab):
    clean(lab, "y[i] = atomicLoad(x[i], gl_ScopeDevice, 0, 0);", x, block("x", 0, "uint") + Y)


PADDED = "if (t < 9) s[t] = x[i]; barrier(); uint v = s[t]; //!\n"
CHOICES = ("v == 0 ? 0 : 900 / v", "v < 9 ? v + 1 : v < 99 ? min(v, x[t]) : v / 2", "uint(v > 1 && x[t] > 9)")


def test_padding_may_go_through_a_choice_if_it_is_dropped(lab):
    for choice in CHOICES:
        finds(lab, "uninitialized", PADDED + f"uint r = {choice};\nif (t < «10¦9») y[i] = r; //!", says=["in y[9]"])
    body = PADDED + "u64vec2 r = v > 1 ? u64vec2(x[0], 7) : u64vec2(x[1]);\nif (t < «10¦9») y[i] = uint(r.y >> 32); //!"
    finds(lab, "uninitialized", body)
    clean(lab, PADDED + f"uint r = {CHOICES[0]}; if (t < 9) y[i] = r;", lambda i: 900 // x(i) * (i % 64 < 9))


def test_a_choice_with_an_effect_is_a_branch(lab):
    counts = SHARED + "uint n = 0; uint count() { return n++; }"
    for effect in ("count()", "n++", "atomicAdd(y[i], 1)", "subgroupAdd(1u)", "uint(modf(float(t), whole))"):
        body = PADDED + f"float whole; if (t < «10¦9») {{\nuint r = v > 1 ? {effect} : 0; }} //!\ny[i] = 1;"
        finds(lab, "uninitialized", body, counts, says=["branched on"])


def test_a_choice_that_the_optimiser_has_made_a_phi(lab):
    for mended, status in ((True, 0), (False, 4)):
        body = PADDED + "uint r = 5; if (v > 1) r = x[t] / v;\nif (t < «10¦9») y[i] = r;"
        job, _ = job_of(lab, body, mended=mended)
        subprocess.run(
            ["glslc", "-O", "--target-env=vulkan1.2", lab.path("s.comp"), "-o", lab.path("s.spv")], check=True
        )
        assert "OpPhi" in subprocess.check_output(["spirv-dis", lab.path("s.spv")], text=True)
        sanitize(lab, job | {"shader": "s.spv", "bind": {"0": "x", "1": "y"}}, status=status)


def test_hlsl_guards_an_access_only_with_if(lab):
    head = "RWStructuredBuffer<uint> y : register(u0); RWStructuredBuffer<uint> x : register(u1);\n"
    head += "[numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) {\n"
    job = {"shader": "s.hlsl", "dispatch": 1, "buffers": {"x": {"data": [5, 6, 7]}}}
    job["buffers"]["y"] = {"count": 4, "expect": [5, 6, 7, 0]}
    lab.save("s.hlsl", head + "if (i < 3) y[i] = x[i]; }")
    sanitize(lab, job)
    lab.save("s.hlsl", head + "y[i] = i < 3 ? x[i] : 0; }")
    sanitize(lab, job, status=4, says=["s.hlsl:3: error: x[3] is out of bounds", "evaluates every operand"])
    lab.save("s.hlsl", head + "y[i] = x[i]; }")
    assert "every operand" not in sanitize(lab, job, status=4).message


def test_the_barriers_of_hlsl(lab):
    source = """RWStructuredBuffer<uint> y : register(u0);
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) {
            y[i] = i + 5; BARRIER(); y[i + 2] = y[1 - i]; }"""
    job = {"shader": "s.hlsl", "dispatch": 1, "buffers": {"y": {"count": 4, "expect": [5, 6, 6, 5]}}}
    for kind, status in (("All", 0), ("Device", 0), ("Group", 4)):
        lab.save("s.hlsl", source.replace("BARRIER", kind + "MemoryBarrierWithGroupSync"))
        sanitize(lab, job, status=status, says=["AllMemoryBarrierWithGroupSync() does"] if status else [])
