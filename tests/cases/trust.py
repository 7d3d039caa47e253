"""Drivers that cut loops short, hang, crash or fail; and interruptions."""
import json
import os
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

from lab import ROOT, Unavailable, adding_one, block, equal, holding, release_only, shader

COUNTING = "uint x = i, n = 0; for (; n < v[0]; n++) x = x * 3 + n; v[1] = n; v[2] = x;"
RIGHT = adding_one({"data": [1], "expect": [2]})


def looping(turns, body=COUNTING, local=1, **keys):
    return {
        "source": shader(block("v", 0, "uint"), body, local),
        "name": "spin",
        "dispatch": 1,
        "buffers": {"v": {"data": [turns, 0, 0], "expect": {"at": 1, "data": [turns]}}},
    } | keys


SLOW = looping(60000, dispatch=[60000, 1000])
WILD = holding(count=1, expect=[1]) | {
    "source": shader(
        "layout(buffer_reference) buffer R { float x; }; layout(push_constant) uniform P { R r; };" + block("v"),
        "r.x = 1; v[0] = r.x;",
    ),
    "push_constants": {"r": 4096},
    "name": "astray",
}


def test_a_loop_is_whole_or_refused(lab):
    """The expectation makes a cut loop exit 1, which is never acceptable."""
    lab.save(
        "s.hlsl",
        f"RWStructuredBuffer<uint> v; [numthreads(1, 1, 1)] void main(uint i : SV_GroupIndex) {{ {COUNTING} }}",
    )
    lab.save("s.comp", looping(0)["source"])
    subprocess.run(["glslc", "-O", "--target-env=vulkan1.0", "s.comp", "-o", "s.spv"], cwd=lab.folder, check=True)
    returning = "uint x = i; for (uint n = 1; ; n++) { x = x * 3 + n; v[1] = n; v[2] = x; if (n == v[0]) return; }"
    nested = """uint x = i, n = 0;
        for (uint a = 0; a < v[0] / 500; a++) for (uint b = 0; b < v[0] / v[0] * 500; b++) x = x * 3 + n++;
        v[1] = n; v[2] = x;"""
    for turns in (60000, 100000):
        from_files = [
            {key: value for key, value in looping(turns).items() if key != "source"}
            | {"shader": name, "bind": {"0": "v"}}
            for name in ("s.hlsl", "s.spv")
        ]
        for job in [
            looping(turns),
            looping(turns, local=64, optimize=True),
            looping(turns, returning),
            looping(turns, nested),
            looping(turns, COUNTING.replace("= i", "= gl_LocalInvocationIndex"), 3, target="vulkan1.1"),
            *from_files,
        ]:
            done = lab.run(job, status=0 if turns < 65000 else (0, 3))
            assert done.returncode == 0 or ('"spin"' in done.message and "current Mesa" in done.message)


def test_lanes_beyond_the_workgroup_do_not_count(lab):
    body = "uint x = v[i], n = 0; for (; x != 1; n++) x = x % 2 == 1 ? 3 * x + 1 : x / 2; v[i] = n;"
    for local in (1, 3, 12):
        job = {
            "source": shader(block("v", 0, "uint"), body, local),
            "dispatch": {"threads": 12},
            "buffers": {"v": {"count": 12, "fill": "i + 1"}},
        }
        equal(lab.values(job), {"v": [0, 1, 7, 2, 5, 8, 16, 3, 19, 6, 14, 9]})


def test_an_endless_loop_never_succeeds(lab):
    lab.needs_cpu()
    for local in (1, 16):
        job = holding("uint", count=1) | {
            "source": shader(block("v", 0, "uint"), "for (;;) atomicAdd(v[0], 1);", local),
            "timeout": 2,
        }
        lab.refuses(job, "step 1", status=(3, 4))


def test_a_timeout_names_the_step(lab):
    lab.needs_cpu()
    job = SLOW | {
        "steps": [{"name": "quick", "dispatch": 1}, {"name": "slow"}, {"name": "late", "dispatch": 1}],
        "timeout": 500,
    }
    message = lab.run(job, "--timeout", "1", status=4, says=['step 2 ("slow")', "timeout of 1 s"]).message
    assert "quick" not in message.splitlines()[0] and "late" not in message.splitlines()[0]


@release_only
def test_the_timeout_is_for_one_submission(lab):
    """The loop grows until the whole run has outlasted the timeout."""
    timeout, turns, seconds = 3, 100, 0
    while seconds < timeout + 1:
        start = time.monotonic()
        lab.run(looping(60000, dispatch=8, timeout=timeout, steps=[{"repeat": turns, "steps": [{}]}]))
        seconds = time.monotonic() - start
        turns = int(turns * min(10, (timeout + 2) / seconds))


def test_a_crash_or_a_hang_fails_one_job(lab):
    lab.needs_cpu()
    lab.refuses(WILD, ["crashed", '"astray"'], status=4)
    for name, job in enumerate([WILD, RIGHT, SLOW | {"timeout": 0.5}, RIGHT, WILD | {"xfail": {"*": "wild"}}]):
        lab.save(f"t/{name}.json", job)
    tests = json.loads(lab.call("test", "t", "-j", "1", "--json", status=1).stdout)["tests"]
    equal([test["status"] for test in tests], ["error", "pass", "error", "pass", "xfail"])
    requests = "".join(json.dumps({"job": f"t/{name}.json", "id": name}) + "\n" for name in (0, 1))
    answers = [json.loads(line) for line in lab.call("batch", stdin=requests.encode(), status=1).stdout.splitlines()]
    equal([(answer["id"], answer["exit"]) for answer in answers], [(0, 4), (1, 0)])


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def children_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[1].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_an_interrupted_suite_writes_its_report_and_leaves_no_worker(lab):
    lab.needs_cpu()
    lab.save("a.json", RIGHT), lab.save("b.json", SLOW)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        with lab.start("test", "-j", "1", "--junit", f"{number}.xml") as process:
            assert process.stdout.readline().startswith(b"pass")
            workers = children_of(process)
            process.send_signal(number)
            equal(process.wait(60), -number)
            assert workers
            wait_until(lambda: all(map(is_gone, workers)))
        if number != signal.SIGKILL:
            report = ElementTree.parse(lab.path(f"{number}.xml"))
            equal([len(report.findall(f".//{tag}")) for tag in ("testcase", "error")], [2, 1])


