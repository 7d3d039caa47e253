"""--sanitize beside Oclgrind with its checks on, each on one core, and what --coverage adds."""
import re
import shutil
import statistics
from typing import NamedTuple

import numpy as np
from rig import MIB, block, faster, report


class Kernel(NamedTuple):
    """The body is both GLSL and OpenCL C, but for the few words in OPENCL. It reads x and writes y."""

    body: str
    shared: str
    local: tuple
    threads: tuple
    x: np.ndarray
    y: np.ndarray
    expected: np.ndarray


OPENCL = {
    r"gl_GlobalInvocationID\.(x|y)": lambda match: f"(uint)get_global_id({'xy'.index(match[1])})",
    r"gl_LocalInvocationID\.(x|y)": lambda match: f"(uint)get_local_id({'xy'.index(match[1])})",
    r"gl_WorkGroupID\.x": "(uint)get_group_id(0)",
    r"barrier\(\)": "barrier(CLK_LOCAL_MEM_FENCE)",
    r"atomicAdd\(": "atomic_add(&",
    r"\bshared\b": "local",
    r"\bfloat\(": "(float)(",
}


def saxpy():
    x = np.arange(1 << 20, dtype="f4")
    body = "uint i = gl_GlobalInvocationID.x; y[i] += 2.0f * x[i];"
    return Kernel(body, "", (256, 1), (x.size, 1), x, np.ones_like(x), 2 * x + 1)


def reduction():
    x = np.arange(1 << 18, dtype="u4")
    body = """uint t = gl_LocalInvocationID.x;
        s[t] = x[gl_GlobalInvocationID.x]; barrier();
        for (uint k = 128; k > 0; k /= 2) { if (t < k) s[t] += s[t + k]; barrier(); }
        if (t == 0) y[gl_WorkGroupID.x] = s[0];"""
    sums = x.reshape(-1, 256).sum(1, dtype="u4")
    return Kernel(body, "shared uint s[256];", (256, 1), (x.size, 1), x, np.zeros_like(sums), sums)


def product():
    x = np.arange(128 * 128, dtype="u4")
    body = """uint c = gl_GlobalInvocationID.x, r = gl_GlobalInvocationID.y, sum = 0;
        uint u = gl_LocalInvocationID.x, v = gl_LocalInvocationID.y;
        for (uint tile = 0; tile < 128; tile += 16) {
            a[v][u] = x[r * 128 + tile + u]; b[v][u] = x[(tile + v) * 128 + c]; barrier();
            for (uint k = 0; k < 16; k++) sum += a[v][k] * b[k][u];
            barrier();
        }
        y[r * 128 + c] = sum;"""
    square = (x.reshape(128, 128) @ x.reshape(128, 128)).ravel()
    shared = "shared uint a[16][16]; shared uint b[16][16];"
    return Kernel(body, shared, (16, 16), (128, 128), x, np.zeros_like(x), square)


def histogram():
    x = np.arange(1 << 20, dtype="u4")
    body = """uint t = gl_LocalInvocationID.x;
        s[t] = 0; barrier();
        for (uint i = gl_GlobalInvocationID.x; i < 1048576; i += 65536) atomicAdd(s[x[i] * 2654435761u >> 24], 1u);
        barrier(); atomicAdd(y[t], s[t]);"""
    counts = np.bincount(x * np.uint32(2654435761) >> 24).astype("u4")
    return Kernel(body, "shared uint s[256];", (256, 1), (65536, 1), x, np.zeros_like(counts), counts)


