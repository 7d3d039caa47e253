"""Formats, sources, rules, pictures and streams, each beside a memory copy or the usual library for it."""
import json

import numpy as np
from rig import MIB, block, faster, report, shader

COUNT = 10_000_000
STRUCT = "struct P { vec3 position; float mass; vec2 uv; uint id; };"
ELEMENTS = {"float": 1, "vec3": 3, "P": 7}


def idle_job(element="float", **keys):
    """One invocation that changes nothing, so that only the data's way in and out is timed."""
    return {
        "source": shader(STRUCT + block("x", 0, element), "x[0] = x[i];", 1),
        "dispatch": 1,
        "buffers": {"x": {"count": COUNT // ELEMENTS[element]} | keys},
    }


def rank(rig, cases):
    """Each case's time beyond that of the job that it adds to, in copies of as many floats, worst first."""
    source, target = np.ones(COUNT, "f4"), np.zeros(COUNT, "f4")
    commands = {"copy": lambda: np.copyto(target, source)}
    for k, (name, job) in enumerate({"nothing": idle_job(output="raw:/dev/null"), **cases}.items()):
        rig.write(f"wide{k}.json", job)
        commands[name] = (
            f"vkrun wide{k}.json -o x=raw:/dev/null" if "output" not in job["buffers"]["x"] else f"vkrun wide{k}.json"
        )
    times = rig.race(commands, 3)
    for name in sorted(cases, key=times.get, reverse=True):
        extra = max(times[name] - times["nothing"], 0)
        report(name, extra, f"{extra / times['copy']:.1f} memory copies ({times['copy'] * 1e3:.1f} ms)")


def formats(rig):
    cases = {}
    for element in ELEMENTS:
        for extension in ("bin", "npy", "json", "txt", "csv"):
            name = f"{element}.{extension}"
            rig.write("make.json", idle_job(element, random={"max": 1000}, output=name))
            rig.output("vkrun make.json")
            cases[f"read {name}"] = idle_job(element, file=name)
            prefix = {"bin": "raw", "txt": "text"}.get(extension, extension)
            cases[f"write {name}"] = idle_job(element, file=f"{element}.bin", output=f"{prefix}:/dev/null")
    np.save(rig.folder / "double.npy", np.random.default_rng(3).random(COUNT))
    rank(rig, cases | {"read double.npy as float": idle_job(file="double.npy")})


def sources(rig):
    rank(
        rig,
        {
            "fill 1": idle_job(fill=1),
            "fill i": idle_job(fill="i"),
            "fill (i % 7) * 0.5": idle_job(fill="(i % 7) * 0.5"),
            "fill sin(i)": idle_job(fill="sin(i)"),
            "fill by member": idle_job("P", fill={"position": ["i % 16", "i", 0]}),
            "random float": idle_job(random={}),
            "random struct": idle_job("P", random={"max": 9}),
        },
    )


def rules(rig):
    x = np.random.default_rng(4).random(COUNT, "f4") + 1
    x.tofile(rig.folder / "got.bin")
    np.nextafter(x, np.float32(9)).tofile(rig.folder / "near.bin")
    padded = x[: COUNT // 3 // 4 * 4].repeat(4)[: COUNT // 3 * 4]
    padded = np.resize(padded, COUNT // 3 * 4)
    padded.tofile(rig.folder / "got3.bin")
    np.nextafter(padded, np.float32(9)).tofile(rig.folder / "near3.bin")
    expectations = {
        "exact": {"file": "got.bin"},
        "bits": {"file": "got.bin", "bits": True},
        "min, max": {"min": 1, "max": 2},
        **{
            key: {"file": "near.bin", key: value}
            for key, value in {"atol": 1e-6, "rtol": 1e-6, "ulp": 1, "rmse": 1e-6, "psnr": 90}.items()
        },
    }
    cases = {
        f"read and compare by {name}": idle_job(file="got.bin", expect=expect) for name, expect in expectations.items()
    }
    rank(
        rig,
        cases
        | {
            "read and compare vec3 by ulp": idle_job("vec3", file="got3.bin", expect={"file": "near3.bin", "ulp": 1}),
            "read and compare by formula": idle_job(file="got.bin", expect={"fill": "x[i] * 1.0"}),
        },
    )


def text(rig):
    x = np.random.default_rng(5).standard_normal(COUNT).astype("f4")
    x.tofile(rig.folder / "t.bin")
    rig.write("text.json", idle_job())
    times = rig.race(
        {
            "write": "vkrun text.json -i x=t.bin -o x=t.txt",
            "savetxt": lambda: np.savetxt(rig.folder / "n.txt", x, "%.9g"),
            "read": "vkrun text.json -i x=t.txt -o x=raw:/dev/null",
            "loadtxt": lambda: np.loadtxt(rig.folder / "t.txt", "f4"),
        },
        3,
    )
    rig.output("vkrun text.json -i x=t.txt -o x=back.bin")
    assert (np.fromfile(rig.folder / "back.bin", "f4") == x).all()
    report("writing 10 million floats as text", times["write"], faster(times, "write", "savetxt"))
    report("reading them", times["read"], faster(times, "read", "loadtxt"))


def pictures(rig):
    side = 4096
    y, x = np.mgrid[:side, :side]
    noise = np.random.default_rng(6).integers(0, 4, (side, side))
    np.dstack([x // 16 + noise, y // 16, (x + y) // 32 + noise, x * 0 + 255]).astype("u1").tofile(rig.folder / "p.bin")
    for name in ("rgba8", "rgba32f"):
        rig.write(
            f"{name}.json",
            {
                "source": shader(
                    f"layout(binding = 0, {name}) uniform image2D x;",
                    "imageStore(x, ivec2(0), imageLoad(x, ivec2(i)));",
                    1,
                ),
                "images": {"x": {"size": [side, side]}},
                "dispatch": 1,
            },
        )
    times = rig.race(
        {
            "write": "vkrun rgba8.json -i x=p.bin -o x=p.png",
            "stb_image_write": f"stb_png p.bin {side} s.png",
            "read": "vkrun rgba8.json -i x=p.png -o x=back.bin",
            "scale": "vkrun rgba32f.json -i x=p.png -o x=raw:/dev/null",
        },
        3,
    )
    assert (rig.folder / "back.bin").read_bytes() == (rig.folder / "p.bin").read_bytes()
    report("writing a PNG of 4096 by 4096", times["write"], faster(times, "write", "stb_image_write"))
    report("reading it", times["read"])
    report("reading it into floats", times["scale"])
    times = rig.race(
        {
            "write": "vkrun rgba32f.json -i x=p.png -o x=p.exr",
            "read": "vkrun rgba32f.json -i x=p.exr -o x=raw:/dev/null",
        },
        3,
    )
    report("that, and writing the floats as EXR", times["write"])
    report("reading the EXR", times["read"])


def tensors(rig):
    x = np.random.default_rng(7).standard_normal(COUNT).astype("f4")
    np.savez_compressed(rig.folder / "t.npz", x=x)
    # The other tensor is a hole in the file.
    start = 10 * 10**9
    entries = {
        "other": {"dtype": "U8", "shape": [start], "data_offsets": [0, start]},
        "x": {"dtype": "F32", "shape": [COUNT], "data_offsets": [start, start + x.nbytes]},
    }
    header = json.dumps(entries).encode()
    with open(rig.folder / "t.safetensors", "wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.seek(start, 1)
        file.write(x.tobytes())
    x.tofile(rig.folder / "t.bin")
    rig.write("tensor.json", idle_job())
    commands = {kind: f"vkrun tensor.json -i x=t.{kind} -o x=raw:/dev/null" for kind in ("bin", "npz", "safetensors")}
    times = rig.race(commands | {"numpy.load": lambda: np.load(rig.folder / "t.npz")["x"]}, 5)
    report("10 million floats from a compressed npz", times["npz"], faster(times, "npz", "numpy.load"))
    peak = f"peak {rig.peak_mib(commands['safetensors']):.0f} MiB"
    report("from a safetensors file of 10 GB", times["safetensors"], faster(times, "safetensors", "bin"), peak)


def streams(rig):
    rig.write(
        "stream.json",
        {
            "source": shader(block("x", 0, "uvec4"), "x[i] += 1;"),
            "dispatch": {"threads": "x.count"},
            "buffers": {"x": {"bytes": 4 * MIB, "file": "raw:-", "output": "raw:-"}},
        },
    )
    feed = "dd if=/dev/zero bs=1M status=none count={} |".format
    times = rig.race(
        {
            "vkrun": f"{feed(4096)} vkrun --stream stream.json | cat >/dev/null",
            "alone": lambda: rig.alone(f"{feed(4096)} vkrun --stream stream.json | cat >/dev/null"),
            "cat": f"{feed(4096)} cat | cat >/dev/null",
        },
        3,
    )
    report(
        "4 GiB streamed in records of 4 MiB",
        times["vkrun"],
        f"{100 * times['cat'] / times['vkrun']:.0f}% of cat's rate",
        faster(times, "vkrun", "alone"),
    )
    peaks = [rig.peak_mib("vkrun --stream stream.json >/dev/null", feed(size)) for size in (256, 10240)]
    print(f"peak memory after streaming 256 MiB and 10 GiB: {peaks[0]:.0f} and {peaks[1]:.0f} MiB")


def tiny_records(rig):
    rig.write(
        "tiny.json",
        {
            "source": shader(block("x", 0), "x[i] += 1;", 4),
            "dispatch": 1,
            "buffers": {"x": {"count": 4, "file": "raw:-", "output": "raw:-"}},
        },
    )
    for records in (100, 100000):
        command = f"head -c {16 * records} /dev/zero | vkrun --stream tiny.json >/dev/null"
        times = rig.race({"vkrun": command, "alone": lambda: rig.alone(command)}, 3)
        each = f"{times['vkrun'] / records * 1e6:.1f} us each"
        report(f"{records:,} records of 16 bytes", times["vkrun"], each, faster(times, "vkrun", "alone"))


WORKLOADS = [text, pictures, tensors, streams, tiny_records, formats, sources, rules]
