"""Cooperative matrices, integer dot products and bfloat16, against NumPy: on the simulator, and on a device that
has them. Where the built-in compiler is too old for them, each case checks the refusal instead."""
import functools

import numpy as np
from lab import block, equal, shader

MATRICES, DOTS, BFLOAT = "GL_KHR_cooperative_matrix", "GL_EXT_integer_dot_product", "GL_EXT_bfloat16"
USES = {"A": "gl_MatrixUseA", "B": "gl_MatrixUseB", "C": "gl_MatrixUseAccumulator"}


def needing(*extensions):
    """The case gets a function that makes a shader with these."""
    head = "".join(f"#extension {name} : require\n" for name in ("GL_KHR_memory_scope_semantics", *extensions))

    def decorate(case):
        @functools.wraps(case)
        def test(lab):
            job = {"source": shader(head + block("v"), "v[0] = 1;"), "buffers": {"v": {"count": 1}}, "dispatch": 1}
            if lab.env.get("TOOLCHAIN") != "current" and lab.run(job, "--sanitize", status=(0, 2)).returncode:
                lab.refuses(job, [f"lacks {extensions[0]}", "TOOLCHAIN=current"])
            else:
                case(lab, lambda declarations, body, local=64: shader(head + declarations, body, local))

        return test

    return decorate


def ways(lab, feature):
    yield from (("--sanitize", "--subgroup-size", size) for size in ("4", "32", "64"))
    if lab.device["features"].get(feature):
        yield ()


def matrix(use, element, rows=16, columns=16):
    return f"coopmat<{element}, gl_ScopeSubgroup, {rows}, {columns}, {USES[use]}>"


def results(lab, source, inputs, outputs, flags, groups=1):
    buffers = {name: {"file": lab.save(f"{name}.bin", values)} for name, values in inputs.items()}
    buffers |= {name: {"bytes": values.nbytes, "output": f"{name}.bin"} for name, values in outputs.items()}
    lab.run({"source": source, "buffers": buffers, "dispatch": groups}, *flags)
    return {
        name: np.fromfile(lab.path(f"{name}.bin"), like.dtype).reshape(like.shape) for name, like in outputs.items()
    }


def check(lab, source, inputs, expected, all_flags, groups=1):
    for flags in all_flags:
        for name, got in results(lab, source, inputs, expected, flags, groups).items():
            equal(got, expected[name])


@needing(MATRICES)
def test_a_product_of_halves_by_rows_columns_and_vectors(lab, source_of):
    random = np.random.default_rng(1)
    a, b, bias = (random.integers(-8, 9, shape).astype("f2") for shape in ((16, 24), (16, 16), 16))
    declarations = block("a", 0, "float16_t") + block("b", 1, "uvec4") + block("bias", 2) + block("c", 3, "float16_t")
    body = f"""if (gl_SubgroupID != 0) return;
        {matrix('A', 'float16_t')} left; {matrix('B', 'float16_t')} right; {matrix('C', 'float')} sum;
        coopMatLoad(left, a, 8, 24, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(right, b, 0, 2, gl_CooperativeMatrixLayoutColumnMajor);
        coopMatLoad(sum, bias, 0, 0, gl_CooperativeMatrixLayoutRowMajor);
        sum = coopMatMulAdd(left, right, sum) * 2.0 - {matrix('C', 'float')}(1);
        for (int k = 0; k < sum.length(); k++) sum[k] = max(sum[k], 0);
        coopMatStore({matrix('C', 'float16_t')}(sum), c, 0, 16, gl_CooperativeMatrixLayoutColumnMajor);"""
    c = np.maximum((a[:, 8:].astype("f4") @ b.T.astype("f4") + bias) * 2 - 1, 0).T.astype("f2")
    inputs = {"a": a, "b": b, "bias": bias.astype("f4")}
    check(lab, source_of(declarations, body), inputs, {"c": c}, ways(lab, "cooperativeMatrix"))


@needing(MATRICES)
def test_products_of_integers_wrap_or_saturate(lab, source_of):
    random = np.random.default_rng(2)
    for small, large, edge in (("int8", "int32", 2**31 - 9), ("uint8", "uint32", 2**32 - 9)):
        a, b = (random.integers(0, 256, shape).astype(small) for shape in ((8, 16), (16, 32)))
        exact = a.astype("i8") @ b + edge
        blocks = block("a", 0, f"{small}_t") + block("b", 1, f"{small}_t") + block("c", 2, f"{large}_t")
        body = f"""if (gl_SubgroupID != 0) return;
            {matrix('A', small + '_t', 8, 16)} left; {matrix('B', small + '_t', 16, 32)} right;
            coopMatLoad(left, a, 0, 16, 0); coopMatLoad(right, b, 0, 32, 0);
            {matrix('C', large + '_t', 8, 32)} edge = {matrix('C', large + '_t', 8, 32)}({edge}u);
            coopMatStore(coopMatMulAdd(left, right, edge) * {large}_t(3), c, 0, 32, 0);
            coopMatStore(coopMatMulAdd(left, right, edge, gl_MatrixOperandsSaturatingAccumulation), c, 256, 32, 0);"""
        c = np.stack([exact * 3, np.minimum(exact, np.iinfo(large).max)]).astype(large)
        check(lab, source_of(blocks, body), {"a": a, "b": b}, {"c": c}, ways(lab, None))


