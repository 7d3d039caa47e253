"""KTX2, DDS and EXR; mip levels and layers as parts; depth images and the samplers that go with them."""
import struct

import numpy as np
from images import sampling, through_image
from lab import Unavailable, block, equal, holding, shader
from PIL import Image
from texture_files import PACKERS, dds, ktx2

RGBA8, RGBA8_SRGB, R32F = 37, 43, 100


def pyramid(shape, count, layered):
    """Levels of unrelated floats, so that none could be made from another."""
    shapes = [
        [side if layered and axis == 0 else max(side >> k, 1) for axis, side in enumerate(shape)] for k in range(count)
    ]
    return [np.arange(np.prod(sides), dtype="f4").reshape(sides) + 1000 * k for k, sides in enumerate(shapes)]


def needs_format(lab, name, use="sampled"):
    if use not in lab.device["formats"].get(name, []):
        raise Unavailable(f"the device lacks {name} for {use}")


def test_levels_layers_and_faces_reach_the_shader(lab):
    array, cube, volume = pyramid((3, 5, 6), 3, True), pyramid((6, 2, 2), 2, True), pyramid((4, 2, 3), 3, False)

    def by_layer(levels):
        return b"".join(level[layer].tobytes() for layer in range(len(levels[0])) for level in levels)

    for kind, levels, files in [
        (
            "2DArray",
            array,
            [ktx2(R32F, (6, 5), array, 3, scheme=scheme) for scheme in PACKERS]
            + [dds((6, 5), 3, by_layer(array), dxgi=(41, 3, 0, 3, 0))],
        ),
        (
            "3D",
            volume,
            [ktx2(R32F, (3, 2, 4), volume), dds((3, 2, 4), 3, b"".join(map(bytes, volume)), b"r", caps=1 << 21)],
        ),
        ("2DArray", cube, [ktx2(R32F, (2, 2), cube, faces=6), dds((2, 2), 2, by_layer(cube), b"r", caps=0xFE00)]),
    ]:
        places = [(k, *place) for k, level in enumerate(levels) for place in list(np.ndindex(level.shape))[::5]]
        fetches = [f"texelFetch(m, ivec3({x}, {y}, {z}), {k}).r" for k, z, y, x in places]
        for file in files:
            job = sampling(fetches, {"file": lab.save("unnamed", file)}, {}, f"sampler{kind}")
            equal(lab.values(job)["v"], [levels[k][z, y, x] for k, z, y, x in places])
    lookups = [f"textureLod(m, vec3({direction}), 1).r" for direction in ("1, 0, 0", "0, -1, 0", "0, 0, -1")]
    for file in files:
        job = sampling(lookups, {"file": lab.save("unnamed", file)}, {}, "samplerCube")
        equal(lab.values(job)["v"], [1000, 1003, 1005])
    lab.refuses(sampling(["textureSize(m, 0).x"], {"file": "unnamed"}, {}), "6 layers")


def test_the_job_may_ask_for_fewer_or_more_levels(lab):
    lab.save("a.ktx2", ktx2(R32F, (4, 4), pyramid((4, 4), 2, False)))
    lookups = ["textureQueryLevels(m)", "textureLod(m, vec2(0), 9).r"]
    for keys, expected in [({}, [2, 1000]), ({"mips": 1}, [1, 0]), ({"mips": 3}, [3, 1001.5])]:
        equal(lab.values(sampling(lookups, {"file": "a.ktx2"} | keys, {}))["v"], expected)
    lab.refuses(sampling(lookups, {"file": "a.ktx2", "size": [8, 2]}, {}), "4 by 4")


