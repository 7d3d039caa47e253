"""Each operation of SPIR-V and GLSL.std.450 at each width, on edge values: the simulator, the device and NumPy."""
import re

import numpy as np
from differential import seeds
from lab import NO_DRIVER, WIDE_TYPES, equal, release_only
from differential_assembly import Assembly
from differential_models import BOOL, FLOATS, INTEGERS, SPEC_OPERATIONS, operations_on, signed_remainders

LANES = 64


def edge_values(kind, random):
    if kind == BOOL:
        return np.array([False, True])
    if kind.kind == "u":
        powers = [1 << bit for bit in (2, 3, 4, 5, 6, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64)]
        edges = [sign * power + step for power in powers for sign in (1, -1) for step in (-1, 0, 1)]
        known = np.array([value % 2**64 for value in [0, 1, 2, -1, -2] * 6 + edges], "u8").astype(kind)
        return np.concatenate([known, random.integers(0, 2**64, 40, "u8").astype(kind)])
    limits = np.finfo(kind)
    known = [0, 0, 0.5, 1, 1, 1.5, 2, 2.5, 3, np.inf, np.nan, limits.max, limits.tiny, 65504, 65520, 2.0**-14]
    known = np.array(known + [2.0**bit for bit in (7, 8, 15, 16, 31, 32, 63, 64)] + [129, 32769], kind)
    near = [np.nextafter(known, kind.type(toward)) for toward in (0, np.inf)]
    others = (random.random(70) * 2.0 ** random.integers(-3, 5, 70)).astype(kind)
    values = np.concatenate([known, known, *near, others])
    return np.concatenate([values, -values])


def is_ordinary(values, allows_special):
    """Devices may flush subnormal numbers, and need not keep infinities or NaNs."""
    if values.dtype.kind != "f":
        return np.ones(values.shape, bool)
    size = np.abs(values)
    return ((size == 0) | (size >= np.finfo(values.dtype).tiny) & (size < np.inf)) | allows_special


def draw(operation, random, count, accept):
    """`count` rows of operands that `accept` picks."""
    for turn in range(200):
        operands = [random.choice(edge_values(kind, random), (2000, size)) for kind, size in operation.operands]
        # Edge values may never fall within a narrow domain in all components at once.
        if turn >= 20 and turn % 2:
            operands = [random.uniform(0.1, 3, values.shape).astype(values.dtype) for values in operands]
        operands = operation.prepare(random, *operands)
        rows = np.flatnonzero(accept(operation, operands))
        if len(rows):
            return [operand[np.resize(rows, count)] for operand in operands]
    raise AssertionError(f"no operands suit {operation}")


def is_portable(operation, operands):
    rows = operation.is_defined(operands) & operation.is_precise(operands)
    for values in [*operands, *operation.expected(operands)]:
        rows &= is_ordinary(values, False).all(axis=1)
    return rows


def has_wide_accumulator(operation):
    return operation.name.endswith("AccSat") and operation.results[0][0].itemsize == 8


def as_words(arrays):
    return np.hstack([array.view(f"u{array.itemsize}").astype("u8") for array in arrays])


def job_of(lab, cases, mode="buffer"):
    """In a buffer, each operation has a row of operands for each lane. Else they are constants, for one lane."""
    module = Assembly(mode)
    for operation, operands in cases:
        module.add(operation, as_words(operands))
    given = np.concatenate([as_words(operands).T.ravel() for _, operands in cases])
    lanes = len(cases[0][1][0])
    return {
        "shader": lab.save("s.spvasm", module.text(lanes)),
        "buffers": {
            "given": {"file": lab.save("given.bin", given)},
            "made": {"count": module.results * lanes, "output": "made.bin"},
        },
        "dispatch": 1,
    }


