"""What each operation gives and where it is undefined, by the specifications.

Integers are unsigned, as SPIR-V's operations choose their own sign. An operand has a row for each lane.
"""
from dataclasses import dataclass
from functools import partial
from itertools import permutations, product
from typing import Callable

import numpy as np

BOOL = np.dtype(bool)
INTEGERS = U8, U16, U32, U64 = [np.dtype(f"u{size}") for size in (1, 2, 4, 8)]
FLOATS = F16, F32, F64 = [np.dtype(f"f{size}") for size in (2, 4, 8)]
SPEC_OPERATIONS = """SConvert UConvert FConvert SNegate Not IAdd ISub IMul UDiv SDiv UMod SRem SMod ShiftRightLogical
    ShiftRightArithmetic ShiftLeftLogical BitwiseOr BitwiseXor BitwiseAnd LogicalOr LogicalAnd LogicalNot LogicalEqual
    LogicalNotEqual Select IEqual INotEqual ULessThan SLessThan UGreaterThan SGreaterThan ULessThanEqual SLessThanEqual
    UGreaterThanEqual SGreaterThanEqual QuantizeToF16""".split()
ORDERS = {
    "LessThan": np.less,
    "LessThanEqual": np.less_equal,
    "GreaterThan": np.greater,
    "GreaterThanEqual": np.greater_equal,
}


class Matrix(int):
    """A number of scalars that lie in columns."""

    def __new__(cls, columns, rows):
        self = super().__new__(cls, columns * rows)
        self.columns, self.rows = columns, rows
        return self


@dataclass
class Operation:
    name: str  # with a dot before it if it is from GLSL.std.450
    results: list  # these two hold pairs of a type and a number of scalars
    operands: list
    model: Callable  # floats reach it with more precision than a double has
    defined: Callable = None  # for each component, or for all at once
    scale: Callable = None  # of what is rounded on the way, if that can be larger than the result
    steps: float = 0  # how many roundings the result may be off by
    precise: Callable = None  # where Vulkan bounds the error
    known: Callable = None  # where the model holds at all
    literal: str = ""  # after the operands
    prepare: Callable = lambda random, *operands: operands
    loose: float = 0  # what a device may be off by besides, for single precision

    def __str__(self):
        return f"{self.name} {[f'{kind}x{size}' for kind, size in self.operands + self.results]}"

    def expected(self, operands):
        made = self.model(*widened(operands))
        made = made if isinstance(made, tuple) else (made,)
        return [rounded(np.asarray(part), kind).reshape(-1, size) for part, (kind, size) in zip(made, self.results)]

    def holds(self, condition, operands):
        return condition(*widened(operands)).all(axis=1) if condition else np.ones(len(operands[0]), bool)

    def is_defined(self, operands):
        return self.holds(self.defined, operands)

    def is_precise(self, operands):
        return self.is_modelled(operands) & self.holds(self.precise, operands)

    def is_modelled(self, operands):
        """A result of several steps is known only if none of them overflows or underflows."""
        sizes = [np.abs(values.astype("g")) for values in operands if self.scale]
        is_moderate = np.all([((size == 0) | (size > 0.1) & (size < 9)).all(axis=1) for size in sizes], axis=0)
        return is_moderate & self.holds(self.known, operands)

    def undefined_scalars(self, operands):
        undefined = ~self.defined(*widened(operands))
        return sum(int(np.broadcast_to(undefined, (len(undefined), size)).sum()) for _, size in self.results)

    def tolerance(self, operands, expected, slack):
        limits = np.finfo(expected.dtype)
        size = np.abs(expected.astype("g")) + (self.scale(*widened(operands)) if self.scale else 0)
        size = np.where(np.isfinite(size), size, 0)
        if slack == 1:
            return self.steps * np.maximum(limits.eps * size, limits.smallest_subnormal)
        # Doubles need only be as precise as floats, unless they are rounded correctly.
        step = max(limits.eps, 2.0**-23)
        return 4 * self.steps * step * size + self.loose * (8 if expected.itemsize == 2 else 1) * np.maximum(size, 1)