def test_texels_are_scaled_into_another_format(lab):
    rgba = np.random.default_rng(1).integers(0, 256, (2, 3, 4), "u1")
    bgr = rgba[..., 2::-1]
    opaque = np.dstack([rgba[..., :3], np.full((2, 3), 255)])
    for file, expected in [
        (ktx2(RGBA8, (3, 2), [rgba]), rgba),
        (
            dds(
                (3, 2),
                0,
                rgba[..., [2, 1, 0, 3]].tobytes(),
                flags=0x41,
                masks=(32, 255 << 16, 255 << 8, 255, 255 << 24),
            ),
            rgba,
        ),
        (dds((3, 2), 1, rgba[..., [2, 1, 0, 3]].tobytes(), dxgi=(88, 3, 0, 1, 0)), opaque),
        (dds((3, 2), 1, bgr.tobytes(), flags=0x40, masks=(24, 255 << 16, 255 << 8, 255, 0)), opaque),
        (dds((3, 2), 1, rgba[..., 0].tobytes(), flags=0x20000, masks=(8, 255, 0, 0, 0)), opaque[..., [0, 0, 0, 3]]),
    ]:
        lab.save("unnamed", file)
        equal(np.array(lab.values(through_image("rgba8", file="unnamed"))["m"]), expected)
        equal(np.float32(lab.values(through_image("rgba32f", file="unnamed"))["m"]), np.float32(expected / 255))
        equal(np.array(lab.values(holding("uvec4", file="unnamed"))["v"]), expected.reshape(-1, 4))


def test_compressed_blocks_are_sampled_as_pillow_decodes_them(lab):
    needs_format(lab, "BC1_RGBA_UNORM_BLOCK")
    rng = np.random.default_rng(2)
    for code, size in [(b"DXT1", 8), (b"DXT5", 16)]:
        blocks = rng.bytes(size * (3 * 2 + 2))
        file = lab.save("a.dds", dds((10, 6), 2, blocks, code))
        fetches = [f"texelFetch(m, ivec2({x}, {y}), 0)[{c}]" for y in (0, 5) for x in range(10) for c in range(4)]
        job = sampling(fetches, {"file": file}, {})
        got = np.array(lab.values(job)["v"]).reshape(2, 10, 4) * 255
        # Decoders may round differently.
        assert abs(got - np.array(Image.open(lab.path(file)))[[0, 5]]).max() < 8
        lab.run(job, "-o", "m=a.ktx2", "--validate")
        lab.run(job, "-i", "m=a.ktx2", "-o", "m@0=0.bin", "-o", "m@1=1.bin")
        equal(lab.path("0.bin").read_bytes() + lab.path("1.bin").read_bytes(), blocks)
        equal(lab.run(holding("uint", file=file, output="raw:-")).stdout, blocks[: 6 * size])
    lab.refuses(job, "does not decompress", "-o", "m=a.png")
    lab.refuses(through_image("rgba8", file=file), "neither compresses nor decompresses")
    lab.refuses(sampling(fetches, {"file": file, "mips": 3}, {}), "cannot make")


def test_ktx2_is_written_with_all_that_the_image_has(lab):
    levels = pyramid((6, 4, 4), 3, True)
    job = sampling(
        ["textureSize(m, 0).x"], {"file": lab.save("in.ktx2", ktx2(R32F, (4, 4), levels, faces=6))}, {}, "samplerCube"
    )
    lab.run(job, "-o", "m=out.ktx2")
    file = lab.path("out.ktx2").read_bytes()
    equal(struct.unpack_from("<9I", file, 12), (R32F, 4, 4, 4, 0, 0, 6, 3, 0))
    for k, level in enumerate(levels):
        start, size, _ = struct.unpack_from("<3Q", file, 80 + 24 * k)
        equal(file[start : start + size], level.tobytes())
    # One signed float of 32 bits, in the model RGBSDA.
    start, size = struct.unpack_from("<2I", file, 48)
    equal(
        struct.unpack("<2I2H4B4xB7xH2B4x2f", file[start : start + size]),
        (44, 0, 2, 40, 1, 1, 1, 0, 4, 0, 31, 0xC0, -1, 1),
    )
    lab.refuses(holding(data=[1], output="v.ktx2"), "takes an image")


def test_damaged_textures_are_refused(lab):
    levels = pyramid((4, 4), 2, False)
    whole = [
        ktx2(R32F, (4, 4), levels),
        ktx2(R32F, (4, 4), levels, scheme=2),
        dds((4, 4), 2, b"".join(map(bytes, levels)), b"r"),
    ]
    for file, cause in [(file[:size], "cut short") for file in whole for size in (40, 100, -1)] + [
        (ktx2(R32F, (4, 5), levels), "wrong number of bytes"),
        (ktx2(R32F, (1, 1), levels), "2 mip levels"),
        (ktx2(R32F, (0, 4), levels), "no image"),
        (ktx2(0, (4, 4), levels), "Basis Universal"),
        (whole[1][:-3] + b"abc", "cannot be unpacked"),
        (dds((4, 4), 1, bytes(64), b"YUY2"), "YUY2"),
        (dds((4, 4), 1, bytes(999), b"r", caps=0x600), "six faces"),
    ]:
        lab.refuses(through_image("r32f", file=lab.save("unnamed", file)), cause)