def faults_in(lab, cases, slack):
    """`slack` is 1 for the simulator, whose every step is rounded correctly, and more for a device."""
    made = np.fromfile(lab.path("made.bin"), "u8").reshape(-1, len(cases[0][1][0]))
    for operation, operands in cases:
        for expected in operation.expected(operands):
            words, made = made[: expected.shape[1]].T, made[expected.shape[1] :]
            got = words.astype(f"u{expected.itemsize}").view(expected.dtype)
            is_right = (got == expected) | (got != got) & (expected != expected)
            if expected.dtype.kind == "f":
                is_right |= np.abs(got.astype("g") - expected) <= operation.tolerance(operands, expected, slack)
            for row in np.flatnonzero(~is_right.all(axis=1))[:1]:
                yield f"{operation} of {[list(values[row]) for values in operands]}: {got[row]}, not {expected[row]}"


def cases_of(kind, seed, count, accept, only=lambda operation: True):
    random = np.random.default_rng([seed, kind.itemsize])
    return [(each, draw(each, random, count, accept)) for each in operations_on(kind, random) if only(each)]


def is_defined(operation, operands):
    return operation.is_defined(operands) & operation.is_modelled(operands)


def simulate(lab, cases, mode="buffer"):
    equal(lab.run(job_of(lab, cases, mode), "--sanitize", env=NO_DRIVER).message, "")
    faults = list(faults_in(lab, cases, 1))
    assert not faults, "\n".join(faults)


@np.errstate(all="ignore")
def test_the_simulator_computes_what_numpy_does(lab):
    for seed in seeds(4):
        for kind in INTEGERS + FLOATS:
            simulate(lab, cases_of(kind, seed, 4 * LANES, is_defined))


@np.errstate(all="ignore")
def test_constants_are_folded_to_the_same(lab):
    for seed in seeds(4):
        for kind in INTEGERS + FLOATS:
            simulate(lab, cases_of(kind, seed, 1, is_defined), "constant")
            simulate(lab, cases_of(kind, seed, 1, is_defined, lambda each: each.name in SPEC_OPERATIONS), "spec")


@release_only
@np.errstate(all="ignore")
def test_the_device_agrees_within_vulkans_tolerances(lab):
    lab.needs(*WIDE_TYPES, "shaderIntegerDotProduct")
    faults = []
    for seed in seeds(1):
        for kind in INTEGERS + FLOATS:
            # NVIDIA's driver 580 gives wrong saturating sums in an accumulator of 64 bits.
            cases = cases_of(kind, seed, LANES, is_portable, lambda each: not has_wide_accumulator(each))
            simulate(lab, cases)
            lab.call("job.json")
            faults += faults_in(lab, cases, 2)
    assert not faults, "\n".join(faults)


@np.errstate(all="ignore")
def test_remainders_of_negatives_where_the_device_defines_them(lab):
    device = lab.device | {"features": dict.fromkeys([*WIDE_TYPES, "shaderIntegerDotProduct", "maintenance8"], True)}
    flags = "--sanitize", "--profile", lab.save("device.json", [device])
    random = np.random.default_rng(8)
    cases = [(each, draw(each, random, LANES, is_defined)) for kind in INTEGERS for each in signed_remainders(kind)]
    equal(lab.run(job_of(lab, cases), *flags, env=NO_DRIVER).message, "")
    equal(list(faults_in(lab, cases, 1)), [])


@np.errstate(all="ignore")
def test_every_undefined_result_is_a_finding(lab):
    """The other tests show that no defined one is. Here each lane has one undefined component, at least."""
    for seed in seeds(6):
        for kind in INTEGERS + FLOATS:
            cases = cases_of(
                kind, seed, 4 * LANES, lambda each, given: ~each.is_defined(given), lambda each: each.defined
            )
            message = lab.run(job_of(lab, cases), "--sanitize", status=4, env=NO_DRIVER).message
            counts = {}
            for finding in re.split(r"^(?=operations:)", message, flags=re.M)[1:]:
                line, more = re.match(r"operations:(\d+).*\[undefined\]", finding), re.search(
                    r"and (\d+) more", finding
                )
                counts[int(line[1])] = 1 + int(more[1] if more else 0)
            for line, (operation, operands) in enumerate(cases, 1):
                equal((str(operation), counts.get(line)), (str(operation), operation.undefined_scalars(operands)))
