"""Every subgroup operation at every size, with some lanes inactive and the last subgroup cut short."""
import re

import numpy as np
from differential import seeds
from lab import NO_DRIVER, WIDE_TYPES, Unavailable, block, equal, release_only, shader

KINDS = {
    "int8_t": "i1",
    "uint8_t": "u1",
    "int16_t": "i2",
    "uint16_t": "u2",
    "int": "i4",
    "uint": "u4",
    "int64_t": "i8",
    "uint64_t": "u8",
    "float16_t": "f2",
    "float": "f4",
    "double": "f8",
    "bool": "?",
}
FAMILIES = ["vote", "ballot", "shuffle", "shuffle_relative", "arithmetic", "clustered", "quad"]
HEAD = "".join(f"#extension GL_KHR_shader_subgroup_{name} : enable\n" for name in FAMILIES) + "".join(
    f"#extension GL_EXT_shader_subgroup_extended_types_{name} : enable\n"
    for name in ("int8", "int16", "int64", "float16")
)
HEAD += block("given", 0, "int64_t") + block("made", 1, "int64_t")
FAR = 1 << 14  # stands for an infinity


def combiners(kind):
    bitwise = {"And": (np.bitwise_and, -1), "Or": (np.bitwise_or, 0), "Xor": (np.bitwise_xor, 0)}
    if kind.kind == "b":
        return bitwise
    low, high = (-np.inf, np.inf) if kind.kind == "f" else (np.iinfo(kind).min, np.iinfo(kind).max)
    numeric = {"Add": (np.add, 0), "Mul": (np.multiply, 1), "Min": (np.minimum, high), "Max": (np.maximum, low)}
    return numeric | ({} if kind.kind == "f" else bitwise)


