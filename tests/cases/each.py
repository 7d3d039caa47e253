"""One-line shaders in a job."""
import numpy as np
from lab import block, equal, shader
from PIL import Image


def test_a_function_of_an_include_with_parameters(lab):
    lab.save("lib/f.glsl", "void split(vec3 c, out float high, float low) { high = max(c.x, max(c.y, c.z)) + low; }\n")
    buffers = {"c": {"type": "vec3", "data": [[1, 2, 3], [6, 5, 4]]}, "x": {"type": "float"}, "out": {}}
    job = {"include": "f.glsl", "each": "split(c, x, bias); out.y = c.x * n + i", "buffers": buffers}
    lab.save("lib/base.json", job | {"params": {"bias": 0.5, "n": -2, "label": "no number"}})
    equal(lab.values({"extends": "lib/base.json"}), {"x": [3.5, 6.5], "out": [[0, -2, 0], [0, -11, 0]]})


def test_only_what_is_assigned_is_written(lab):
    buffers = {"x": {"data": [1.5, -2.25]}, "y": {}, "z": {}}
    for statements, expected in [
        ("y = x; // z = 1", {"y": [1.5, -2.25]}),
        ("y = modf(x, z)", {"y": [0.5, -0.25], "z": [1, -2]}),
        ("if (x < 0) return; float z = 3; x++; y += z", {"x": [2.5, -2.25], "y": [3, 0]}),
    ]:
        equal(lab.values({"each": statements, "buffers": buffers}), expected)
    lab.refuses({"each": "x * 2", "buffers": buffers}, "assign to no resource")


def test_every_type_keeps_its_layout(lab):
    lab.needs("shaderInt8", "shaderInt16", "shaderInt64", "shaderFloat16", "shaderFloat64", "storageBuffer8BitAccess")
    sizes = {"float": 1, "int8": 1, "uint64": 1, "double": 1, "ivec2": 2, "vec3": 3, "f16vec3": 3, "u8vec3": 3}
    for name, size in (sizes | {"dvec3": 3, "mat2": 4, "mat3": 9, "mat2x3": 6, "mat3x2": 6, "bfloat16": 1}).items():
        job = {"each": "y = x + x", "buffers": {"x": {"type": name, "count": 5, "fill": "i"}, "y": {}}}
        equal(np.ravel(lab.values(job)["y"]), 2 * np.arange(5 * size))


def test_constants_are_exact(lab):
    lab.needs("shaderInt64", "shaderFloat64")
    for kind, value in [
        ("double", 0.1),
        ("int64", -(2**62) - 1),
        ("uint64", 2**64 - 1),
        ("int", -(2**31)),
        ("float", "-inf"),
    ]:
        job = {"each": "x = k", "params": {"k": value}, "buffers": {"x": {"type": kind, "count": 1}}}
        equal(lab.values(job), {"x": [value]})


def test_bfloat16_is_rounded_to_even(lab):
    lab.needs("shaderInt16", "storageBuffer16BitAccess")
    buffers = {"x": {"data": [257, 259, 257.5, "nan"]}, "y": {"type": "bfloat16"}}
    equal(lab.values({"each": "y = x", "buffers": buffers}), {"y": [256, 260, 258, "nan"]})


def test_a_struct_from_an_include(lab):
    lab.save("body.glsl", "struct Body { vec3 pos; float mass; vec2 vel; };\n")
    buffers = {"b": {"type": "Body", "count": 2, "fill": {"mass": "i + 1", "vel": 2}}, "c": {}}
    got = lab.values({"include": ["body.glsl"], "each": "c = b; c.pos.xy = b.vel * b.mass", "buffers": buffers})
    equal([body["pos"] for body in got["c"]], [[2, 2, 0], [4, 4, 0]])


def test_among_other_steps_it_takes_their_types_and_indices(lab):
    double = {"source": shader(block("v", 0, "uvec3"), "v[i] *= 2;"), "dispatch": 2}
    steps = [{"repeat": 3, "index": "k", "steps": [{"each": "v += uvec3(k, i, 0xFFFFFF1u)"}, double]}]
    job = {"buffers": {"v": {"count": 2}, "t": {"type": "int", "count": 5}}, "steps": steps + [{"each": "t = int(i)"}]}
    equal(lab.values(job), {"v": [[8, 0, 14 * 0xFFFFFF1], [8, 14, 14 * 0xFFFFFF1]], "t": [0, 1, 2, 3, 4]})
    double["source"] = shader("layout(binding = 0, std140) buffer V { uint v[]; };", "v[i] *= 2;")
    steps[0]["steps"][0]["each"] = "v++"
    lab.refuses(job, "not laid out as std430")