def test_an_interrupted_write_leaves_the_old_file(lab):
    lab.save("job.json", adding_one({"count": 20000000, "random": {}, "output": "out/v.txt"}))
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGKILL):
        lab.save("out/v.txt", "old")
        with lab.start("job.json") as process:
            wait_until(lambda: len(os.listdir(lab.path("out"))) > 1)
            process.send_signal(number)
            equal(process.wait(60), -number)
        equal(lab.path("out/v.txt").read_text(), "old")
        assert number == signal.SIGKILL or os.listdir(lab.path("out")) == ["v.txt"]


def test_access_out_of_range_is_harmless_and_validate_finds_it(lab):
    lab.needs_cpu()
    lab.save(
        "s.comp",
        "#version 450\nlayout(local_size_x = 64) in;\n"
        + block("v")
        + block("w", 1)
        + "void main() {\n  v[gl_GlobalInvocationID.x] = 1 + w[0];\n}\n",
    )
    job = {"shader": "s.comp", "dispatch": 4, "buffers": {"v": {"count": 3}, "w": {"count": 200}}}
    equal(lab.values(job), {"v": [1, 1, 1], "w": [0] * 200})
    message = lab.run(job, "--validate", status=4, says=["s.comp", "step 1"]).message
    assert "line 6" in message or "s.comp:6" in message, message
    lab.refuses(WILD, "ddress", "--validate", status=4)


def test_an_indirect_dispatch_beyond_the_limit_fails_in_any_turn(lab):
    lab.needs_cpu()
    most = lab.device["limits"]["maxComputeWorkGroupCount"][1]
    turn = [{"write": "g", "data": [1, "k == 2 ? n : 1", 1]}, {"dispatch": {"indirect": "g"}}]
    job = holding(count=1) | {"params": {"n": most}, "steps": [{"repeat": 5, "index": "k", "steps": turn}]}
    job["buffers"]["g"] = {"count": 3}
    lab.run(job)
    lab.refuses(job, [f"{most + 1} workgroups", "maxComputeWorkGroupCount[1]"], "-s", "n=" + str(most + 1), status=3)


def test_validate_never_leaves_a_shader_unchecked(lab):
    last = lab.device["limits"]["maxBoundDescriptorSets"] - 1
    job = adding_one(source=shader(block("v").replace("binding", f"set = {last}, binding"), "v[0] = 7;"))
    equal(lab.values(job), {"v": [7, 2, 3]})
    lab.refuses(job, ["one for the validation layer", "maxBoundDescriptorSets"], "--validate", status=3)


def test_printf_is_delivered_whole_beside_the_checks(lab):
    lab.needs_cpu()
    source = shader(block("v", 0, "uint"), 'debugPrintfEXT("<%u of %.1f>", i, 2.5); v[i % N] += i == 0 ? 1 : 0;')
    job = holding("uint", data=[5]) | {"source": source, "dispatch": 3000}
    done = lab.run(job, "--validate", "-DN=1", "-o", "v=out.json")
    equal(sorted(done.message.splitlines()), sorted(f"<{k} of 2.5>" for k in range(3000)))
    lab.run(job, "--validate", "-DN=9", status=4, says=["<2999 of 2.5>", "finding"])
    equal(lab.run(job, "-DN=1").message, "")


def test_every_vulkan_call_may_fail(lab):
    job = json.loads((ROOT / "tests/jobs/every_descriptor.json").read_text().split("\n", 1)[1])
    arguments = ["--trace", "trace.json", "--no-cache"]
    lab.env |= lab.setup.staging
    calls = [call for call in lab.vulkan_calls(job, *arguments) if call.startswith("vk")]
    if lab.device["type"] != "cpu":
        raise Unavailable("opening a GPU so many times takes too long")
    used = set(subprocess.check_output(["nm", "-Du", lab.setup.binary], text=True).split())
    wrapped = set(
        subprocess.check_output(["nm", "-D", "--defined-only", lab.setup.shim["LD_PRELOAD"]], text=True).split()
    )
    equal(
        {name for name in used & wrapped if name.startswith("vk") and not name.startswith("vkCmd")} - set(calls),
        {"vkEnumerateInstanceLayerProperties", "vkGetPhysicalDeviceMemoryProperties", "vkGetPhysicalDeviceProperties2"},
    )
    for position, name in enumerate(calls, 1):
        is_lost = position % 2 and name in ("vkQueueSubmit", "vkWaitForFences")
        env = {"SHIM_FAIL": str(position)} | (
            {"SHIM_RESULT": "-4", "ASAN_OPTIONS": lab.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
            if is_lost
            else {}
        )
        if name == "vkGetPipelineCacheData":
            lab.run(job, *arguments, env=env)
        else:
            lab.refuses(job, "lost" if is_lost else "memory", *arguments, status=4 if is_lost else 3, env=env)
