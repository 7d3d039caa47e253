"""The resident device: it serves the next command, and nothing else changes."""
import contextlib
import json
import os
import random
import resource
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from lab import NO_DRIVER, Unavailable, adding_one, block, equal, holding, release_only, shader
from trust import SLOW, is_gone, wait_until

ANSWER = {"v": [2, 3, 4]}
NOBODY = 65534


def listed(lab):
    return json.loads(lab.call("resident", "--json").stdout)


def serving(lab):
    """Turns residents on, and gives the one that has served a first job."""
    lab.env["VKRUN_LINGER"] = "60"
    equal(lab.values(adding_one()), ANSWER)
    (resident,) = listed(lab)
    equal(resident["jobs"], 1)
    return resident["pid"]


def served(lab):
    return {resident["pid"]: resident["jobs"] for resident in listed(lab)}


def folder_of(lab):
    return Path(lab.env["XDG_RUNTIME_DIR"]) / "vkrun"


def stat_fields(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()


def resident_mib(pid):
    return int(stat_fields(pid)[21]) * resource.getpagesize() / 2**20


def test_which_commands_it_serves(lab):
    pid = serving(lab)
    lab.save("t/a.json", adding_one({"data": [1], "expect": [2]}))
    lab.call("test", "t")
    lab.call("batch", stdin=b'{"job": "job.json"}\n')
    lab.run(adding_one({"count": 2}), "--stream", "-i", "v=-", stdin=b"1 2 3")
    equal(served(lab), {pid: 4})
    for arguments in (["--no-cache"], ["--validate"], ["--trace", "trace.json"], ["bench"]):
        lab.call(*arguments, "t/a.json")
    lab.call("t/a.json", env={"VKRUN_LINGER": "0"})
    equal(served(lab), {pid: 4})
    assert f"{pid}" in lab.call("resident").stdout.decode() and listed(lab)[0]["device"] == lab.device["name"]
    lab.call("resident", "--stop")
    equal((listed(lab), os.listdir(folder_of(lab))), ([], []))
    wait_until(lambda: is_gone(pid))
    for arguments in (["devices", "--json"], ["check", "job.json"]):
        equal(lab.call(*arguments).stdout, lab.call(*arguments, env={"VKRUN_LINGER": "0"}).stdout)
        equal(list(served(lab).values()), [0])
        lab.call("resident", "--stop")


def test_it_leaves_when_idle(lab):
    pid = serving(lab)
    lab.run(adding_one(), env={"VKRUN_LINGER": "0.3"})
    wait_until(lambda: is_gone(pid))
    equal(os.listdir(folder_of(lab)), [])
    lab.run(adding_one(), env={"VKRUN_LINGER": "soon"}, status=2, says="VKRUN_LINGER")


def test_it_holds_nothing_of_the_command_s(lab):
    lab.env["VKRUN_LINGER"] = "60"
    lab.save("job.json", holding(file=lab.save("big.npy", np.zeros(100000, "f4")), output="out.npy"))
    lab.shell("x=$(flock lock vkrun job.json 7>held 2>&1); flock -n lock true")
    (pid,) = served(lab)
    held = [
        os.readlink(path) for path in [*Path(f"/proc/{pid}/fd").iterdir(), f"/proc/{pid}/cwd"] if os.path.lexists(path)
    ]
    assert not [name for name in held if name.startswith(str(lab.folder))], held
    equal((os.readlink(f"/proc/{pid}/cwd"), os.getsid(pid), stat_fields(pid)[4]), ("/", pid, "0"))
    own = {name[8:-1] for name in held if name.startswith("socket:")}
    networked = {
        line.split()[9] for kind in ("tcp", "udp") for line in Path(f"/proc/net/{kind}").read_text().splitlines()
    }
    assert own and not own & networked


def test_a_folder_that_is_not_private_is_not_used(lab):
    lab.env["VKRUN_LINGER"] = "60"
    folder = folder_of(lab)
    lab.path("elsewhere").mkdir(0o700)
    for plant, remove in [
        (lambda: (folder.mkdir(), folder.chmod(0o777)), folder.rmdir),
        (lambda: folder.symlink_to(lab.path("elsewhere")), folder.unlink),
        (folder.touch, folder.unlink),
    ]:
        plant()
        equal(lab.values(adding_one()), ANSWER)
        equal((listed(lab), os.listdir(lab.path("elsewhere"))), ([], []))
        remove()
    # That driver keeps its own memory in this folder, and crashes without it.
    if "Mesa 26" not in lab.device["driver"]:
        equal(lab.values(adding_one(), env={"XDG_RUNTIME_DIR": "/proc/none"}), ANSWER)
    private = {"XDG_RUNTIME_DIR": "", "TMPDIR": lab.env["XDG_RUNTIME_DIR"]}
    lab.run(adding_one(), env=private)
    equal(len(json.loads(lab.call("resident", "--json", env=private).stdout)), 1)
    lab.call("resident", "--stop", env=private)
    equal(os.stat(f"{private['TMPDIR']}/vkrun-{os.geteuid()}").st_mode & 0o777, 0o700)


@contextlib.contextmanager
def as_another_user():
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


def test_both_ends_check_the_user(lab):
    if os.geteuid() != 0:
        raise Unavailable("only root can act as another user")
    serving(lab)
    folder = folder_of(lab)
    (path,) = folder.iterdir()
    for opened in (folder.parent, folder, path):
        opened.chmod(0o777)
    with socket.socket(socket.AF_UNIX) as visitor, contextlib.chdir(folder):
        with as_another_user():
            visitor.connect(path.name)
        equal(visitor.recv(100), b"")
    folder.chmod(0o700)
    lab.call("resident", "--stop")
    with socket.socket(socket.AF_UNIX) as planted, contextlib.chdir(folder):
        planted.bind(path.name)
        with as_another_user():
            planted.listen()
        equal(lab.values(adding_one()), ANSWER)
        with planted.accept()[0] as connection:
            equal(connection.recv(100), b"")


def test_it_serves_only_commands_that_are_alike(lab):
    pid = serving(lab)
    lab.shell("mkdir in && cd in && MAKELEVEL=3 vkrun ../job.json")
    equal(served(lab), {pid: 2})
    lab.run(adding_one(), env=NO_DRIVER, status=3, says="no Vulkan device")
    lab.run(adding_one(), "-d", "nothing", status=3, says="no device matches")
    cores = sorted(os.sched_getaffinity(0))
    differences = [{"env": {"SOME_DRIVER_S_OPTION": "1"}}, {"preexec_fn": lambda: os.nice(1)}]
    differences += [{"preexec_fn": lambda: os.sched_setaffinity(0, cores[:1])}] * (len(cores) > 1)
    for difference in differences:
        equal(lab.values(adding_one(), **difference), ANSWER)
    equal(lab.values(adding_one(), env={"VKRUN_CACHE_DIR": "relative"}), ANSWER)
    equal(sorted(served(lab).values()), [1] * len(differences) + [2])


def test_a_replaced_program_or_driver_gets_a_new_one(lab):
    lab.env |= {"VKRUN_LINGER": "60", "XDG_CONFIG_HOME": str(lab.path("config"))}
    lab.env["LD_PRELOAD"] = shutil.copy(lab.setup.shim["LD_PRELOAD"], lab.path("library.so"))
    lab.save("job.json", adding_one())
    shutil.copy(lab.setup.binary, lab.path("program"))
    known = set()
    for change in (
        "true",
        "cp -p program new; mv new program",
        "cp -p library.so new; mv new library.so",
        "mkdir -p config/vulkan/icd.d",
    ):
        lab.shell(f"{change}; ./program job.json; ./program job.json")
        (new,) = served(lab).items() - known
        equal(new[1], 2)
        known.add(new)


def test_results_and_messages_are_the_same_on_both_sides_of_each_threshold(lab):
    pid = serving(lab)
    for count in (65536, 65537, 262144, 262145, 5 * 262144 + 3):
        values = np.random.default_rng(count).integers(0, 1000, count).astype("f4")
        lab.save("f4.npy", values), lab.save("f8.npy", values.astype("f8"))
        for name in ("f4.npy", "f8.npy"):
            lab.run(adding_one({"file": name, "output": "out.npy", "expect": {"min": 1}}))
            equal(np.load(lab.path("out.npy")), values + 1)
    too_many = lab.device["limits"]["maxComputeWorkGroupCount"][1] + 1
    failing = holding(count=1) | {"dispatch": {"indirect": "g"}}
    failing["buffers"]["g"] = {"data": [1, too_many, 1]}
    equal(
        lab.run(failing, status=3, says="job.json:").message,
        lab.run(failing, status=3, env={"VKRUN_LINGER": "0"}).message,
    )
    equal(served(lab), {pid: 12})


def adding(expression, before=""):
    return {
        "source": shader(f"{before}\n{block('v', 0)}", f"v[0] += {expression};"),
        "buffers": {"v": {"data": [1]}},
        "dispatch": 1,
    }


@release_only
def test_it_compiles_for_the_command(lab):
    """glslang's built-in functions take some 20 MiB in the process that compiles."""
    serving(lab)
    lab.save("profile.json", json.loads(lab.call("devices", "--json").stdout))
    peaks = []
    for number, options in enumerate(("", "--profile profile.json -d 0")):
        lab.save("job.json", adding(number))
        peaks.append(lab.peak_mib(f"vkrun check job.json {options}", linger=60))
    assert peaks[0] < peaks[1] - 10, peaks


def test_includes_and_the_compiler_s_messages_are_the_same(lab):
    pid = serving(lab)
    lab.save("in/once.glsl", '#pragma once\nconst float once = 2;\n#include "deep.glsl"\n')
    lab.save("in/deep.glsl", "const float deep = FACTOR;\n//" + "long " * 200000 + "\n")
    lab.save("in/bad.glsl", "\nfloat bad = missing;\n")
    lab.save("in/self.glsl", '#include "self.glsl"\n')
    twice = '#include "in/once.glsl"\n' * 2
    equal(lab.values(adding("once * deep", twice) | {"defines": {"FACTOR": 5}}), {"v": [11]})
    lab.save("in/deep.glsl", "const float deep = FACTOR + 1;\n")
    equal(lab.values(adding("once * deep", twice) | {"defines": {"FACTOR": 5}, "optimize": True}), {"v": [13]})
    for name, says in (("bad", "in/bad.glsl:2:13"), ("absent", "not found"), ("self", "include itself")):
        job = adding(1, f'#include "in/{name}.glsl"')
        equal(lab.run(job, status=2, says=says).message, lab.run(job, status=2, env={"VKRUN_LINGER": "0"}).message)
    equal(served(lab), {pid: 3})


def test_a_killed_command_s_compiling_stops_and_holds_up_no_other(lab):
    pid = serving(lab)
    doubling = "#define M0\n" + "".join(f"#define M{level + 1} M{level} M{level}\n" for level in range(40))
    with lab.start("check", lab.save("endless.json", adding("M40 1", doubling))) as process:
        wait_until(lambda: int(stat_fields(pid)[11]) > 60)
        equal(lab.values(adding(7)), {"v": [8]})
        equal(served(lab), {pid: 2})
        process.kill()
    wait_until(lambda: is_gone(pid))


@release_only
def test_compiling_leaves_no_memory_behind(lab):
    pid = serving(lab)

    def after_checking(expressions):
        lab.call("check", *(lab.save(f"{index}.json", adding(one)) for index, one in enumerate(expressions)))
        time.sleep(0.3)
        return resident_mib(pid)

    before = after_checking(range(50))
    assert after_checking([*range(50, 1000), "1;" + "v[0] = sin(v[0]) * 2 + 1;" * 10000]) < before + 4


def long_job(turns):
    """Swaps, push constants and a smaller mip level all have to survive a change of device."""
    declarations = block("a", 0, "uint", "readonly") + block("b", 1, "uint")
    declarations += "layout(binding = 2, r32ui) uniform uimage2D level; layout(push_constant) uniform P { uint k; };"
    body = (
        "uint n = imageLoad(level, ivec2(0)).x + 1; imageStore(level, ivec2(0), uvec4(n)); b[0] = a[0] + k; b[1] = n;"
    )
    return {
        "source": shader(declarations, body),
        "buffers": {"a": {"count": 2, "output": "-"}, "b": {"count": 2, "output": "/dev/null"}},
        "images": {"im": {"size": [2, 2], "mips": 2, "output": "/dev/null"}},
        "bind": {"level": {"image": "im", "mip": 1}},
        "dispatch": 1,
        "steps": [{"repeat": turns, "index": "k", "steps": [{"push_constants": {"k": "k % 7"}}, {"swap": ["a", "b"]}]}],
    }


def long_answer(turns):
    return {"a": [sum(k % 7 for k in range(turns)), turns]}


@release_only
def test_a_long_job_moves_to_its_own_device(lab):
    pid = serving(lab)
    equal(lab.values(long_job(110001)), long_answer(110001))
    job = adding_one({"count": 3})
    for records in (900, 1100):
        numbers = np.arange(3 * records + 1, dtype="f4")
        done = lab.run(job, "--stream", "-i", "v=raw:-", "-o", "v=raw:-", stdin=numbers.tobytes())
        equal(np.frombuffer(done.stdout, "f4"), numbers + 1)
    with lab.start("job.json", "--stream", "-i", "v=raw:-", "-o", "v=raw:-") as process:
        for _ in range(1100):
            process.stdin.write(bytes(12))
            equal(len(process.stdout.read(12)), 12)
        lab.run(adding_one())
    equal(served(lab), {pid: 6})


@release_only
def test_the_journal_does_not_grow_with_a_stream(lab):
    pid, peaks = serving(lab), []
    lab.save("job.json", adding_one({"count": 20000, "file": "raw:-", "output": "raw:-"}))
    for size in ("32M", "512M"):
        peaks.append(lab.peak_mib("vkrun --stream job.json >/dev/null", f"head -c {size} /dev/zero |", linger=60))
    assert peaks[1] < peaks[0] + 16 and served(lab) == {pid: 3}, peaks


def test_a_crash_or_a_hang_costs_one_command(lab):
    lab.needs_cpu()
    pid = serving(lab)
    lab.refuses(SLOW | {"timeout": 0.5}, ["job.json:", "timeout of 0.5 s"], status=4)
    wait_until(lambda: is_gone(pid))
    serving(lab)
    crashing = lab.setup.shim | {"SHIM_COMPILER": "crashing"}
    equal(len(lab.run(adding_one(), env=crashing, status=4, says="the driver crashed").message.splitlines()), 1)
    equal(lab.values(adding_one()), ANSWER)


def test_a_killed_command_s_work_stops(lab):
    lab.needs_cpu()
    pid = serving(lab)
    with lab.start(lab.save("slow.json", SLOW)) as process:
        wait_until(lambda: served(lab) == {pid: 2})
        equal(lab.values(adding_one()), ANSWER)
        wait_until(lambda: int(stat_fields(pid)[11]) > 100)
        process.kill()
    wait_until(lambda: is_gone(pid))


def test_a_stopped_resident_and_a_stale_socket_cost_only_time(lab):
    pid = serving(lab)
    with lab.start(
        lab.save("s.json", adding_one({"count": 1})), "--stream", "-i", "v=text:-", "-o", "v=text:-"
    ) as process:
        for value in (1, 2):
            process.stdin.write(b"%d\n" % value)
            equal(float(process.stdout.readline()), value + 1)
            os.kill(pid, signal.SIGSTOP)
    equal(lab.values(adding_one()), ANSWER)
    (other,) = served(lab).keys() - {pid}
    os.kill(other, signal.SIGKILL)
    wait_until(lambda: is_gone(other))
    equal(lab.values(adding_one()), ANSWER)
    equal(len(os.listdir(folder_of(lab))), 2)
    lab.call("resident", "--stop")
    wait_until(lambda: is_gone(pid))


def test_kills_at_random_moments_under_load(lab):
    lab.env["VKRUN_LINGER"] = "60"
    values = np.arange(1500000, dtype="f4")
    lab.save("loop.json", long_job(300))
    lab.save("file.json", adding_one({"file": lab.save("in.npy", values), "output": "raw:-"}))
    lab.save("fill.json", adding_one({"count": len(values), "fill": "i", "output": "raw:-"}))
    lab.save("stream.json", adding_one({"count": 700}))
    stream = ("stream.json", "--stream", "-i", "v=raw:-", "-o", "v=raw:-")

    lab.save("term.glsl", "const float term = TERM;\n")

    def command(number):
        if number % 5 == 0:
            job = adding("term", '#include "term.glsl"\n') | {"defines": {"TERM": number}}
            equal(json.loads(lab.call(lab.save(f"{number}.json", job)).stdout), {"v": [1 + number]})
        elif number % 4 == 0:
            equal(json.loads(lab.call("loop.json").stdout), long_answer(300))
        elif number % 4 == 1:
            equal(np.frombuffer(lab.call(*stream, stdin=values[:30000].tobytes()).stdout, "f4"), values[:30000] + 1)
        else:
            done = lab.call(("file.json", "fill.json")[number % 2])
            equal((np.array_equal(np.frombuffer(done.stdout, "f4"), values + 1), done.message), (True, ""))

    rng, struck = random.Random(3), 0
    with ThreadPoolExecutor(4) as pool:
        commands = [pool.submit(command, number) for number in range(40 if lab.setup.sanitized else 120)]
        while not all(one.done() for one in commands):
            pids = list(served(lab))
            assert len(pids) <= 8
            time.sleep(rng.random() * 0.05)
            for pid in rng.sample(pids, min(len(pids), 1)):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, rng.choice([signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGSTOP]))
                    struck += 1
        for one in commands:
            one.result()
    assert struck >= 3


