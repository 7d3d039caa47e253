"""Seeded jobs that combine steps, loops, streams, formats, layouts and sizes, against a model in NumPy.

Every value is a whole number below 251, so each type and format holds it exactly. COMBINATIONS=N tries N times
as many seeds.
"""
import io
import json
import os
import random
import re
from collections import namedtuple

import numpy as np
from lab import equal, release_only, shader
from numpy.lib import recfunctions

# Each scalar is its path in an element, its NumPy type and its offset, by the rules of GLSL's layouts.
Layout = namedtuple("Layout", "packing element stride scalars nested")
LAYOUTS = [
    Layout("std430", "uint", 4, [("", "u4", 0)], lambda v: v[0]),
    Layout("std430", "float", 4, [("", "f4", 0)], lambda v: v[0]),
    Layout("std140", "int", 16, [("", "i4", 0)], lambda v: v[0]),
    Layout("std430", "vec2", 8, [(".x", "f4", 0), (".y", "f4", 4)], list),
    Layout("std430", "uvec3", 16, [(f"[{k}]", "u4", 4 * k) for k in range(3)], list),
    Layout(
        "std430, row_major",
        "mat2",
        16,
        [(f"[{column}][{row}]", "f4", 8 * row + 4 * column) for column in range(2) for row in range(2)],
        lambda v: [v[:2], v[2:]],
    ),
    Layout(
        "std430",
        "S",
        16,
        [(".id", "u4", 0), (".at.x", "f4", 8), (".at.y", "f4", 12)],
        lambda v: {"id": v[0], "at": v[1:]},
    ),
]
STRUCT = np.dtype([("id", "u4"), ("at", "f4", 2)])
FORMATS = ("raw", "npy", "json", "text", "csv", "tsv")
NAMES = ("a", "b", "c")
TIMES = int(os.environ.get("COMBINATIONS", 1))

# Counts of elements or scalars at which the code changes its way: a formula's lanes, the fast path of JSON, a
# piece of printed text, and the workgroups of one dispatch.
SMALL_COUNTS, LARGE_COUNTS = (2, 128, 256), (32768, 65535)
# Bytes: a record that is read in place, a sink's buffer, a mapped file and the first staging buffer, a piece of
# a parallel copy; and the whole staging buffer, which is also all that a stream keeps in its slots.
LARGE_BYTES, HUGE_BYTES = (32 << 10, 64 << 10, 256 << 10, 2 << 20), (16 << 20,)


def raw_type(layout):
    _, types, offsets = zip(*layout.scalars)
    names = [f"s{k}" for k in range(len(types))]
    return np.dtype({"names": names, "formats": types, "offsets": offsets, "itemsize": layout.stride})


def encode(layout, kind, values):
    """`values` has a row for each element, and a column for each of its scalars."""
    if kind == "raw":
        elements = np.zeros(len(values), raw_type(layout))
        for name, column in zip(elements.dtype.names, values.T):
            elements[name] = column
        return elements.tobytes()
    if kind == "npy":
        file = io.BytesIO()
        np.save(file, recfunctions.unstructured_to_structured(values, STRUCT) if layout.element == "S" else values)
        return file.getvalue()
    if kind == "json":
        return json.dumps([layout.nested(row) for row in values.tolist()]).encode() + b"\n"
    separator = {"text": " ", "csv": ",", "tsv": "\t"}[kind]
    return "".join(separator.join(map(str, row)) + "\n" for row in values.tolist()).encode()


def decode(layout, kind, content):
    if kind in ("raw", "npy"):
        array = np.frombuffer(content, raw_type(layout)) if kind == "raw" else np.load(io.BytesIO(content))
        scalars = recfunctions.structured_to_unstructured(array) if array.dtype.names else array
    else:
        assert kind != "json" or json.loads(content)
        rows = content if kind == "json" else re.sub(rb"\A[a-z].*\n", b"", content)
        scalars = np.array(re.findall(rb"[-\d][\d.e+]*", rows), float)
    return scalars.reshape(-1, len(layout.scalars))


def source_of(layout, width):
    glsl = {"u4": "uint", "i4": "int", "f4": "float"}
    blocks = "".join(
        f"layout(binding = {binding}, {layout.packing}) {access} buffer Of_{name} {{ {layout.element} {name}[]; }};\n"
        for binding, (name, access) in enumerate((("from", "readonly"), ("to", "")))
    )
    declarations = (
        f"struct S {{ uint id; vec2 at; }};\n{blocks}layout(binding = 2) uniform U {{ uint n; }} u;"
        "layout(binding = 3) buffer T { uint size, sum; } total;"
        "layout(push_constant) uniform P { uint k; }; layout(constant_id = 0) const uint M = 1;"
    )
    mixed = "".join(
        f"to[i]{path} = {glsl[kind]}((uint(from[j]{path}) * M + uint(to[i]{path}) + k) % 251u);"
        for path, kind, _ in layout.scalars
    )
    tally = "if (i == 0) total.sum += total.size + to.length();"
    return shader(declarations, f"if (i >= u.n) return; uint j = (i * 7u + k) % u.n; {mixed} {tally}", width)