def on_values(kind, size):
    """An expression in the value v, and a model of it: a function of a subgroup's active values, by lane."""

    def total(function, identity, includes):
        start = np.array([identity]).astype(kind)[0]
        return lambda v, k: function.reduce([start] + [v[j] for j in v if includes(j, k)], dtype=kind)

    for name, (function, identity) in combiners(kind).items():
        yield f"subgroup{name}(v)", total(function, identity, lambda j, k: True)
        yield f"subgroupInclusive{name}(v)", total(function, identity, lambda j, k: j <= k)
        yield f"subgroupExclusive{name}(v)", total(function, identity, lambda j, k: j < k)
        for cluster in sorted({1, 2, size // 2, size}):
            yield f"subgroupClustered{name}(v, {cluster})", total(function, identity, lambda j, k, c=cluster: j ^ k < c)
    yield "subgroupBroadcastFirst(v)", lambda v, k: v[min(v)]
    yield "subgroupAllEqual(v)", lambda v, k: len(set(v.values())) == 1


def moves(size):
    """An expression, and the lane that it reads, which both GLSL and Python can compute."""
    yield "subgroupBroadcast(v, 2)", "2"
    yield f"subgroupShuffle(v, (k * 5 + 3) % {size})", f"(k * 5 + 3) % {size}"
    for distance in (1, 3, size - 1, size):
        yield f"subgroupShuffleXor(v, {distance})", f"k ^ {distance}"
        yield f"subgroupShuffleUp(v, {distance})", f"k - {distance}"
        yield f"subgroupShuffleDown(v, {distance})", f"k + {distance}"
    yield "subgroupQuadBroadcast(v, 3)", "k | 3"
    for bits, name in enumerate(["Horizontal", "Vertical", "Diagonal"], 1):
        yield f"subgroupQuadSwap{name}(v)", f"k ^ {bits}"


def on_ballots(size):
    def word(lanes, part):
        return sum(1 << j for j in lanes) >> 32 * part & 0xFFFFFFFF

    yield "subgroupElect()", lambda v, k: k == min(v)
    yield "subgroupAll(v)", lambda v, k: all(v.values())
    yield "subgroupAny(v)", lambda v, k: any(v.values())
    yield "subgroupInverseBallot(subgroupBallot(v))", lambda v, k: v[k]
    yield "subgroupBallotBitExtract(subgroupBallot(v), k ^ 3)", lambda v, k: v.get(k ^ 3, 0)
    yield "subgroupBallotBitCount(subgroupBallot(v))", lambda v, k: sum(map(int, v.values()))
    yield "subgroupBallotBitCount(uvec4(-1))", lambda v, k: size
    yield "subgroupBallotInclusiveBitCount(subgroupBallot(v))", lambda v, k: sum(int(v[j]) for j in v if j <= k)
    yield "subgroupBallotExclusiveBitCount(subgroupBallot(v))", lambda v, k: sum(int(v[j]) for j in v if j < k)
    yield "subgroupBallotFindLSB(subgroupBallot(true))", lambda v, k: min(v)
    yield "subgroupBallotFindMSB(subgroupBallot(true))", lambda v, k: max(v)
    yield "subgroupBallotFindMSB(uvec4(-1))", lambda v, k: size - 1
    yield "gl_SubgroupSize", lambda v, k: size
    orders = {"Eq": np.equal, "Ge": np.greater_equal, "Gt": np.greater, "Le": np.less_equal, "Lt": np.less}
    for part in range(4):
        yield f"subgroupBallot(v)[{part}]", lambda v, k, part=part: word((j for j in v if v[j]), part)
        for name, order in orders.items():
            yield (
                f"gl_Subgroup{name}Mask[{part}]",
                lambda v, k, part=part, order=order: word((j for j in range(size) if order(j, k)), part),
            )


def values_for(kind, random, lanes):
    """Floats are ones, signs and a few twos, whose sums and products are exact in any order."""
    if kind.kind in "fb":
        return random.choice([1, -1, 2] if kind.kind == "f" else [1, 1, 0], lanes, p=[0.48, 0.48, 0.04])
    return random.integers(-(2**63), 2**63, lanes) | random.integers(0, 10, lanes).clip(0, 1)


def check(lab, name, size, seed, lanes, has_more, *arguments, **options):
    kind, random = np.dtype(KINDS[name]), np.random.default_rng([seed, size])
    given, is_active = values_for(kind, random, lanes), random.random(lanes) < random.choice([0.3, 0.8, 1])
    cases = [*on_values(kind, size), *(on_ballots(size) if name == "bool" else [])]
    for text, source in moves(size):
        is_there = f"uint({source}) < {size} && subgroupBallotBitExtract(here, {source})"
        text = f"mix({name}(0), {text}, {is_there})"
        cases.append((text, lambda v, k, source=source: v.get(eval(source, {"k": k}), 0)))
    cases = [case for case in cases if has_more or "Clustered" not in case[0]]
    stored = f"clamp(double(@), -{FAR}, {FAR})" if kind.kind == "f" else "@"
    body = (
        f"uint k = gl_SubgroupInvocationID; i = gl_SubgroupID * gl_SubgroupSize + k; {name} v = {name}(given[2 * i]);"
    )
    body += "if (given[2 * i + 1] != 0) { uvec4 here = subgroupBallot(true);\n"
    for row, (text, _) in enumerate(cases):
        body += f"made[{row * lanes} + i] = int64_t({stored.replace('@', text)});\n"
    buffers = {
        "given": {"file": lab.save("given.npy", np.stack([given, is_active], 1).ravel())},
        "made": {"count": len(cases) * lanes, "output": "made.npy"},
    }
    job = {"source": shader(HEAD, body + "}", lanes), "buffers": buffers, "dispatch": 1}
    equal(lab.run(job, *arguments, **options).message, "")
    made, given = np.load(lab.path("made.npy")).reshape(-1, lanes), given.astype(kind)
    for first in range(0, lanes, size):
        group = {int(k): given[first + k] for k in np.flatnonzero(is_active[first : first + size])}
        sample = list(group)[:: 1 + len(group) // 6]
        for row, (text, model) in enumerate(cases):
            expected = [model(group, k) for k in sample]
            expected = [int(np.clip(each, -FAR, FAR) if kind.kind == "f" else each) % 2**64 for each in expected]
            got = [int(made[row, first + k]) % 2**64 for k in sample]
            equal((seed, size, name, text, got), (seed, size, name, text, expected))


@np.errstate(all="ignore")
def test_the_simulator_at_every_size(lab):
    for seed in seeds(1):
        for size in (4, 8, 16, 32, 64, 128):
            for name in KINDS:
                flags = "--sanitize", "--subgroup-size", str(size)
                check(lab, name, size, seed, 2 * size + size // 2 + 1, True, *flags, env=NO_DRIVER)


@release_only
@np.errstate(all="ignore")
def test_the_device_agrees(lab):
    lab.needs(*WIDE_TYPES)
    lab.needs("shaderSubgroupExtendedTypes")
    sizes, operations = lab.device["subgroup_sizes"], lab.device["limits"]["subgroupSupportedOperations"]
    if sizes["min"] != sizes["max"] or operations & 0xBF != 0xBF:
        raise Unavailable("the device has several sizes of subgroup, or lacks operations")
    for seed in seeds(1):
        for name in KINDS:
            check(lab, name, sizes["min"], seed, 3 * sizes["min"], operations & 0x40)


def test_subgroups_that_give_way_to_others_stay_together(lab):
    """The simulator suspends a subgroup that loops for long around an atomic, in case it waits for another."""
    body = """
        uint sum = 0; if (i == 0) turns = 0; barrier();
        for (uint round = 1; round < 4; round++) {
            for (uint k = 0; k < (i * 37 * round) % 700; k++) { atomicAdd(turns, 1); sum += subgroupAdd(1); }
            sums[i] = sum + subgroupAdd(1); barrier(); sum = sums[99 - i] + turns; barrier();
        }
        made[i] = sum;"""
    source = shader(HEAD + "shared uint turns, sums[100];", body, 100)
    for size in (4, 32, 64):
        lanes, sums, turns = np.arange(100), 0, 0
        together = lanes[:, None] // size == lanes // size
        for counts in (lanes * 37 * turn % 700 for turn in (1, 2, 3)):
            turns += counts.sum()
            sums = (sums + (together * (np.minimum.outer(counts, counts) + 1)).sum(axis=1))[::-1] + turns
        job = {"source": source, "buffers": {"made": {"count": 100}}, "dispatch": 1}
        equal(lab.values(job, "--sanitize", "--subgroup-size", str(size), env=NO_DRIVER)["made"], list(sums))


def test_undefined_results_are_findings(lab):
    """Each expression is defined with the first number, and not with the second."""
    for text, defined, undefined in [
        ("subgroupShuffle(k, N)", 6, 7),
        ("subgroupShuffle(k, N)", 0, 8),
        ("subgroupShuffleUp(k, N)", 0, 1),
        ("subgroupShuffleDown(k, N)", 0, 1),
        ("subgroupShuffleXor(k, N)", 0, 1),
        ("subgroupBroadcast(k, N)", 6, 7),
        ("subgroupBroadcast(k, k & N)", 0, 1),
        ("subgroupQuadBroadcast(k, N)", 2, 3),
        ("subgroupQuadBroadcast(k, N)", 0, 4),
        ("subgroupQuadBroadcast(k, k & N)", 0, 1),
        ("subgroupQuadBroadcast(k, k / N)", 4, 3),
        ("subgroupClusteredAdd(k, N)", 8, 16),
        ("subgroupBallotBitExtract(uvec4(k), N)", 7, 8),
        ("subgroupBallotFindLSB(uvec4(N))", 128, 256),
        ("subgroupBallotFindMSB(uvec4(N))", 1, 0),
        ("subgroupInverseBallot(uvec4(k & N, 0, 0, 0))", 0, 1),
        ("subgroupMin(k < N ? 1.0 : uintBitsToFloat(-1))", 1, 0),
        ("subgroupInclusiveMax(k == N ? 1.0 : uintBitsToFloat(-1))", 0, 1),
    ]:
        for number, checks in (defined, {}), (undefined, {"status": 4, "says": "[undefined]"}):
            call = re.sub(r"\bN\b", str(number), text)
            body = f"uint k = gl_SubgroupInvocationID; made[i] = floatBitsToInt(float({call}));"
            job = {"source": shader(HEAD, body, 7), "buffers": {"made": {"count": 7}}, "dispatch": 1}
            lab.run(job, "--sanitize", "--subgroup-size", "8", env=NO_DRIVER, **checks)
