"""No shader crashes the simulator, reaches its memory or holds it up: each ends in a finding or a refusal."""
import resource

from lab import NO_DRIVER, block, release_only, shader

WILD = [-1, 2**31 - 1, -(2**31), 2**30, 2**29 + 1, -(2**30), 65536]
DECLARATIONS = """
    #extension GL_EXT_nonuniform_qualifier : enable
    layout(binding = 0) buffer V { int v[]; }; layout(binding = 1) buffer G { int g[][3][5]; };
    layout(binding = 2) uniform U { mat4 u[2]; }; layout(binding = 3) buffer D { int k; } d[2];
    layout(binding = 4, r32i) uniform iimage3D m; layout(binding = 5) uniform sampler2DArray t[2];
    layout(binding = 6, r32i) uniform iimageBuffer b; layout(binding = 7) uniform samplerCubeArray c;
    layout(buffer_reference) buffer R { int r[]; }; layout(push_constant) uniform P { R p; int q[2]; };
    shared int s[4]; int own[4]; const int table[3] = int[](1, 2, 3);"""
PLACES = ["v[w]", "g[w][0][0]", "g[0][w][0]", "g[0][0][w]", "d[w].k", "s[w]", "own[w]", "p.r[w]"]
PLACES += ["R(uint64_t(w)).r[0]", "R(uint64_t(p) + (uint64_t(w) << 20)).r[0]"]
VALUES = ["u[w][0].x", "u[0][w].x", "q[w]", "table[w]", "imageLoad(b, w).x", "imageAtomicAdd(b, w, 1)"]
VALUES += [f"imageAtomicAdd(m, ivec3({at}), 1)" for at in ("w, 0, 0", "0, w, 0", "0, 0, w", "w")]
VALUES += ["texelFetch(t[0], ivec3(0), w).x", "texelFetch(t[0], ivec3(0, 0, w), 0).x", "texture(t[w], vec3(0)).x"]
VALUES += ["textureSize(t[w], 0).x", "atomicAdd(s[w], 1)", "atomicCompSwap(p.r[w], 0, 1)"]


def wild_job(statements):
    body = "own[0] = own[1] = own[2] = own[3] = 0; int w = v[i + 1];\n" + "\n".join(statements)
    picture = {"size": [4, 4], "layers": 6, "mips": 3, "format": "rgba8", "sampler": "smooth"}
    return {
        "source": shader(DECLARATIONS + "layout(binding = 8) buffer O { int o[]; };", body, len(WILD)),
        "buffers": {
            "v": {"data": [0, *WILD]},
            "g": {"count": 2},
            "u": {"fill": 0},
            "k": {"type": "int", "count": 1},
            "b": {"count": 4},
            "o": {"count": len(WILD)},
        },
        "images": {"m": {"size": [4, 4, 4]}, "t": picture, "c": picture},
        "samplers": {"smooth": {"filter": "linear", "mipmap": "linear", "address": "mirrored_repeat"}},
        "bind": {"d": ["k", "k"], "t": ["t", "t"]},
        "push_constants": {"p": "v.address", "q": [0, 0]},
        "dispatch": 1,
    }


def test_each_wild_index_is_a_finding(lab):
    reads = [f"o[i] = int({value});" for value in PLACES + VALUES]
    for statement in [f"{place} = 1;" for place in PLACES] + reads:
        says = ["[bounds]", f"and {len(WILD) - 1} more"]
        lab.run(wild_job([statement]), "--sanitize", status=4, says=says, env=NO_DRIVER)


def test_any_coordinate_can_be_sampled(lab):
    calls = [
        "textureLod(t[0], f.xyz, f.w)",
        "textureGrad(t[0], f.xyz, f.zw, f.wx)",
        "textureGatherOffset(t[0], f.xyz, ivec2(w))",
        "textureLod(c, f, f.w)",
        "textureGrad(c, f, f.xyz, f.wzy)",
        "textureGather(c, f)",
    ]
    statements = [
        "const float wild[] = float[](0, 1, -1e-40, 1e12, -3e38, 1.0 / 0, -1.0 / 0, uintBitsToFloat(-1));",
        "for (int k = 0; k < 4096; k++) {",
        "vec4 f = vec4(wild[k & 7], wild[k / 8 & 7], wild[k / 64 & 7], wild[k / 512]);",
        *(f"o[i] += int({call}.x == 0);" for call in calls),
        "}",
    ]
    assert lab.values(wild_job(statements), "--sanitize", env=NO_DRIVER)["o"] == [4096 * len(calls)] * len(WILD)


def doubling(levels, first):
    functions = [f"void f{k + 1}() {{ f{k}(); f{k}(); }}" for k in range(levels)]
    return f"void f0() {{ {first} }}" + "".join(functions), f"f{levels}();"


def nested(levels):
    structs = "".join(f"struct S{k + 1} {{ S{k} a, b; }};" for k in range(levels))
    return "struct S0 { int a; };" + structs, f"S{levels} a, b; a = b;"


MANY = "".join(f"mat4 m{k}[4];" for k in range(300))
ENDLESS = "while (v[0] == 0)"
# Declarations and a body, the size of a workgroup, and the exit status.
GREEDY = {
    "inlining": (*doubling(40, "v[0]++;"), 1, 3),
    "inlining of nothing": (*doubling(40, ""), 1, 3),
    "inlining of branches": (*doubling(40, "if (v[0] == 0) return; barrier();"), 1024, 3),
    "variables across many blocks": (
        MANY + doubling(15, "if (v[0] == 7) v[0] = 0;")[0],
        "f15();" + "".join(f"if (m{k} == m{k + 1}) v[0] = 1;" for k in range(0, 300, 2)),
        1,
        (3, 4),
    ),
    "nested structs": (*nested(12), 1024, (0, 3)),
    "a local array": ("", "int a[0x7FFFFFF][64][64]; a[i][i][i] = 1; v[0] = a[0][0][0];", 1024, 3),
    "a copy of one": ("", "int a[50000000], b[50000000]; a = b;", 1, 3),
    "a private array": ("int a[1 << 20];", "a[i] = 1;", 1024, 3),
    "a shared array": ("shared int a[1 << 30];", "a[i] = 1;", 1, 3),
    "an endless loop": ("", f"{ENDLESS};", 1024, 4),
    "a large array in one": ("void f() { int a[1 << 14]; a[v[0]] = 1; }", f"{ENDLESS} f();", 1024, 4),
    "undefined values in one": ("", f"int k = 1; {ENDLESS} k += 1 / v[0];", 1024, 4),
    "findings in one": ("", f"{ENDLESS} v[i + 9] = v[i + 9];", 1024, 4),
    "barriers and atomics in one": (
        "shared int n = {};",
        f"{ENDLESS} {{ atomicAdd(n, 1); memoryBarrier(); barrier(); }}",
        1024,
        4,
    ),
    "fences in one": ("", "for (;;) { memoryBarrier(); atomicAdd(v[0], 1); }", 1024, 4),
}


@release_only
def test_greedy_shaders_end_within_limits(lab):
    """The limits are far above what any of them takes, and far below what it asks for."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    for name, (declarations, body, lanes, status) in GREEDY.items():
        source = shader(
            "#extension GL_EXT_null_initializer : enable\n" + block("v", 0, "int") + declarations, body, lanes
        )
        job = {"source": source, "buffers": {"v": {"count": 1}}, "dispatch": 1, "timeout": 0.1}
        message = lab.run(job, "--sanitize", status=status, env=NO_DRIVER, preexec_fn=limit).message
        assert "out of memory" not in message, name
