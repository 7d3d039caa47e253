"""Every data format, in and out, against NumPy and Python's own readers."""
import csv
import io
import json
import os
import resource
import stat

import numpy as np
from lab import WIDE_TYPES, adding_one, block, equal, holding, release_only, shader

PARTICLE = "struct P { vec3 at; uint id; float w[2]; };"
PARTICLES = [{"at": [1, 2, 3], "id": 4, "w": [5, 6]}, {"at": [7, 8, 9], "id": 10, "w": [11, 12.5]}]
PARTICLE_DTYPE = [("at", "f4", 3), ("id", "u4"), ("w", "f4", 2)]
DTYPES = {
    "int8": "i1",
    "uint8": "u1",
    "int16": "i2",
    "uint16": "u2",
    "int32": "i4",
    "uint32": "u4",
    "int64": "i8",
    "uint64": "u8",
    "float16": "f2",
    "float32": "f4",
    "float64": "f8",
}


def viewed(name, **keys):
    """Any type passes through a shader of words, so that no device feature is needed."""
    return holding("uint", type=name, **keys)


def read(lab, name, content, element="float", **keys):
    return lab.values(holding(element, PARTICLE, file=lab.save(name, content), **keys))["v"]


def refused(lab, name, content, says, element="float", **keys):
    lab.refuses(holding(element, PARTICLE, file=lab.save(name, content), **keys), says)


def test_every_type_keeps_its_bits_through_every_format(lab):
    for name, code in DTYPES.items():
        size = np.dtype(code).itemsize
        bits = np.random.default_rng(size).integers(0, 256, 4000 * size, "u1").view(code)
        bits = np.arange(65536, dtype="u2").view("f2") if code == "f2" else bits
        if code[0] == "f":
            bits = np.append(bits[~np.isnan(bits)], np.array([-0.0, np.inf, -np.inf, np.finfo(code).max], code))
        lab.save("in.bin", bits)
        for target in ("out.npy", "out.json", "out.txt", "out.csv"):
            lab.run(viewed(name, file="in.bin", output=target))
            equal(lab.run(viewed(name, file=target, output="raw:-")).stdout, bits.tobytes())
        equal(np.load(lab.path("out.npy")).dtype, np.dtype(code))
        equal(np.load(lab.path("out.npy")), bits)
        equal(np.array([(float if code[0] == "f" else int)(line) for line in lab.path("out.txt").open()], code), bits)


def test_floats_print_in_the_fewest_digits(lab):
    values = np.random.default_rng(1).random(500).astype("f2")
    for name, numbers in (
        ("float16", values),
        ("float32", values.astype("f4") / 3),
        ("float64", values.astype("f8") / 3),
    ):
        lab.save("in.bin", numbers)
        printed = lab.run(viewed(name, file="in.bin", output="text:-")).stdout.split()
        equal([float(text) for text in printed], [float(str(number)) for number in numbers])
    equal(
        lab.run(holding(data=[100000, -0.0, "nan", "-inf", 1e-7])).stdout,
        b'{"v": [100000, -0.0, "nan", "-inf", 1e-07]}\n',
    )


def test_npy_as_numpy_saves_it(lab):
    x = np.arange(24).reshape(2, 3, 4)
    for saved in (x.astype(">i2"), x.astype(">f8"), np.asfortranarray(x), x.astype(np.longdouble), x.astype("u1")):
        equal(read(lab, "x.npy", saved), list(range(24)))
    for version in ((1, 0), (2, 0), (3, 0)):
        file = io.BytesIO()
        np.lib.format.write_array(file, x, version)
        equal(read(lab, "unnamed", file.getvalue(), "vec4"), x.reshape(6, 4).tolist())
    equal(read(lab, "x.npy", np.array([True, False]), "uint"), [1, 0])
    equal(read(lab, "x.npy", np.array(2.5)), [2.5])
    equal(read(lab, "x.npy", np.array([1 + 2j, 3j]), "vec2"), [[1, 2], [0, 3]])
    equal(read(lab, "x.npy", np.array([(1, 2)], [("y", "f4"), ("x", "f4")]), "vec2"), [[2, 1]])


