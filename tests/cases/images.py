"""Images, samplers and pictures."""
import io
import json
import re
import struct
import zlib

import numpy as np
import references
from lab import ROOT, block, equal, holding, shader
from PIL import Image

# The job's keys, the values' shape, and the coordinate from the global index g.
SHAPES = {
    "1D": ({"size": [5]}, (5,), "g.x"),
    "1DArray": ({"size": [5], "layers": 3}, (3, 5), "g.xy"),
    "2D": ({"size": [5, 3]}, (3, 5), "g.xy"),
    "2DArray": ({"size": [5, 3], "layers": 2}, (2, 3, 5), "g"),
    "3D": ({"size": [5, 3, 7]}, (7, 3, 5), "g"),
    "Cube": ({"size": [3, 3]}, (6, 3, 3), "g"),
}
QUALIFIERS = {
    "A2B10G10R10_UNORM_PACK32": "rgb10_a2",
    "A2B10G10R10_UINT_PACK32": "rgb10_a2ui",
    "B10G11R11_UFLOAT_PACK32": "r11f_g11f_b10f",
}
SUFFIXES = {"UNORM": "", "SNORM": "_snorm", "UINT": "ui", "SINT": "i", "SFLOAT": "f"}


class Format:
    """What the Vulkan specification says of a format, from its name."""

    def __init__(self, name):
        self.name, self.numeric = name, name.split("_")[1]
        widths = dict(re.findall(r"([RGBA])(\d+)", name.split("_")[0]))
        self.bits = [int(widths[letter]) for letter in "RGBA" if letter in widths]
        self.prefix = {"UINT": "u", "SINT": "i"}.get(self.numeric, "")
        is_plain = name.startswith("R") and "PACK" not in name and len(self.bits) != 3 and self.numeric in SUFFIXES
        self.qualifier = (
            f"{'rgba'[:len(self.bits)]}{self.bits[0]}{SUFFIXES[self.numeric]}" if is_plain else QUALIFIERS.get(name)
        )

    def stored(self, shape):
        size = (*shape, len(self.bits))
        if "FLOAT" in self.numeric:
            return np.random.default_rng(1).integers(0, 32, size) / 4
        highest = 2 ** np.minimum(np.array(self.bits) - (self.numeric in ("SNORM", "SINT", "SSCALED")), 20) - 1
        return np.random.default_rng(1).integers(
            -highest * (self.numeric in ("SNORM", "SINT", "SSCALED")), highest + 1, size
        )

    def seen(self, stored):
        if self.numeric not in ("UNORM", "SNORM", "SRGB"):
            return stored
        scaled = stored / (2 ** (np.array(self.bits) - (self.numeric == "SNORM")) - 1)
        if self.numeric == "SRGB":
            colour = scaled[..., :3]
            scaled[..., :3] = np.where(colour <= 0.04045, colour / 12.92, ((colour + 0.055) / 1.055) ** 2.4)
        return scaled


def grid_job(form, dimension, is_storage):
    keys, shape, at = SHAPES[dimension]
    stored = form.stored(shape)
    values = (stored[..., 0] if len(form.bits) == 1 else stored).tolist()
    head = "ivec3 g = ivec3(gl_GlobalInvocationID); uvec3 n = gl_NumWorkGroups; uint k = (g.z * n.y + g.y) * n.x + g.x;"
    images = {"m": keys | {"format": form.name, "data": values, "expect": values}}
    if is_storage:
        declaration = (
            f"layout(binding = 0, {form.qualifier}) uniform {form.prefix}image{dimension} m;"
            f"layout(binding = 2, {form.qualifier}) uniform {form.prefix}image{dimension} twin;"
        )
        body = f"seen[k] = vec4(imageLoad(m, {at})); imageStore(twin, {at}, imageLoad(m, {at}));"
        images["twin"] = keys | {"expect": values}
    else:
        declaration = f"layout(binding = 0) uniform {form.prefix}sampler{dimension} m;"
        body = f"seen[k] = vec4(texelFetch(m, {at}, 0));"
    seen = np.zeros((*shape, 4)) + [0, 0, 0, 1]
    seen[..., : len(form.bits)] = form.seen(stored)
    # Vulkan leaves the precision of sRGB decoding open, and drivers widen narrow channels through 8 bits.
    expect = {"data": seen.ravel().tolist(), "atol": 0.004 if min(form.bits) <= 8 and not form.prefix else 2e-5}
    return {
        "source": shader(declaration + block("seen", 1, "vec4"), head + body),
        "images": images,
        "buffers": {"seen": {"count": int(np.prod(shape)), "expect": expect}},
        "dispatch": list(shape[::-1]),
    }


