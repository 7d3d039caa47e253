"""What a case works with: a scratch folder, the program, and short ways to write jobs."""
import contextlib
import functools
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
NO_DRIVER = {"VK_DRIVER_FILES": "/nonexistent", "VK_ICD_FILENAMES": "/nonexistent"}
WIDE_TYPES = (
    "storageBuffer8BitAccess",
    "storageBuffer16BitAccess",
    "shaderInt8",
    "shaderInt16",
    "shaderInt64",
    "shaderFloat16",
    "shaderFloat64",
)
EXTENSIONS = [
    "EXT_shader_explicit_arithmetic_types",
    "EXT_scalar_block_layout",
    "EXT_buffer_reference",
    "EXT_debug_printf",
    "EXT_samplerless_texture_functions",
    "KHR_shader_subgroup_basic",
]


class Unavailable(Exception):
    """The device or the machine lacks what a case needs."""


def release_only(case):
    """For cases that measure memory, limit the process or are slow, which a sanitiser would upset."""
    case.release_only = True
    return case


class Setup:
    def __init__(self, build, sanitized, cache, resident=False):
        self.resident = resident
        self.sanitized, self.tools = sanitized, build.resolve() / "tests"
        self.build = build.resolve() / ("sanitize" if sanitized else "")
        self.binary, self.shim = self.build / "vkrun", {"LD_PRELOAD": str(self.tools / "shim.so")}
        self.staging = self.shim | {"SHIM_STAGING": "1"}
        self.env = {key: value for key, value in os.environ.items() if key not in ("GITHUB_ACTIONS", "NO_COLOR")} | {
            "VKRUN_CACHE_DIR": cache,
            "VKRUN_LINGER": "60" if resident else "0",
            "PATH": f"{self.build}:{os.environ['PATH']}",
        }
        if sanitized:
            self.env |= self.shim | {
                "ASAN_OPTIONS": "verify_asan_link_order=0:exitcode=99:allocator_may_return_null=1",
                "LSAN_OPTIONS": f"suppressions={ROOT}/tests/tools/leaks.txt:print_suppressions=0",
                "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
            }


@contextlib.contextmanager
def own_residents(setup):
    """The variable that gives commands residents of their own, which are ended afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        place = {"XDG_RUNTIME_DIR": folder}
        try:
            yield place
        finally:
            if os.listdir(folder):
                subprocess.run([setup.binary, "resident", "--stop"], env=setup.env | place, check=True, timeout=60)


def shader(declarations, body, local="1"):
    """`i` is the global index along x."""
    head = "".join(f"#extension GL_{name} : enable\n" for name in EXTENSIONS)
    size = f"local_size_x = {local}" if str(local).isdigit() else local
    return (
        f"#version 450\n{head}layout({size}) in;\n{declarations}\n"
        f"void main() {{\nuint i = gl_GlobalInvocationID.x;\n{body}\n}}\n"
    )


def block(name, binding=0, element="float", access=""):
    return f"layout(binding = {binding}) {access} buffer Of_{name} {{ {element} {name}[]; }};\n"


def holding(element="float", structs="", **keys):
    """A job whose buffer v comes out as it went in."""
    return {
        "source": shader(structs + block("v", 0, element), "if (i == 1) v[1] = v[0];"),
        "buffers": {"v": keys},
        "dispatch": 1,
    }


def adding_one(v=None, **keys):
    source = shader(block("v"), "if (i < v.length()) v[i] += 1;", 32)
    return {"source": source, "buffers": {"v": v or {"data": [1, 2, 3]}}, "dispatch": {"threads": "v.count"}} | keys


def equal(got, expected):
    if isinstance(got, np.ndarray) or isinstance(expected, np.ndarray):
        assert np.shape(got) == np.shape(expected), (np.shape(got), np.shape(expected))
        np.testing.assert_array_equal(got, expected)
    else:
        assert got == expected, f"{str(got)[:400]} is not {str(expected)[:400]}"


@functools.cache
def describe_device(binary, environment):
    listing = subprocess.run([binary, "devices"], env=dict(environment), capture_output=True, text=True).stdout
    index = next(line.split()[1] for line in listing.splitlines() if line.startswith("*"))
    return json.loads(subprocess.check_output([binary, "devices", "--json", "-d", index], env=dict(environment)))[0]


class Lab:
    def __init__(self, setup, folder, env=None):
        self.setup, self.folder, self.env = setup, folder, setup.env | (env or {})

    @property
    def device(self):
        return describe_device(self.setup.binary, tuple((self.setup.env | {"VKRUN_LINGER": "0"}).items()))

    def needs(self, *features):
        for feature in features:
            if not self.device["features"].get(feature):
                raise Unavailable(f"the device lacks {feature}")

    def needs_cpu(self):
        """Endless loops and wild addresses must never reach a GPU."""
        if self.device["type"] != "cpu":
            raise Unavailable("this runs only on a CPU device")

    def path(self, name):
        return self.folder / name

    def save(self, name, content):
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            np.save(path, content) if path.suffix == ".npy" else content.tofile(path)
        else:
            text = content if isinstance(content, (str, bytes)) else json.dumps(content, indent=1)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    def call(self, *arguments, status=0, says=(), stdin=b"", env=None, **options):
        done = subprocess.run(
            [self.setup.binary, *arguments],
            cwd=self.folder,
            env=self.env | (env or {}),
            input=stdin,
            capture_output=True,
            timeout=120,
            **options,
        )
        done.message = done.stderr.decode(errors="replace")
        assert done.returncode in np.atleast_1d(status), f"status {done.returncode}: {done.message[:1500]}"
        assert "Sanitizer" not in done.message and "runtime error" not in done.message, done.message[:2500]
        for words in [says] if isinstance(says, str) else says:
            assert words in done.message, f"{words!r} is not in: {done.message[:1500]}"
        return done

    def run(self, job, *arguments, **checks):
        return self.call(self.save("job.json", job), *arguments, **checks)

    def values(self, job, *arguments, **checks):
        return json.loads(self.run(job, *arguments, **checks).stdout)

    def refuses(self, job, says, *arguments, status=2, **checks):
        equal(self.run(job, *arguments, status=status, says=says, **checks).stdout, b"")

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [self.setup.binary, *arguments], cwd=self.folder, env=self.env, bufsize=0, **pipes | options
        )

    def shell(self, script, status=0):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, f"status {done.returncode}: {done.stdout[-500:]}{done.stderr[-1500:]}"
        return done.stdout

    def peak_mib(self, command, feed="", linger=0):
        """By default without a resident, so that the device's memory counts too."""
        self.shell(f"{feed} VKRUN_LINGER={linger} {self.setup.tools}/peak peak.txt {command}")
        return int(self.path("peak.txt").read_text()) / 1024

    def vulkan_calls(self, job, *arguments):
        self.path("calls.log").unlink(missing_ok=True)
        self.run(job, *arguments, env=self.setup.shim | {"SHIM_LOG": "calls.log", "VKRUN_LINGER": "0"})
        return self.path("calls.log").read_text().split()
