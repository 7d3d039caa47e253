"""Pictures in their rarer forms, made here from the formats' descriptions."""
import itertools
import struct
import zlib

import numpy as np
from images import encoded, through_image
from lab import block, equal, holding, shader
from PIL import Image


def loaded(lab, qualifier, name, content):
    return np.array(lab.values(through_image(qualifier, file=lab.save(name, content)))["m"])


def test_png_under_eight_bits(lab):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    for bits, is_keyed in itertools.product((1, 2, 4), (False, True)):
        white = 2**bits - 1
        grey = np.arange(15, dtype="u1").reshape(3, 5) % (white + 1)
        rows = [np.packbits(np.unpackbits(row[:, None], axis=1)[:, 8 - bits :]).tobytes() for row in grey]
        png = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", 5, 3, bits, 0, 0, 0, 0))
        png += chunk(b"tRNS", b"\0\1") * is_keyed
        png += chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows))) + chunk(b"IEND", b"")
        stored = np.dstack([grey, grey, grey, np.where(is_keyed & (grey == 1), 0, white)])
        equal(loaded(lab, "rgba8ui", "a.png", png), stored)
        equal(loaded(lab, "rgba8", "a.png", png), stored * (255 // white))
        equal(np.float32(loaded(lab, "r32f", "a.png", png)), np.float32(grey / white))


def test_tga_from_every_corner(lab):
    rgba = np.arange(24, dtype="u1").reshape(2, 3, 4)
    for from_right, from_top, is_packed in itertools.product((0, 1), repeat=3):
        stored = rgba[:: 1 if from_top else -1, :: -1 if from_right else 1, [2, 1, 0, 3]].tobytes()
        head = struct.pack("<3B9xHHBB", 0, 0, 2 + 8 * is_packed, 3, 2, 32, 8 | from_right << 4 | from_top << 5)
        equal(loaded(lab, "rgba8", "a.tga", head + b"\5" * is_packed + stored), rgba)


def test_hdr_in_every_orientation_and_coding(lab):
    rgbe = np.random.default_rng(1).integers(120, 140, (9, 10, 4), "u1")
    rgbe[2:6, 3:8] = rgbe[2, 3]
    expected = np.dstack([rgbe[..., :3] * 2.0 ** (rgbe[..., 3:] - 136.0), np.ones((9, 10))])

    def coded(line, coding):
        if coding == 0:
            return line.tobytes()
        if coding == 1:
            runs = [(bytes(pixel), len(list(same))) for pixel, same in itertools.groupby(line.tolist())]
            return b"".join(pixel + bytes([1, 1, 1, count - 1]) * (count > 1) for pixel, count in runs)
        runs = [(len(list(same)), value) for channel in line.T for value, same in itertools.groupby(channel)]
        return bytes(
            [2, 2, 0, len(line)] + [byte for count, value in runs for byte in (count + 128 * (count > 1), value)]
        )

    for y_sign, x_sign, columns_first in itertools.product("-+", "+-", (False, True)):
        stored = rgbe[:: 1 if y_sign == "-" else -1, :: 1 if x_sign == "+" else -1]
        axes = [f"{y_sign}Y 9", f"{x_sign}X 10"][:: -1 if columns_first else 1]
        lines = stored.transpose(1, 0, 2) if columns_first else stored
        head = f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n{' '.join(axes)}\n".encode()
        body = b"".join(coded(line, (k + 2) % 3) for k, line in enumerate(lines))
        equal(np.float32(loaded(lab, "rgba32f", "a.hdr", head + body)), np.float32(expected))
    lab.refuses(through_image("rgba32f", file=lab.save("a.hdr", head.replace(b"rgbe", b"xyze") + body)), "only RGB")


def test_pnm_headers(lab):
    for head in [
        b"P5\r# made by hand\r2 1\r255\r",
        b"P5\r\n# made by hand\r\n2 1\r\n255\r\n",
        b"P5#a\n2#b\n1 255#c\n",
        b"P5\t2\t1\t255 ",
    ]:
        equal(loaded(lab, "r32ui", "unnamed", head + b"\n#"), np.array([[10, 35]]))
    equal(loaded(lab, "r32ui", "a.pgm", b"P2\r2 1 # size\r9\r4 # first\r5"), np.array([[4, 5]]))


def test_a_shared_exponent_is_rounded_once(lab):
    """By the formula in Vulkan's "RGB to Shared Exponent Conversion"."""
    rng = np.random.default_rng(4)
    rgb = np.sort(rng.random((4000, 3)) * 2.0 ** rng.integers(-2, 3, (4000, 3)))
    exponent = np.floor(np.log2(rgb.max(1, keepdims=True))) - 8
    exponent += np.floor(rgb.max(1, keepdims=True) / 2**exponent + 0.5) == 512
    expected = np.floor(rgb / 2**exponent + 0.5) * 2**exponent
    lab.save("rgb.npy", rgb)
    lab.save("rgb.txt", "\n".join(" ".join(map(repr, row)) for row in rgb.tolist()))
    declarations = "layout(binding = 0) uniform sampler2D m;" + block("v", 1, "uint")
    by_member = [f"v[3 * i + {channel}]" for channel in range(3)]
    for source in [
        {"data": rgb.ravel().tolist()},
        {"file": "rgb.npy"},
        {"file": "rgb.txt"},
        {"fill": "v[i]"},
        {"fill": by_member},
    ]:
        job = holding(type="float64", file="rgb.npy") | {"source": shader(declarations, "v[0] = textureSize(m, 0).x;")}
        job["images"] = {"m": {"size": [4000, 1], "format": "E5B9G9R9_UFLOAT_PACK32", "output": "out.npy"} | source}
        lab.run(job)
        equal(np.load(lab.path("out.npy"))[0], np.float32(expected))
    job["images"]["m"] = {"size": [1000, 1], "format": "E5B9G9R9_UFLOAT_PACK32", "output": "out.npy"}
    lab.run(job, "--stream", "-i", "m=text:-", stdin=lab.path("rgb.txt").read_bytes())
    equal(np.load(lab.path("out.npy")).reshape(-1, 3), np.float32(expected))


def test_a_jpeg_with_too_many_huffman_codes_is_refused(lab):
    jpeg = encoded(Image.new("L", (8, 8)), "jpeg", progressive=True)
    for at in (jpeg.index(b"\xff\xc4") + 5, jpeg.rindex(b"\xff\xc4") + 5):
        damaged = jpeg[:at] + b"\xff" * 16 + jpeg[at + 16 :]
        lab.refuses(through_image("rgba8", file=lab.save("a.jpg", damaged)), "Huffman")
