"""References that a job states itself: axes, indexing by shape, reductions, and failures by shape."""
import math
import random

import numpy as np
from lab import block, equal, holding, shader


def evaluated(lab, formula, inputs, shape, axes, element="float", **job):
    """The formula's values over `shape`, with each input a buffer of floats or ints."""
    lab.run(formula_job(lab, formula, inputs, shape, axes, element) | job, "-o", "out=out.npy")
    return np.load(lab.path("out.npy"))


def formula_job(lab, formula, inputs, shape, axes, element="float"):
    buffers = {
        name: {"type": values.dtype.name, "file": lab.save(f"{name}.npy", values)} for name, values in inputs.items()
    }
    buffers = {name: keys for name, keys in buffers.items() if f"{name}[" in formula}
    buffers["out"] = {"type": {"float": "float64"}.get(element, element), "shape": shape, "axes": axes, "fill": formula}
    return {"source": shader(block("unused"), ""), "bind": {"unused": "out"}, "buffers": buffers, "dispatch": 1}


def close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-11, atol=1e-12)


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def test_products_on_both_sides_of_each_threshold(lab):
    for m, n, k in [(1, 2, 2), (3, 15, 17), (5, 16, 15), (7, 31, 129), (2, 32, 16), (3, 129, 128), (300, 70, 40)]:
        a, b = normal(1, m, k), normal(2, k, n)
        inputs = {"a": a, "b": b, "t": b.T.copy()}
        for body in (f"a[r * {k} + k] * b[k, c]", f"a[r * {k} + k] * t[c][k]"):
            close(evaluated(lab, f"sum(k, {k}, {body})", inputs, [m, n], ["r", "c"]), a.astype(float) @ b)


def test_a_reduction_is_not_repeated_along_an_axis_that_it_ignores(lab):
    """Repeated, each of these would take hours."""
    x = normal(3, 3, 200000)
    peak = "maximum(k, 200000, x[r, k])"
    formula = f"exp(x[r, c] - {peak}) / sum(j, 200000, exp(x[r, j] - {peak}))"
    close(evaluated(lab, formula, {"x": x}, [3, 200000], ["r", "c"]), softmax(x.astype(float)))
    x = x.T.copy()
    formula = "x[r, c] - sum(k, 200000, x[k, c]) / 200000 + minimum(k, 600000, x[k])"
    close(evaluated(lab, formula, {"x": x}, [200000, 3], ["r", "c"]), x - x.astype(float).mean(0) + float(x.min()))


def test_more_inner_results_than_are_kept(lab):
    q, k, v = normal(4, 600, 2), normal(5, 600, 2), normal(6, 600, 3)
    score = "exp(sum(t, 2, q[r, t] * k[j, t]))"
    formula = f"sum(j, r + 1, {score} * v[j, d]) / sum(j, r + 1, {score})"
    weights = softmax(np.where(np.tri(600), q.astype(float) @ k.T, -np.inf))
    close(evaluated(lab, formula, {"q": q, "k": k, "v": v}, [600, 3], ["r", "d"]), weights @ v)


def test_a_guard_keeps_a_reduction_in_range(lab):
    x = normal(7, 6, 40)
    got = evaluated(lab, "r > 0 && c % 2 ? sum(k, 40, x[r - 1, k]) : 0", {"x": x}, [6, 40], ["r", "c"])
    close(got, np.outer(np.r_[0, x.astype(float).sum(1)[:-1]], np.arange(40) % 2))
    job = formula_job(lab, "sum(k, 41, x[r, k])", {"x": x}, [6, 40], ["r", "c"])
    lab.refuses(job, ["index 2 of x is 40", "out of range"])


def random_formula(rng, names, depth):
    """The same expression for vkrun and for Python, in which // and % take no negative number."""
    if depth == 0:
        leaf = rng.choice([*names, *names, "0", "3", "4503599627370497", "0.5", "-2"])
        return leaf, leaf
    (a, x), (b, y), (c, z) = (random_formula(rng, names, rng.randrange(depth)) for _ in range(3))
    kind, name = rng.randrange(8), f"k{len(names)}"
    if kind < 3:
        operator = rng.choice(["+", "-", "*", "<", "==", ">="])
        return f"({a} {operator} {b})", f"({x} {operator} {y})"
    if kind == 3:
        text = f"({rng.choice(names)} * 7 {rng.choice(['//', '%', '&'])} ({rng.choice(names)} + 1))"
        return text, text
    if kind == 4:
        return f"({a} ? {b} : {c})", f"({y} if {x} else {z})"
    if kind == 5:
        return f"max({a}, -{b})", f"max({x}, -{y})"
    if kind == 6:
        source, row = rng.choice("fn"), f"{rng.choice(names)} % 5"
        return f"{source}[{row}, {names[-1]} % 40]", f"{source}[{row}][{names[-1]} % 40]"
    (body, same), count = random_formula(rng, [*names, name], depth - 1), rng.choice(["2", "17", "r + 1", "c % 3 + 1"])
    ours, theirs = rng.choice([("sum", "sum"), ("maximum", "max"), ("minimum", "min")])
    return f"{ours}({name}, {count}, {body})", f"{theirs}({same} for {name} in range({count}))"


