"""Times whole processes in turn, so that whatever slows the machine slows all of them alike."""
import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

MIB = 1 << 20


def shader(declarations, body, local=256):
    return (
        f"#version 450\nlayout(local_size_x = {local}) in;\n{declarations}\n"
        f"void main() {{\n  uint i = gl_GlobalInvocationID.x;\n  {body}\n}}\n"
    )


def block(name, binding, element="float", access=""):
    return f"layout(binding = {binding}) {access} buffer Block_{name} {{ {element} {name}[]; }};\n"


class Rig:
    def __init__(self, build, folder):
        self.build, self.folder = Path(build).resolve(), Path(folder)
        self.amber = os.environ.get("AMBER") and f"{Path(os.environ['AMBER']).resolve()} -d -q"
        self.env = os.environ | {
            "VKRUN_CACHE_DIR": str(self.folder / "cache"),
            "XDG_RUNTIME_DIR": str(self.folder),
            "VKRUN_LINGER": "600",
            "PATH": f"{self.build}:{self.build}/tests:{os.environ['PATH']}",
        }
        self.device = json.loads(self.output("vkrun devices --json -d " + self.default_index()))[0]
        self.is_gpu = self.device["type"] != "cpu"

    def default_index(self):
        return next(line.split()[1] for line in self.output("vkrun devices").splitlines() if line.startswith("*"))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def output(self, command, **env):
        """A command that fails ends the benchmark: a wrong result has no time."""
        needs_shell = any(character in command for character in "|<>*;")
        arguments = ["bash", "-o", "pipefail", "-c", command] if needs_shell else command.split()
        return subprocess.run(
            arguments, cwd=self.folder, env=self.env | env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def alone(self, command):
        return self.output(command, VKRUN_LINGER="0")

    def stop_residents(self):
        self.output("vkrun resident --stop")

    def remove(self, *names):
        for name in names:
            shutil.rmtree(self.folder / name, ignore_errors=True)
            (self.folder / name).unlink(missing_ok=True)

    def race(self, commands, rounds, before=None):
        """The median seconds of each command or function. The first round only warms the caches."""
        times = {name: [] for name, command in commands.items() if command}
        for _ in range(rounds + 1):
            for name in times:
                if before:
                    before(name)
                start = time.perf_counter()
                commands[name]() if callable(commands[name]) else self.output(commands[name])
                times[name].append(time.perf_counter() - start)
        return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}

    def peak_mib(self, command, feed=""):
        """Without a resident, so that the device's memory counts too."""
        self.alone(f"{feed} peak peak.txt {command}")
        return int((self.folder / "peak.txt").read_text()) / 1024


def report(workload, seconds, *comparisons):
    time_text = f"{seconds * 1e3:9.{2 if seconds < .01 else 1}f} ms"
    print(f"{workload:44} {time_text}  {'; '.join(filter(None, comparisons))}", flush=True)


def faster(times, name, baseline):
    if baseline not in times:
        return None
    return f"{times[baseline] / times[name]:.3g}x {baseline} ({times[baseline] * 1e3:.0f} ms)"
