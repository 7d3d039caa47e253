"""Random nested blocks: the shader reads each scalar by its GLSL name, so only the compiler knows the layout."""
import random

import numpy as np
from lab import WIDE_TYPES, block, equal, shader

NARROW = {"float": "", "int": "i", "uint": "u"}
WIDE = {
    "double": "d",
    "float16_t": "f16",
    "int8_t": "i8",
    "uint8_t": "u8",
    "int16_t": "i16",
    "uint16_t": "u16",
    "int64_t": "i64",
    "uint64_t": "u64",
}


class Layout:
    def __init__(self, seed, scalars):
        self.random, self.scalars, self.structs, self.paths = random.Random(seed), scalars, [], []

    def type(self, depth):
        """A GLSL name, and a tree of lists and dicts with None for each scalar."""
        kind = self.random.choice(["scalar", "vector", "matrix"] + ["struct"] * (depth > 0))
        scalar, rows = self.random.choice(list(self.scalars)), self.random.randint(2, 4)
        if kind == "scalar":
            return scalar, None
        if kind == "vector":
            return f"{self.scalars[scalar]}vec{rows}", [None] * rows
        if kind == "matrix":
            columns = self.random.randint(2, 4)
            prefix = self.scalars[scalar] if scalar in ("double", "float16_t") else ""
            return f"{prefix}mat{columns}x{rows}", [[None] * rows] * columns
        text, tree = self.members(depth - 1, 1)
        self.structs.append(f"struct S{len(self.structs)} {{ {text} }};")
        return f"S{len(self.structs) - 1}", tree

    def members(self, depth, fewest):
        text, tree = "", {}
        for index in range(self.random.randint(fewest, 3)):
            name, part = self.type(depth)
            lengths = [self.random.randint(1, 2) for _ in range(self.random.choice([0, 0, 1, 2]))]
            for length in reversed(lengths):
                part = [part] * length
            text += f"{name} m{index}{''.join(f'[{length}]' for length in lengths)}; "
            tree[f"m{index}"] = part
        return text, tree

    def number(self, tree, path):
        if tree is None:
            self.paths.append(path)
            return len(self.paths) % 100 + 1
        if isinstance(tree, dict):
            return {name: self.number(part, f"{path}.{name}") for name, part in tree.items()}
        return [self.number(part, f"{path}[{index}]") for index, part in enumerate(tree)]


def check_layout(lab, seed, scalars):
    layout = Layout(seed, scalars)
    text, tree = layout.members(2, 2)
    values = layout.number(tree, "")
    rules = layout.random.choice(["std140", "std430", "scalar"]) + layout.random.choice(["", ", row_major"])
    storage = layout.random.choice(["uniform", "readonly buffer"])
    declarations = "\n".join(layout.structs) + (
        f"layout(binding = 0, {rules}) {storage} In {{ {text} }} given;"
        f"layout(binding = 1, {rules}) buffer Out {{ {text} }} made;" + block("seen", 2)
    )
    body = "".join(
        f"seen[{k}] = float(given{path}); made{path} = given{path};\n" for k, path in enumerate(layout.paths)
    )
    job = {
        "source": shader(declarations, body),
        "dispatch": 1,
        "buffers": {"given": {"data": values}, "made": {}, "seen": {"count": len(layout.paths)}},
    }
    expected = [k % 100 + 1 for k in range(1, len(layout.paths) + 1)]
    equal(lab.values(job), {"made": values, "seen": expected})
    for name in ("made.npy", "made.csv", "made.bin")[seed % 3 :][:1]:
        lab.run(job, "-o", f"made={name}")
        equal(lab.values(job, "-i", f"given={name}")["seen"], expected)


def test_blocks_of_32_bit_types(lab):
    for seed in range(12):
        check_layout(lab, seed, NARROW)


def test_blocks_of_every_width(lab):
    lab.needs(*WIDE_TYPES, "uniformAndStorageBuffer8BitAccess", "uniformAndStorageBuffer16BitAccess")
    for seed in range(100, 118):
        check_layout(lab, seed, NARROW | WIDE)


