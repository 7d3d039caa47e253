"""npz, safetensors and GGUF: one tensor out of many, and several resources into one file."""
import json
import struct
import zipfile

import numpy as np
from files import DTYPES, PARTICLE, PARTICLES, viewed
from lab import block, equal, holding, release_only, shader

SAFETENSORS_NAMES = {code: f"{code[0].upper()}{8 * int(code[1])}" for code in DTYPES.values()}
GGML_TYPES = {"f4": 0, "f2": 1, "i1": 24, "i2": 25, "i4": 26, "i8": 27, "f8": 28}


def safetensors_header(entries):
    header = json.dumps(entries).encode()
    return struct.pack("<Q", len(header)) + header


def safetensors(tensors):
    entries, data = {"__metadata__": {"format": "np"}}, b""
    for name, array in tensors.items():
        offsets = [len(data), len(data) + array.nbytes]
        entries[name] = {"dtype": SAFETENSORS_NAMES[array.dtype.str[1:]], "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    return safetensors_header(entries) + data


def gguf_header(entries, alignment=32):
    """Each entry is a name, a shape with its rows first, a type and an offset."""

    def string(text):
        return struct.pack("<Q", len(text)) + text.encode()

    settings = [
        string("words") + struct.pack("<IIQ", 9, 8, 2) + string("a") + string("bc"),
        string("nested") + struct.pack("<IIQIQ2H", 9, 9, 1, 2, 2, 7, 8),
        string("general.alignment") + struct.pack("<II", 4, alignment),
    ]
    head = b"GGUF" + struct.pack("<IQQ", 3, len(entries), len(settings)) + b"".join(settings)
    for name, shape, kind, offset in entries:
        head += string(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape[::-1], kind, offset)
    return head + bytes(-len(head) % alignment)


def gguf(tensors, alignment=64):
    entries, data = [], b""
    for name, array in tensors.items():
        data += bytes(-len(data) % alignment)
        entries.append((name, array.shape, GGML_TYPES[array.dtype.str[1:]], len(data)))
        data += array.tobytes()
    return gguf_header(entries, alignment) + data


def save_all(lab, tensors):
    np.savez(lab.path("a.npz"), **tensors)
    np.savez_compressed(lab.path("b.npz"), **tensors)
    return ["a.npz", "b.npz", lab.save("a.safetensors", safetensors(tensors)), lab.save("a.gguf", gguf(tensors))]


def test_one_tensor_with_its_shape(lab):
    rng = np.random.default_rng(1)
    tensors = {f"blk.0/#{code}": (100 * rng.standard_normal((2, 3, 4))).astype(code) for code in GGML_TYPES}
    for file in save_all(lab, tensors):
        for name, array in tensors.items():
            lab.run(viewed("float64", file=f"{file}#{name}", output="out.npy"))
            equal(np.load(lab.path("out.npy")), array.astype("f8"))
        lab.refuses(holding(file=f"{file}#blk.0/#f4", shape=[4, 3, 2]), "has the shape (2, 3, 4)")


def test_the_name_may_be_left_out(lab):
    for tensors in ({"only": np.float32([1, 2])}, {"u": np.float32([3]), "v": np.float32([1, 2])}):
        for file in save_all(lab, tensors):
            equal(lab.values(holding(file=file))["v"], [1, 2])
            equal(lab.values(holding(file="-"), stdin=lab.path(file).read_bytes())["v"], [1, 2])
    for file in save_all(lab, {"first": np.float32([1]), "second": np.float32([2])}):
        lab.refuses(holding(file=file), ['none is called "v"', f"{file}#first"])
        lab.refuses(holding(file=f"{file}#secnod"), 'did you mean "second"')
        equal(lab.values(holding(file="-#second"), stdin=lab.path(file).read_bytes())["v"], [2])
        lab.run(holding(data=[2], expect={"file": f"{file}#second"}))
    equal(lab.values(holding(file=lab.save("take#2.txt", "5")))["v"], [5])
    lab.refuses(holding(file="-#x"), "no tensors to choose from", stdin=b"1 2")


def test_short_floats_and_quantised_blocks(lab):
    for dtype, data in [("BF16", b"\xc0\x3f\x20\xc0"), ("F8_E4M3", b"\x3c\xc2"), ("F8_E5M2", b"\x3e\xc1")]:
        header = safetensors_header({"w": {"dtype": dtype, "shape": [2], "data_offsets": [0, len(data)]}})
        equal(lab.values(holding(file=lab.save("w.safetensors", header + data)))["v"], [1.5, -2.5])
    blocks = np.random.default_rng(2).integers(0, 256, (3, 2 * 18), "u1")
    lab.save("q.gguf", gguf_header([("q", (3, 64), 2, 0), ("new", (32,), 999, 0)]) + blocks.tobytes() + bytes(20))
    lab.run(viewed("uint32", file="q.gguf#q", output="out.npy"))
    equal(np.load(lab.path("out.npy")), blocks.view("u4"))
    lab.refuses(holding(file="q.gguf#q"), "blocks of Q4_0")
    lab.refuses(viewed("uint32", file="q.gguf#new"), "type 999")


def test_damaged_files_are_refused(lab):
    for file in save_all(lab, {"w": np.arange(64, dtype="f4")}):
        whole = lab.path(file).read_bytes()
        for size in (3, 9, 30, len(whole) // 2, len(whole) - 1):
            lab.refuses(holding(file=lab.save(file, whole[:size])), file)
        if file.endswith("npz"):
            at = len(whole) // 2
            lab.refuses(holding(file=lab.save(file, whole[:at] + b"\x55" + whole[at + 1 :])), "damaged")
    for entry in ({"shape": [3]}, {"shape": [-2]}, {"data_offsets": [8, 0]}, {"shape": [2**62, 4]}, {"dtype": "F4"}):
        header = safetensors_header({"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | entry})
        lab.refuses(holding(file=lab.save("w.safetensors", header + bytes(8))), "w.safetensors")
    with zipfile.ZipFile(lab.path("table.xlsx"), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    lab.refuses(holding(file="table.xlsx"), "save a spreadsheet as CSV")


def loaded(lab, name):
    if name.endswith("npz"):
        return dict(np.load(lab.path(name)))
    content = lab.path(name).read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    entries = json.loads(content[8:start])
    entries.pop("__metadata__", None)
    codes, tensors, end = {name: code for code, name in SAFETENSORS_NAMES.items()}, {}, 0
    for name, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        equal(entry["data_offsets"][0], end)
        array = np.frombuffer(content, codes[entry["dtype"]], int(np.prod(entry["shape"])), start + end)
        assert (start + end) % array.itemsize == 0
        tensors[name], end = array.reshape(entry["shape"]), entry["data_offsets"][1]
    equal(start + end, len(content))
    return tensors


def test_one_resource_is_written(lab):
    for name in ("out.npz", "out.safetensors"):
        lab.run(holding("vec3", shape=[2, 2], fill="i", output=name))
        equal(list(loaded(lab, name)), ["v"])
        equal(loaded(lab, name)["v"], np.arange(12, dtype="f4").reshape(2, 2, 3))
    lab.run(holding("P", PARTICLE, data=PARTICLES, output="out.npz"))
    equal(lab.values(holding("P", PARTICLE, file="out.npz"))["v"], PARTICLES)
    lab.refuses(holding("P", PARTICLE, data=PARTICLES, output="out.safetensors"), "structs")


@release_only
def test_a_tensor_beyond_all_memory_costs_nothing(lab):
    """The files are holes but for their two ends."""
    size, wanted = 2**40, np.float32([1, 2, 3])
    entries = {
        "huge": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]},
        "w": {"dtype": "F32", "shape": [3], "data_offsets": [size, size + 12]},
    }
    for name, header in [
        ("a.safetensors", safetensors_header(entries)),
        ("a.gguf", gguf_header([("huge", (size,), 24, 0), ("w", (3,), 0, size)])),
    ]:
        with open(lab.path(name), "wb") as file:
            file.write(header), file.seek(size, 1), file.write(wanted.tobytes())
        lab.save("job.json", holding(file=f"{name}#w", expect=wanted.tolist()))
        assert lab.peak_mib("vkrun job.json") < 400


def three_buffers(**keys):
    source = shader(block("a", 0, "uint") + block("b", 1) + block("c", 2, "uint"), "b[0] += a[0] * 0 + c[0] * 0 + 1;")
    buffers = {
        "a": {"type": "int16", "data": [-1, 2, 3]},
        "b": {"shape": [2, 1], "data": [4, 5]},
        "c": {"type": "float64", "data": [0.1]},
    }
    return {"source": source, "buffers": {name: buffers[name] | keys.get(name, {}) for name in buffers}, "dispatch": 1}


def listed(lab, name):
    return {key: (array.dtype.str[1:], array.tolist()) for key, array in loaded(lab, name).items()}


def test_several_resources_share_a_file(lab):
    expected = {"a": ("i2", [-1, 2, 3]), "b": ("f4", [[5], [5]]), "layer.0/c": ("f8", [0.1])}
    for kind in ("npz", "safetensors"):
        name = f"out.{kind}"
        for env in ({}, lab.setup.staging):
            lab.run(three_buffers(), "-o", f"a={name}", "-o", f"b=./{name}", "-o", f"c={name}#layer.0/c", env=env)
            equal(listed(lab, name), expected)
        piped = lab.run(three_buffers(), "-o", f"a={kind}:-", "-o", f"b={kind}:-", "-o", f"c={kind}:-#layer.0/c")
        equal(listed(lab, lab.save(f"piped.{kind}", piped.stdout)), expected)
        # With a name, the other tensors stay, also in the file that the input came from.
        lab.run(three_buffers(), "-i", f"b={name}", "-o", f"b={name}#b")
        equal(listed(lab, name), expected | {"b": ("f4", [[6], [5]])})
        lab.run(three_buffers(), "-o", f"a={name}")
        equal(list(listed(lab, name)), ["a"])
        lab.refuses(three_buffers(), "under one name", "-o", f"a={name}#b", "-o", f"b={name}")
        lab.refuses(three_buffers(), "both be written", "-o", f"a={name}", "-o", f"b=raw:{name}")
        lab.refuses(three_buffers(), "standard output", "-o", f"a={kind}:-", "-o", "b=-")
    lab.refuses(three_buffers(), "in two formats", "-o", "a=out.npz", "-o", "b=safetensors:out.npz")


def test_a_file_that_cannot_be_added_to_is_left_alone(lab):
    for name in ("out.npz", "out.safetensors"):
        lab.refuses(three_buffers(), name, "-o", f"a={lab.save(name, 'not tensors')}#a")
        equal(lab.path(name).read_text(), "not tensors")


def test_safetensors_whose_length_looks_like_json(lab):
    header = json.dumps({"w": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}).ljust(ord("{")).encode()
    equal(lab.values(holding(file="-"), stdin=struct.pack("<Q", len(header)) + header + b"\7")["v"], [7])