def check_grid(lab, is_storage):
    for name, uses in lab.device["formats"].items():
        form = Format(name)
        wanted = "storage" in uses and form.qualifier if is_storage else "sampled" in uses
        for dimension in SHAPES if wanted and "transfer" in uses and max(form.bits, default=64) < 64 else ():
            if is_storage or dimension != "Cube":
                lab.save(f"grid/{name}-{dimension}.json", grid_job(form, dimension, is_storage))
    tests = json.loads(lab.call("test", "grid", "--json", status=(0, 1)).stdout)["tests"]
    wrong = [
        test
        for test in tests
        if test["status"] != "pass" and " image of this size in the format " not in test["message"]
    ]
    assert not wrong, ([test["name"] for test in wrong], wrong[0]["message"])
    assert sum(test["status"] == "pass" for test in tests) > 90


def test_every_storage_format_in_every_dimensionality(lab):
    check_grid(lab, True)


def test_every_sampled_format_in_every_dimensionality(lab):
    check_grid(lab, False)


def sampling(lookups, image, sampler, kind="sampler2D"):
    body = "".join(f"v[{k}] = {lookup};" for k, lookup in enumerate(lookups))
    return {
        "source": shader(f"layout(binding = 1) uniform {kind} m;" + block("v"), body),
        "dispatch": 1,
        "buffers": {"v": {"count": len(lookups)}},
        "images": {"m": image | {"sampler": "s"}},
        "samplers": {"s": sampler},
    }


def test_samplers(lab):
    image = {"format": "r16f", "data": [[10, 20, 30, 40]]}
    outside = [f"textureLod(m, vec2({x}, 0.5), 0).r" for x in (-0.375, 1.125)]
    for sampler, expected in [
        ({}, [10, 40]),
        ({"address": "repeat"}, [30, 10]),
        ({"address": "mirrored_repeat"}, [20, 40]),
        ({"address": ["clamp_to_border", "repeat"], "border": "opaque_white"}, [1, 1]),
    ]:
        equal(lab.values(sampling(outside, image, sampler))["v"], expected)
    equal(
        lab.values(sampling(["textureLod(m, vec2(2, 0.5), 0).r"], image, {"filter": "linear", "unnormalized": True}))[
            "v"
        ],
        [25],
    )
    lab.refuses(sampling(outside, image, {"unnormalized": True, "address": "repeat"}), "must clamp")
    lab.refuses(sampling(outside, image, {"filter": "liner"}), '"linear"')
    faces = [f"textureLod(m, vec3({direction}), 0).r" for direction in ("1, 0, 0", "0, -1, 0", "0, 0, -1")]
    equal(
        lab.values(sampling(faces, {"format": "r32f", "size": [1, 1], "fill": "i"}, {}, "samplerCube"))["v"], [0, 3, 5]
    )


def test_mip_levels(lab):
    x = np.arange(32).reshape(4, 8) ** 2 * 16.0
    image = {"format": "r32f", "data": x.tolist(), "mips": 4}
    fetches = [f"texelFetch(m, ivec2({at}), {level}).r" for at, level in (("3, 1", 1), ("1, 0", 2), ("0", 3))]
    equal(lab.values(sampling(fetches, image, {}))["v"], [x[2:, 6:].mean(), x[:, 4:].mean(), x.mean()])
    equal(lab.values(sampling(["textureLod(m, vec2(0.9), 0).r"], image, {"min_lod": 3}))["v"], [x.mean()])
    equal(
        lab.values(sampling(["textureSize(m, 0).x"], image, {}) | {"bind": {"m": {"image": "m", "mip": 2}}})["v"], [2]
    )
    lab.refuses(sampling(fetches, image | {"mips": 5}, {}), "at most 4")


