"""Random programs, each made together with a NumPy model that runs all of its lanes under a mask.

An expression is a text and a function of the variables. A statement is a text and a function of the variables and
the active lanes, which gives the lanes that go on. A variable is an array of lanes by scalars.
"""
import random
import subprocess
from collections import namedtuple

import numpy as np
from differential import seeds
from lab import NO_DRIVER, WIDE_TYPES, equal, release_only, shader

INTEGERS = {f"{sign}int{bits}_t": np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)}
# A float holds a whole number of at most 32, so that every device computes with it exactly.
FLOATS = {f"float{bits}_t": np.dtype("int64") for bits in (16, 32, 64)}
SCALARS = INTEGERS | FLOATS
UINT = "uint32_t"
COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, "==": np.equal, "!=": np.not_equal}
OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "^": np.bitwise_xor, "&": np.bitwise_and}
# `parts` are types; a struct has a name for each, and any other type repeats the one.
Type = namedtuple("Type", "name size parts members", defaults=(1, (), ()))
Variable = namedtuple("Variable", "text type is_writable", defaults=(True,))
Function = namedtuple("Function", "name result parameters run")
Code = namedtuple("Code", "text run")


def leaves(kind, text):
    if not kind.parts:
        yield text, kind.name
    for index, part in enumerate(kind.parts):
        yield from leaves(part, f"{text}.{kind.members[index]}" if kind.members else f"{text}[{index}]")


def is_within(wanted, kind):
    return wanted(kind) or any(is_within(wanted, part) for part in set(kind.parts))


def sequence(statements):
    def run(state, lanes):
        for statement in statements:
            lanes = statement.run(state, lanes) if lanes.any() else lanes
        return lanes

    return Code("".join(statement.text + "\n" for statement in statements), run)


