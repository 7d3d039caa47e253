"""Images, texel buffers and samplers: the simulator against the device."""
import json
import random
import re

import numpy as np
from differential import seeds
from images import Format, grid_job
from lab import NO_DRIVER, Unavailable, block, equal, shader

LANES = 64
# The axes of a coordinate without the layer, and the size.
SHAPES = {
    "1D": (1, {"size": [8]}),
    "1DArray": (1, {"size": [8], "layers": 3}),
    "2D": (2, {"size": [8, 4]}),
    "2DArray": (2, {"size": [4, 8], "layers": 3}),
    "3D": (3, {"size": [8, 4, 4]}),
    "Cube": (3, {"size": [4, 4], "layers": 6}),
    "CubeArray": (3, {"size": [4, 4], "layers": 12}),
}
ADDRESSES = ["repeat", "mirrored_repeat", "clamp_to_edge", "clamp_to_border"]
FORMATS = """R8_UNORM R8G8_SNORM R8G8B8A8_UNORM R8G8B8A8_SNORM R8G8B8A8_UINT R8G8B8A8_SINT R8G8B8A8_SRGB B8G8R8A8_UNORM
    B8G8R8A8_SRGB A8B8G8R8_SNORM_PACK32 R16_UNORM R16G16_SNORM R16_UINT R16G16_SINT R16_SFLOAT R16G16B16A16_SFLOAT
    R16G16B16A16_UNORM R32_UINT R32G32_SINT R32_SFLOAT R32G32B32A32_SFLOAT R32G32B32A32_UINT R5G6B5_UNORM_PACK16
    B4G4R4A4_UNORM_PACK16 A1R5G5B5_UNORM_PACK16 A2B10G10R10_UNORM_PACK32 A2R10G10B10_UNORM_PACK32
    A2B10G10R10_UINT_PACK32 B10G11R11_UFLOAT_PACK32 E5B9G9R9_UFLOAT_PACK32""".split()


def both(lab, job):
    """The outputs of the simulator and the device, or None if the device lacks something."""
    if lab.run(job, status=(0, 3)).returncode:
        return None
    real = np.load(lab.path("made.npy"))
    equal(lab.run(job, "--sanitize", env=NO_DRIVER).message, "")
    return np.load(lab.path("made.npy")), real


def padded(shape, size):
    return f"ivec4({size}{', 0' * (4 - len(SHAPES[shape][1]['size']) - ('Array' in shape))})"


def samplings(shape, is_plain):
    """p is a position and w holds a layer, a level, a gradient and a divisor."""
    axes = SHAPES[shape][0]
    vector, integers = ("float", "int") if axes == 1 else (f"vec{axes}", f"ivec{axes}")
    at = f"{vector}(p)"
    layered = f"vec{axes + 1}({at}, w.x)" if "Array" in shape else at
    offset, gradients = f"{integers}(ivec3(-3, 2, 7))", f"{vector}(vec3(w.z, 0, 0)), {vector}(0)"
    if is_plain:
        yield f"textureLod(t, {at} * 8, 0)"
        return
    yield f"texture(t, {layered})"
    yield f"textureLod(t, {layered}, w.y)"
    yield padded(shape, "textureSize(t, 1)")
    yield "textureQueryLevels(t)"
    if "Cube" not in shape:
        yield f"textureGrad(t, {layered}, {gradients})"
        yield f"textureGrad(t, {layered}, {vector}(0), {vector}(vec3(0, w.z, 0)) + {vector}({int(axes == 1)}))"
        yield f"textureLodOffset(t, {layered}, w.y, {offset})"
        yield f"textureGradOffset(t, {layered}, {gradients}, {offset})"
        texel = f"{integers}(ivec3(i, i / 2, i / 4) & 1)"
        texel = f"ivec{axes + 1}({texel}, i % 3)" if "Array" in shape else texel
        yield f"texelFetch(t, {texel}, int(i / 8 % 2))"
        yield f"texelFetchOffset(t, {texel}, 0, {integers}(2))"
    if shape == "Cube":
        yield f"textureGrad(t, vec3(fract(p.xy) - 0.5, 1), {gradients})"
    if shape in ("1D", "2D", "3D"):
        yield f"textureProjLod(t, vec{axes + 1}({at} * w.w, w.w), w.y)"
        yield f"textureProjLodOffset(t, vec4(p.xyz * w.w, w.w), w.y, {offset})"
    if "1D" not in shape and shape != "3D":
        yield from (f"textureGather(t, {layered}, {channel})" for channel in (0, 3))
    if "2D" in shape:
        yield f"textureGatherOffset(t, {layered}, ivec2(i % 5, i % 3) - 2, 1)"
        yield f"textureGatherOffsets(t, {layered}, ivec2[](ivec2(-1, 2), ivec2(3, 0), ivec2(0), ivec2(5, -4)), 2)"