def exr(channels):
    """Uncompressed, with a data window that does not start at 0."""

    def attribute(name, kind, value):
        return b"%s\0%s\0%s%s" % (name, kind, struct.pack("<I", len(value)), value)

    names = sorted(channels)
    height, width = channels[names[0]].shape
    types = [["u4", "f2", "f4"].index(channels[name].dtype.str[1:]) for name in names]
    listing = b"".join(name.encode() + struct.pack("<xi4x2i", kind, 1, 1) for name, kind in zip(names, types))
    window = struct.pack("<4i", -1, 5, width - 2, height + 4)
    head = b"v/1\1\2\0\0\0" + attribute(b"channels", b"chlist", listing + b"\0")
    head += attribute(b"compression", b"compression", b"\0") + attribute(b"lineOrder", b"lineOrder", b"\0")
    head += attribute(b"dataWindow", b"box2i", window) + attribute(b"displayWindow", b"box2i", window)
    head += attribute(b"pixelAspectRatio", b"float", struct.pack("<f", 1))
    head += attribute(b"screenWindowCenter", b"v2f", bytes(8))
    head += attribute(b"screenWindowWidth", b"float", struct.pack("<f", 1)) + b"\0"
    rows = [b"".join(channels[name][y].tobytes() for name in names) for y in range(height)]
    table = len(head) + 8 * height + np.arange(height, dtype="u8") * (8 + len(rows[0]))
    return head + table.tobytes() + b"".join(struct.pack("<2i", 5 + y, len(row)) + row for y, row in enumerate(rows))


def test_exr_channels(lab):
    a, b, c, d = np.random.default_rng(3).standard_normal((4, 3, 5)).astype("f2")
    one, exact = np.ones((3, 5)), a.astype("f4") * np.float32(1e20)
    for channels, expected in [
        ({"R": a, "G": b, "B": c, "A": d}, [a, b, c, d]),
        ({"R": exact, "G": b, "B": c, "Z": exact}, [exact, b, c, one]),
        ({"view.R": a, "view.G": b}, [a, b, 0 * one, one]),
        ({"Y": a, "A": b}, [a, a, a, b]),
        ({"Z": exact}, [exact, exact, exact, one]),
    ]:
        got = lab.values(through_image("rgba32f", file=lab.save("unnamed", exr(channels))))["m"]
        equal(np.float32(got), np.dstack(expected).astype("f4"))
    lab.refuses(through_image("rgba32f", file=lab.save("a.exr", exr({"U": a, "V": b}))), "channels U, V")
    whole = exr({"Y": a})
    unknown = whole.replace(b"compression\0\1\0\0\0\0", b"compression\0\1\0\0\0\xff")
    lab.refuses(through_image("r32f", file=lab.save("a.exr", unknown)), "cannot be read as EXR")
    lab.save("a.exr", exr({"R": exact, "G": exact}))
    lab.shell("exrmaketiled -z b44 a.exr b44.exr")
    lab.refuses(through_image("rgba32f", file="b44.exr"), "two ways")
    for size in (20, 200, len(whole) - 1):
        lab.refuses(through_image("r32f", file=lab.save("a.exr", whole[:size])), "cannot be read as EXR")


def test_exr_keeps_every_bit_through_each_compression(lab):
    """OpenEXR's own tool reads what vkrun wrote, and writes what it reads."""
    rng = np.random.default_rng(4)
    smooth = np.add.outer(np.arange(40), np.arange(70))[..., None] * [1, -2, 3, 0.25]
    for qualifier, values in [
        ("rgba16f", smooth.astype("f2")),
        ("rgba32f", np.float32(rng.standard_normal((17, 3, 4)) * 1e30)),
        ("r32f", np.float32(smooth[..., 1] / 3)),
        ("r32ui", rng.integers(0, 2**32, (33, 9), "u4")),
    ]:
        lab.run(through_image(qualifier, file=lab.save("in.npy", values), output="a.exr"))
        kind = {"f2": "16-bit floating", "f4": "32-bit floating", "u4": "32-bit unsigned"}[values.dtype.str[1:]]
        assert kind in lab.shell("exrheader a.exr")
        for compression in ("none", "rle", "zip", "piz"):
            lab.shell(f"exrmaketiled -z {compression} -t 16 8 a.exr {compression}.exr")
            lab.run(through_image(qualifier, file=f"{compression}.exr", output="out.npy"))
            equal(np.load(lab.path("out.npy")), values)
        lab.run(through_image(qualifier, file="in.npy", expect={"file": "a.exr"}))


