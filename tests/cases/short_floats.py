"""bfloat16 and the floats of 8 bits, against their definitions."""
import numpy as np
from files import viewed
from lab import equal, holding

# The bits of the exponent and of the mantissa.
KINDS = {"bfloat16": (8, 7), "float8_e4m3": (4, 3), "float8_e5m2": (5, 2)}


def all_values(name):
    """Every bit pattern, and the number that it stands for."""
    exponent_bits, mantissa_bits = KINDS[name]
    width = 1 + exponent_bits + mantissa_bits
    codes = np.arange(2**width)
    exponent, mantissa = codes >> mantissa_bits & 2**exponent_bits - 1, codes % 2**mantissa_bits
    values = np.ldexp(
        (exponent > 0) + mantissa / 2**mantissa_bits, np.maximum(exponent, 1) + 1 - 2 ** (exponent_bits - 1)
    )
    is_last = exponent == 2**exponent_bits - 1
    if name == "float8_e4m3":
        values[is_last & (mantissa == 7)] = np.nan
    else:
        values[is_last] = np.where(mantissa[is_last], np.nan, np.inf)
    return codes.astype(f"u{width // 8}"), np.where(codes >> width - 1, -values, values)


def stored(lab, name, **source):
    return np.frombuffer(lab.run(viewed(name, output="raw:-", **source)).stdout, "u2" if name == "bfloat16" else "u1")


def test_every_value_reads_back_from_every_format(lab):
    for name in KINDS:
        codes, values = all_values(name)
        is_number = ~np.isnan(values)
        lab.save("codes.bin", codes)
        equal(stored(lab, name, file=lab.save("values.npy", values))[is_number], codes[is_number])
        for file in ("a.json", "a.csv", "a.npy"):
            lab.run(viewed(name, file="codes.bin", output=file))
            kept = is_number | (file == "a.npy")
            equal(stored(lab, name, file=file)[kept], codes[kept])
        equal(np.load(lab.path("a.npy")).view(codes.dtype), codes)
        precision = 2**-8 if name == "bfloat16" else 2**-24
        np.testing.assert_allclose(np.loadtxt(lab.path("a.csv")), values, rtol=precision, atol=2**-134)


def test_rounding_is_to_nearest_even_and_happens_once(lab):
    for name in KINDS:
        codes, values = all_values(name)
        finite = values[: np.argmin(np.isfinite(values))]
        below, middles = codes[: len(finite) - 1], (finite[:-1] + finite[1:]) / 2
        for inputs, expected in [
            (middles, below + below % 2),
            (np.nextafter(middles, 0), below),
            (np.nextafter(middles, np.inf), below + 1),
        ]:
            equal(stored(lab, name, file=lab.save("x.npy", inputs)), expected)
        lab.refuses(viewed(name, data=[finite[-1] * 1.1]), f"outside the range of {name}")
    lab.save("x.txt", f"1.00390625 1.00390625000000000001 {2**60 + 2**52} {2**60 + 2**52 + 1}")
    equal(stored(lab, "bfloat16", file="x.txt").tolist(), [0x3F80, 0x3F81, 0x5D80, 0x5D81])
    lab.refuses(viewed("float8_e4m3", data=["inf"]), "outside the range")


def test_they_are_printed_and_compared_as_numbers(lab):
    equal(lab.values(viewed("bfloat16", data=[0.1, -3.14159, 1e30, 2]))["v"], [0.1, -3.14, 1e30, 2])
    equal(lab.values(viewed("float8_e5m2", data=[1.25, 0.1, "-inf", 2]))["v"], [1.25, 0.09375, "-inf", 2])
    lab.run(viewed("float8_e4m3", data=[1, 2, 4, 8], expect={"data": [1.125, 2, 3.75, 8], "ulp": 1}))
    lab.run(viewed("float8_e4m3", data=[1, 2, 4, 8], expect={"data": [1.25, 2, 4, 8], "ulp": 1}), status=1)
    drawn = lab.values(viewed("float8_e4m3", count=4000, random={"min": 1, "max": 2}))["v"]
    equal(sorted(set(drawn)), [1 + k / 8 for k in range(8)])


def test_opaque_npy_needs_a_type_of_its_size(lab):
    lab.save("x.npy", np.uint16([0x3F80, 0xC020]).view("V2"))
    equal(lab.values(viewed("bfloat16", file="x.npy"))["v"], [1, -2.5])
    equal(lab.values(viewed("uint16", file="x.npy"))["v"], [0x3F80, 0xC020])
    for job in (holding(file="x.npy"), viewed("float16", file="x.npy"), viewed("float8_e4m3", file="x.npy")):
        lab.refuses(job, 'the "type" bfloat16')
    lab.call("-e", "x += x", "-i", "x=x.npy", status=2, says="opaque")