def test_images_that_do_not_suit_the_shader(lab):
    job = {
        "source": shader("layout(binding = 0, r32f) uniform image2D m;", "imageStore(m, ivec2(0), vec4(1));"),
        "dispatch": 1,
    }
    for keys, cause in [
        ({"size": [2]}, "[width, height]"),
        ({"size": [2, 2], "layers": 2}, "at most 1"),
        ({}, '"size"'),
        ({"size": [2, 2], "format": "rgba8"}, "as r32f"),
        ({"size": [2, 2], "format": "r23f"}, '"r32f"'),
        ({"size": [3, 2], "data": [[1, 2], [3, 4], [5, 6]]}, "shape (3, 2)"),
        ({"size": [2, 2], "data": [1]}, "1 texels"),
    ]:
        lab.refuses(job | {"images": {"m": keys}}, cause)
    lab.refuses(job | {"images": {"m": {"size": [100000, 1]}}}, "maxImageDimension2D", status=3)
    fetch = ["textureLod(m, vec2(0), 0).r"]
    lab.refuses(sampling(fetch, {"size": [1, 1]}, {}), '"format"')
    lab.refuses(sampling(fetch, {"size": [1, 1], "format": "r32ui"}, {}), "as floats")
    lab.refuses(
        sampling(fetch, {"size": [1, 1], "format": "r32ui"}, {"filter": "linear"}, "usampler2D"),
        "linear filtering",
        status=3,
    )


def through_image(qualifier, **keys):
    prefix = "u" if qualifier.endswith("ui") else ""
    return {
        "source": shader(
            f"layout(binding = 0, {qualifier}) uniform {prefix}image2D m;",
            f"if (i == 1) imageStore(m, ivec2(0), {prefix}vec4(0));",
        ),
        "images": {"m": keys},
        "dispatch": 1,
    }