def widened(operands):
    return [values.astype("g") if values.dtype.kind == "f" else values for values in operands]


def rounded(values, kind):
    """NumPy would round twice on the way to a half."""
    if kind == F16:
        return values.astype("f8").astype(kind)
    if values.dtype == object:
        return (values % 2**64).astype("u8").astype(kind)
    return values.astype(kind)


def signed(values):
    return values.view(f"i{values.itemsize}")


def big(values):
    return values.astype(object)


def each(function):
    return lambda *arrays: np.frompyfunc(function, len(arrays), 1)(*map(big, arrays))


def small(position, end):
    """Makes most of those operands fall below `end`, or just past it."""

    def prepare(random, *operands):
        for values in operands[position:]:
            rows = random.random(len(values)) < 0.9
            values[rows] = random.integers(0, end + 2, values[rows].shape)
        return operands

    return prepare


def moderate(random, *operands):
    return [
        (random.integers(-48, 49, values.shape) / random.choice([7, 8])).astype(values.dtype) for values in operands
    ]


def of_one_type(own, name, model, **keys):
    prepare = {"prepare": moderate} if "scale" in keys else {}
    count = getattr(model, "nin", 0) or model.__code__.co_argcount
    return Operation(name, [own], [own] * count, model, **prepare | keys)


def divides(a, b):
    return (b != 0) & ~((signed(a) == -(2 ** (8 * a.itemsize - 1))) & (signed(b) == -1))


def signed_remainders(kind):
    """As the feature maintenance8 defines them."""
    yield of_one_type((kind, 2), "SRem", lambda a, b: np.fmod(signed(a), signed(b)), defined=divides)
    yield of_one_type((kind, 2), "SMod", lambda a, b: np.remainder(signed(a), signed(b)), defined=divides)


