"""KTX2 and DDS files, made from the formats' descriptions."""
import struct
import subprocess
import zlib

import numpy as np

PACKERS = {
    0: bytes,
    2: lambda data: subprocess.check_output(["zstd", "-q"], input=data),
    3: zlib.compress,
}


def ktx2(vulkan_format, size, levels, layers=0, faces=1, scheme=0):
    """Without the format descriptor, which says nothing more."""
    packed = [PACKERS[scheme](bytes(level)) for level in levels]
    head = b"\xabKTX 20\xbb\r\n\x1a\n"
    head += struct.pack("<9I32x", vulkan_format, 1, *(*size, 0, 0)[:3], layers, faces, len(levels), scheme)
    ends = 80 + 24 * len(levels) + np.cumsum([len(level) for level in packed])
    for level, stored, end in zip(levels, packed, ends):
        head += struct.pack("<3Q", end - len(stored), len(stored), len(bytes(level)))
    return head + b"".join(packed)


def dds(size, levels, body, code=b"", masks=(), flags=4, caps=0, dxgi=()):
    pixels = struct.pack("<2I4s5I", 32, flags, b"DX10" if dxgi else code, *masks or [0] * 5)
    head = struct.pack("<4s7I44x", b"DDS ", 124, 0x21007, size[1], size[0], 0, (*size, 0)[2], levels)
    return head + pixels + struct.pack("<5I", 0x1000, caps, 0, 0, 0) + struct.pack(f"<{len(dxgi)}I", *dxgi) + body