def encoded(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


PIXELS = np.random.default_rng(2).integers(0, 256, (9, 13, 4), "u1")


def test_pictures_in(lab):
    for mode, kind in [
        ("RGBA", "png"),
        ("RGB", "png"),
        ("L", "png"),
        ("LA", "png"),
        ("P", "png"),
        ("1", "png"),
        ("RGB", "bmp"),
        ("P", "bmp"),
        ("RGBA", "tga"),
        ("L", "tga"),
        ("RGB", "ppm"),
        ("L", "ppm"),
    ]:
        picture = (
            Image.fromarray(PIXELS).convert(mode) if "A" in mode else Image.fromarray(PIXELS[..., :3]).convert(mode)
        )
        name = lab.save("in.tga" if kind == "tga" else "unnamed", encoded(picture, kind))
        equal(np.array(lab.values(through_image("rgba8", file=name))["m"]), np.array(picture.convert("RGBA")))
    lab.save("in.jpg", encoded(Image.fromarray(references.rings()[..., :3]), "jpeg", subsampling=0))
    difference = lab.values(through_image("rgba8", file="in.jpg"))["m"] - np.array(
        Image.open(lab.path("in.jpg")).convert("RGBA"), int
    )
    assert abs(difference).max() <= 3
    for content, expected in [
        (b"P5 2 1 65535\n\x01\x00\xff\xff", [256 / 65535, 1]),
        (b"P2\n# c\n2 1\n15\n3 15\n", [0.2, 1]),
    ]:
        equal(
            np.float32(lab.values(through_image("r32f", file=lab.save("in.pgm", content)))["m"]), np.float32([expected])
        )


def test_scaling_between_ranges(lab):
    lab.save("in.png", encoded(Image.fromarray(PIXELS), "png"))
    equal(np.float32(lab.values(through_image("rgba32f", file="in.png"))["m"]), np.float32(PIXELS / 255))
    equal(np.array(lab.values(through_image("rgba32ui", file="in.png"))["m"]), PIXELS)
    equal(np.array(lab.values(through_image("rgba8_snorm", file="in.png"))["m"]), np.round(PIXELS / 255 * 127))
    equal(np.float32(lab.values(holding("vec3", file="in.png"))["v"]), np.float32(PIXELS[..., :3] / 255).reshape(-1, 3))
    lab.run(holding("uvec4", file="in.png", output="out.npy"))
    equal(np.load(lab.path("out.npy")), PIXELS)


def png_samples(content):
    """Pillow reads only the high bytes of a colour PNG of 16 bits."""
    width, height, depth, colour = struct.unpack(">IIBB", content[16:26])
    start = content.index(b"IDAT") + 4
    rows = np.frombuffer(zlib.decompress(content[start:]), "u1").reshape(height, -1)
    assert set(rows[:, 0]) <= {0, 2} and (depth, colour) == (16, 6)
    return np.cumsum(rows[:, 1:], 0, "u1").view(">u2").reshape(height, width, 4)


def test_pictures_out(lab):
    lab.run(through_image("rgba8", data=PIXELS.tolist(), output="out.png"))
    equal(np.array(Image.open(lab.path("out.png"))), PIXELS)
    reals = np.random.default_rng(3).uniform(-0.2, 1.2, (5, 7, 4)).astype("f4")
    lab.run(through_image("rgba32f", file=lab.save("in.npy", reals), output="out.png"))
    equal(png_samples(lab.path("out.png").read_bytes()), np.round(reals.clip(0, 1).astype(float) * 65535))
    lab.run(through_image("rgba32f", file="out.png", expect={"fill": "clamp(m[i], 0, 1)"}))
    lab.run(holding(shape=[1, 2], data=[0, 1], output="out.png"))
    equal(np.array(Image.open(lab.path("out.png"))), np.array([[0, 65535]]))
    lab.run(through_image("rgba32f", data=[[[4, 1, 0.5, 1], [100, 0, 25, 1]]], output="out.hdr"))
    equal(lab.path("out.hdr").read_bytes()[-8:], bytes([128, 32, 16, 131, 200, 0, 50, 135]))
    equal(lab.values(through_image("rgba32f", file="out.hdr"))["m"], [[[4, 1, 0.5, 1], [100, 0, 25, 1]]])


def test_damaged_pictures_are_refused(lab):
    picture = Image.fromarray(PIXELS[..., :3])
    lab.run(through_image("rgba32f", size=[40, 9], random={}, output="whole.hdr"))
    files = {kind: encoded(picture, kind) for kind in ("png", "bmp", "tga", "ppm", "jpeg")} | {
        "hdr": lab.path("whole.hdr").read_bytes()
    }
    damaged = [
        (kind, content[:length]) for kind, content in files.items() for length in range(9, len(content) - 30, 37)
    ]
    damaged += [
        ("png", files["png"][:at] + bytes([files["png"][at] ^ 1]) + files["png"][at + 1 :])
        for at in range(len(files["png"]))
    ]
    for k, (kind, content) in enumerate(damaged):
        lab.save(f"bad/{k}.json", through_image("rgba8", file=f"{k}.{kind}", expect={"min": 0}))
        lab.save(f"bad/{k}.{kind}", content)
    for test in json.loads(lab.call("test", "bad", "--json", status=1).stdout)["tests"]:
        assert test["status"] == "error" and "crash" not in test["message"], test
    lab.refuses(through_image("rgba8", file=lab.save("wide.ppm", b"P6 70000 70000 255\n")), "65535 on a side")


def test_the_gallery_data_is_what_numpy_computes(lab):
    for make in references.PICTURES:
        assert (np.array(Image.open(ROOT / f"jobs/data/{make.__name__}.png")) != make()).mean() < 1e-4
    np.testing.assert_allclose(np.loadtxt(ROOT / "jobs/data/weights.txt"), references.weights(), 1e-7)
