"""usage: run.py FOLDER SECONDS TARGET...

Seeds each target's corpus in FOLDER from this project's own files, and runs it. A finding stays in FOLDER.
"""
import importlib
import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.dont_write_bytecode = True
sys.path.insert(0, str(ROOT / "tests/cases"))
tensors = importlib.import_module("tensors")
textures = importlib.import_module("texture_files")
TENSORS = {"u": np.zeros(3, "i1"), "v": np.arange(12, dtype="f4").reshape(4, 3)}
TYPE_CHOICES = [bytes([choice]) for choice in (0, 1, 2, 3, 4, 0x42, 0x80, 0xC0)]


def npy_seeds():
    record = [("a", "i4", 2), ("b", ">f8")]
    for array in (
        np.arange(6.0).reshape(2, 3).T,
        np.zeros(4, "f2"),
        np.zeros(2, record),
        np.zeros(1, [("a", "u1"), ("b", record, 2)]),
    ):
        file = io.BytesIO()
        np.save(file, array)
        yield from (choice + file.getvalue() for choice in TYPE_CHOICES)


def npz_seeds():
    for save in (np.savez, np.savez_compressed):
        file = io.BytesIO()
        save(file, **TENSORS)
        yield from (choice + file.getvalue() for choice in TYPE_CHOICES)


def safetensors_seeds():
    return (choice + tensors.safetensors(TENSORS) for choice in TYPE_CHOICES)


def gguf_seeds():
    quantised = tensors.gguf_header([("v", (2, 64), 2, 0)]) + bytes(72)
    return (choice + file for choice in TYPE_CHOICES for file in (tensors.gguf(TENSORS), quantised))


def hdr_seeds():
    rows = b"\2\2\0\x08" + b"\x85\x80\3abc" * 4 + b"abc\x80\1\1\1\7"
    return (b"\2#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n%s\n%s" % (size, rows) for size in (b"-Y 2 +X 8", b"-X 2 +Y 8"))


def ktx2_seeds():
    for scheme in (0, 3):
        yield b"\2" + textures.ktx2(37, (2, 2), [bytes(96), bytes(24)], faces=6, scheme=scheme)
        yield b"\1" + textures.ktx2(133, (5, 3), [bytes(32), bytes(16)], layers=2, scheme=scheme)
        yield b"\0" + textures.ktx2(123, (2, 1, 2), [bytes(16)], scheme=scheme)


def dds_seeds():
    yield b"\1" + textures.dds((5, 3), 2, bytes(48), b"DXT5")
    yield b"\2" + textures.dds((2, 2), 2, bytes(240), dxgi=(88, 3, 4, 2, 0))
    yield b"\2" + textures.dds(
        (2, 2, 2), 1, bytes(24), flags=0x40, masks=(24, 255, 255 << 8, 255 << 16, 0), caps=1 << 21
    )


def table_seeds():
    texts = [
        b"1 2 3\n4,5,6",
        b'Title\na.x;a.y;b\r\n1;"2";3,5\r\n',
        b'n,b,a.x,a.y\n#f,1,2,3\n"x\ny",4,5,6\n',
        b"# b a.x a.y\n1\t2\t3",
        json.dumps([[1, 2, 3]] * 400).encode(),
        json.dumps({"a": 1, "b": [{"a": [1, 2], "b": "nan"}] * 257}).encode(),
    ]
    return (choice + text + bytes([kind]) for choice in TYPE_CHOICES for text in texts for kind in range(4))


def expression_seeds():
    return (
        b"i % 3 ? x[i % 4] * 2.5e3 : -min(n, 0x1F) // 2",
        b"a.shape[1] << 2 | ~i",
        b"${pow(2, n)} + clamp(i, 1, nan)",
    )