class Generator:
    def __init__(self, seed, subgroup_size=0, size=3, forgets=False):
        self.seed, self.random, self.subgroup_size, self.count = seed, random.Random(seed), subgroup_size, 0
        self.forgets = forgets
        self.local_size = self.random.choice([1, 7, 32, 50, 64, 100, 130])
        self.index = np.arange(2 * self.local_size)
        self.declarations, self.functions, self.scope = [], [], []
        self.scalars = self.random.sample(sorted(SCALARS), 3) + [UINT]
        self.types = [Type(name) for name in self.scalars]
        for _ in range(4):
            self.types.append(self.new_type())
        self.globals = self.new_globals()
        for _ in range(size):
            self.functions.append(self.new_function(size - 1))
        self.scope, self.result = list(self.globals), None
        self.body = sequence([*map(self.fill, self.globals[2:]), self.block(size, set(), 2 * size, True)])

    def name(self, letter):
        self.count += 1
        return f"{letter}{self.count}"

    def chance(self, share):
        return self.random.random() < share

    def new_type(self):
        scalar, length = self.random.choice(self.scalars), self.random.randint(2, 4)
        prefix = scalar[0] + scalar.strip("uintfloa_")
        vector = Type(f"{prefix}vec{length}", length, (Type(scalar),) * length)
        choice = self.random.choice(["vector", "matrix", "array", "array", "struct", "struct"])
        small = [kind for kind in self.types if kind.size <= 8]
        if choice == "array":
            element = self.random.choice(small)
            length = 66 if not element.parts and self.chance(0.1) else length
            name, bracket, rest = element.name.partition("[")
            return Type(f"{name}[{length}]{bracket}{rest}", length * element.size, (element,) * length)
        if choice == "struct":
            parts, name = tuple(self.random.choices(small, k=length)), self.name("S")
            members = tuple("abcd"[:length])
            self.declarations.append(
                f"struct {name} {{ {''.join(f'{p.name} {m}; ' for p, m in zip(parts, members))}}};"
            )
            return Type(name, sum(part.size for part in parts), parts, members)
        is_matrix = choice == "matrix" and scalar in FLOATS
        return Type(f"{prefix}mat2x{length}", 2 * length, (vector,) * 2) if is_matrix else vector

    def new_globals(self):
        private, shared, stored = self.random.choices([kind for kind in self.types if kind.size < 20], k=3)
        layout = self.random.choice(["std140", "std430", "scalar"]) + self.random.choice(["", ", row_major"])
        self.declarations += [
            f"{private.name} own; shared {shared.name} near[{self.local_size}];",
            f"layout(binding = 0, {layout}) buffer Far {{ {stored.name} far[{len(self.index)}]; }};",
            "layout(binding = 1) buffer Sums { uint sums[]; };",
        ]
        return [
            Variable("gl_GlobalInvocationID.x", Type(UINT), False),
            Variable("sums[gl_GlobalInvocationID.x]", Type(UINT), False),
            Variable("own", private),
            Variable("near[gl_LocalInvocationIndex]", shared),
            Variable("far[gl_GlobalInvocationID.x]", stored),
        ]

    # ---- Expressions. Whatever its type, each gives lanes by scalars of 64 bits, extended by their own sign.

    def below(self, end, depth):
        value = self.scalar(UINT, depth)
        return Code(f"({value.text} % {end}u)", lambda state: value.run(state)[:, 0] % end)

    def place(self, wanted, depth, writes=False, avoided=()):
        """Gives the type, the text, the variable and a function for the columns; or None."""
        options = [each for each in self.scope if each.is_writable >= writes and each not in avoided]
        options = [each for each in options if is_within(wanted, each.type)]
        if not options:
            return None
        root = self.random.choice(options)
        kind, text, steps, first = root.type, root.text, [], 0
        while not wanted(kind) or any(is_within(wanted, part) for part in kind.parts) and self.chance(0.6):
            at = self.random.choice([at for at, part in enumerate(kind.parts) if is_within(wanted, part)])
            if kind.members or depth <= 0 or self.chance(0.6):
                text += f".{kind.members[at]}" if kind.members else f"[{at}]"
                first += sum(part.size for part in kind.parts[:at])
            else:
                steps.append((self.below(len(kind.parts), depth - 1), kind.parts[0].size))
                text += f"[{steps[-1][0].text}]"
            kind = kind.parts[at]

        def columns(state):
            start = sum((step.run(state) * size for step, size in steps), 0 * self.index + first)
            return self.index[:, None], start[:, None] + np.arange(kind.size)

        return kind, text, root, columns

    def read(self, wanted, depth):
        place = self.place(wanted, depth)
        return place and (place[0], Code(place[1], lambda state: state[place[2].text][place[3](state)]))

    def literal(self, name):
        bits = 8 * SCALARS[name].itemsize
        edges = [0, 1, 2, 3, 7, -1, 2 ** (bits - 1), 2 ** (bits - 1) - 1, self.random.getrandbits(bits)]
        value = self.random.randint(-9, 9) if name in FLOATS else self.random.choice(edges) % 2**bits
        values = np.full((len(self.index), 1), value % 2**64, "u8").astype(SCALARS[name]).astype("i8")
        return Code(f"{name}({value}{'' if name in FLOATS else 'ul'})", lambda state: values)

    def converted(self, name, source, value):
        if source == name:
            return value
        text = f"int({value.text})" if source in FLOATS else value.text
        if name in FLOATS:
            return Code(f"{name}(int({text}) & 15)", lambda state: value.run(state) & 15)
        return Code(f"{name}({text})", lambda state: value.run(state).astype(SCALARS[name]).astype("i8"))

    def scalar(self, name, depth):
        if depth <= 0 or self.chance(0.25):
            if self.chance(0.2):
                return self.literal(name)
            kind, value = self.read(lambda kind: not kind.parts, depth)
            return self.converted(name, kind.name, value)
        a, b, kind = self.scalar(name, depth - 1), self.scalar(name, depth - 1), SCALARS[name]
        if self.chance(0.15):
            test = self.condition(depth - 1)
            text = self.random.choice([f"({test.text} ? {a.text} : {b.text})", f"mix({b.text}, {a.text}, {test.text})"])
            return Code(text, lambda state: np.where(test.run(state)[:, None], a.run(state), b.run(state)))
        options = [(f"min({a.text}, {b.text})", np.minimum), (f"max({a.text}, {b.text})", np.maximum)]
        if name in FLOATS:
            options += [
                (
                    f"clamp({a.text} {sign} {b.text}, {name}(-32), {name}(32))",
                    lambda x, y, sign=sign: np.clip(OPERATORS[sign](x, y), -32, 32),
                )
                for sign in "+-*"
            ]
        else:
            options += [(f"({a.text} {sign} {b.text})", operator) for sign, operator in OPERATORS.items()]
            amount, divisor = f"({b.text} & {name}({8 * kind.itemsize - 1}))", f"({b.text} & {name}(62) | {name}(1))"
            options += [
                (f"({a.text} << {amount})", lambda x, y: x << (y & 8 * kind.itemsize - 1)),
                (f"({a.text} >> {amount})", lambda x, y: x >> (y & 8 * kind.itemsize - 1)),
                (f"({a.text} / {divisor})", lambda x, y: (x - np.fmod(x, y & 62 | 1)) // (y & 62 | 1)),
            ]
        text, operator = self.random.choice(options)
        return Code(text, lambda state: operator(a.run(state).astype(kind), b.run(state).astype(kind)).astype("i8"))

    def condition(self, depth):
        if depth > 0 and self.chance(0.3):
            a, b, sign = self.condition(depth - 1), self.condition(depth - 1), self.random.choice(["&&", "||", "^^"])
            operator = {"&&": np.logical_and, "||": np.logical_or, "^^": np.logical_xor}[sign]
            return Code(f"({a.text} {sign} !{b.text})", lambda state: operator(a.run(state), ~b.run(state)))
        if self.chance(0.5):
            value = self.below(3, depth)
            return Code(f"({value.text} == 1u)", lambda state: value.run(state) == 1)
        name, sign = self.random.choice(self.scalars), self.random.choice(sorted(COMPARISONS))
        a, b, kind = self.scalar(name, depth), self.scalar(name, depth), SCALARS[name]
        return Code(
            f"({a.text} {sign} {b.text})",
            lambda state: COMPARISONS[sign](a.run(state).astype(kind), b.run(state).astype(kind))[:, 0],
        )

    def value(self, kind, depth):
        if not kind.parts:
            return self.scalar(kind.name, depth)
        found = self.chance(0.5) and self.read(kind.__eq__, depth)
        return found[1] if found else self.composed(kind, lambda part: self.value(part, min(depth, 1) - 1))

    def composed(self, kind, make):
        parts = [make(part) for part in kind.parts]
        text = f"{kind.name}({', '.join(part.text for part in parts)})"
        return Code(text, lambda state: np.hstack([part.run(state) for part in parts]))

    def constant(self, kind):
        return self.composed(kind, self.constant) if kind.parts else self.literal(kind.name)

    # ---- Statements

    def store(self, variable, value, text):
        def run(state, lanes):
            made = value.run(state)
            state[variable.text] = np.where(lanes[:, None], made, state.get(variable.text, made))
            return lanes

        return Code(text, run)

    def fill(self, variable):
        scope, self.scope = self.scope, self.globals[:2]
        value, self.scope = self.value(variable.type, 2), scope
        return self.store(variable, value, f"{variable.text} = {value.text};")

    def declaration(self, depth=0, inside=()):
        kind, is_table = self.random.choice(self.types), self.chance(0.2)
        value = self.constant(kind) if is_table else self.value(kind, 2)
        variable = Variable(self.name("v"), kind, not is_table)
        if self.forgets and self.chance(0.15):
            return self.declaration_for_some(variable, value)
        self.scope.append(variable)
        return self.store(variable, value, f"{kind.name} {variable.text}; {variable.text} = {value.text};")

    def declaration_for_some(self, variable, value):
        """The model gives the other lanes junk. Only one variable of a program is like this."""
        test, self.forgets = self.condition(1), False
        self.scope.append(variable)
        some = Code("", lambda state: np.where(test.run(state)[:, None], value.run(state), state["junk"]))
        text = f"{variable.type.name} {variable.text}; if ({test.text}) {variable.text} = {value.text};"
        return self.store(variable, some, text)

    def assignment(self, depth, inside):
        kind, text, root, columns = self.place(lambda kind: True, 2, True)
        value = self.value(kind, 2)

        def run(state, lanes):
            at = columns(state)
            state[root.text][at] = np.where(lanes[:, None], value.run(state), state[root.text][at])
            return lanes

        return Code(f"{text} = {value.text};", run)

    def add_to_sum(self, value):
        total = self.globals[1]
        mixed = Code("", lambda state: (state[total.text] * 31 + value.run(state) + 1) % 2**32)
        return self.store(total, mixed, f"{total.text} = {total.text} * 31u + {value.text} + 1u;")

    def observation(self, depth=0, inside=()):
        return self.add_to_sum(self.scalar(UINT, 2))

    def observe_whole(self, variable):
        parts, weights = [], 2 * np.arange(variable.type.size) + 1
        for weight, (text, name) in zip(weights, leaves(variable.type, variable.text)):
            parts.append(f"{weight}u * {self.converted(UINT, name, Code(text, None)).text}")
        return self.add_to_sum(Code(" + ".join(parts), lambda state: state[variable.text] @ weights[:, None]))

    def subgroup_operation(self, depth, inside):
        """Its result shows which lanes run it together."""
        value = self.scalar(UINT, 1)
        group = self.index // self.local_size * 1000 + self.index % self.local_size // self.subgroup_size
        together = group[:, None] == group
        add = self.add_to_sum(Code(f"subgroupAdd({value.text} + 1u)", lambda state: state["total"]))

        def run(state, lanes):
            state["total"] = (together & lanes) @ (value.run(state) + 1)
            return add.run(state, lanes)

        return Code(add.text, run)

    def jump(self, inside):
        word = self.random.choice(sorted(inside) * 2 + ["return"])
        value = self.value(self.result, 1) if word == "return" and self.result else None

        def run(state, lanes):
            if value:
                self.store(Variable("result", None), value, "").run(state, lanes)
            state[word] = state[word] | lanes
            return lanes & False

        return Code(f"{word} {value.text if value else ''};", run)

    def block(self, depth, inside, length=2, observes=False, jumps=0):
        kinds = [self.declaration, self.assignment, self.assignment, self.observation]
        kinds += [self.call] * bool(self.functions) + [self.subgroup_operation] * 2 * bool(self.subgroup_size)
        kinds += [self.branch, self.branch, self.loop, self.loop, self.switch] * (depth > 0)
        outer = len(self.scope)
        statements = [self.declaration() for _ in range(2 * observes)]
        statements += [self.random.choice(kinds)(depth - 1, inside) for _ in range(self.random.randint(1, length))]
        statements += [self.observe_whole(each) for each in self.scope[2:] if observes and each.type.size < 20]
        statements += [self.jump(inside)] if self.chance(jumps) else []
        del self.scope[outer:]
        return sequence(statements)

    def branch(self, depth, inside):
        test, then = self.condition(1), self.block(depth, inside, jumps=0.5)
        other = self.block(depth, inside, jumps=0.1) if self.chance(0.5) else sequence([])

        def run(state, lanes):
            holds = test.run(state)
            return then.run(state, lanes & holds) | other.run(state, lanes & ~holds)

        return Code(f"if ({test.text}) {{\n{then.text}}}" + f" else {{\n{other.text}}}" * bool(other.text), run)

    def loop(self, depth, inside):
        counter, form = Variable(self.name("k"), Type(UINT), False), self.random.choice(["for", "do", "while"])
        self.scope.append(counter)
        end, k = self.below(4, 1), counter.text
        body = self.block(depth, {"break", "continue"}, 3, jumps=0.1)
        self.scope.pop()

        def run(state, lanes):
            outer, done = (state["break"], state["continue"]), lanes & False
            state[k] = 0 * self.index[:, None]
            while lanes.any():
                goes_on = lanes if form == "do" and not state[k][0] else lanes & (state[k][:, 0] <= end.run(state))
                state[k] = state[k] + (form != "for")
                state["break"] = state["continue"] = lanes & False
                done |= lanes & ~goes_on
                lanes = body.run(state, goes_on) | state["continue"]
                done |= state["break"]
                state[k] = state[k] + (form == "for")
            state["break"], state["continue"] = outer
            return done

        texts = {
            "for": f"for (uint {k} = 0; {k} <= {end.text}; {k}++) {{\n{body.text}}}",
            "do": f"uint {k} = 0; do {{ {k}++;\n{body.text}}} while ({k} <= {end.text});",
            "while": f"uint {k} = 0; while (true) {{ if ({k} > {end.text}) break; {k}++;\n{body.text}}}",
        }
        return Code(texts[form], run)

    def switch(self, depth, inside):
        """Which lanes meet after falling through is not defined, so a program that can tell does not do it."""
        selector, labels = self.below(5, 1), self.random.sample([0, 1, 2, 3, None], self.random.randint(1, 4))
        if self.subgroup_size:
            labels = [label for label in labels if label is not None] or [0]
        bodies = [self.block(depth, inside | {"break"}, jumps=0.2) for _ in labels]
        falls = [not self.subgroup_size and self.chance(0.4) for _ in labels]

        def run(state, lanes):
            chosen, outer, falling = selector.run(state), state["break"], lanes & False
            is_named = np.isin(chosen, [label for label in labels if label is not None])
            state["break"] = lanes & ~is_named & (None not in labels)
            for label, body, does_fall in zip(labels, bodies, falls):
                falling = body.run(state, falling | lanes & (~is_named if label is None else chosen == label))
                state["break"], falling = state["break"] | falling & (not does_fall), falling & does_fall
            lanes, state["break"] = state["break"] | falling, outer
            return lanes

        cases = [
            f"{'default' if label is None else f'case {label}u'}: {{\n{body.text}}} {'' if does_fall else 'break;'}\n"
            for label, body, does_fall in zip(labels, bodies, falls)
        ]
        return Code(f"switch ({selector.text}) {{\n{''.join(cases)}}}", run)

    def new_function(self, depth):
        name, self.result = self.name("f"), self.random.choice([None, *self.types])
        modes = self.random.choices(["in", "const in", "inout", "out"], k=self.random.randint(0, 3))
        parameters = [(m, Variable(self.name("p"), self.random.choice(self.types), m != "const in")) for m in modes]
        self.scope = self.globals + [variable for _, variable in parameters]
        first = [self.fill(variable) for mode, variable in parameters if mode == "out"]
        body = sequence([*first, self.block(depth, set(), 3, jumps=bool(self.result))])
        heading = ", ".join(f"{mode} {variable.type.name} {variable.text}" for mode, variable in parameters)
        self.declarations.append(f"{self.result.name if self.result else 'void'} {name}({heading}) {{\n{body.text}}}")
        return Function(name, self.result, parameters, body.run)

    def call(self, depth, inside):
        """Each argument is a new variable, so that none is another's alias."""
        function = self.random.choice(self.functions)
        arguments = [Variable(self.name("a"), variable.type) for _, variable in function.parameters]
        values = [self.value(argument.type, 1) for argument in arguments]
        result = Variable(self.name("r"), function.result)
        self.scope += arguments + [result] * bool(function.result)

        def run(state, lanes):
            for argument, value, (_, parameter) in zip(arguments, values, function.parameters):
                state[argument.text], state[parameter.text] = value.run(state).copy(), value.run(state).copy()
            outer = {word: state.pop(word) for word in ("return", "result") if word in state}
            state["return"] = lanes & False
            function.run(state, lanes)
            state[result.text] = state.pop("result", None)
            state |= outer
            for argument, (mode, parameter) in zip(arguments, function.parameters):
                state[argument.text] = state[parameter.text].copy() if "out" in mode else state[argument.text]
            return lanes

        text = "".join(f"{each.type.name} {each.text} = {value.text}; " for each, value in zip(arguments, values))
        text += f"{function.result.name} {result.text} = " if function.result else ""
        return Code(f"{text}{function.name}({', '.join(argument.text for argument in arguments)});", run)

    # ---- The whole

    def source(self):
        head = "#extension GL_KHR_shader_subgroup_arithmetic : enable\n"
        return shader(head + "\n".join(self.declarations), self.body.text, self.local_size)

    @np.errstate(all="ignore")
    def sums(self, junk=0):
        state = {word: self.index < 0 for word in ("break", "continue", "return")} | {"junk": junk}
        state |= {self.globals[0].text: self.index[:, None], self.globals[1].text: 0 * self.index[:, None]}
        self.body.run(state, self.index >= 0)
        return state[self.globals[1].text][:, 0].tolist()


def optimise(lab):
    """False if the optimiser crashes or makes invalid code, as Debian 12's does now and then."""
    commands = "glslc -O --target-env=vulkan1.2 s.comp -o s.spv", "spirv-val --scalar-block-layout s.spv"
    return not any(subprocess.run(each.split(), cwd=lab.folder, capture_output=True).returncode for each in commands)


def job_of(program, name):
    buffers = {"far": {"binding": 0}, "sums": {"binding": 1, "count": len(program.index), "output": "-"}}
    return {"shader": name, "buffers": buffers, "dispatch": 2}


def check(lab, program, name, *arguments, **options):
    got = lab.values(job_of(program, name), *arguments, **options)["sums"]
    equal((program.seed, name, got), (program.seed, name, program.sums()))


def test_the_simulator_follows_control_flow(lab):
    optimised = []
    for program in map(Generator, seeds(30)):
        check(lab, program, lab.save("s.comp", program.source()), "--sanitize", env=NO_DRIVER)
        optimised.append(optimise(lab))
        if optimised[-1]:
            check(lab, program, "s.spv", "--sanitize", env=NO_DRIVER)
    assert np.mean(optimised) > 0.5


def test_subgroups_reconverge(lab):
    for seed in seeds(30):
        program = Generator(seed, 4 << seed % 6)
        name = lab.save("s.comp", program.source())
        check(lab, program, name, "--sanitize", "--subgroup-size", str(program.subgroup_size), env=NO_DRIVER)


def test_a_result_that_depends_on_junk_is_a_finding(lab):
    programs = (Generator(seed, size=2, forgets=True) for seed in seeds(150))
    programs = [program for program in programs if program.sums(0) != program.sums(5)]
    assert programs
    for program in programs:
        done = lab.run(
            job_of(program, lab.save("s.comp", program.source())), "--sanitize", status=(0, 4), env=NO_DRIVER
        )
        assert "[uninitialized]" in done.message, f"seed {program.seed}"


@release_only
def test_the_device_agrees(lab):
    lab.needs(*WIDE_TYPES)
    for seed in seeds(10):
        program = Generator(seed, size=2)
        check(lab, program, lab.save("s.comp", program.source()))
