"""vkrun beside the floor, and beside Amber doing the same work with the same checks."""
import json
import random

import numpy as np
from rig import MIB, block, faster, report, shader


def amber_script(source, buffers, commands, bound=("x", "y")):
    binds = "".join(f"BIND BUFFER {name} AS storage DESCRIPTOR_SET 0 BINDING {k}\n" for k, name in enumerate(bound))
    declared = "".join(f"BUFFER {name} DATA_TYPE float {values}\n" for name, values in buffers.items())
    return (
        f"#!amber\nSHADER compute s GLSL\n{source}END\n{declared}"
        f"PIPELINE compute p\nATTACH s\n{binds}END\n{commands}\n"
    )


def scaling(factor):
    return shader(block("x", 0, access="readonly") + block("y", 1), f"y[i] = x[i] * {factor}.0 + 1.0;")


def write_small(rig, name, factor):
    rig.write(f"{name}.comp", scaling(factor))
    rig.write(
        f"{name}.json",
        {
            "shader": f"{name.split('/')[-1]}.comp",
            "dispatch": 4,
            "buffers": {
                "x": {"count": 1024, "fill": "i"},
                "y": {"count": 1024, "expect": {"fill": f"i * {factor} + 1"}},
            },
        },
    )
    rig.write(
        f"{name}.amber",
        amber_script(
            scaling(factor),
            {
                "x": "SIZE 1024 SERIES_FROM 0.0 INC_BY 1.0",
                "y": "SIZE 1024 FILL 0",
                "e": f"SIZE 1024 SERIES_FROM 1.0 INC_BY {factor}.0",
            },
            "RUN p 4 1 1\nEXPECT y EQ_BUFFER e",
        ),
    )


def emptying_cache(rig):
    return lambda name: rig.remove("cache") if name == "cold" else None


def one_job(rig):
    write_small(rig, "one", 2)
    times = rig.race(
        {
            "cold": "vkrun one.json",
            "warm": "vkrun one.json",
            "Amber": rig.amber and f"{rig.amber} one.amber",
        },
        21,
        emptying_cache(rig),
    )
    report("one job, resident waiting", times["warm"], faster(times, "warm", "Amber"))
    report("the same, cache empty", times["cold"], faster(times, "cold", "Amber"))
    factors = iter(random.sample(range(3, 16000), 44))
    times = rig.race(
        {"edited": "vkrun one.json", "Amber": rig.amber and f"{rig.amber} one.amber"},
        21,
        lambda _: write_small(rig, "one", next(factors)),
    )
    report("after an edit, new to the driver too", times["edited"], faster(times, "edited", "Amber"))
    times = rig.race(
        {"first": "vkrun one.json", "alone": lambda: rig.alone("vkrun one.json"), "floor": "floor"},
        21,
        lambda _: rig.stop_residents(),
    )
    report(
        "one job, no resident",
        times["alone"],
        f"{times['alone'] / times['floor']:.2f} of the floor ({times['floor'] * 1e3:.1f} ms)",
    )
    report("one job that starts a resident", times["first"], f"{times['first'] / times['alone']:.2f} of that")


def crowd(rig):
    write_small(rig, "one", 2)
    times = rig.race({"vkrun": "seq 64 | xargs -P16 -I{} vkrun one.json"}, 5, lambda _: rig.stop_residents())
    report("64 jobs under xargs -P16, from no resident", times["vkrun"])


def suite(rig):
    for k in range(100):
        write_small(rig, f"suite/t{k}", k + 2)
    requests = [json.dumps({"job": f"suite/t{k % 100}.json"}) + "\n" for k in range(2100)]
    rig.write("few.jsonl", "".join(requests[:100]))
    rig.write("many.jsonl", "".join(requests))
    times = rig.race(
        {
            "cold": "vkrun test suite",
            "warm": "vkrun test suite",
            "alone": lambda: rig.alone("vkrun test suite"),
            "few": "vkrun batch <few.jsonl",
            "many": "vkrun batch <many.jsonl",
            "Amber": rig.amber and f"{rig.amber} suite/*.amber",
        },
        3,
        emptying_cache(rig),
    )
    report("100 tests", times["warm"], faster(times, "warm", "Amber"), faster(times, "warm", "alone"))
    report("100 tests, cache empty", times["cold"], faster(times, "cold", "Amber"))
    further = {"batch": (times["many"] - times["few"]) / 2000} | ({"Amber": times["Amber"] / 100} if rig.amber else {})
    report("each further job through batch", further["batch"], faster(further, "batch", "Amber"))