def collatz():
    x = np.arange(1, 1 + (1 << 15), dtype="u4")
    body = """uint i = gl_GlobalInvocationID.x, n = x[i], turns = 0;
        while (n != 1) { if (n % 2 == 0) n /= 2; else n = 3 * n + 1; turns++; }
        y[i] = turns;"""
    n, turns = x.copy(), np.zeros_like(x)
    while (n != 1).any():
        turns += n != 1
        n = np.where(n == 1, n, np.where(n % 2, 3 * n + 1, n // 2)).astype("u4")
    return Kernel(body, "", (64, 1), (x.size, 1), x, np.zeros_like(x), turns)


def gravity():
    x = np.arange(1024, dtype="f4")
    body = """uint i = gl_GlobalInvocationID.x; float pull = 0.0f;
        for (uint k = 0; k < 1024; k++) { float d = x[k] - x[i]; pull += 1.0f / sqrt(d * d + 1.0f); }
        y[i] = pull;"""
    pull = (1 / np.hypot(x[:, None] - x.astype("f8"), 1)).sum(1).astype("f4")
    return Kernel(body, "", (128, 1), (x.size, 1), x, np.zeros_like(x), pull)


def write_job(rig, kernel, element):
    rig.write(
        "k.comp",
        f"#version 450\nlayout(local_size_x = {kernel.local[0]}, local_size_y = {kernel.local[1]}) in;\n"
        f"{block('x', 0, element, 'readonly')}{block('y', 1, element)}{kernel.shared}\n"
        f"void main() {{\n{kernel.body}\n}}\n",
    )
    for name in ("x", "y", "expected"):
        np.save(rig.folder / name, getattr(kernel, name))
    expect = {"file": "expected.npy"} | ({"rtol": 1e-5} if element == "float" else {})
    buffers = {"x": {"file": "x.npy"}, "y": {"file": "y.npy", "expect": expect}}
    rig.write("k.json", {"shader": "k.comp", "buffers": buffers, "dispatch": {"threads": kernel.threads}})


def write_oclgrind_job(rig, kernel, element):
    text = f"kernel void k(global const {element} *x, global {element} *y) {{ {kernel.shared}\n{kernel.body} }}"
    for pattern, replacement in OPENCL.items():
        text = re.sub(pattern, replacement, text)
    rig.write("k.cl", text)
    sizes = "".join(f"{axes[0]} {axes[1]} 1\n" for axes in (kernel.threads, kernel.local))
    x = f"<size={kernel.x.nbytes} {element} range={int(kernel.x[0])}:1:{int(kernel.x[-1])}>"
    rig.write("k.sim", f"k.cl\nk\n{sizes}{x}\n<size={kernel.y.nbytes} {element} fill={int(kernel.y[0])}>\n")


def sanitizer(rig):
    one_core, ratios = "taskset -c 0 ", []
    oclgrind = shutil.which("oclgrind-kernel") and "oclgrind-kernel --data-races --uninitialized --num-threads 1 k.sim"
    for make in (saxpy, reduction, product, histogram, collatz, gravity):
        kernel = make()
        element = "float" if kernel.x.dtype == "f4" else "uint"
        write_job(rig, kernel, element)
        write_oclgrind_job(rig, kernel, element)
        times = rig.race(
            {"vkrun": one_core + "vkrun k.json --sanitize", "Oclgrind": oclgrind and one_core + oclgrind}, 3
        )
        tests = {"plain": "vkrun test k.json --sanitize", "coverage": "vkrun test k.json --coverage k.info"}
        times |= rig.race(tests, 15)
        allowed = 64 + 6 * (kernel.x.nbytes + kernel.y.nbytes) / MIB
        report(
            f"--sanitize, {make.__name__}",
            times["vkrun"],
            faster(times, "vkrun", "Oclgrind"),
            f"peak {rig.peak_mib('vkrun k.json --sanitize'):.0f} of {allowed:.0f} MiB",
            f"coverage adds {times['coverage'] / times['plain'] - 1:.0%}",
        )
        ratios += [times["Oclgrind"] / times["vkrun"]] if oclgrind else []
    if ratios:
        print(f"geometric mean: {statistics.geometric_mean(ratios):.3g}x Oclgrind")


WORKLOADS = [sanitizer]