def test_structured_npy(lab):
    saved = np.zeros(2, np.dtype([("w", ">f8", 2), ("id", "u1"), ("at", "i4", 3)], align=True))
    for name in saved.dtype.names:
        saved[name] = [particle[name] for particle in PARTICLES]
    equal(read(lab, "p.npy", saved, "P"), PARTICLES)
    lab.run(holding("P", PARTICLE, data=PARTICLES, output="out.npy"))
    equal(np.load(lab.path("out.npy")), np.array([tuple(p.values()) for p in PARTICLES], PARTICLE_DTYPE))
    refused(lab, "p.npy", np.zeros(1, PARTICLE_DTYPE[:2]), 'no field for the member "w"', "P")
    refused(lab, "p.npy", np.zeros(1, PARTICLE_DTYPE + [("idd", "u4")]), 'did you mean "id"', "P")


def test_npy_that_cannot_be_right(lab):
    refused(lab, "x.npy", np.zeros((4, 3)), "shape (4, 3)", "vec4")
    refused(lab, "x.npy", np.zeros((3, 2)), "shape (3, 2)", shape=[2, 3])
    refused(lab, "x.npy", np.array([1, 2.5]), ["x.npy", "2.5 for v[1]"], "int")
    refused(lab, "x.npy", np.array([1e300]), "outside the range")
    refused(lab, "x.npy", np.array(["word"]), "not numbers")
    refused(lab, "x.npy", np.zeros(0), "empty")
    whole = lab.path(lab.save("x.npy", np.zeros(3))).read_bytes()
    for content, cause in (
        (whole[:-1], "cut short"),
        (whole + whole, "more than one"),
        (whole[:40], "inside"),
        (b"PK\3\4", "zip archive"),
    ):
        refused(lab, "x.npy", content, cause)


def test_shapes(lab):
    x = np.arange(24, dtype="f4").reshape(2, 3, 4)
    lab.run(holding("vec4", file=lab.save("x.npy", x), output="out.npy"))
    equal(np.load(lab.path("out.npy")), x)
    job = holding(shape=[2, 3], data=[[1, 2, 3], [4, 5, 6]])
    equal(lab.run(job, "-o", "v=csv:-").stdout, b"1,2,3\n4,5,6\n")
    equal(lab.run(job, "-o", "v=text:-").stdout, b"1\n2\n3\n4\n5\n6\n")
    lab.run(holding(file=lab.save("x.csv", "1,2,3\n4,5,6\n"), output="out.npy"))
    equal(np.load(lab.path("out.npy")), np.arange(1, 7).reshape(2, 3))
    equal(lab.values(job, "-i", "v=x.npy")["v"], list(range(24)))


def test_a_block_with_members_before_its_array(lab):
    source = shader("layout(binding = 0) buffer B { uint n; vec2 scale; vec3 at[]; } v;", "if (i == 1) v.n = 0;")
    values = {"n": 2, "scale": [3, 4], "at": [[5, 6, 7], [8, 9, 10]]}
    for name in ("v.npy", "v.json", "v.txt", "v.csv", "v.tsv", "v.bin"):
        lab.run(holding(data=values, output=name) | {"source": source})
        equal(lab.values(holding(file=name) | {"source": source}), {"v": values})
    equal(np.load(lab.path("v.npy"))["at"], np.array(values["at"]))


def test_text_as_people_save_it(lab):
    for content in [
        "\ufeff1.5\r\n\r\n-2\r\n1E3",
        "1.5\r-2\r+1000\r",
        " 1.5 , -2\t1e3 ,\n",
        "value\n1.5\n-2\n0x3E8\n\x1a",
        "# made by savetxt\n1.50e+00 -2.0\n# more\n1000.\n",
        'Run number 7\n\n"1.5"\n"-2"\n"1000"',
        "1,5;-2;1000",
    ]:
        equal(read(lab, "x.txt", content), [1.5, -2, 1000])
    equal(read(lab, "x.txt", "NaN Infinity -inf 1e-999 .5"), ["nan", "inf", "-inf", 0, 0.5])
    equal(read(lab, "x.txt", "1.000000000000000000e+00 TRUE 4e9 -0", "uint"), [1, 1, 4000000000, 0])
    equal(read(lab, "unnamed", "1,2,3"), [1, 2, 3])