def integer_operations(kind, n, other):
    bits, own, truth = 8 * kind.itemsize, (kind, n), (BOOL, n)
    same = partial(of_one_type, own)

    def has_remainder(a, b):
        return (signed(a) >= 0) & (signed(b) > 0)

    for name, model in {
        "IAdd": np.add,
        "ISub": np.subtract,
        "IMul": np.multiply,
        "SNegate": np.negative,
        "Not": np.invert,
        "BitwiseAnd": np.bitwise_and,
        "BitwiseOr": np.bitwise_or,
        "BitwiseXor": np.bitwise_xor,
        ".UMin": np.minimum,
        ".UMax": np.maximum,
        ".SMin": lambda a, b: np.minimum(signed(a), signed(b)),
        ".SMax": lambda a, b: np.maximum(signed(a), signed(b)),
        ".SAbs": lambda a: np.abs(signed(a)),
        ".SSign": lambda a: np.sign(signed(a)),
    }.items():
        yield same(name, model)
    yield same("UDiv", np.floor_divide, defined=lambda a, b: b != 0)
    yield same("UMod", np.remainder, defined=lambda a, b: b != 0)
    yield same("SDiv", lambda a, b: (signed(a) - np.fmod(signed(a), signed(b))) // signed(b), defined=divides)
    yield same("SRem", np.remainder, defined=has_remainder)
    yield same("SMod", np.remainder, defined=has_remainder)
    yield same(".UClamp", lambda a, b, c: np.clip(a, b, c), defined=lambda a, b, c: b <= c)
    yield same(
        ".SClamp", lambda a, b, c: np.clip(*map(signed, (a, b, c))), defined=lambda a, b, c: signed(b) <= signed(c)
    )
    for name, model in {
        "LeftLogical": lambda a, b: a << b.astype(kind),
        "RightLogical": lambda a, b: a >> b.astype(kind),
        "RightArithmetic": lambda a, b: signed(a) >> signed(b.astype(kind)),
    }.items():
        yield Operation(f"Shift{name}", [own], [own, (other, n)], model, lambda a, b: b < bits, prepare=small(1, bits))
    for name, model in {
        "IAddCarry": lambda a, b: (a + b, a + b < a),
        "ISubBorrow": lambda a, b: (a - b, a < b),
        "UMulExtended": lambda a, b: (a * b, big(a) * big(b) >> bits),
        "SMulExtended": lambda a, b: (a * b, big(signed(a)) * big(signed(b)) >> bits),
    }.items():
        yield Operation(name, [own, own], [own, own], model)
    yield Operation("IEqual", [truth], [own, own], np.equal)
    yield Operation("INotEqual", [truth], [own, own], np.not_equal)
    for name, order in ORDERS.items():
        yield Operation(f"U{name}", [truth], [own, own], order)
        yield Operation(f"S{name}", [truth], [own, own], lambda a, b, order=order: order(signed(a), signed(b)))
    for target in set(INTEGERS) - {kind}:
        yield Operation("UConvert", [(target, n)], [own], lambda a: a)
        yield Operation("SConvert", [(target, n)], [own], signed)
    for target in FLOATS:
        yield Operation("ConvertUToF", [(target, n)], [own], lambda a: a.astype("g"), loose=2.0**-23)
        yield Operation("ConvertSToF", [(target, n)], [own], lambda a: signed(a).astype("g"), loose=2.0**-23)
    for target in INTEGERS:
        most = max(kind.itemsize, target.itemsize)
        shapes = [(target, most // target.itemsize)], [(kind, most // kind.itemsize)]
        if most <= 4 * min(kind.itemsize, target.itemsize):
            yield Operation("Bitcast", *shapes, lambda a, target=target: a.view(target))


def bit_operations(n, other):
    """Vulkan has these only for 32 bits."""
    own, field = (U32, n), [(other, 1)] * 2

    def inside(*operands):
        return (big(operands[-2]) + big(operands[-1]) <= 32).astype(bool)

    def extract(a, offset, count):
        return a >> min(offset, 32) & (1 << min(count, 32)) - 1

    def extract_signed(a, offset, count):
        sign = 1 << min(count, 32) >> 1
        return (extract(a, offset, count) ^ sign) - sign

    def insert(a, b, offset, count):
        return a ^ (extract(a, offset, count) ^ extract(b, 0, count)) << min(offset, 32)

    yield Operation("BitFieldUExtract", [own], [own, *field], each(extract), inside, prepare=small(1, 32))
    yield Operation("BitFieldSExtract", [own], [own, *field], each(extract_signed), inside, prepare=small(1, 32))
    yield Operation("BitFieldInsert", [own], [own, own, *field], each(insert), inside, prepare=small(2, 32))
    for name, model in {
        "BitReverse": lambda a: int(f"{a:032b}"[::-1], 2),
        "BitCount": lambda a: bin(a).count("1"),
        ".FindILsb": lambda a: (a & -a).bit_length() - 1,
        ".FindUMsb": lambda a: a.bit_length() - 1,
        ".FindSMsb": lambda a: min(a, a ^ 0xFFFFFFFF).bit_length() - 1,
    }.items():
        yield Operation(name, [own], [own], each(model))


def dot_products(kind, n, other):
    result = max(kind, other, key=lambda each: each.itemsize)
    for letters, (packed, factor, width) in product(
        ["S", "U", "SU"], [("", kind, n), ("PackedVectorFormat4x8Bit", U8, 1)]
    ):
        own, limits = (U32 if packed else kind, width), np.iinfo(f"{'u' if letters == 'U' else 'i'}{result.itemsize}")

        def products(a, b, letters=letters, factor=factor):
            a, b = [
                big(signed(x.view(factor)) if s == "S" else x.view(factor))
                for x, s in ((a, letters[0]), (b, letters[-1]))
            ]
            return a * b

        def total(a, b, products=products):
            return products(a, b).sum(axis=1, keepdims=True)

        def fits(values, limits=limits):
            return ((values >= limits.min) & (values <= limits.max)).astype(bool)

        yield Operation(f"{letters}Dot", [(result, 1)], [own, own], total, literal=packed)
        yield Operation(
            f"{letters}DotAccSat",
            [(result, 1)],
            [own, own, (result, 1)],
            lambda a, b, c, total=total, to=limits: np.clip(total(a, b) + big(c.view(to.dtype)), to.min, to.max),
            (lambda a, b, c, total=total, fits=fits: fits(total(a, b))) if result.itemsize <= factor.itemsize else None,
            known=lambda a, b, c, products=products, fits=fits, total=total: fits(products(a, b)) & fits(total(a, b)),
            precise=lambda a, b, c, products=products, fits=fits: fits(abs(products(a, b)).sum(axis=1, keepdims=True)),
            literal=packed,
        )


def logical_operations(n):
    own = (BOOL, n)
    for name, model in {
        "And": np.logical_and,
        "Or": np.logical_or,
        "Equal": np.equal,
        "NotEqual": np.not_equal,
    }.items():
        yield Operation(f"Logical{name}", [own], [own, own], model)
    yield Operation("LogicalNot", [own], [own], np.logical_not)
    yield Operation("Any", [(BOOL, 1)], [(BOOL, max(n, 2))], lambda a: a.any(axis=1))
    yield Operation("All", [(BOOL, 1)], [(BOOL, max(n, 2))], lambda a: a.all(axis=1))


def packing_operations():
    for name, kind in {"Snorm4x8": "i1", "Unorm4x8": "u1", "Snorm2x16": "i2", "Unorm2x16": "u2"}.items():
        one, vector = np.iinfo(kind).max, (F32, int(name[5]))
        low = -1 if name[0] == "S" else 0

        def scaled(a, one=one, low=low):
            return np.clip(a, low, 1).astype("f4") * np.float32(one)

        yield Operation(
            f".Pack{name}",
            [(U32, 1)],
            [vector],
            lambda a, kind=kind, scaled=scaled: np.rint(np.nan_to_num(scaled(a), nan=0)).astype(kind).view("u4"),
            precise=lambda a, scaled=scaled: np.abs(scaled(a) % 1 - 0.5) > 0.01,
            prepare=lambda random, a: [np.nan_to_num(a)],
        )
        yield Operation(
            f".Unpack{name}",
            [vector],
            [(U32, 1)],
            lambda a, kind=kind, one=one: np.maximum(a.view(kind) / one, -1),
            steps=0.5,
        )
    yield Operation(
        ".PackHalf2x16",
        [(U32, 1)],
        [(F32, 2)],
        lambda a: rounded(a, F16).view("u4"),
        precise=lambda a: (rounded(a, F16) == a) & (np.abs(a) >= 2.0**-14),
        prepare=lambda random, a: [np.nan_to_num(a)],
    )
    yield Operation(
        ".UnpackHalf2x16",
        [(F32, 2)],
        [(U32, 1)],
        lambda a: a.view("f2"),
        precise=lambda a: np.abs(a.view("f2")) >= 2.0**-14,
    )
    yield Operation(".PackDouble2x32", [(F64, 1)], [(U32, 2)], lambda a: a.view("f8"))
    yield Operation(
        ".UnpackDouble2x32",
        [(U32, 2)],
        [(F64, 1)],
        lambda a: a.astype("f8").view("u4"),
        prepare=lambda random, a: [np.nan_to_num(a)],
    )
    yield Operation(
        "QuantizeToF16",
        [(F32, 2)],
        [(F32, 2)],
        lambda a: rounded(a, F16) * (np.abs(rounded(a, F16)) >= 2.0**-14),
        precise=lambda a: (np.abs(a) > 2.0**-14) & (np.abs(a) <= 65504),
        loose=2.0**-10,
    )


def smooth_step(low, high, x):
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def no_nan(*operands):
    return ~np.isnan(operands).any(axis=0)


def float_operations(kind, n, other):
    own, truth = (kind, n), (BOOL, n)
    same = partial(of_one_type, own)

    def in_own_type(function):
        return lambda a, b: function(a.astype(kind), b.astype(kind))

    for name, model in {
        "FNegate": np.negative,
        ".FAbs": np.abs,
        ".Floor": np.floor,
        ".Ceil": np.ceil,
        ".Trunc": np.trunc,
        ".RoundEven": np.rint,
        ".FSign": lambda a: 1.0 * (a > 0) - (a < 0),
        ".NMin": np.fmin,
        ".NMax": np.fmax,
        ".Step": lambda edge, x: ~(x < edge),
    }.items():
        yield same(name, model)
    for name, model in {"FAdd": np.add, "FSub": np.subtract, "FMul": np.multiply}.items():
        yield same(name, in_own_type(model))
    # Vulkan allows a quotient 2.5 steps of error.
    loose = 2.0**-11 if kind.itemsize == 2 else 2.0**-21
    yield same("FDiv", in_own_type(np.divide), precise=lambda a, b: np.abs(b) < 2.0**14, loose=loose)
    yield same(".Round", np.rint, precise=lambda a: a % 1 != 0.5)
    yield same(".Fract", lambda a: a - np.floor(a), steps=0.5, precise=lambda a: np.abs(a) > 0.01)
    for name, model in {"FRem": np.fmod, "FMod": np.remainder}.items():
        yield same(
            name,
            model,
            defined=lambda a, b: b != 0,
            steps=1,
            scale=lambda a, b: np.abs(a),
            precise=lambda a, b: np.abs(a / b % 1 - 0.5) < 0.4,
        )
    yield same(".FMin", np.fmin, defined=no_nan)
    yield same(".FMax", np.fmax, defined=no_nan)
    yield same(".FClamp", lambda a, b, c: np.clip(a, b, c), defined=lambda a, b, c: no_nan(a, b, c) & (b <= c))
    yield same(".NClamp", lambda a, b, c: np.fmin(np.fmax(a, b), c), defined=lambda a, b, c: ~(b > c))
    yield same(".Fma", lambda a, b, c: a * b + c, steps=1, scale=lambda a, b, c: np.abs(a * b))
    yield same(".FMix", lambda a, b, t: a * (1 - t) + b * t, steps=2, scale=lambda a, b, t: (abs(a) + abs(b)) * 10)
    yield same(".SmoothStep", smooth_step, defined=lambda a, b, x: ~(a >= b), steps=8, scale=lambda a, b, x: 1)
    yield same(".Sqrt", np.sqrt, defined=lambda a: ~(a < 0), steps=1, precise=lambda a: a < 1e30)
    yield same(".InverseSqrt", lambda a: a**-0.5, defined=lambda a: ~(a <= 0), steps=1.5, precise=lambda a: a < 1e30)
    yield Operation("IsNan", [truth], [own], np.isnan)
    yield Operation("IsInf", [truth], [own], np.isinf)
    for name, order in (ORDERS | {"Equal": np.equal, "NotEqual": np.not_equal}).items():
        yield Operation(f"FOrd{name}", [truth], [own, own], lambda a, b, order=order: order(a, b) & no_nan(a, b))
        yield Operation(f"FUnord{name}", [truth], [own, own], lambda a, b, order=order: order(a, b) | ~no_nan(a, b))
    yield Operation(".ModfStruct", [own, own], [own], np.modf)
    yield Operation(".FrexpStruct", [own, (U32, n)], [own], np.frexp, np.isfinite)

    def scaled(a, exponent):
        return np.ldexp(a, np.clip(signed(exponent).astype("i8"), -5000, 5000).astype("i4"))

    yield Operation(
        ".Ldexp",
        [own],
        [own, (U32, n)],
        scaled,
        lambda a, b: (signed(b) <= (1024 if kind == F64 else 128))
        & (np.isinf(rounded(scaled(a, b), kind)) == np.isinf(a)),
        precise=lambda a, b: np.abs(signed(b).astype("i8")) < 14,
        prepare=small(1, 20),
    )
    for target in set(FLOATS) - {kind}:
        loose = float(np.finfo(target).eps) * (target.itemsize < kind.itemsize)
        most = np.finfo(target).max
        yield Operation(
            "FConvert", [(target, n)], [own], lambda a: a, precise=lambda a, most=most: np.abs(a) <= most, loose=loose
        )
    for target in INTEGERS:
        for letter, limits in {"U": np.iinfo(target), "S": np.iinfo(f"i{target.itemsize}")}.items():
            yield Operation(
                f"ConvertFTo{letter}",
                [(target, n)],
                [own],
                lambda a, limits=limits: a.astype(limits.dtype),
                lambda a, limits=limits: (np.trunc(a) >= limits.min) & (np.trunc(a) < np.longdouble(limits.max + 1)),
            )
    if kind != F64:
        yield from (same(name, model, steps=2, **keys) for name, (model, keys) in transcendentals().items())


def transcendentals():
    def within(low, high, loose, defined=None):
        def precise(*operands):
            return np.all([(low <= values) & (values <= high) for values in operands], axis=0)

        return {"precise": precise, "loose": loose, "defined": defined}

    return {
        ".Radians": (np.radians, {}),
        ".Degrees": (np.degrees, {}),
        ".Sin": (np.sin, within(-3, 3, 2.0**-10)),
        ".Cos": (np.cos, within(-3, 3, 2.0**-10)),
        ".Tan": (np.tan, within(-1, 1, 2.0**-8)),
        ".Asin": (np.arcsin, within(-1, 1, 2.0**-10, lambda a: ~(np.abs(a) > 1))),
        ".Acos": (np.arccos, within(-1, 1, 2.0**-10, lambda a: ~(np.abs(a) > 1))),
        ".Atan": (np.arctan, within(-99, 99, 2.0**-10)),
        ".Atan2": (np.arctan2, within(0.01, 99, 2.0**-10, lambda y, x: (y != 0) | (x != 0))),
        ".Sinh": (np.sinh, within(-4, 4, 2.0**-10)),
        ".Cosh": (np.cosh, within(-4, 4, 2.0**-10)),
        ".Tanh": (np.tanh, within(-4, 4, 2.0**-10)),
        ".Asinh": (np.arcsinh, within(-1, 9, 2.0**-10)),
        ".Acosh": (np.arccosh, within(1.1, 9, 2.0**-10, lambda a: ~(a < 1))),
        ".Atanh": (np.arctanh, within(-0.9, 0.9, 2.0**-10, lambda a: ~(np.abs(a) >= 1))),
        ".Exp": (np.exp, within(-4, 4, 2.0**-10)),
        ".Exp2": (np.exp2, within(-4, 4, 2.0**-10)),
        ".Log": (np.log, within(0.01, 999, 2.0**-10, lambda a: ~(a <= 0))),
        ".Log2": (np.log2, within(0.01, 999, 2.0**-10, lambda a: ~(a <= 0))),
        ".Pow": (np.power, within(0.1, 3, 2.0**-9, lambda a, b: ~(a < 0) & ~((a == 0) & (b <= 0)))),
    }


def dot(a, b):
    return (a * b).sum(axis=1, keepdims=True)


def refract(incident, normal, eta):
    k = 1 - eta * eta * (1 - dot(normal, incident) ** 2)
    return np.where(k < 0, 0, eta * incident - (eta * dot(normal, incident) + np.sqrt(k)) * normal)


def determinant(matrices):
    """By Leibniz's formula, which is exact for these values."""
    size = matrices.shape[1]
    return sum(
        round(np.linalg.det(np.eye(size)[list(order)])) * matrices[:, range(size), order].prod(axis=1)
        for order in permutations(range(size))
    )


def geometry_operations(kind, n, columns, rows):
    own, one, matrix, square = (kind, n), (kind, 1), (kind, Matrix(columns, rows)), (kind, Matrix(rows, rows))
    column, row = (kind, rows), (kind, columns)

    def rounds(name, result, operands, model, scale=40, prepare=moderate, **keys):
        return Operation(name, [result], operands, model, scale=lambda *_: scale, steps=4, prepare=prepare, **keys)

    def whole(random, *operands):
        return [random.integers(-2, 3, values.shape).astype(kind) for values in operands]

    def grid(values):
        return values.reshape(len(values), -1, rows)

    def inverse(a):
        return np.linalg.inv(np.where(determinant(grid(a))[:, None, None] == 0, np.eye(rows), grid(a)).astype("f8"))

    yield rounds(".Length", one, [own], lambda a: np.sqrt(dot(a, a)), 0)
    yield rounds(".Distance", one, [own, own], lambda a, b: np.sqrt(dot(a - b, a - b)), 0)
    yield rounds(".Normalize", own, [own], lambda a: a / np.sqrt(dot(a, a)), 0)
    yield rounds(".Cross", (kind, 3), [(kind, 3)] * 2, np.cross)
    yield rounds(".FaceForward", own, [own] * 3, lambda a, b, c: np.where(dot(c, b) < 0, a, -a), 0, whole)
    yield rounds(".Reflect", own, [own, own], lambda a, b: a - 2 * dot(b, a) * b, 0, whole)
    yield rounds(".Refract", own, [own, own, one], refract, 40, whole)
    yield rounds("Dot", one, [column, column], dot)
    yield rounds("VectorTimesScalar", column, [column, one], np.multiply, 0)
    yield rounds("MatrixTimesScalar", matrix, [matrix, one], np.multiply, 0)
    yield rounds("MatrixTimesVector", column, [matrix, row], lambda a, b: np.einsum("lcr,lc->lr", grid(a), b))
    yield rounds("VectorTimesMatrix", row, [column, matrix], lambda a, b: np.einsum("lr,lcr->lc", a, grid(b)))
    yield rounds("MatrixTimesMatrix", matrix, [square, matrix], lambda a, b: grid(b) @ grid(a))
    yield rounds("OuterProduct", matrix, [column, row], lambda a, b: b[:, :, None] * a[:, None, :], 0)
    yield Operation("Transpose", [(kind, Matrix(rows, columns))], [matrix], lambda a: grid(a).transpose(0, 2, 1))
    yield rounds(".Determinant", one, [square], lambda a: determinant(grid(a)), 0, whole)
    yield rounds(
        ".MatrixInverse", square, [square], inverse, 300, whole, defined=lambda a: determinant(grid(a))[:, None] != 0
    )


def vector_operations(kind, n, other):
    own, index = (kind, n), (other, 1)
    yield Operation("Select", [own], [(BOOL, n), own, own], np.where)
    yield Operation(
        "VectorExtractDynamic",
        [(kind, 1)],
        [own, index],
        lambda a, at: np.take_along_axis(a, (at % n).astype(int), 1),
        lambda a, at: at < n,
        prepare=small(1, n),
    )
    yield Operation(
        "VectorInsertDynamic",
        [own],
        [own, (kind, 1), index],
        lambda a, b, at: np.where(np.arange(n) == at, b, a),
        lambda a, b, at: at < n,
        prepare=small(2, n),
    )


def operations_on(kind, random):
    n, columns, rows = map(int, (random.integers(1, 5), *random.integers(2, 5, 2)))
    other = INTEGERS[random.integers(4)]
    yield from vector_operations(kind, rows, other)
    if kind.kind == "u":
        yield from integer_operations(kind, n, other)
        yield from dot_products(kind, rows, other)
    else:
        yield from float_operations(kind, n, other)
        yield from geometry_operations(kind, n, columns, rows)
    if kind == U32:
        yield from (*bit_operations(n, other), *logical_operations(n), *packing_operations())
