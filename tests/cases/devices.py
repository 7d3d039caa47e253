"""Vulkan 1.1, queue priority, dispatches side by side, and what bench adds."""
import json

from lab import ROOT, adding_one, block, equal, release_only, shader


def pretending(lab, **what):
    libraries = f"{lab.setup.tools}/pretend.so {lab.setup.tools}/shim.so"
    return {"LD_PRELOAD": libraries} | {f"PRETEND_{name.upper()}": str(value) for name, value in what.items()}


def test_a_device_of_vulkan_1_1(lab):
    lab.env |= pretending(lab, old=1)
    (old,) = json.loads(lab.call("devices", "--json", "-d", str(lab.device["index"])).stdout)
    assert old["api_version"].startswith("1.1.") and old["uuid"] == lab.device["uuid"]
    for name in ("subgroupSize", "subgroupSupportedOperations", "maxMemoryAllocationSize"):
        equal(old["limits"][name], lab.device["limits"][name])
    for name in ("storageBuffer16BitAccess", "shaderInt8", "bufferDeviceAddress", "scalarBlockLayout"):
        equal(old["features"].get(name, False), lab.device["features"][name])
    equal(lab.values(adding_one()), {"v": [2, 3, 4]})
    lab.refuses(adding_one(target="vulkan1.2"), "Vulkan 1.2", status=3)
    lab.save("old.profile", [old])
    lab.call("check", "--profile", "old.profile", lab.save("job.json", adding_one()))


@release_only
def test_the_example_jobs_on_vulkan_1_1_under_the_layer(lab):
    def statuses(*flags, **options):
        done = lab.call("test", "--json", ROOT / "jobs", ROOT / "tests/jobs", *flags, status=(0, 1), **options)
        return {test["name"]: (test["status"], test["message"]) for test in json.loads(done.stdout)["tests"]}

    usual, old = statuses("--validate"), statuses("--validate", env=pretending(lab, old=1))
    changed = {name: result for name, result in old.items() if result[0] != usual[name][0] and result[0] != "pass"}
    assert all("Vulkan 1." in message for _, message in changed.values()) and len(changed) < 3, changed
    assert sum(status == "pass" for status, _ in old.values()) > 20


def test_priority(lab):
    job = lab.save("job.json", adding_one({"data": [1], "expect": [2]}))
    lab.call(job, "--priority", "urgent", status=2, says="low or high")
    if not lab.device["features"].get("globalPriorityQuery"):
        medium = pretending(lab, priority=256)
        for command in ("run", "test", "bench"):
            lab.call(command, job, "--priority", "low", env=medium, says="asked for priority 128")
            lab.call(command, job, "--priority", "high", env=medium, status=3, says="does not grant high priority")
        assert "asked" not in lab.call(job, env=medium).message
    offers = any("global_priority" in name for name in lab.device["extensions"])
    done = lab.call(job, "--priority", "high", status=(0, 3) if offers else 3)
    equal("does not grant" in done.message, done.returncode == 3)


def test_small_independent_dispatches_share_a_submission(lab):
    def submissions(targets, groups):
        steps = [{"bind": {"v": name}} for name in targets]
        buffers = {name: {"count": 1} for name in targets}
        job = {"source": shader(block("v"), "if (i == 0) v[0] += 1;"), "buffers": buffers, "steps": steps}
        lab.path("calls.log").unlink(missing_ok=True)
        printed = lab.values(job | {"dispatch": groups}, env=pretending(lab, gpu=1) | {"SHIM_LOG": "calls.log"})
        equal(printed, {name: [targets.count(name)] for name in targets})
        calls = [call for call in lab.path("calls.log").read_text().split() if call in ("dispatch", "vkQueueSubmit")]
        return [count for part in "".join(calls).split("vkQueueSubmit") if (count := part.count("dispatch"))]

    lab.env["VKRUN_LINGER"] = "0"
    equal(submissions("abc", 4), [3])
    equal(submissions("aba", 4), [2, 1])
    equal(submissions("ab", 1000), [1, 1])


def test_bench_gives_statistics_and_flops(lab):
    lab.save("job.json", adding_one(flops="1e6 * v.count", steps=[{"repeat": 2, "steps": [{"name": "add"}]}]))
    env = pretending(lab, statistics=1)
    (case,) = json.loads(lab.call("bench", "job.json", "--json", env=env).stdout)["cases"]
    (step,) = case["steps"]
    equal((step["statistics"], step["flops"]), ({"Register Count": 24, "Occupancy": 0.5}, 6e6))
    assert abs(step["gflops"] * step["median_ns"] / 6e6 - 1) < 1e-4 and (case["rank"], case["tied"]) == (1, False)
    table = lab.call("bench", "job.json", env=env).stdout.decode()
    assert "GFLOP/s" in table and "add: Register Count 24, Occupancy 0.5" in table, table
    lab.refuses(adding_one(flops=-1), "number of operations")