@needing(MATRICES)
def test_mistakes_with_matrices_are_found(lab, source_of):
    declarations = block("c") + f"shared float s[512]; {matrix('C', 'float')} m;"
    fill = "for (uint k = i; k < ROWS * 16; k += 32) s[k] = k;"
    product = f"{matrix('A', 'float')} a; coopMatLoad(a, s, 0, 16, 0);"
    product += f"m = coopMatMulAdd(a, {matrix('B', 'float')}(1), {matrix('C', 'float')}(0));"
    load, store = "coopMatLoad(m, s, 0, 16, 1);", "coopMatStore(m, c, 0, 16, 0);"
    # Only the rows of the product that come from rows that were written are kept.
    keep = "coopMatStore(m, s, 256, 16, 0); barrier(); c[i] = s[256 + i];"
    for rows, body, says in [
        (16, f"barrier(); {load} {store}", None),
        (2, f"barrier(); {product} {keep}", None),
        (1, f"barrier(); {product} {keep}", "[uninitialized]"),
        (16, f"{load} {store}", "[race]"),
        (16, f"barrier(); {load} coopMatStore(m, c, 4, 16, 0);", "[bounds]"),
        (32, f"barrier(); coopMatLoad(m, s, 0, 17, 0); {store}", "not aligned"),
        (32, f"barrier(); coopMatLoad(m, s, 4 * i, 16, 0); {store}", "differs within the subgroup"),
        (16, f"barrier(); {load} if (i < 31) {store}", "only 31 invocations"),
    ]:
        job = {"source": source_of(declarations, fill + body, 32), "defines": {"ROWS": rows}, "dispatch": 1}
        lab.run(job | {"buffers": {"c": {"count": 256}}}, "--sanitize", status=4 if says else 0, says=says or ())


@needing(DOTS)
def test_integer_dot_products(lab, source_of):
    random = np.random.default_rng(3)
    a, b = random.choice(np.uint8([0, 1, 127, 128, 255, 77, 200]), (2, 64, 4))
    sums = random.choice(np.uint32([0, 5, 2**31 - 9, 2**31 + 9, 2**32 - 9]), 64)
    lines, expected = [], []
    for left, right in ("uu", "ii", "iu"):
        x, y = a.view(f"{left}1").astype("i8"), b.view(f"{right}1").astype("i8")
        exact, kind = (x * y).sum(1), f"{left}4"
        words = ", ".join(f"{'u' * (sign == 'u')}int({name}[i])" for sign, name in ((left, "a"), (right, "b")))
        vectors = f"{left}8vec4(unpack8(a[i])), {right}8vec4(unpack8(b[i]))"
        addend = f"{'u' * (left == 'u')}int(sums[i])"
        lines += [f"dotPacked4x8EXT({words})", f"dotEXT({vectors})"]
        lines += [f"dotPacked4x8AccSatEXT({words}, {addend})", f"dotAccSatEXT({vectors}, {addend})"]
        expected += [exact] * 2 + [np.clip(exact + sums.view(kind), np.iinfo(kind).min, np.iinfo(kind).max)] * 2
    lines.append("dotAccSatEXT(i64vec2(sums[i], -1), i64vec2(1 << 30, 1), 0x7000000000000000L) >> 32")
    expected.append([min(int(s) * 2**30 - 1 + 7 * 2**60, 2**63 - 1) >> 32 for s in sums])
    declarations = "".join(block(name, k, "uint") for k, name in enumerate(("a", "b", "sums", "c")))
    source = source_of(declarations, "".join(f"c[{k} * 64 + i] = uint({line});\n" for k, line in enumerate(lines)))
    inputs = {"a": a, "b": b, "sums": sums}
    check(lab, source, inputs, {"c": np.array(expected).astype("u4")}, ways(lab, "shaderIntegerDotProduct"))


def bfloat_codes(values):
    bits = np.float32(values).view("u4").astype("u8")
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("u2")


def bfloat_values(codes):
    return (codes.astype("u4") << 16).view("f4")


@needing(BFLOAT, MATRICES)
def test_bfloat16(lab, source_of):
    random = np.random.default_rng(4)
    x = np.float32(random.normal(size=256) * 10.0 ** random.integers(-30, 30, 256))
    x[:7] = [1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-23, -0.0, 3.4e38, -np.inf, 0]
    small = random.integers(-4, 5, (16, 16)).astype("f4")
    names = {"x": "float", "small": "bfloat16_t", "rounded": "bfloat16_t", "back": "float", "c": "float"}
    declarations = "".join(block(name, k, element) for k, (name, element) in enumerate(names.items()))
    body = f"""rounded[i] = bfloat16_t(x[i]); back[i] = float(rounded[i]);
        if (gl_SubgroupID != 0) return;
        {matrix('A', 'bfloat16_t')} a; {matrix('B', 'bfloat16_t')} b;
        coopMatLoad(a, small, 0, 16, 0); coopMatLoad(b, small, 0, 16, 1);
        coopMatStore(coopMatMulAdd(a, b, {matrix('C', 'float')}(0)), c, 0, 16, 0);"""
    expected = {"rounded": bfloat_codes(x), "back": bfloat_values(bfloat_codes(x)), "c": small @ small.T}
    inputs = {"x": x, "small": bfloat_codes(small)}
    check(lab, source_of(declarations, body, 256), inputs, expected, ways(lab, "shaderBFloat16CooperativeMatrix"))
    pair = "bf16vec2(small[2 * i], small[2 * i + 1])"
    source = source_of(block("small", 0, "bfloat16_t") + block("c", 1), f"c[i] = float(dot({pair}, {pair}));", 128)
    squares = (small.reshape(-1, 2) ** 2).sum(1)
    check(lab, source, {"small": inputs["small"]}, {"c": squares}, ways(lab, "shaderBFloat16DotProduct"))