def test_csv_as_spreadsheets_save_it(lab):
    for content in [
        "x,y\n1.5,2\n3,4.25\n",
        "Survey;;\n;;\ny;x;\n2;1,5;\n4,25;3;\n;;\n",
        "sep=;\r\n1,5;2\r\n3;4,25\r\n",
        '"1,5","2"\n"3","4,25"',
        "east\tnorth\n1,5\t2\n3\t4,25",
        "1.5, 2\n3,\t4.25,\n",
    ]:
        equal(read(lab, "x.csv", content, "vec2"), [[1.5, 2], [3, 4.25]])
    equal(read(lab, "p.csv", "ID, w[0], w[1], at_x, at_y, At Z\n4,5,6,1,2,3\n10,11,12.5,7,8,9", "P"), PARTICLES)
    equal(read(lab, "p.txt", "# id w0 w1 at.x at.y at.z\n4 5 6 1 2 3\n10 11 12.5 7 8 9", "P"), PARTICLES)
    written = lab.run(holding("P", PARTICLE, data=PARTICLES, output="csv:-")).stdout.decode()
    equal(
        list(csv.DictReader(io.StringIO(written)))[1],
        {"at.x": "7", "at.y": "8", "at.z": "9", "id": "10", "w[0]": "11", "w[1]": "12.5"},
    )


def test_columns_that_are_not_needed_are_passed_over(lab):
    for content in [
        ",x,y\n0,1.5,2\n1,3,4.25\n",
        'note,y,x,more\n"a ""b"", 7, c",2,1.5,\n,4.25,3,d e\n',
        "day;x;y\n1.2.2027;1,5;2\n2.2.2027;3;4,25\n",
    ]:
        equal(read(lab, "x.csv", content, "vec2"), [[1.5, 2], [3, 4.25]])
    for content in ["id,V,note\n7,1.5,a\n8,2\n", 'Report 2027\n""\nvalue\n1.5\n2\n', "Sensor 1\n1.5\n2\n"]:
        equal(read(lab, "x.csv", content), [1.5, 2])
    rows = "".join(f"{k},{k / 4},row{k}\n" for k in range(100000))
    equal(read(lab, "x.csv", f"id,v,note\n{rows}"), [k / 4 for k in range(100000)])


def test_tables_that_could_be_misread(lab):
    for name, content, element, line, cause in [
        ("x.csv", "1,5\n2,25\n", "float", 1, "decimal comma"),
        ("x.csv", "price\n1,5\n", "float", 2, "decimal comma"),
        ("x.csv", "1\n2,5\n", "float", 2, "others have 1"),
        ("x.csv", '"1,234"\n', "float", 1, "thousands"),
        ("x.csv", "1.234;2\n3,5;4\n", "vec2", 2, "both"),
        ("x.csv", "1.234,5;2\n", "vec2", 1, "thousands"),
        ("x.txt", "12,000\n", "uint", 1, "thousands"),
        ("x.txt", "1,5\t2\n", "float", 1, "decimal commas"),
        ("x.txt", "1,5 2,5\n", "float", 1, "decimal commas"),
        ("x.csv", "1,,3\n", "vec3", 1, "missing"),
        ("x.csv", "1,2,3\n4,5,\n", "vec3", 2, "others have 3"),
        ("x.csv", "1,2,3,4\n", "vec2", 1, "one vec2"),
        ("x.txt", "1O\n2\n", "float", 1, '"1O"'),
        ("x.csv", "N/A\n2\n", "float", 1, '"N/A"'),
        ("x.csv", "#DIV/0!\n2\n", "float", 1, "#DIV/0!"),
        ("x.csv", "l,2\n3,4\n", "vec2", 1, '"l"'),
        ("x.csv", "$5\n6\n", "float", 1, '"$5"'),
        ("x.csv", "1\n2\nTotal\n", "float", 3, '"Total"'),
        ("x.csv", "id,value\n1,2.5\n", "float", 2, "one float"),
        ("x.csv", "value\nabout 7\n2\n", "float", 2, "may be a heading"),
        ("x.csv", "about 1.5\n2\n", "float", 1, "may be a heading"),
        ("x.csv", 'value\n""\n2\n', "float", 2, "missing"),
        ("x.csv", "value\n\uff11.\uff15\n2\n", "float", 2, "not a number"),
        ("x.csv", "x,y,note\n1,2,a\n3\n", "vec2", 3, "header has 3"),
        ("x.csv", "id,v\n1,2,5\n", "float", 2, "header has 2"),
        ("x.txt", "1\n\n2.5\n", "int", 3, "2.5 for v[1]"),
        ("p.csv", "id,mass\n1,2\n", "P", 1, '"mass"'),
        ("p.csv", "id\n1\n", "P", 1, '"at.x"'),
        ("p.csv", "id,id\n1,2\n", "P", 1, "twice"),
    ]:
        refused(lab, name, content, [f"{name}:{line}:", cause], element)
    refused(lab, "x.txt", "1\n2\n".encode("utf-16"), "UTF-8")
    refused(lab, "x.txt", "", "empty")
    refused(lab, "x.dat", np.float32([1, 2]), "raw:")


