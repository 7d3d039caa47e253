"""HLSL's intrinsics and operators, against Microsoft's documentation as NumPy computes it."""
import operator
import random

import numpy as np
from lab import equal

A = np.array([-7.5, 7.5, -2.25, 0.375], "f4")
B = np.array([2, -2, -1.5, 3], "f4")
S = np.array([-7, 7, -9, 100], "i4")
T = np.array([-3, 3, -4, 35], "i4")
U = np.array([4000000000, 1, 0x00F00000, 12345], "u4")

# Each lane has one value of a, b, s, t and u.
FLOATS = {
    "fmod(a, b)": np.fmod(A, B),
    "a % b": np.fmod(A, B),
    "fmod(float2(a, 1), 2).x": np.fmod(A, 2),
    "fmod(-1.0, 3.0)": -1,
    "(float2x2(a, 1, 1, 1) % float2x2(b, 1, 1, 1))[0][0]": np.fmod(A, B),
    "ldexp(a, b)": A * 2.0**B,
    "mad(a, b, 1)": A * B + 1,
    "lit(a, abs(b), 3).z": np.where(A < 0, 0, abs(B) ** 3),
    "lit(a, b, 3).y": np.maximum(A, 0),
    "round(a)": np.round(A),
    "frac(a)": A - np.floor(A),
    "trunc(a) + ceil(b) + floor(a)": np.trunc(A) + np.ceil(B) + np.floor(A),
    "sign(a)": np.sign(A),
    "sign(a) / 2 + sign(float2(a, 0)).y": 0,
    "sign(u) + sign(4000000000u)": 2,
    "1e10 / float(0xFFFFFFFF)": 1e10 / 0xFFFFFFFF,
    "4000000000 + 1.0": 4e9,
    "1.0 * -2147483648": -(2**31),
    "a - 2147483648": A - 2.0**31,
    "dot(uint2(u, 1), uint2(1, 1))": U + 1.0,
    "dot(float2(a, b), 0.5) + dot(int2(-7, 9), int2(-7, 9))": (A + B) / 2 + 130,
    "mul(float2x2(a, b, 1, 2), uint2(u, 0)).y": U,
    "reversebits(s | 1)": [int(f"{value | 1:032b}"[::-1], 2) for value in S.view("u4")],
    "(float2x2(a, b, 1, 2) * float2x2(3, 5, 7, 9))[0][1]": 5 * B,
    "(float2x2(1, 2, 3, 4) * float2x2(5, 6, 7, 8))[0][1]": 12,
    "(mul(float2x2(a, b, 1, 2), float2x2(3, 5, 7, 9)) * float2x2(1, 2, 3, 4))[0][1]": 2 * (5 * A + 9 * B),
    "mul(float2x2(1, 2, 3, 4), float2x2(5, 6, 7, 8))[0][1]": 22,
    "all(float2(0.5, -2.5)) + 2 * any(float2(0.5, 0)) + 4 * all(float2(a, 0)) + 8 * all(a) + 16 * any(s > 0)": (
        11 + 16 * (S > 0)
    ),
    "7.5 % 2 + (1 + 6.5) % -(4.0 / 2)": 3,
    "saturate(a)": np.clip(A, 0, 1),
    "saturate(nan)": 0,
    "min(nan, a) + max(b, nan)": A + B,
    "lerp(a, b, 0.25)": A + (B - A) * 0.25,
    "step(a, b)": B >= A,
    "smoothstep(-8, 8, a)": ((A + 8) / 16) ** 2 * (3 - 2 * (A + 8) / 16),
    "atan2(a, b)": np.arctan2(A, B),
    "log10(abs(a)) + rsqrt(abs(b)) + rcp(a)": np.log10(abs(A)) + abs(B) ** -0.5 + 1 / A,
    "dst(float4(0, a, 2, 3), float4(0, b, 4, 5)).y": A * B,
    "mul(float2x2(a, b, 1, 2), float2(3, 5)).x": 3 * A + 5 * B,
    "mul(float2(3, 5), float2x2(a, b, 1, 2)).x": 3 * A + 5,
    "determinant(float2x2(a, b, 1, 2))": 2 * A - B,
    "f16tof32(f32tof16(a))": A,
    "WavePrefixSum(a)": np.cumsum(A) - A,
    "WavePrefixProduct(b)": np.cumprod(B) / B,
    "WaveActiveSum(a) + WaveActiveMax(b)": A.sum() + B.max(),
}
INTEGERS = {
    "s % t": np.fmod(S, T),
    "(int2(s, 1) % int2(t, 1)).x": np.fmod(S, T),
    "mad(s, t, 5)": S * T + 5,
    "abs(u)": U,
    "abs(s)": abs(S),
    "1u << t": 1 << (T.astype("i8") & 31),
    "(uint2(u, u) >> uint2(t, t)).y": U >> (T.view("u4") & 31),
    "s >> 1": S >> 1,
    "0xFFFFFFFF >> 28": 15,
    "(countbits(s) - 33) / 2": [(bin(value).count("1") - 33) % 2**32 // 2 for value in S.view("u4")],
    "'a' + '\\n' + '1' + (1.#INF > 1e38)": 97 + 10 + 49 + 1,
    "countbits(u)": [bin(value).count("1") for value in U],
    "firstbithigh(u)": [int(value).bit_length() - 1 for value in U],
    "firstbitlow(u)": [(int(value) & -int(value)).bit_length() - 1 for value in U],
    "reversebits(u)": [int(f"{value:032b}"[::-1], 2) for value in U],
    "WavePrefixSum(1u)": [0, 1, 2, 3],
    "WavePrefixProduct(t)": np.cumprod(T) // T,
    "WavePrefixCountBits(a < 0)": [0, 1, 1, 2],
    "WaveActiveCountBits(a < 0)": 2,
    "WaveReadLaneAt(s, 1)": 7,
    "bytes": 48,
    "items": 4,
}


def save_shader(lab, body, head=""):
    text = f"{head}\nRWStructuredBuffer<float> o;\n[numthreads(1, 1, 1)] void main() {{\n{body}\n}}\n"
    return {"shader": lab.save("s.hlsl", text), "dispatch": 1, "buffers": {"o": {"data": [2, 3]}}}


def test_intrinsics_mean_what_their_documentation_says(lab):
    lines = [f"floats[4 * {row} + i] = {text};" for row, text in enumerate(FLOATS)]
    lines += [f"integers[4 * {row} + i] = {text};" for row, text in enumerate(INTEGERS)]
    source = """
        StructuredBuffer<float> A; StructuredBuffer<float> B; StructuredBuffer<int> S; StructuredBuffer<int> T;
        StructuredBuffer<uint> U; ByteAddressBuffer raw;
        RWStructuredBuffer<float> floats; RWStructuredBuffer<uint> integers;
        [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) {
            float a = A[i], b = B[i], nan = asfloat(raw.Load(0)); int s = S[i], t = T[i]; uint u = U[i];
            uint bytes, items, stride; raw.GetDimensions(bytes); U.GetDimensions(items, stride);
            LINES
        }"""
    buffers = {name: {"data": values.tolist()} for name, values in zip("ABSTU", (A, B, S, T, U))}
    buffers |= {"floats": {"count": 4 * len(FLOATS)}, "integers": {"count": 4 * len(INTEGERS)}}
    buffers["raw"] = {"count": 12, "fill": 0x7FC00000}
    job = {"shader": lab.save("s.hlsl", source.replace("LINES", "\n".join(lines))), "dispatch": 1, "buffers": buffers}
    for optimize in (False, True):
        got = lab.values(job | {"optimize": optimize})
        for row, (text, expected) in zip(np.reshape(got["floats"], (-1, 4)), FLOATS.items()):
            np.testing.assert_allclose(row.astype("f8"), np.broadcast_to(expected, 4), 1e-4, 1e-5, err_msg=text)
        for row, (text, expected) in zip(np.reshape(got["integers"], (-1, 4)), INTEGERS.items()):
            equal((text, row.tolist()), (text, np.broadcast_to(expected, 4).astype("u4").tolist()))


# Each leaves its results in o, and may use the float x = 2.5 and the int k = 7.
STATEMENTS = {
    "k *= x; o[0] = k; k /= x; o[1] = k; k += -0.5; o[2] = k; k %= x + 1; o[3] = k;": [17, 6, 5, 1],
    "Pair p = (Pair)7; p.n[k - 7] *= x; o[0] = p.n.x; o[1] = p.n.y -= k ? 0.5 : 9; (k) += p.n.x *= 0.5; o[2] = k;": [
        17,
        6,
        15,
    ],
    "k = 0; o[next(k)] += 0.5; o[k++] -= x; int v[1] = {-7}; v[next(k) - 2] %= 3; o[2] = v[0];": [0.5, -2.5, -1],
    "float f = -7.5; f %= 2; o[0] = f; o[1] = t.Load(place(k) - int3(6, 0, 0)); o[2] = k;": [-1.5, 1, 8],
    "int3 p = 0; o[0] = t.Load(p++); o[1] = p.x; o[2] = t.Load(1 * place(k) / 7) + raw.Load(p.x++ * 4);"
    "o[3] = p.x + k;": [0, 1, 1, 10],
    "k += next(k); o[0] = k; int2 v = 1; k = 0; v[k++] += 2; o[1] = v.x; o[2] = k;": [8 + 7, 3, 1],
    "for (uint n = 9; n; n *= 0.4) o[0]++; float2x2 m = float2x2(x, 1, 2, 3); m *= m; o[1] = m[1][0];": [3, 4],
    "o[0] = ((float2x2)3)[1][0]; o[1] = ((float2x3)-k)[1][2]; o[2] = ((float2x2)(k + 1))[0][1];": [3, -7, 8],
    "o[0] = ((float2x2)(float3x3)x)[1][0];": [2.5],
    "float s, c; sincos(next(k) - 7, s, c); o[0] = c; o[1] = dst(next(k), 2).y; o[2] = k;": [1, 16, 9],
    "o[0] = f16tof32(f32tof16(float2(next(k), 1)) + next(k) - 8).x; o[1] = lit(next(k), 1, 1).y; o[2] = k;": [7, 9, 10],
    "raw.Store3(4, uint3(next(k), 1, 2)); raw.Store2(next(k) - 8, 5); o[0] = raw.Load(8); o[1] = raw.Load(4);": [1, 5],
    "raw.Store4(0, next(k)); o[0] = raw.Load(12); o[1] = k; uint n; other.GetDimensions(n); o[2] = n;": [7, 8, 8],
    "uint r; raw.InterlockedAdd(0, -k >> 1); raw.InterlockedCompareExchange(4, 0, 9, r); o[0] = (int)raw.Load(0);"
    "o[1] = raw.Load(4);": [-4, 9],
    "o[0] = t.Load(int3(next(k) - 6, 0, 0)); o[1] = 2 * t.Load(uint3(0, k++ - 8, 0), int2(1, 1)); o[2] = k;": [1, 6, 9],
}


def test_statements_convert_and_evaluate_as_in_c(lab):
    head = """typedef RWByteAddressBuffer Raw; Raw raw : register(u1), other : register(u2); Texture2D<float> t;
        struct Pair { int2 n; }; int next(inout int k) { return k++; }
        int3 place(inout int k) { return int3(k++, 0, 0); }"""
    for body, expected in STATEMENTS.items():
        every_resource = "other.Store(0, raw.Load(0) + t[uint2(0, 0)]);"
        job = save_shader(lab, f"float x = o[4]; int k = o[5]; {body} {every_resource}", head)
        job["buffers"] = {"o": {"data": [0, 0, 0, 0, 2.5, 7]}, "raw": {"count": 4}, "other": {"count": 2}}
        job["images"] = {"t": {"size": [2, 2], "format": "r32f", "fill": "i"}}
        equal((body, lab.values(job)["o"][: len(expected)]), (body, expected))


def test_what_cannot_be_corrected_is_refused_by_name(lab):
    head = "RWStructuredBuffer<uint> n; RWByteAddressBuffer raw;"
    for body, words in [
        ("InterlockedCompareStore(n[0], 1, 2);", ["s.hlsl:4", "InterlockedCompareStore", "CompareExchange"]),
        ("raw.InterlockedCompareStore(0, 1, 2);", ["s.hlsl:4", "InterlockedCompareStore"]),
        ("o[0] = msad4(n[0], uint2(1, 2), uint4(1, 2, 3, 4)).x;", ["s.hlsl:4", "'msad4'"]),
        ("o[0] = noise(o[1]);", "'noise'"),
        ("abort();", "'abort'"),
        ("o[0] = WaveActiveAllEqual(float2(o[0], o[1])).x;", "WaveActiveAllEqual"),
        ("o[0] = mul(uint2(n[0], n[1]), uint2(n[2], 3));", "mul of unsigned"),
        ("double d = o[0]; o[1] = max(d / 3, 0.0);", "of doubles"),
        ("double2 d = o[0]; o[1] = saturate(d / 3).y;", "of doubles"),
        ("float2x2 a = o[0], b = o[1]; o[0] = any(a == b);", "s.hlsl:4"),
        ("uint k = 0; n[k++] *= 0.5;", "*= 0.5 to an integer"),
        ("int2 v[2] = {int2(1, 2), int2(3, 4)}; int k = 0; v[k++] -= o[0]; o[1] = v[0].y;", "to an integer"),
        ("float v[int(7.5 % 2)]; o[0] = 1;", "s.hlsl:4"),
    ]:
        lab.refuses(save_shader(lab, body, head), words)


def remainder(a, b):
    return a - b * int(a / b)


OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "%": remainder,
    "<<": lambda a, b: a << (b & 31),
    ">>": lambda a, b: a >> (b & 31),
}