def test_pictures_are_from_0_to_1_and_keep_their_depth(lab):
    pixels = np.random.default_rng(1).integers(0, 256, (5, 7, 4), "u1")
    Image.fromarray(pixels).save(lab.path("in.png"))
    job = {"each": "d = c.bgra; e = c; y = c.r", "buffers": {"c": {"file": "in.png"}, "d": {"output": "d.png"}}}
    job["buffers"] |= {"e": {"output": "e.npy"}, "y": {"type": "float", "expect": {"fill": "c[4 * i]"}}}
    lab.run(job)
    equal(lab.path("d.png").read_bytes()[24], 8)
    equal(np.array(Image.open(lab.path("d.png"))), pixels[..., [2, 1, 0, 3]])
    np.testing.assert_allclose(np.load(lab.path("e.npy")), pixels / 255, rtol=1e-6)
    grey = np.arange(0, 60000, 5000, "u2").reshape(3, 4)
    Image.fromarray(grey).save(lab.path("in.png"))
    lab.run({"each": "c.rgb = 1 - c.rgb", "buffers": {"c": {"file": "in.png", "output": "d.png"}}})
    lab.run({"each": "y = c.g", "buffers": {"c": {"file": "d.png"}, "y": {"type": "float", "output": "y.npy"}}})
    equal(np.rint(np.load(lab.path("y.npy")) * 65535), 65535 - grey)


def test_images(lab):
    images = {"m": {"size": [3, 2], "layers": 2, "format": "rg32i", "fill": "i"}, "n": {"format": "r32ui"}}
    images["n"] |= {"size": [3, 2], "layers": 2}
    equal(np.ravel(lab.values({"each": "n = m.x + m.y + i", "images": images})["n"]), 5 * np.arange(12) + 1)
    images = {"m": {"size": [2, 2], "format": "r32f", "data": [1, 2, 3, 4]}, "n": {}}
    equal(lab.values({"each": "n = -m", "images": images}), {"n": [[-1, -2], [-3, -4]]})


def test_more_than_one_descriptor_can_hold(lab):
    limit = lab.device["limits"]["maxStorageBufferRange"]
    count = min(limit, 2**27) // 64 + 300
    buffers = {"m": {"type": "mat4", "count": count}, "y": {"type": "uint", "expect": {"fill": "i + 1"}}}
    lab.run({"steps": [{"each": "m[3].w = i % 7"}, {"each": "y = i + uint(m[3].w == i % 7)"}], "buffers": buffers})


def test_mistakes_point_into_the_statements(lab):
    job = {"each": ["y = x;", "y = sqr(y)"], "buffers": {"x": {"data": [1, 2]}, "y": {}}}
    lab.refuses(job, ["job.json:4:8: error: 'sqr'", "the statements have float x, float y, uint i"])
    assert "of the source" not in lab.run(job, status=2).message
    job["each"] = "y = x"
    lab.refuses(job | {"include": "absent.glsl"}, "absent.glsl")
    lab.refuses(job | {"dispatch": 1}, 'takes no "dispatch"')
    lab.refuses(job | {"shader": "a.comp"}, "exclude each other")
    lab.refuses(job | {"buffers": {"x": {"count": 2}, "y": {"count": 3}}}, '"y" has 3 elements and "x" has 2')
    lab.refuses(job | {"buffers": {"x": {"shape": [2, 3]}, "y": {"shape": [3, 2]}}}, "has the shape")
    lab.refuses(job | {"buffers": {"x": {}, "y": {}}}, "nothing tells the length")
    lab.refuses({"source": shader("", ""), "dispatch": 1, "include": "a.glsl"}, 'goes with "each"')


def test_init_calls_a_function_of_an_include(lab):
    functions = """#define SCALE 2 // float no(float x) { }
    /* vec2 hidden(vec2 p) { } */ float twice(const in float i) { if (i > 0) { return SCALE * i; } return 0; }
    void split(vec2 p, out float low, inout int count) { low = min(p.x, p.y); count++; }
    float textured(sampler2D t) { return 0; }"""
    lab.save("f.glsl", functions)
    got = lab.values(lab.call("init", "f.glsl").stdout, "-o", "p", "-o", "low")
    equal(got["low"], np.min(got["p"], 1).tolist())
    got = lab.values(lab.call("init", "f.glsl", "--entry", "twice").stdout, "-o", "i_", "-o", "result")
    equal(np.float32(got["result"]), 2 * np.float32(got["i_"]))
    lab.call("init", "f.glsl", "--entry", "twise", status=2, says='did you mean "twice"')