def downsampling(body="imageStore(levels[k + 1], p, imageLoad(levels[k], 2 * p + 1))", **keys):
    declarations = "layout(binding = 0, r32f) uniform image2D levels[4]; layout(constant_id = 0) const int k = 0;"
    return {
        "source": shader(declarations, f"ivec2 p = ivec2(gl_GlobalInvocationID.xy); {body};"),
        "images": {"m": {"size": [8, 8], "mips": 4, "fill": "i"} | keys},
        "bind": {"levels": {"image": "m", "mip": "each"}},
        "steps": [{"repeat": 3, "index": "n", "steps": [{"spec_constants": {"k": "n"}, "dispatch": ["4 >> n"] * 2}]}],
    }


DOWNSAMPLED = [np.arange(64, dtype="f4").reshape(8, 8)[2**k - 1 :: 2**k, 2**k - 1 :: 2**k] for k in range(4)]


def test_each_level_is_bound_checked_and_written(lab):
    for k, level in enumerate(DOWNSAMPLED):
        lab.save(f"{k}.npy", level)
    job = downsampling()
    job["steps"].append({"repeat": 4, "index": "n", "steps": [{"expect": "m", "mip": "n", "file": "${n}.npy"}]})
    for env in ({}, lab.setup.staging):
        printed = lab.values(job, "-o", "m@1=out.npy", "-o", "m@2=-", "-o", "m@3=-", env=env)
        equal(printed, {"m@2": DOWNSAMPLED[2].tolist(), "m@3": [[63]]})
        equal(np.load(lab.path("out.npy")), DOWNSAMPLED[1])
    lab.run(job, "--validate")
    lab.run(downsampling(expect={"mip": 1, "at": "[0][1]", "data": 11}))
    lab.run(downsampling(expect={"mip": 1, "fill": "16 * y + 2 * x + 9"}, axes=["y", "x"]))
    lab.run(downsampling(expect={"mip": 2, "data": [27, 31, 59, 0]}), status=1, says="m@2[1, 1]: got 63")
    lab.refuses(downsampling(expect={"mip": 4, "data": [0]}), "at most 3")
    for name in ("m@4", "m@x", "m@"):
        lab.refuses(job, "mip level", "-o", f"{name}=-")
    lab.refuses(holding(data=[1], expect={"mip": 0, "data": [1]}), "no image")


def test_a_texture_as_golden_file_checks_every_level(lab):
    lab.save("right.ktx2", ktx2(R32F, (8, 8), [level.copy() for level in DOWNSAMPLED]))
    lab.save("wrong.ktx2", ktx2(R32F, (8, 8), [level + (k == 2) for k, level in enumerate(DOWNSAMPLED)]))
    lab.run(downsampling(expect={"file": "right.ktx2"}))
    lab.run(downsampling(expect={"file": "wrong.ktx2"}), status=1, says=["4 of 85", "m.mip2[0][0]"])
    lab.run(downsampling(expect={"file": "wrong.ktx2", "mip": 1}))
    lab.run(downsampling(expect={"file": "wrong.ktx2", "mip": 2}), status=1)
    lab.save("short.ktx2", ktx2(R32F, (8, 8), [DOWNSAMPLED[0]]))
    lab.refuses(downsampling(expect={"file": "short.ktx2"}), '"mip"')
    for name in ("new.ktx2", "wrong.ktx2"):
        lab.call("test", "--update", lab.save("job.json", downsampling(expect={"file": name})))
        lab.call("test", "job.json")
        lab.run(downsampling("imageStore(levels[k + 1], p, vec4(9))", expect={"file": name}), status=1)
    before = lab.path("right.ktx2").read_bytes()
    job = downsampling("imageStore(levels[k + 1], p, vec4(9))", expect={"file": "right.ktx2", "mip": 1})
    lab.call("test", "--update", lab.save("job.json", job), status=1)
    equal(lab.path("right.ktx2").read_bytes(), before)