def places(shape, numbers):
    """No coordinate is near the edge of a texel at any level, and 4 bits of weight are enough for each."""
    at = (2 * numbers.integers(-40, 56, (LANES, 4)) + 1) / 64
    if "Cube" in shape:
        # What is blended at a corner is left to the device, so only one axis reaches the seams.
        at[:, :3] = np.stack([(2 * numbers.integers(-end, end, LANES) + 1) / 16 for end in (8, 4, 1)], 1)
        at[:, 2] = np.sign(at[:, 2])
        at[:, :3] = numbers.permuted(at[:, :3], axis=1)
    choices = (
        [-1, 0, 0.25, 0.75, 1.25, 2, 7],
        [-1, 0, 0.25, 0.75, 1, 1.25, 1.75, 3],
        [1 / 16, 0.25, 0.5, 2],
        [0.5, -2, 1],
    )
    return np.hstack([at, np.stack([numbers.choice(each, LANES) for each in choices], 1)]).astype("f4").reshape(-1, 4)


def sampling_shader(shape, letter, calls):
    body = "vec4 p = given[2 * i], w = given[2 * i + 1];\n"
    body += "".join(f"made[{row * LANES} + i] = vec4({call});\n" for row, call in enumerate(calls))
    head = (
        f"layout(binding = 2) uniform {letter}sampler{shape} t;" + block("given", 0, "vec4") + block("made", 1, "vec4")
    )
    return shader(head, body, LANES)


def check_sampling(lab, seed, shape, letter, calls, image, sampler):
    job = {
        "source": sampling_shader(shape, letter, calls),
        "buffers": {
            "given": {"file": lab.save("given.npy", places(shape, np.random.default_rng(seed)))},
            "made": {"count": len(calls) * LANES, "output": "made.npy"},
        },
        "images": {"t": image | {"sampler": "s"}},
        "samplers": {"s": sampler},
        "dispatch": 1,
    }
    results = both(lab, job)
    if not results:
        raise Unavailable(f"the device cannot sample {image['format']} with {sampler}")
    simulated, real = results
    for row in np.flatnonzero(~np.isclose(simulated, real, 0, 0.02).all(axis=1)):
        call = f"{calls[row // LANES]} in lane {row % LANES}"
        raise AssertionError(f"seed {seed}, {call} with {image} and {sampler}: {simulated[row]}, not {real[row]}")


def test_sampling(lab):
    lab.needs("imageCubeArray", "shaderImageGatherExtended")
    for seed in seeds(28):
        choose, shape = random.Random(seed).choice, list(SHAPES)[seed % len(SHAPES)]
        letter, name = choose([("", "rgba16f"), ("", "rgba16f"), ("", "rg16f"), ("", "rgba8"), ("i", "rgba8i")])
        filters = ["nearest"] + ["linear"] * 2 * (not letter)
        sampler = {"filter": choose(filters), "border": choose(["transparent_black", "opaque_black", "opaque_white"])}
        is_plain = shape in ("1D", "2D") and seed // len(SHAPES) % 4 == 3
        sampler["address"] = [choose(ADDRESSES[2 * is_plain :]) for _ in range(3)]
        levels = {"mipmap": choose(filters), "min_lod": choose([0, 0, 0.75]), "max_lod": choose([1, 9])}
        sampler |= {"unnormalized": True} if is_plain else levels
        calls, mips = list(samplings(shape, is_plain)), 1 if is_plain else 2 if "Cube" in shape else 3
        ranges = {"rgba8": {"max": 255}, "rgba8i": {"min": -99, "max": 99}}
        image = SHAPES[shape][1] | {"format": name, "mips": mips, "random": {"seed": seed} | ranges.get(name, {})}
        check_sampling(lab, seed, shape, letter, calls, image, sampler)


