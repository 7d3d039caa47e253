"""The JSON parser against Python's, on both sides of the size at which an array is read item by item."""
import json
import random
import re

import numpy as np
from lab import block, equal, holding, shader

ENDINGS = ["", "\n", "\r\n", " ", "\n\n\t", " // end", "/* end */\n"]
STYLES = [{}, {"separators": (",", ":")}, {"indent": 1}, {"indent": "\t", "separators": (" , ", " : ")}]
STRUCT = "struct S { int a; float b[2]; };"


def anything(rng, depth=0):
    kind = rng.randrange(9 if depth < 3 else 5)
    if kind < 5:
        words = "".join(rng.choices('a1 ,:[]{}"\\/*\né😀', k=rng.randrange(6)))
        return [rng.randrange(-999, 999), rng.uniform(-1, 1) * 10.0 ** rng.randrange(-30, 30), words, True, None][kind]
    if kind == 5:
        return {f"k{k}": anything(rng, depth + 1) for k in range(rng.choice([0, 2, 14 if depth == 2 else 3]))}
    if kind == 6 or depth > 1:
        return [anything(rng, depth + 1) for _ in range(rng.randrange(4))]
    alike = rng.choice([lambda: rng.random(), lambda: {"x": rng.randrange(99), "s": "t", "y": [rng.random(), 1]}])
    return [alike() if rng.random() < 0.98 else anything(rng, 2) for _ in range(rng.choice([90, 200, 256, 400]))]


def verdicts(lab, files, source, expected):
    """What vkrun test says of a job for each text, which it reads as the values of v."""
    lab.save("s.comp", source)
    for k, text in enumerate(files):
        lab.save(f"{k}.dat", text)
        lab.save(f"{k}.npy", expected[k])
        v = {"file": f"json:../{k}.dat", "expect": {"file": f"../{k}.npy"}}
        lab.save(f"suite/{k:04}.json", {"shader": "../s.comp", "buffers": {"v": v}, "dispatch": 1})
    tests = json.loads(lab.call("test", "suite", "--json", status=(0, 1, 2)).stdout)["tests"]
    equal(len(tests), len(files))
    return sorted(tests, key=lambda test: test["name"])


def python_takes(text):
    def once(pairs):
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    try:
        # What vkrun takes beyond JSON: trailing commas, leading zeros, a bare decimal point, raw line breaks.
        pattern = r'("(?:[^"\\]|\\.)*")|(?<=[^\s[{,:])\s*,(?=\s*[]}])|'
        pattern += r"(?<![\w.])0+(?=\d)|(?<![\w.+])(?<![eE]-)(\d+)\.(?![\d.])"
        text = re.sub(pattern, lambda found: found[1] or found[2] or "", text, flags=re.S)
        # Half of a surrogate pair is no text.
        json.dumps(json.loads(text, object_pairs_hook=once, strict=False), ensure_ascii=False).encode()
        return True
    except ValueError:
        return False


def test_any_value_with_any_ending_is_taken(lab):
    rng = random.Random(1)
    files = [
        json.dumps({"one": anything(rng), "v": [k, 2], "two": anything(rng)}, **STYLES[k % 4], ensure_ascii=k % 3 == 0)
        + ENDINGS[k % len(ENDINGS)]
        for k in range(140)
    ]
    assert sum(len(text) > 8192 for text in files) > 10
    for test in verdicts(lab, files, shader(block("v"), "v[0] += 0;"), [np.float32([k, 2]) for k in range(140)]):
        assert test["status"] == "pass", test


def test_a_slip_in_an_unread_value_is_judged_as_python_judges_it(lab):
    rng = random.Random(2)
    files = []
    for k in range(500):
        text = json.dumps([anything(rng), anything(rng)], **STYLES[k % 4])
        at = rng.choice([rng.randrange(len(text)), len(text) - 1 - rng.randrange(min(len(text), 9))])
        slip = rng.choice(list(',:[]{}"\\ .-+e0z!\x01') + ["", "\\u12", "null", "\ufeff"])
        files.append('{"v": [1], "unread": ' + text[:at] + slip + text[at + rng.randrange(2) :] + "}")
    taken = [python_takes(text) for text in files]
    assert 50 < sum(taken) < 450
    tests = verdicts(lab, files, shader(block("v"), "v[0] += 0;"), [np.float32([1])] * len(files))
    for test, is_taken in zip(tests, taken):
        assert (test["status"] == "pass") == is_taken, test


def test_long_arrays_of_structs_however_they_are_written(lab):
    rng = random.Random(3)
    files, expected = [], []
    for count in [1, 60, 80, 100, 120, 256, 1000] * 4:
        values = np.zeros(count, [("a", "i4"), ("b", "f4", 2)])
        values["a"] = [rng.randrange(-(10**9), 10**9) // 10 ** rng.randrange(9) for _ in range(count)]
        values["b"] = [[rng.gauss(0, 1e3), rng.choice([0.5, 1e-9, np.inf])] for _ in range(count)]
        items, oddness = [], rng.choice([0, 0.05, 0.7])
        for a, b in zip(values["a"].tolist(), values["b"].tolist()):
            odd = [{"b": b, "a": a}, [a, b], {"a": f"{a} + 0", "b": b}, {"a": a, "b": [str(x) for x in b]}]
            is_odd = rng.random() < oddness
            items.append(
                json.dumps(rng.choice(odd) if is_odd else {"a": a, "b": b}, **rng.choice(STYLES if is_odd else [{}]))
            )
        files.append("[" + rng.choice([",", ", ", " /* , */ ,\r\n"]).join(items) + rng.choice(["]", ",]", "\n]\n"]))
        expected.append(values)
    for test in verdicts(lab, files, shader(STRUCT + block("v", 0, "S"), "v[0].a += 0;"), expected):
        assert test["status"] == "pass", test


def test_a_mistake_in_a_long_array_of_structs_has_its_place(lab):
    for bad, place, cause in [
        ('{"a": 123456, "b": [2, 1e39]}', 24, "v[700].b[1] is outside"),
        ('{"a": 123456, "b": [2, 3x]}', 24, "3x is not a number"),
        ('{"a": 123456, "a": [2, 3]}', 15, "twice"),
        ('{"a": 123456, "c": [2, 3]}', 15, 'no member "c"'),
        ('{"a": 123456, "b": [2, 3]', 1, "not valid JSON"),
    ]:
        lab.save("v.json", "[" + '{"a": 1, "b": [2, 3]},\n' * 700 + bad + "]")
        where = f"v.json:701:{place}:" if place > 1 else "v.json:701:"
        lab.refuses(holding("S", STRUCT, file="v.json"), [where, cause])


def test_its_own_output_reads_back(lab):
    job = holding(count=2000, fill="i / 4", output="-")
    job["source"] = shader(block("v") + block("w", 1), "w[0] = v[0];")
    job["buffers"]["w"] = {"count": 2000, "fill": "-i", "output": "-"}
    lab.save("out.json", lab.run(job).stdout)
    again = lab.values(job, "-i", "v=out.json", "-i", "w=out.json")
    equal(again, {"v": [k / 4 for k in range(2000)], "w": [-k for k in range(2000)]})


def test_long_arrays_nested_to_the_limit(lab):
    for depth, status in [(255, 0), (256, 2)]:
        lab.save("v.json", '{"v": [1], "deep": ' + "[" * depth + '"s", ' * 1000 + "]" * depth + "}")
        lab.run(holding(file="v.json"), status=status, says=["nested deeper"] * bool(status))
