"""HLSL's intrinsics and operators, against Microsoft's documentation as NumPy computes it."""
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


def test_what_cannot_be_corrected_is_refused_by_name(lab):
    head = "RWStructuredBuffer<uint> n; RWByteAddressBuffer raw; static const float HALF = 0.5;"
    for body, words in [
        ("InterlockedCompareStore(n[0], 1, 2);", ["s.hlsl:4", "InterlockedCompareStore", "CompareExchange"]),
        ("raw.InterlockedCompareStore(0, 1, 2);", ["s.hlsl:4", "InterlockedCompareStore"]),
        ("o[0] = msad4(n[0], uint2(1, 2), uint4(1, 2, 3, 4)).x;", ["s.hlsl:4", "'msad4'"]),
        ("o[0] = noise(o[1]);", "'noise'"),
        ("abort();", "'abort'"),
        ("o[0] = WaveActiveAllEqual(float2(o[0], o[1])).x;", "WaveActiveAllEqual"),
        ("o[0] = 7.5 % 2;", ["7.5 % 2", "fmod"]),
        ("o[0] = 1 + 3 % -HALF;", ["HALF", "fmod"]),
    ]:
        lab.refuses(save_shader(lab, body, head), words)
    equal(lab.values(save_shader(lab, "o[0] = o[0] * 2.5 % 3; o[1] = 7 % 4;")), {"o": [2, 3]})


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