def test_long_tables_read_like_short_ones(lab):
    x = np.random.default_rng(2).integers(0, 10**6, (150000, 3))
    lines = [" ".join(map(str, row)) for row in x]
    ragged = "\n".join(" ".join(map(str, x.ravel()[start : start + 7])) for start in range(0, x.size, 7))
    for content in ("\r\n".join(lines), ragged):
        lab.run(holding("uvec3", file=lab.save("x.txt", content), output="out.npy"))
        equal(np.load(lab.path("out.npy")), x)
    lines[140000] = "1 -2 3"
    refused(lab, "x.txt", "\n".join(lines), ["x.txt:140001:3:", "v[140000].y"], "uvec3")


def test_json_files(lab):
    for content in ("[1, 2]", '{"v": [1, 2], "w": [3]}', '{"other": [1, 2]}', "\ufeff[1, /* two */ 2,]"):
        equal(read(lab, "x.json", content), [1, 2])
    equal(read(lab, "x.json", json.dumps([float("nan"), -float("inf")])), ["nan", "-inf"])
    many = [PARTICLES[k % 2] for k in range(600)]
    equal(read(lab, "x.json", {"v": many}, "P"), many)
    equal(read(lab, "x.json", json.dumps(many).replace('"id":', '"\\u0069d" :'), "P"), many)
    refused(lab, "x.json", json.dumps(many).replace('"w"', '"id"'), "twice", "P")
    refused(lab, "x.json", '{"a": [1], "b": [2]}', "several resources")


def splitmix64(seed, count):
    state = np.uint64(seed) + np.arange(1, count + 1, dtype="u8") * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return state ^ state >> np.uint64(31)


def test_random_is_the_generator_that_the_manual_names(lab):
    equal(int(splitmix64(0, 1)[0]), 0xE220A8397B1DCDAF)
    bits = splitmix64(7, 300000)
    lab.run(viewed("float64", count=len(bits), random={"seed": 7, "min": -2, "max": 3}, output="out.npy"))
    equal(np.load(lab.path("out.npy")), -2 + 5 * ((bits >> np.uint64(11)) * 2.0**-53))
    name_seed = (0xCBF29CE484222325 ^ ord("v")) * 0x100000001B3 % 2**64
    equal(
        lab.values(holding("int", count=50, random={"min": -3, "max": 3}))["v"],
        [-3 + (int(draw) * 7 >> 64) for draw in splitmix64(name_seed, 50)],
    )
    halves = lab.values(viewed("float16", count=50000, random={}))["v"]
    assert 0 <= min(halves) and 0.999 < max(halves) < 1