def test_raw_bytes_have_the_layout_that_glsl_defines(lab):
    source = shader(
        "layout(binding = 0, std140, row_major) buffer B { float a; vec3 b; mat2 m; float c[2]; } v;", "v.a++;"
    )
    job = {
        "source": source,
        "dispatch": 1,
        "buffers": {"v": {"data": {"b": [2, 3, 4], "m": [[5, 6], [7, 8]], "c": [9, 10]}, "output": "raw:-"}},
    }
    equal(
        np.frombuffer(lab.run(job).stdout, "f4").reshape(-1, 4),
        np.array([[1, 0, 0, 0], [2, 3, 4, 0], [5, 7, 0, 0], [6, 8, 0, 0], [9, 0, 0, 0], [10, 0, 0, 0]]),
    )


def test_types_by_name(lab):
    source = shader("struct P { vec3 at; };" + block("v", 0, "P"), "v[0].at.x = 1;")
    job = {
        "source": source,
        "buffers": {"v": {"count": 2}, "w": {"type": "P", "count": 2}},
        "steps": [{"dispatch": 1}, {"copy": "v", "to": "w"}],
    }
    equal(lab.values(job)["w"], [{"at": [1, 0, 0]}, {"at": [0, 0, 0]}])
    job["buffers"]["w"] = {"type": "u8vec2", "bytes": 32}
    equal(lab.values(job)["w"][:3], [[0, 0], [128, 63], [0, 0]])
    job["buffers"]["w"] = {"type": "flaot32", "count": 8}
    lab.refuses(job, 'did you mean "float32"')


def test_blocks_that_share_a_binding(lab):
    source = shader(block("reals") + block("words", 0, "uint"), "words[1] = floatBitsToUint(reals[0]) + 1;")
    job = {"source": source, "dispatch": 1}
    equal(lab.values(job | {"buffers": {"words": {"data": [7, 0]}}}), {"words": [7, 8]})
    equal(lab.values(job | {"buffers": {"v": {"data": [1, 0]}}, "bind": {"reals": "v"}}), {"v": [1, 1.0000001]})
    lab.refuses(job | {"buffers": {"v": {"count": 2, "binding": 0}}}, ['"reals" (float[])', '"words" (uint[])'])
    lab.refuses(job | {"buffers": {"reals": {"count": 2}, "words": {"count": 2}}}, "share binding 0")


def test_a_later_block_extends_the_type(lab):
    steps = [
        {"source": shader("layout(binding = 0) buffer B { uint n; } b;", "b.n = 2;")},
        {"source": shader("layout(binding = 0) buffer B { uint n; float v[]; } b;", "b.v[1] = b.n;")},
    ]
    equal(lab.values({"steps": steps, "dispatch": 1, "buffers": {"b": {"count": 2}}}), {"b": {"n": 2, "v": [0, 2]}})


def test_arrays_sized_by_constants(lab):
    constant = "layout(constant_id = 3) const int N = 1;"
    job = {
        "source": shader(constant + "layout(binding = 0) buffer B { int v[N * 2 + 1]; };", "v[N * 2] = N;"),
        "spec_constants": {"N": 2},
        "buffers": {"v": {}},
        "dispatch": 1,
    }
    equal(lab.values(job), {"v": [0, 0, 0, 0, 2]})
    job["source"] = shader(constant + "layout(binding = 0) buffer B { int v[N]; int after; } v;", "v.after = N;")
    lab.refuses(job, '"v" would run into "after"')


def test_a_count_that_the_shader_itself_depends_on(lab):
    lab.save("v.npy", np.arange(5, dtype="i4"))
    by_define = {
        "source": shader("layout(binding = 0) buffer B { int v[N]; };", "v[0] = N;"),
        "defines": {"N": "${v.count}"},
        "dispatch": 1,
    }
    by_constant = {
        "source": shader(
            "layout(constant_id = 0) const int N = 1; layout(binding = 0) buffer B { int v[N]; };", "v[0] = N;"
        ),
        "spec_constants": {"N": "v.count"},
        "dispatch": 1,
    }
    for job in (by_define, by_constant):
        for keys in ({"file": "v.npy"}, {"data": [0, 1, 2, 3, 4]}, {"count": 5, "fill": "i"}):
            equal(lab.values(job | {"buffers": {"v": keys}}), {"v": [5, 1, 2, 3, 4]})
    lab.refuses(by_define | {"defines": {"N": "${v.count + 1}"}, "buffers": {"v": {}}}, "depends on")
