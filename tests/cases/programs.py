"""Random jobs that combine steps, loops, formulas, files and layouts, against a model in NumPy."""
import random

import numpy as np
from lab import equal, shader

NAMES = "abc"
# The element, its scalars, and the block's layout.
LAYOUTS = [
    ("uint", 1, "std430"),
    ("uint", 1, "std140"),
    ("uvec3", 3, "std430"),
    ("uvec3", 3, "scalar"),
    ("uvec2", 2, "std430"),
]
# On both sides of a workgroup, a formula's lanes, a long JSON array and a block of values.
COUNTS = [1, 2, 63, 65, 127, 129, 255, 257, 767, 769, 1500]


class Program:
    def __init__(self, lab, seed):
        self.lab, self.rng, self.files = lab, random.Random(seed), 0
        self.element, self.width, self.layout = self.rng.choice(LAYOUTS)
        self.count = self.rng.choice(COUNTS)
        self.i = np.arange(self.count * self.width, dtype="u4")
        blocks = "".join(
            f"layout(binding = {k}, {self.layout}) buffer B{k} {{ {self.element} {name}[]; }};"
            for k, name in enumerate(("to", "from"))
        )
        constants = "layout(push_constant) uniform P { uint pushed; }; layout(constant_id = 0) const uint FIXED = 0;"
        self.source = shader(
            blocks + constants, "if (i < to.length()) to[i] = to[i] * 3 + from[i] + pushed + FIXED;", 64
        )

    def values(self, number):
        """Keys that give values which depend on `number`, and a function from its value to them."""
        kind = self.rng.choice(["fill", "data", "json", "npy", "txt"])
        if kind == "fill":
            return {"fill": f"i * 5 + {number}"}, lambda k: self.i * 5 + k
        values = np.random.default_rng(self.rng.randrange(1000)).integers(0, 2**32, self.i.size, "u4")
        self.files += 1
        path = f"{self.files}.{kind}"
        if kind in ("npy", "txt"):
            self.lab.save(path, values.astype("i8") if kind == "npy" else "\n".join(map(str, values)))
            return {"file": path}, lambda k: values
        listed = values[:-1].tolist() + [number]
        keys = {"data": listed} if kind == "data" else {"file": self.lab.save(path, listed)}
        return keys, lambda k: np.r_[values[:-1], k].astype("u4")

    def step(self, indices):
        """A step, and a function that does the same to the buffers, given the loops' indices."""
        x, y = self.rng.sample(NAMES, 2)
        number = " + ".join([*self.rng.sample(indices, self.rng.randint(0, len(indices))), "2"])
        kinds = ["pushed", "fixed", "copy", "swap", "write"] + ["repeat"] * 2 * (len(indices) < 2)
        kind = self.rng.choice(kinds + ["each"] * (self.layout != "std140"))
        if kind == "repeat":
            return self.loop(indices, number)
        keys, values = self.values(number) if kind == "write" else ({}, None)
        bound = {"bind": {"to": x, "from": y}}
        step, results = {
            "pushed": (bound | {"push_constants": [number]}, lambda a, b, k: (a * 3 + b + k, b)),
            "fixed": (bound | {"spec_constants": {"FIXED": number}}, lambda a, b, k: (a * 3 + b + k, b)),
            "each": (
                {"each": f"{x} ^= {y} + i + uint({number})"},
                lambda a, b, k: (a ^ (b + self.i // self.width + k), b),
            ),
            "copy": ({"copy": y, "to": x}, lambda a, b, k: (b, b)),
            "swap": ({"swap": [x, y]}, lambda a, b, k: (b, a)),
            "write": ({"write": x} | keys, lambda a, b, k: (values(k), b)),
        }[kind]

        def model(state, turn):
            state[x], state[y] = results(state[x], state[y], np.uint32(eval(number, dict(turn))))

        return step, model

    def loop(self, indices, number):
        index = f"k{len(indices)}"
        body = [self.step([*indices, index]) for _ in range(self.rng.randint(1, 3))]

        def model(state, turn):
            for value in range(eval(number, dict(turn))):
                for _, run in body:
                    run(state, turn | {index: value})

        return {"repeat": number, "index": index, "steps": [step for step, _ in body]}, model


def test_random_programs(lab):
    lab.needs("scalarBlockLayout")
    for seed in range(60):
        program = Program(lab, seed)
        sources = {name: program.values("7") for name in NAMES}
        state = {name: values(np.uint32(7)) for name, (_, values) in sources.items()}
        steps = [program.step([]) for _ in range(5)]
        for _, model in steps:
            model(state, {})
        # A loop of no turns gives every buffer its type.
        typing = {"repeat": 0, "steps": [{"bind": {"to": "a", "from": "b"}}, {"bind": {"to": "c", "from": "a"}}]}
        job = {"source": program.source, "dispatch": {"threads": "a.count"}, "push_constants": [0]}
        job["buffers"] = {name: keys | {"count": program.count} for name, (keys, _) in sources.items()}
        job["buffers"]["a"]["expect"] = {"file": lab.save("a.npy", state["a"])}
        job["steps"] = [typing] + [step for step, _ in steps]
        printed = lab.values(job, "-o", "b", "-o", "c=c.csv")
        equal((seed, np.ravel(printed["b"]).tolist()), (seed, state["b"].tolist()))
        written = [field for field in lab.path("c.csv").read_text().replace(",", " ").split() if field.isdigit()]
        equal((seed, list(map(int, written))), (seed, state["c"].tolist()))