class Operands:
    """Numbers in every place where glslang, its optimiser or only the device knows them."""

    def __init__(self, rng):
        self.rng, self.globals, self.locals, self.constants = rng, [], [], 0

    def number(self, kind):
        value = self.rng.choice([-45, -7, -1, 2, 3, 9, 32, 33, 70]) + (0.5 if kind == "float" else 0)
        name = f"n{len(self.globals) + len(self.locals)}"
        place = self.rng.choice(["static const", "static", "const", "", "literal", "call", "buffer", "specialised"])
        if place == "specialised":
            self.constants += 1
            self.globals.append(f"[[vk::constant_id({self.constants})]] const {kind} {name} = {value};")
        elif place.startswith("static"):
            self.globals.append(f"{place} {kind} other_{name} = 1, {name} = {value};")
        elif place in ("const", ""):
            self.locals.append(f"{place} {kind} {name} = {value};")
        texts = {"literal": f"({value})", "call": f"same({value})", "buffer": f"({kind})(o[0] + {value})"}
        return texts.get(place, name), value

    def expression(self, kind, depth):
        if depth == 0:
            return self.number(kind)
        (left, a), (right, b) = (self.expression(kind, self.rng.randrange(depth)) for _ in range(2))
        sign = self.rng.choice(["%", "%", "+", "-", "*"] + ["<<", ">>"] * 2 * (kind == "int"))
        sign = "+" if sign == "%" and b == 0 else sign
        value = OPERATORS[sign](a, b)
        value = (value + 2**31) % 2**32 - 2**31 if kind == "int" else value
        if self.rng.random() < 0.8:
            return f"({left} {sign} {right})", value
        name = f"n{len(self.globals) + len(self.locals)}"
        self.locals.append(f"{kind} {name} = {left}; {name} {sign}= {right};")
        return name, value