def test_random_formulas_against_python(lab):
    rng = random.Random(16)
    inputs = {"f": normal(8, 5, 40), "n": (normal(9, 5, 40) * 1e9).clip(-2e9, 2e9).astype("i4")}
    checked = 0
    for _ in range(30):
        width = rng.choice([3, 33, 140])
        pairs = [random_formula(rng, ["i", "r", "c"], 3) for _ in range(8)]
        pairs = [pair for pair in pairs if pair[0].count("4503599627370497") < 2]
        job = formula_job(lab, "f[0] + n[0]", inputs, [4, width], ["r", "c"])
        for index, (ours, _) in enumerate(pairs):
            job["buffers"][f"o{index}"] = job["buffers"]["out"] | {"fill": ours, "output": "-"}
        job["buffers"]["out"] = job["buffers"]["out"] | {
            "bytes": " + ".join(f"0 * o{k}.count" for k in range(len(pairs)))
        }
        job["buffers"]["out"]["bytes"] += f" + {32 * width}"
        results = lab.values(job)
        for index, (ours, theirs) in enumerate(pairs):
            code = eval(f"lambda i, r, c: {theirs}", {name: values.tolist() for name, values in inputs.items()})
            expected = [float(code(i, *divmod(i, width))) for i in range(4 * width)]
            np.testing.assert_allclose(results[f"o{index}"], expected, rtol=1e-13, err_msg=ours)
            checked += 1
    assert checked > 200


def test_integers_have_no_negative_zero(lab):
    got = evaluated(lab, "atan(-r * c * 1.0, -1)", {}, [2, 2], ["r", "c"])
    close(got, [[math.pi, math.pi], [math.pi, math.atan2(-1, -1)]])


def test_members_texels_and_parts(lab):
    structs = "struct Body { vec3 pos; uint id; mat2 m; };"
    job = holding("Body", structs, count=3, axes="n", fill={"pos": ["n", "10 * n", 0], "id": "n + 7", "m": "n * 2"})
    job["images"] = {
        "m": {"size": [3, 2], "format": "B8G8R8A8_UNORM", "axes": ["y", "x", "c"], "fill": "y * 100 + x * 10 + c"}
    }
    fill = "v[r].pos.y + v[r].id + v[r].m[1, 0] + m[1, r].r + m[c, r, 2] + v[3]"
    job["buffers"]["w"] = {"type": "int", "shape": [3, 2], "axes": ["r", "c"], "fill": fill, "output": "-"}
    job["steps"] = [{}, {"expect": "w", "at": "w[2, 1]", "data": 20 + 9 + 4 + 120 + 122 + 7}]
    job["steps"] += [{"expect": "w", "at": at, "fill": "r * 33 + c * 100 + 116"} for at in (3, "[1, 1]")]
    job["timeout"] = "w.count"
    equal(lab.values(job)["w"], [r * 33 + c * 100 + 116 for r in range(3) for c in range(2)])
    for wrong, cause in [
        ("v[r].poss", 'did you mean "pos"'),
        ("v[r].pos", "not one number"),
        ("v[r, c]", "one index too many"),
        ("m[2, 0, 0]", "out of range"),
        ("m[0.5, 0, 0]", "is 0.5"),
        ("m.widht", 'did you mean "width"'),
        ("sum(r, 2, r) + m[0]", "already has a meaning"),
    ]:
        job["buffers"]["w"]["fill"] = wrong + " + m[0]"
        lab.refuses(job, cause)


def test_axes_must_fit_the_shape_and_be_new(lab):
    lab.refuses(holding(shape=[2, 3], axes=["r"], fill="r"), "names 1 axis")
    lab.refuses(holding(count=6, axes=["r", "c"]), '"shape" gives it more')
    lab.refuses(holding(count=6, axes=["i"]), "already has a meaning")
    lab.refuses(holding(count=6, axes=["n"], fill="n") | {"params": {"n": 1}}, "is a parameter")
    lab.refuses(holding("vec2", count=6, axes=["r", "c"], fill=["c", "r"]), "within an element")


def test_nmse_bounds_the_whole(lab):
    x = normal(10, 5000)
    y = x + normal(11, 5000) / 100
    nmse = float(((y - x.astype(float)) ** 2).sum() / (x.astype(float) ** 2).sum())
    for factor, status in ((1.001, 0), (0.999, 1)):
        expect = {"file": lab.save("x.npy", x), "nmse": nmse * factor}
        lab.run(holding(file=lab.save("y.npy", y), expect=expect), status=status, says="nmse of" * status)
    lab.run(holding(data=[0, 0], expect={"data": [0, 0], "nmse": 0}))
    lab.run(holding(data=[0, 1e-20], expect={"data": [0, 0], "nmse": 1}), status=1, says="nmse of inf")
    lab.run(holding(data=[1, "nan"], expect={"data": [1, 2], "nmse": 1}), status=1)


def test_failures_name_whole_rows_and_columns(lab):
    def failing(wrong, shape=(9, 8), axes="rc"):
        return lab.run(holding(shape=shape, axes=list(axes), fill=wrong, expect={"fill": 0}), status=1).message

    assert "v[2, 0]: got 1" in (message := failing("r == 2 || r > 5")) and "column" not in message
    assert "4 whole rows of 9 are wrong: 2, 6 to 8\n" in message
    assert "1 whole column of 8 is wrong: 7\n" in failing("c == 7")
    assert "wrong: [0, 1], [1, 1]\n" in failing("r == 1", (2, 3, 4), "brc")
    assert "whole" not in failing("r == c") + failing("1")