def test_comparing_and_reducing_samplers(lab):
    lab.needs("samplerFilterMinmax")
    comparisons = {
        "2DShadow": [
            "textureLod(t, p.xyz, 0)",
            "textureLodOffset(t, p.xyz, 0, ivec2(1, -2))",
            "textureProjLod(t, vec4(p.xyz, 1) * w.w, 0)",
            "textureGather(t, p.xy, p.z)",
        ],
        "2DArrayShadow": ["texture(t, vec4(p.xy, w.x, p.z))", "textureGatherOffset(t, vec3(p.xy, w.x), p.z, ivec2(2))"],
        "CubeShadow": ["texture(t, p)", "textureGather(t, p.xyz, p.w)"],
    }
    cases = [(shape, calls, {"compare": how}) for shape, calls in comparisons.items() for how in ("less", "greater")]
    cases += [("2D", ["textureLod(t, p.xy, 0)"], {"reduction": how}) for how in ("min", "max")]
    for seed, (shape, calls, sampler) in enumerate(cases):
        depths = {"format": "D16_UNORM" if seed % 2 else "D32_SFLOAT", "random": {"max": 65535 if seed % 2 else 1}}
        depths = {"format": "r32f", "random": {}} if "reduction" in sampler else depths
        sampler |= {"filter": "linear", "address": ADDRESSES[seed % 4], "border": "opaque_white"}
        check_sampling(lab, seed, shape, "", calls, SHAPES[shape.replace("Shadow", "")][1] | depths, sampler)


def test_one_level_and_layer_of_an_image(lab):
    head = "layout(binding = 1) uniform sampler2D t; layout(binding = 0, r32f) uniform image2D part;"
    body = "imageStore(part, ivec2(i % 2, i / 2), textureLod(t, vec2(i % 2, i / 2), 0) + textureSize(t, 0).x);"
    image = {"size": [4, 4], "layers": 3, "mips": 3, "format": "r32f", "fill": "i"}
    job = {
        "source": shader(head, body, 4),
        "images": {"given": image, "made": image | {"output": "made.npy"}},
        "bind": {"t": {"image": "given", "mip": 1, "layer": 2}, "part": {"image": "made", "layer": 1}},
        "dispatch": 1,
    }
    equal(*both(lab, job))


def test_every_format_against_numpy(lab):
    """Also those that the device lacks."""
    for name in filter(re.compile(r"([RGBAE]\d+)+_[A-Z]+(_PACK\d+)?").fullmatch, lab.device["formats"]):
        form = Format(name)
        for is_storage in [False] + [True] * bool(form.qualifier) if max(form.bits) < 64 else []:
            lab.save(f"grid/{name}-{is_storage}.json", grid_job(form, "2D", is_storage))
    tests = json.loads(lab.call("test", "grid", "--json", "--sanitize", status=(0, 1), env=NO_DRIVER).stdout)["tests"]
    equal([(test["name"], test["message"]) for test in tests if test["status"] != "pass"], [])
    assert len(tests) > 90


def letter_of(name):
    return "u" if "UINT" in name else "i" if "SINT" in name else ""