def test_operators_give_the_same_wherever_their_operands_are_known(lab):
    for seed in range(6):
        kind, operands = ("int", "int", "float")[seed % 3], Operands(random.Random(seed))
        texts, values = zip(*(operands.expression(kind, 2 + (kind == "int")) for _ in range(60)))
        source = "\n".join(
            [
                *operands.globals,
                f"RWStructuredBuffer<{kind}> o; {kind} same({kind} x) {{ return x; }}",
                "[numthreads(1, 1, 1)] void main() {",
                *operands.locals,
                *(f"o[{index + 1}] = {text};" for index, text in enumerate(texts)),
                "}",
            ]
        )
        job = {"shader": lab.save("s.hlsl", source), "dispatch": 1, "buffers": {"o": {"count": 61}}}
        for text, got, value in zip(texts, lab.values(job | {"optimize": seed > 2})["o"][1:], values):
            assert abs(got - value) < 1e-3, (seed, text, got, value)


def test_constants_stay_constant_and_names_keep_their_scopes(lab):
    source = """
        #define BIT(n) (1u << (n))
        typedef uint Count;
        static const Count LOG = 1; static const int2 SIZE = int2(7, 4);
        [[vk::constant_id(0)]] const int N = 7;
        namespace tile { static const int SIDE = int(2.5 * 2) % 3; }
        int signed_rest(int LOG, const int N) { return LOG % N; }
        groupshared double staged[max(LOG, 2) << LOG]; groupshared int more[N % 4];
        RWStructuredBuffer<int> o;
        [numthreads(BIT(LOG) % 3, 1, 1)] void main(uint i : SV_GroupIndex) {
            int a[SIZE.x % SIZE.y * tile::SIDE];
            for (int LOG = -7; LOG < -6; LOG++) o[4] = LOG % 4;
            { int2 SIZE = int2(-7, 4); o[5] = SIZE.x % SIZE.y; }
            int b[(SIZE.x << LOG) % 9];
            a[5] = b[4] = more[2] = 6; staged[3] = 1;
            switch (BIT(i)) {
            case BIT(LOG - 1): o[i] = signed_rest(-7, 3); break;
            case 1 << LOG: o[i] = a[5] + b[4]; break;
            }
            switch (o[6]) { case 0xFFFFFFFF: o[2] = 1; break; case -2147483648: o[2] = 2; }
            o[3] = -N % 4;
        }"""
    job = {"shader": lab.save("s.hlsl", source.replace("double", "float")), "dispatch": 1}
    job["buffers"] = {"o": {"data": [0] * 6 + [-1]}}
    equal(lab.values(job), {"o": [-1, 12, 1, -3, -3, -3, -1]})
    lab.call("reflect", lab.save("doubles.hlsl", source))


