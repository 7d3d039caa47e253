"""Random accesses between random barriers, judged by comparing every pair of them."""
import itertools
import json
import random

from lab import NO_DRIVER, block, equal, shader

LANES, SUBGROUP, WORKGROUPS, CELLS = 12, 4, 2, 3
# Each with the scope across which it orders shared memory, and buffers: 1 is the subgroup and 2 the workgroup.
BARRIERS = {
    "barrier();": {"s": 2, "b": 0},
    "subgroupBarrier();": {"s": 1, "b": 1},
    "groupMemoryBarrier(); barrier();": {"s": 2, "b": 2},
}
ACCESSES = {"read": "sum += {};", "write": "{} = {};", "atomic": "atomicAdd({}, 1);"}


def random_program(generator):
    """Each access is a kind, a memory, a cell and the invocations that make it."""
    memory = generator.choice("sb")
    # A fence stays released until the next barrier of any kind, so the two kinds with one are not mixed on buffers.
    barriers = list(BARRIERS) if memory == "s" else generator.sample(list(BARRIERS), 1)
    everyone = range(LANES * (WORKGROUPS if generator.random() < 0.3 else 1))
    program = []
    for _ in range(generator.randint(2, 7)):
        kind = generator.choices(list(ACCESSES), (3, 2, 1))[0]
        invocations = generator.sample(everyone, 1 if kind == "write" else generator.randint(1, 4))
        program.append((kind, memory, generator.randrange(CELLS), invocations))
        program += [generator.choice(barriers)] * (generator.random() < 0.6)
    return program


def source_of(program):
    lines = ["if (gl_LocalInvocationIndex < 3) s[gl_LocalInvocationIndex] = 0; barrier(); uint sum = 0;"]
    for number, step in enumerate(program):
        if isinstance(step, tuple):
            kind, memory, cell, invocations = step
            chosen = sum(1 << invocation for invocation in invocations)
            step = f"if (({chosen}u >> i & 1) != 0) " + ACCESSES[kind].format(f"{memory}[{cell}]", 1000 * (number + 1))
        lines.append(step)
    declarations = block("b", 0, "uint", "coherent") + block("sums", 1, "uint") + f"shared uint s[{CELLS}];"
    return shader(declarations, "\n".join(lines) + "\nsums[i] = sum + uint(b.length());", LANES)


def has_race(program):
    accesses = [(at, step, one) for at, step in enumerate(program) if isinstance(step, tuple) for one in step[3]]
    for (first, a, p), (last, b, q) in itertools.combinations(accesses, 2):
        if p == q or a[2] != b[2] or a[0] == b[0] != "write" or (a[1] == "s" and p // LANES != q // LANES):
            continue
        distance = 3 if p // LANES != q // LANES else 2 if p // SUBGROUP != q // SUBGROUP else 1
        between = [BARRIERS[step][a[1]] for step in program[first:last] if isinstance(step, str)]
        if max(between, default=0) < distance:
            return True
    return False


def test_a_race_is_found_exactly_where_two_accesses_are_unordered(lab):
    generator = random.Random(13)
    programs = [random_program(generator) for _ in range(500)]
    buffers = {"b": {"count": CELLS}, "sums": {"count": LANES * WORKGROUPS}}
    jobs = [{"source": source_of(program), "buffers": buffers, "dispatch": WORKGROUPS} for program in programs]
    requests = "\n".join(json.dumps({"job": job}) for job in jobs).encode()
    arguments = "batch", "--sanitize", "--no-cache", f"--subgroup-size={SUBGROUP}"
    answers = lab.call(*arguments, stdin=requests, status=1, env=NO_DRIVER).stdout.splitlines()
    expected = [has_race(program) for program in programs]
    assert 100 < sum(expected) < 400
    for program, answer, races in zip(programs, map(json.loads, answers), expected, strict=True):
        equal((answer["exit"], "[race]" in answer["message"], program), (4 * races, races, program))