def job_seeds():
    base = {
        "buffers": {
            "v": {"count": "n", "fill": "i"},
            "p": {"data": {"next": "p.address + 16"}},
            "b": {
                "count": 2,
                "random": {"s": {"at": {"min": [0, 1, 2], "max": 3}}},
                "expect": {"at": "s[1].at", "min": 0},
            },
            "u": {"data": {"m": [1, 2, 3, 4], "*": 0}},
        },
        "params": {"n": "2 * w"},
        "matrix": {"w": [1, 2]},
        "push_constants": {"a": 1, "r": "p.address"},
        "spec_constants": {"N": "v.count"},
        "dispatch": {"threads": ["v.count", 1]},
        "local_size": "auto",
    }
    images = {
        "images": {
            "m": {
                "size": [3, 2],
                "mips": 2,
                "fill": [1, 2, "i", 4],
                "output": "m.png",
                "expect": {"at": "[1][0]", "data": [0, 0, 0, 0]},
            },
            "l": {"format": "r32f", "data": [[[1, 2]]], "sampler": "s"},
        },
        "samplers": {"s": {"address": ["repeat"], "border": [0, 0, 0, 1]}},
        "bind": {"t": ["l", {"image": "l", "mip": 0}]},
    }
    steps = {
        "steps": [
            {
                "repeat": 2,
                "index": "k",
                "steps": [
                    {
                        "push_constants": [1, 0],
                        "bind": {"0": {"buffer": "v", "offset": 0, "bytes": "4 + 4 * k"}},
                        "dispatch": {"indirect": "q"},
                    },
                    {"copy": "v", "to": "q"},
                    {"swap": ["v", "q"]},
                    {"write": "v", "random": {"seed": 1}},
                    {"expect": "v", "equals": "q", "ulp": 1, "at": 1, "count": 1},
                ],
            }
        ],
        "requires": ["subgroupSize >= w"],
        "timeout": 1,
        "buffers": base["buffers"] | {"v": {"shape": [2, 2]}, "q": {"type": "float", "bytes": 16}},
    }
    return (json.dumps(job).encode() for job in (base, base | images, base | steps))


def spirv_seeds():
    for path in sorted((ROOT / "shaders").glob("*.comp")):
        for flags in (["--target-env=vulkan1.1", "-O"], ["--target-env=vulkan1.3"]):
            command = ["glslc", *flags, "-DFORMAT=r32f", "-DSTAGE=1", path, "-o", "-"]
            done = subprocess.run(command, capture_output=True)
            if b"extension not supported" not in done.stderr:
                done.check_returncode()
                yield done.stdout


def simulator_seeds():
    return [*importlib.import_module("simulator_seeds").modules(), *spirv_seeds()]


def hlsl_seeds():
    cases = importlib.import_module("hlsl")
    head = "typedef ByteAddressBuffer B; B a, b; namespace n { static const int N = 1 << 3, M[2] = {N % 2, 1}; }"
    return (text.encode() for text in (head, *cases.FLOATS, *cases.INTEGERS, *cases.STATEMENTS))


def protocol_seeds():
    """The target holds the conversations; an input says which, and what to overwrite in it."""
    return [bytes([kind]) for kind in range(5)]


def fuzz(folder, seconds, target):
    corpus = Path(folder, f"{target}.corpus")
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(globals()[f"{target}_seeds"]()):
        (corpus / f"seed{number}").write_bytes(seed)
    env = os.environ | {
        "LSAN_OPTIONS": f"suppressions={ROOT}/tests/tools/leaks.txt",
        "ASAN_OPTIONS": "allocator_may_return_null=1",
    }
    done = subprocess.run(
        [
            f"./{target}",
            corpus.name,
            f"-max_total_time={seconds}",
            "-timeout=20",
            "-print_final_stats=1",
            "-detect_leaks=0",
            "-close_fd_mask=2",
            # The thread that would watch the resident size is itself reported as a leak.
            "-rss_limit_mb=0",
            "-malloc_limit_mb=4096",
            f"-artifact_prefix={target}.",
        ],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        errors="replace",
    )
    runs = next((line.split()[-1] for line in done.stderr.splitlines() if "number_of_executed_units" in line), "no")
    print(f"{target}: {runs} executions", done.stderr[-3500:] if done.returncode else "and no finding", flush=True)
    return done.returncode


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(any(list(pool.map(lambda target: fuzz(sys.argv[1], sys.argv[2], target), sys.argv[3:]))))