class Trial:
    """One job. Each step is made as its JSON and a function that does the same to `state`."""

    def __init__(self, lab, seed, size, streams):
        self.lab, self.streams, self.random = lab, streams, random.Random(seed)
        self.generator, pick = np.random.default_rng(seed), self.random.choice
        self.layout = LAYOUTS[seed % len(LAYOUTS)]
        self.scalars, self.size = len(self.layout.scalars), size
        if size == "small":
            count = max(2, pick(SMALL_COUNTS) // pick((1, self.scalars)))
        else:
            counts = [n // pick((1, self.scalars)) for n in LARGE_COUNTS] * (size == "large")
            count = pick(counts + [n // self.layout.stride for n in (LARGE_BYTES if counts else HUGE_BYTES)])
        self.count = count + pick((-1, 0, 1))
        self.formats = FORMATS if self.count <= 1 << 16 else FORMATS[:2]
        self.files, self.goldens, self.state, self.sum = 0, [], {}, 0

    def values(self, count=None):
        return self.generator.integers(0, 251, (count or self.count, self.scalars))

    def file(self):
        self.files += 1
        return self.random.choice(self.formats), f"file{self.files}"

    def source(self, index):
        """Keys, and what they give for a number of elements and the loops' indices."""
        how = self.random.choice(("fill", "data", "file")[: 1 if self.streams else 3])
        if how == "fill":
            first = self.random.randrange(251)
            return {"fill": f"(i * 3 + {first} + {index} + a.count) % 251"}, lambda count, turns: (
                (np.arange(count * self.scalars) * 3 + first + turns.get(index, 0) + count) % 251
            ).reshape(count, -1)
        values, (kind, name) = self.values(), self.file()
        if how == "data" and "json" in self.formats:
            return {"data": json.loads(encode(self.layout, "json", values))}, lambda *_: values
        return {"file": f"{kind}:{self.lab.save(name, encode(self.layout, kind, values))}"}, lambda *_: values

    def dispatch(self, index, _):
        source, target = self.random.sample(NAMES, 2)
        offset, varies = self.random.randrange(9), self.random.random() < 0.3
        step = {"bind": {"from": source, "to": target}, "push_constants": {"k": f"{index} + {offset}"}}
        step["spec_constants"] = {"M": f"{index} % 2 + 1" if varies else 2}

        def run(turns):
            k, count = turns.get(index, 0), len(self.state[target])
            gathered = self.state[source][(np.arange(count) * 7 + k + offset) % count]
            self.state[target] = (gathered * (k % 2 + 1 if varies else 2) + self.state[target] + k + offset) % 251
            self.sum += 2 * count

        return step, run

    def copy(self, *_):
        source, target = self.random.sample(NAMES, 2)
        return {"copy": source, "to": target}, lambda _: self.state.update({target: self.state[source]})

    def swap(self, *_):
        one, other = self.random.sample(NAMES, 2)
        return {"swap": [one, other]}, lambda _: self.state.update({one: self.state[other], other: self.state[one]})

    def write(self, index, _):
        target, (keys, values) = self.random.choice(NAMES), self.source(index)
        return {"write": target} | keys, lambda turns: self.state.update(
            {target: values(len(self.state[target]), turns)}
        )

    def expect(self, _, indices):
        target, (kind, name) = self.random.choice(NAMES), self.file()
        if self.streams or len(indices) > 1:
            return {"expect": target, "max": 250}, lambda _: None

        def run(turns):
            path = "_".join([name, *(str(turns[index]) for index in indices)])
            self.goldens.append((self.lab.save(path, encode(self.layout, kind, self.state[target])), kind))

        return {"expect": target, "file": "_".join([f"{kind}:{name}", *(f"${{{k}}}" for k in indices)])}, run

    def repeat(self, _, indices):
        # A plan times up to 64 steps one by one.
        is_long = self.size == "small" and not indices and not self.streams
        index, count = f"k{len(indices)}", self.random.choice((0, 1, 2, 3) + (63, 66) * is_long)
        steps, run_body = self.steps([*indices, index])

        def run(turns):
            for turn in range(count):
                run_body(turns | {index: turn})

        return {"repeat": count, "index": index, "steps": steps}, run

    def steps(self, indices):
        kinds = (
            [self.dispatch] * 2 + [self.copy, self.swap, self.write, self.expect] + [self.repeat] * (2 - len(indices))
        )
        chosen = self.random.choices(kinds, k=self.random.randint(1, 2 if self.size == "huge" else 4))
        made = [kind(indices[-1] if indices else "0", indices) for kind in chosen + [self.dispatch] * (not indices)]
        return [step for step, _ in made], lambda turns: [run(turns) for _, run in made]

    def job(self):
        width = self.random.choice((1, 32) if self.count < 1 << 17 else (64,))
        self.outputs = {name: self.file() for name in NAMES}
        buffers = {name: {"count": "a.count", "output": ":".join(self.outputs[name])} for name in NAMES}
        self.first = {}
        for name in NAMES[self.streams :]:
            keys, self.first[name] = self.source("0")
            buffers[name] |= keys
        buffers["a"]["count"] = self.count
        buffers["u"] = {"data": {"n": "a.count"}}
        buffers["total"] = {"data": {"size": "b.count"}, "output": "-", "expect": {"min": 0}}
        groups = {"threads": "a.count"}
        if self.count // width < 65535 and self.random.random() < 0.3:
            buffers["groups"], groups = {"data": [f"ceil_div(a.count, {width})", 1, 1]}, {"indirect": "groups"}
        steps, self.run = self.steps([])
        # Binding all three gives each the shader's type, whatever the other steps do.
        unrun = [{"bind": {"from": "a", "to": name}, "push_constants": {"k": 0}} for name in "bc"]
        steps.append({"repeat": 0, "steps": unrun})
        return {"source": source_of(self.layout, width), "buffers": buffers, "dispatch": groups, "steps": steps}

    def model(self, records):
        """What each output holds in the end. A stream's buffers keep their contents, but for the record's."""
        self.state = {name: values(len(records[0]), {}) for name, values in self.first.items()}
        results = []
        for record in records:
            self.state = {name: values[: len(record)] for name, values in self.state.items()}
            # What the steps have left as the whole record's length made it follows the short one's.
            for name, values in self.first.items():
                if np.array_equal(self.state[name], values(len(records[0]), {})[: len(record)]):
                    self.state[name] = values(len(record), {})
            self.state |= {"a": record} if self.streams else {}
            self.run({})
            results.append(self.state.copy())
        return {name: np.concatenate([result[name] for result in results]) for name in NAMES}


def check(lab, seed, size, streams, *flags, env=None):
    trial = Trial(lab, seed, size, streams)
    job, records, stdin = trial.job(), [trial.values()], b""
    if streams:
        # A stream has at most 64 slots.
        whole = trial.random.choice((0, 1, 2, 63, 66) if size == "small" else (1, 2))
        values = trial.values(whole * trial.count + trial.random.choice((not whole, 1, trial.count - 1 or 1)))
        records = [values[first : first + trial.count] for first in range(0, len(values), trial.count)]
        kind = trial.random.choice(trial.formats)
        stdin, flags = encode(trial.layout, kind, values), (*flags, "--stream=end", "-i", f"a={kind}:-")
    expected = trial.model(records)
    try:
        printed = lab.values(job, *flags, stdin=stdin, env=env)
        equal(printed, {"total": {"size": len(records[-1]), "sum": trial.sum % 2**32}})
        for name, (kind, path) in trial.outputs.items():
            equal(decode(trial.layout, kind, lab.path(path).read_bytes()), expected[name])
        if trial.goldens:
            path, kind = trial.random.choice(trial.goldens)
            wrong = decode(trial.layout, kind, lab.path(path).read_bytes()).astype(int)
            wrong[trial.random.choice((0, -1)), -1] += 1
            lab.save(path, encode(trial.layout, kind, wrong))
            lab.run(job, *flags, env=env, status=1, says="1 of ")
    except AssertionError as error:
        raise AssertionError(f"seed {seed}, {trial.count} of {trial.layout.element}: {error}") from None


def check_seeds(lab, count, size, streams):
    for seed in range(count * TIMES):
        check(lab, seed, size, streams, env=lab.setup.staging if seed % 2 else None)


def test_small_jobs(lab):
    check_seeds(lab, 21, "small", False)


def test_small_streams(lab):
    check_seeds(lab, 21, "small", True)


def test_jobs_and_streams_on_the_simulator(lab):
    for seed in range(100, 100 + 14 * TIMES):
        check(lab, seed, "small" if seed % 5 or lab.setup.sanitized else "large", seed % 2 == 1, "--sanitize")


@release_only
def test_large_jobs(lab):
    check_seeds(lab, 14, "large", False)


@release_only
def test_large_streams(lab):
    check_seeds(lab, 14, "large", True)


@release_only
def test_huge_jobs_and_streams(lab):
    for streams in (False, True):
        check_seeds(lab, 2, "huge", streams)