def test_one_layer_is_bound_and_checked(lab):
    source = shader("layout(binding = 0, r32f) uniform image2D face;", "imageStore(face, ivec2(i, 0), vec4(7 + i));")
    job = {
        "source": source,
        "images": {"m": {"size": [4, 2], "layers": 3, "mips": 2}},
        "bind": {"face": {"image": "m", "layer": 2, "mip": 1}},
        "dispatch": 2,
    }
    equal(lab.values(job, "-o", "m@1=-", "--validate"), {"m@1": [[[0, 0]], [[0, 0]], [[7, 8]]]})
    for layer, status in [(2, 0), (1, 1)]:
        lab.run(job | {"steps": [{}, {"expect": "m", "mip": 1, "layer": layer, "data": [[7, 8]]}]}, status=status)
    lab.refuses(job | {"bind": {"face": {"image": "m", "layer": 3}}}, "at most 2")
    lab.refuses(job | {"steps": [{}, {"expect": "m", "layer": 3, "min": 0}]}, "at most 2")


def test_equals_takes_the_same_part_of_an_image_of_the_same_size(lab):
    for fill, status in [("i", 0), ("i + (i == 63)", 1)]:
        job = downsampling()
        job["images"] |= {
            "twin": job["images"]["m"] | {"fill": fill},
            "last": {"size": [1, 1], "format": "r32f", "data": [63]},
        }
        other = job["steps"][0] | {
            "steps": [job["steps"][0]["steps"][0] | {"bind": {"levels": {"image": "twin", "mip": "each"}}}]
        }
        job["steps"] += [
            other,
            {"expect": "m", "mip": 3, "equals": "last"},
            {"expect": "m", "mip": 2, "equals": "twin"},
        ]
        lab.run(job, status=status)


def test_depth_images_and_comparisons(lab):
    lookups = [f"textureLod(m, vec3(0.25, 0.5, {reference}), 0)" for reference in (0, 0.5, 1)]
    image = {"format": "D32_SFLOAT", "data": [[0.5, 1]]}
    operators = ["never", "less", "equal", "less_or_equal", "greater", "not_equal", "greater_or_equal", "always"]
    for number, operator in enumerate(operators):
        job = sampling(lookups, image, {"compare": operator}, "sampler2DShadow")
        equal(lab.values(job)["v"], [number >> bit & 1 for bit in range(3)])
    for name, stored in [("D16_UNORM", 2**16 - 1), ("X8_D24_UNORM_PACK32", 2**24 - 1), ("D32_SFLOAT_S8_UINT", 1)]:
        if "sampled" in lab.device["formats"].get(name, []):
            job = sampling(["texelFetch(m, ivec2(1, 0), 0).r"], {"format": name, "data": [[0, stored]]}, {})
            equal(lab.values(job, "-o", "v=-", "-o", "m=-", "--validate"), {"v": [1], "m": [[0, stored]]})
    shadow = (lookups, image, {"compare": "less"}, "sampler2DShadow")
    lab.refuses(sampling(lookups, image, {}, shadow[3]), '"compare"')
    lab.refuses(sampling(lookups, image | {"format": "r32f"}, *shadow[2:]), "depth format")
    lab.refuses(sampling(lookups, image | {"data": [[0, 2]]}, *shadow[2:]), "from 0 to 1")
    lab.refuses(sampling(["textureLod(m, vec2(0), 0).r"], image, shadow[2]), "Shadow")
    lab.refuses(sampling(lookups, image, {"compare": "less", "reduction": "min"}, shadow[3]), "reduction")


def test_reduction_and_anisotropy(lab):
    lab.needs("samplerFilterMinmax", "samplerAnisotropy")
    image = {"format": "r32f", "data": [[1, 2], [8, 4]]}
    centre = ["textureLod(m, vec2(0.5), 0).r"]
    for reduction, expected in [("min", 1), ("max", 8)]:
        job = sampling(centre, image, {"filter": "linear", "reduction": reduction})
        equal(lab.values(job, "--validate")["v"], [expected])
    flat = {"format": "rgba8", "size": [8, 8], "mips": 4, "fill": 255}
    slanted = ["textureGrad(m, vec2(0.5), vec2(0.5, 0), vec2(0, 0.125)).r"]
    got = lab.values(sampling(slanted, flat, {"filter": "linear", "anisotropy": 4}), "--validate")["v"]
    assert abs(got[0] - 1) < 0.01
    lab.refuses(sampling(slanted, flat, {"anisotropy": 1000}), "maxSamplerAnisotropy", status=3)
    lab.refuses(sampling(slanted, flat, {"anisotropy": 0.5}), "at least 1")