def test_at_most_eight_stay_and_no_command_waits_for_another(lab):
    lab.env["VKRUN_LINGER"] = "60"
    lab.save("job.json", adding_one({"count": 1}))
    with contextlib.ExitStack() as stack:
        streams = [
            stack.enter_context(lab.start("job.json", "--stream", "-i", "v=text:-", "-o", "v=text:-"))
            for _ in range(10)
        ]
        for process in streams:
            process.stdin.write(b"1\n")
        equal([float(process.stdout.readline()) for process in streams], [2] * 10)
        equal(len(listed(lab)), 8)
    before = served(lab).keys()
    equal(lab.values(adding_one(), env={"SOME_DRIVER_S_OPTION": "1"}), ANSWER)
    equal((len(listed(lab)), len(served(lab).keys() - before)), (8, 1))


@release_only
def test_idle_it_has_given_memory_back_and_uses_no_processor(lab):
    pid = serving(lab)
    requests = b'{"job": "job.json"}\n' * 8

    def after_many():
        for _ in range(100):
            lab.call("batch", stdin=requests)
        time.sleep(0.3)
        return resident_mib(pid)

    before = after_many()
    for count in (20000000, 5000000, 5000000):
        lab.run(adding_one({"count": count, "fill": 1, "expect": {"max": 2}}))
    lab.run(adding_one())
    assert after_many() < before + 4
    equal(served(lab), {pid: 1605})
    ticks = stat_fields(pid)[11:13]
    time.sleep(1)
    assert sum(map(int, stat_fields(pid)[11:13])) - sum(map(int, ticks)) <= 1


def test_what_the_driver_prints_reaches_each_command(lab):
    lab.env |= {"VKRUN_LINGER": "60", "VK_LOADER_DEBUG": "driver"}
    first, second = (lab.run(adding_one()).message for _ in range(2))
    equal(list(served(lab).values()), [2])
    assert second and second.splitlines()[0] == first.splitlines()[0]