def test_random_and_fill_by_member(lab):
    for random in (
        {"seed": 1, "at": {"min": [0, 10, 20], "max": 30}, "id": {"min": 5, "max": 6}},
        {"min": {"at": [0, 10, 20], "id": 5}, "max": {"at": 30, "id": 6, "w": 0}},
    ):
        made = lab.values(holding("P", PARTICLE, count=300, random=random))["v"]
        equal({(particle["id"], *particle["w"]) for particle in made}, {(5, 0, 0), (6, 0, 0)})
        equal(np.floor(np.min([particle["at"] for particle in made], 0) / 10), np.array([0, 1, 2]))
    made = lab.values(holding("P", PARTICLE, count=2000, fill={"at": ["i % 16", "i // 16", 0], "w": "i / 2"}))["v"]
    equal(made, [{"at": [k % 16, k // 16, 0], "id": 0, "w": [k / 2] * 2} for k in range(2000)])
    lab.refuses(holding(count=1, random={"min": 2}), "no range from 2 to 1")
    lab.refuses(holding("uint", count=1, random={"min": -1}), "-1")


def test_wide_types_reach_the_shader(lab):
    lab.needs(*WIDE_TYPES)
    for element, values in {
        "int8_t": [-128, 126],
        "uint16_t": [0, 65534],
        "float16_t": [0.5, 2047],
        "double": [0.25, 2**52],
        "int64_t": [-(2**63), 2**53],
        "uint64_t": [2**64 - 2, 1],
    }.items():
        job = {
            "source": shader(block("v", 0, element), f"v[i] += {element}(1);"),
            "dispatch": 3,
            "buffers": {"v": {"data": [*values, 1]}},
        }
        equal(lab.values(job)["v"], [value + 1 for value in [*values, 1]])


def test_more_than_the_staging_buffers_hold(lab):
    x = np.arange(10_000_001, dtype="f4")
    job = adding_one({"file": lab.save("x.npy", x), "output": "y.npy", "expect": {"fill": "i + 1"}})
    for env in ({}, lab.setup.staging):
        lab.run(job, env=env)
        equal(np.load(lab.path("y.npy")), x + 1)


def test_an_output_may_be_its_input_a_link_or_a_pipe(lab):
    x = np.arange(100000, dtype="f4")
    lab.path("link.bin").symlink_to(lab.save("real.bin", x))
    lab.path("real.bin").chmod(0o640)
    lab.run(adding_one({"file": "link.bin", "output": "link.bin"}))
    equal(np.fromfile(lab.path("real.bin"), "f4"), x + 1)
    assert lab.path("link.bin").is_symlink() and stat.S_IMODE(lab.path("real.bin").stat().st_mode) == 0o640
    lab.run(adding_one({"file": "real.bin", "output": "raw:/dev/null"}))
    equal(np.fromfile(lab.path("real.bin"), "f4"), x + 1)
    lab.path("ahead.json").symlink_to("new/folder/target.json")
    lab.run(adding_one(), "-o", "v=ahead.json")
    equal(lab.path("new/folder/target.json").read_text(), "[2, 3, 4]\n")
    equal(
        lab.shell("mkfifo fifo; cat fifo & vkrun <(cat job.json) -i v=<(echo 5) -o v=text:fifo; wait; test -p fifo"),
        "6\n",
    )
    equal(lab.shell("echo 0 >log; vkrun job.json -o v=text:/dev/stdout >>log; cat log"), "0\n2\n3\n4\n")


@release_only
def test_a_failed_write_leaves_the_old_file(lab):
    lab.save("out.txt", "old")
    job = adding_one({"count": 400000, "fill": "i / 7", "output": "out.txt"})
    lab.run(
        job,
        status=4,
        says=["out.txt", "too large"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, 3 << 20)),
    )
    equal((lab.path("out.txt").read_text(), sorted(os.listdir(lab.folder))), ("old", ["job.json", "out.txt"]))
    lab.shell("vkrun job.json -o v >/dev/full", status=4)
    lab.shell("vkrun job.json -o v >&-", status=4)
    lab.run(job, "-o", "v=out.txt/below.txt", status=4, says="Not a directory")


def test_pipes(lab):
    lab.save("job.json", adding_one({"file": "-"}))
    stages = " | ".join(f"vkrun job.json -o v={name}:-" for name in ("json", "npy", "text", "csv"))
    equal(lab.shell(f"echo 1 2 | {stages} | vkrun job.json"), '{"v": [6, 7]}\n')
    equal(
        lab.shell(
            "seq 300000 | (vkrun job.json -o v=text:- 2>errors || echo $? >status) | head -n 1; cat errors status"
        ),
        "2\n141\n",
    )
    lab.call("-", stdin=json.dumps(adding_one({"file": "-"})).encode(), status=2, says="the job already does")
    two = {"source": shader(block("a") + block("b", 1), "a[0] = b[0];"), "dispatch": 1}
    lab.refuses(two | {"buffers": {"a": {"file": "-"}, "b": {"file": "/dev/stdin"}}}, '"a" already does', stdin=b"1")
    two["buffers"] = {"a": {"count": 1}, "b": {"count": 1}}
    lab.refuses(two, "both go to standard output", "-o", "a", "-o", "b=npy:-")
    lab.refuses(two, "both be written", "-o", "a=same.bin", "-o", "b=./same.bin")