def test_an_srgb_image_is_stored_as_unorm_and_sampled_as_srgb(lab):
    store = shader("layout(binding = 0, rgba8) uniform image2D m;", "imageStore(m, ivec2(0), vec4(0.4));")
    sample = shader("layout(binding = 0) uniform sampler2D m;" + block("v", 1), "v[0] = texelFetch(m, ivec2(0), 0).r;")
    lab.save("a.ktx2", ktx2(RGBA8_SRGB, (1, 1), [bytes(4)]))
    for image in ({"format": "R8G8B8A8_SRGB", "size": [1, 1]}, {"file": "a.ktx2"}):
        job = {"images": {"m": image}, "buffers": {"v": {"count": 1}}, "dispatch": 1}
        got = lab.values(job | {"steps": [{"source": store}, {"source": sample}]}, "--validate")
        equal(got["m"], [[[102] * 4]])
        assert abs(got["v"][0] - ((0.4 + 0.055) / 1.055) ** 2.4) < 0.002


def test_the_simulator_takes_the_same_samplers_and_parts(lab):
    lookups = [f"textureLod(m, vec3(0.5, 0.5, {reference}), 0)" for reference in (0.25, 0.75, 1)]
    depths = {"format": "D32_SFLOAT", "data": [[0.5, 1]]}
    job = sampling(lookups, depths, {"compare": "less", "filter": "linear"}, "sampler2DShadow")
    equal(lab.values(job, "--sanitize")["v"], [1, 0.5, 0])
    job = sampling(["textureLod(m, vec2(0.5), 0).r"], depths, {"filter": "linear", "reduction": "min"})
    equal(lab.values(job, "--sanitize")["v"], [0.5])
    lab.save("a.ktx2", ktx2(R32F, (2, 2), pyramid((3, 2, 2), 2, True), 3))
    job = sampling(["texelFetch(m, ivec2(0), 1).r"], {"file": "a.ktx2"}, {})
    equal(lab.values(job | {"bind": {"m": {"image": "m", "layer": 2}}}, "--sanitize")["v"], [1002])
    lab.save("a.dds", dds((4, 4), 2, bytes(16), b"DXT1"))
    lab.refuses(job, "BC1_RGBA_UNORM_BLOCK", "-i", "m=a.dds", "--sanitize", status=3)


def test_two_runs_are_compared_at_every_level(lab):
    """Only the last level shows which device ran the job."""
    lab.needs_cpu()
    job = downsampling("imageStore(levels[k + 1], p, vec4(k == 2 ? gl_SubgroupSize : 1))", expect={"min": 0})
    lab.save("job.json", job)
    done = lab.call("test", "job.json", "--sanitize", "--subgroup-size", "128", "--against", "cpu", status=1)
    assert b"m.mip3" in done.stdout + done.stderr


def test_one_line_shaders_see_pixels(lab):
    lab.save("a.ktx2", ktx2(RGBA8, (2, 1), [bytes([0, 51, 102, 255] * 2)]))
    lab.call("-e", "c.r = c.g + c.b", "-i", "c=a.ktx2", "-o", "c=out.png")
    equal(np.array(Image.open(lab.path("out.png"))), np.uint8([[[153, 51, 102, 255]] * 2]))
    for dtype, kind in [("f2", "16-bit"), ("f4", "32-bit"), ("u4", "32-bit")]:
        lab.save("a.exr", exr({name: np.full((1, 2), 1 + k, dtype) for k, name in enumerate("RGBA")}))
        lab.call("-e", "c.r = c.b * 1.5", "-i", "c=a.exr", "-o", "c=out.exr")
        assert f"{kind} floating" in lab.shell("exrheader out.exr")
        equal(lab.values(through_image("rgba32f", file="out.exr"))["m"], [[[4.5, 2, 3, 4]] * 2])
        lab.call("-e", "c.r = 0", "-i", "c=a.exr", "-o", "c=out.png")