def test_corrected_code_keeps_its_lines_and_its_text(lab):
    lab.save("rest.hlsli", "// It's \"odd\nint rest(int a) {\n  return a % 3 + o[a];\n}\n")
    source = '\nRWStructuredBuffer<int> o;\nFIRST\n#include "rest.hlsli"\n[numthreads(1, 1, 1)] void main() {\n'
    source += "  o[sign(o[0]) * 9] = rest(o[1]) << o[0];\n}\n"
    job = {"shader": lab.save("s.hlsl", source), "dispatch": 1, "buffers": {"o": {"data": [1, 5]}}}
    says = ["rest.hlsli:3", "return a % 3 + o[a];", "s.hlsl:6", "o[sign(o[0]) * 9] = rest(o[1]) << o[0];"]
    lab.run(job | {"defines": {"FIRST": ""}}, "--sanitize", status=4, says=says)
    lab.refuses(job | {"defines": {"FIRST": "static int x = missing;"}}, "s.hlsl:3")
    lab.refuses(save_shader(lab, "o[0] = sign(missing);"), "s.hlsl:4:13")
    lab.refuses(save_shader(lab, "", '#include "in\\rest.hlsli"'), "not found")


def test_a_string_keeps_its_escapes(lab):
    job = save_shader(lab, r"""printf("50%% \"of\" %d\n", int(o[1]) % 2);""")
    lab.run(job, "--sanitize", says='50% "of" 1')


def test_a_shader_s_own_names_are_left_alone(lab):
    head = "float noise(float x) { return x + 1; }\n#define mad(a, b, c) (a - b - c)"
    equal(
        lab.values(save_shader(lab, "float lit = 5; o[0] = noise(o[0]) + lit; o[1] = mad(9, 2, 1);", head)),
        {"o": [8, 6]},
    )


def test_item_k_of_a_matrix_is_its_row_k(lab):
    for order in ("", "row_major", "column_major"):
        job = save_shader(lab, "o[0] = m[0][1]; o[1] = m[1][0];", f"cbuffer C {{ {order} float2x3 m; }};")
        job["buffers"]["C"] = {"data": {"m": [[1, 2, 3], [4, 5, 6]]}}
        equal(lab.values(job), {"o": [2, 4]})