def test_each_kind_of_format_is_read(lab):
    compared = 0
    for name in FORMATS:
        size = int(name.split("PACK")[1]) if "PACK" in name else sum(map(int, re.findall(r"\d+", name)))
        stored = np.random.default_rng(size).integers(0, 256, LANES * size // 8, "u1")
        stored[: size // 2] = np.repeat([0, 255, 128, 127], size // 8)
        source = {"format": name, "file": lab.save("t.bin", stored)}
        for declared, call, resources in [
            ("sampler1D", "texelFetch(t, int(i), 0)", {"images": {"t": source | {"size": [LANES]}}}),
            ("samplerBuffer", "texelFetch(t, int(i) + textureSize(t) - 64)", {"buffers": {"t": source}}),
        ]:
            head = f"layout(binding = 1) uniform {letter_of(name)}{declared} t;" + block(
                "made", 0, f"{letter_of(name)}vec4"
            )
            job = {"source": shader(head, f"made[i] = {call};", LANES), "dispatch": 1} | resources
            job["buffers"] = job.get("buffers", {}) | {"made": {"count": LANES, "output": "made.npy"}}
            results = both(lab, job)
            compared += bool(results)
            # Devices may flush subnormal numbers, and widen narrow channels through 8 bits.
            tolerance = 0 if letter_of(name) else 4e-3 if "SRGB" in name or "UNORM_PACK" in name else 2.0**-14
            if results:
                np.testing.assert_allclose(*results, 0, tolerance, err_msg=f"{name} as {declared}")
    assert compared > 1.3 * len(FORMATS)


def test_each_kind_of_format_is_written(lab):
    """Vulkan lets a device round either way."""
    lab.needs("shaderStorageImageWriteWithoutFormat")
    compared = 0
    for name in FORMATS:
        letter = letter_of(name)
        value = {"u": "uvec4(i, 255 - i, i * 3, i & 3)", "i": "ivec4(i, -1 - i, 127 - i, -128)"}.get(letter)
        value = value or "(vec4(i, 63 - i, i * 37 % 64, i * 11 % 64) - 30) / 27"
        for declared, at, resources in [
            ("image2D", "ivec2(i % imageSize(made).x, i / 8)", ("images", {"size": [8, 8]})),
            ("imageBuffer", "int(i)", ("buffers", {"count": LANES})),
        ]:
            head = f"layout(binding = 0) writeonly uniform {letter}{declared} made;"
            job = {"source": shader(head, f"imageStore(made, {at}, {value});", LANES), "dispatch": 1}
            results = both(lab, job | {resources[0]: {"made": resources[1] | {"format": name, "output": "made.npy"}}})
            compared += bool(results)
            relative = 2.0**-5 if "UFLOAT" in name else 2.0**-10 if "SFLOAT" in name else 0
            if results:
                simulated, real = (each.astype("f8") for each in results)
                absolute = 1 if "NORM" in name or "SRGB" in name else 2.0**-20  # the division need not be exact
                np.testing.assert_allclose(simulated, real, relative, absolute, err_msg=name)
    assert compared > len(FORMATS)


def test_storage_images_of_each_shape(lab):
    lab.needs("imageCubeArray")
    for shape, (_, size) in SHAPES.items():
        extent = size["size"] + ([size["layers"]] if "layers" in size else [])
        at = f"{'int' if len(extent) == 1 else f'ivec{len(extent)}'}(gl_GlobalInvocationID)"
        sizes = padded(shape, "imageSize(made)")
        body = (
            f"ivec4 n = {sizes}; imageAtomicAdd(made, {at}, imageLoad(made, {at}).x * 999 + n.x + 9 * n.y + 81 * n.z);"
        )
        job = {
            "source": shader(f"layout(binding = 0, r32i) uniform iimage{shape} made;", body),
            "images": {"made": size | {"fill": "i", "output": "made.npy"}},
            "dispatch": extent,
        }
        equal(*both(lab, job))


def test_the_corner_of_a_cube_blends_its_three_faces(lab):
    head = "layout(binding = 1) uniform samplerCube t;" + block("made")
    job = {
        "source": shader(head, "made[i] = textureLod(t, 1 - 2 * vec3(i & 1, i / 2 & 1, i / 4), 0).x;", 8),
        "images": {"t": {"size": [2, 2], "layers": 6, "format": "r32f", "fill": "3 << i // 4", "sampler": "s"}},
        "samplers": {"s": {"filter": "linear"}},
        "buffers": {"made": {"count": 8}},
        "dispatch": 1,
    }
    expected = [(1 << (k & 1)) + (4 << (k >> 1 & 1)) + (16 << (k >> 2)) for k in range(8)]
    equal(lab.values(job, "--sanitize", env=NO_DRIVER)["made"], expected)