def bulk(rig):
    count = 16 * MIB
    x = np.random.default_rng(1).integers(0, 1 << 20, count).astype("f4")
    x.tofile(rig.folder / "x.bin")
    (x * 2 + 1).tofile(rig.folder / "e.bin")
    source = scaling(2).replace("= 256", "= 512")
    rig.write(
        "bulk.json",
        {
            "source": source,
            "dispatch": count // 512,
            "buffers": {"x": {"file": "x.bin"}, "y": {"count": count, "expect": {"file": "e.bin"}}},
        },
    )
    rig.write(
        "bulk.amber",
        amber_script(
            source,
            {
                "x": f"SIZE {count} FILE BINARY x.bin",
                "y": f"SIZE {count} FILL 0",
                "e": f"SIZE {count} FILE BINARY e.bin",
            },
            f"RUN p {count // 512} 1 1\nEXPECT y EQ_BUFFER e",
        ),
    )
    times = rig.race(
        {
            "vkrun": "vkrun bulk.json",
            "alone": lambda: rig.alone("vkrun bulk.json"),
            "Amber": rig.amber and f"{rig.amber} bulk.amber",
        },
        3,
    )
    report(
        "64 MiB in, compared with 64 MiB",
        times["vkrun"],
        faster(times, "vkrun", "Amber"),
        faster(times, "vkrun", "alone"),
        f"peak {rig.peak_mib('vkrun bulk.json'):.0f} MiB",
    )


def chain(rig):
    source = shader(block("x", 0), "x[i] += 1.0;")
    rig.write(
        "chain.json",
        {
            "source": source,
            "steps": [{"repeat": 1000, "steps": [{"dispatch": 256}]}],
            "buffers": {"x": {"count": 65536, "expect": {"fill": 1000}}},
        },
    )
    rig.write(
        "chain.amber",
        amber_script(
            source,
            {"x": "SIZE 65536 FILL 0", "e": "SIZE 65536 FILL 1000.0"},
            "REPEAT 1000\nRUN p 256 1 1\nEND\nEXPECT x EQ_BUFFER e",
            ["x"],
        ),
    )
    times = rig.race({"vkrun": "vkrun chain.json", "Amber": rig.amber and f"{rig.amber} chain.amber"}, 5)
    report("1,000 dependent dispatches", times["vkrun"], faster(times, "vkrun", "Amber"))


SAXPY = shader(block("x", 0, access="readonly") + block("y", 1), "y[i] += 2.0 * x[i];")


def saxpy_files(rig):
    x, y = np.random.default_rng(2).random((2, 16_000_000), "f4")
    np.save(rig.folder / "x.npy", x)
    np.save(rig.folder / "y.npy", y)
    rig.write(
        "saxpy.json",
        {
            "source": SAXPY,
            "dispatch": {"threads": "x.count"},
            "buffers": {"x": {"file": "x.npy"}, "y": {"file": "y.npy", "output": "out.npy"}},
        },
    )
    times = rig.race(
        {"vkrun": "vkrun saxpy.json", "alone": lambda: rig.alone("vkrun saxpy.json")},
        5,
        lambda _: rig.remove("out.npy"),
    )
    np.testing.assert_array_equal(np.load(rig.folder / "out.npy"), y + 2 * x)
    report(
        "saxpy of 16 million, npy to npy",
        times["vkrun"],
        faster(times, "vkrun", "alone"),
        f"peak {rig.peak_mib('vkrun saxpy.json'):.0f} MiB",
    )


def gigabyte(rig):
    if not rig.is_gpu:
        return
    x = np.arange(256 * MIB, dtype="u4")
    x.tofile(rig.folder / "in.bin")
    rig.write(
        "big.json",
        {
            "source": shader(block("x", 0, "uint"), "x[i] += 1;"),
            "dispatch": {"threads": "x.count"},
            "buffers": {"x": {"file": "in.bin", "output": "out.bin"}},
        },
    )
    times = rig.race(
        {"cat": "cat in.bin >out.bin", "alone": lambda: rig.alone("vkrun big.json"), "vkrun": "vkrun big.json"},
        5,
        lambda _: rig.remove("out.bin"),
    )
    assert (np.fromfile(rig.folder / "out.bin", "u4") == x + 1).all()
    report(
        "1 GiB file to file",
        times["vkrun"],
        f"{times['vkrun'] / times['cat']:.2f} of cat ({times['cat'] * 1e3:.0f} ms)",
        faster(times, "vkrun", "alone"),
        f"peak {rig.peak_mib('vkrun big.json'):.0f} MiB",
    )
    rig.remove("in.bin", "out.bin")


def kernel_bandwidth(rig):
    if not rig.is_gpu:
        return
    count = 64 * MIB
    copying = shader(block("x", 0, "vec4", "readonly") + block("z", 1, "vec4"), "z[i] = x[i];")
    rig.write(
        "band.json",
        {
            "dispatch": count // 256,
            "steps": [{"source": SAXPY.replace("float", "vec4")}, {"copy": "x", "to": "z"}, {"source": copying}],
            "buffers": {
                "x": {"count": count, "fill": 1},
                "y": {"count": count, "expect": {"min": 2, "max": 2}},
                "z": {"count": count},
            },
        },
    )
    steps = json.loads(rig.output("vkrun bench band.json --json"))["cases"][0]["steps"]
    saxpy, step, kernel = (passes * 16 * count / timed["median_ns"] for passes, timed in zip((3, 2, 2), steps))
    report(
        "saxpy over 1 GiB, kernel time",
        steps[0]["median_ns"] / 1e9,
        f"{saxpy:.0f} GB/s",
        f"{100 * saxpy / step:.0f}% of a copy step ({step:.0f} GB/s)",
        f"{100 * saxpy / kernel:.0f}% of a copying shader ({kernel:.0f} GB/s)",
    )


WORKLOADS = [one_job, crowd, suite, bulk, chain, saxpy_files, gigabyte, kernel_bandwidth]
