"""--sanitize through each command, with its options, reports and limits."""
import json
import re

import numpy as np
from lab import NO_DRIVER, ROOT, adding_one, block, equal, release_only, shader
from sanitizer import X, Y, job_of, sanitize, x

OVERRUN = "y[i] = x[i + 1]; //!"
ANYTHING = {"y": {"count": 256, "expect": {"min": 0}}}


def report(lab, job, *arguments, status=0, **options):
    done = lab.call("test", lab.save("job.json", job), "--sanitize", "--json", *arguments, status=status, **options)
    (test,) = json.loads(done.stdout)["tests"]
    return test


def test_every_job_of_the_project_is_clean(lab):
    folders = ROOT / "jobs", ROOT / "tests/jobs"
    tests = json.loads(lab.call("test", *folders, "--sanitize", "--json", env=NO_DRIVER).stdout)["tests"]
    assert len(tests) > 30
    # A job may require another subgroup size, or a newer compiler.
    excused = re.compile("does not meet|the built-in compiler lacks")
    equal([test["name"] for test in tests if test["status"] != "pass" and not excused.search(test["message"])], [])


def test_findings_in_reports(lab):
    job, (place,) = job_of(lab, OVERRUN + "\nif (t == 0) y[1] = g;", buffers=ANYTHING)
    line = int(place.split(":")[1])
    test = report(lab, job, status=1)
    found = [(finding["check"], finding["file"], finding["line"]) for finding in test["findings"]]
    equal((test["status"], sorted(found)), ("error", [("bounds", "s.comp", line), ("race", "s.comp", line + 1)]))
    text = lab.call("test", "job.json", "--sanitize", status=1, env={"GITHUB_ACTIONS": "true"}).stdout.decode()
    assert f"::error file=s.comp,line={line}," in text and f"::error file=s.comp,line={line + 1}," in text, text
    assert "rerun: vkrun test --sanitize job.json" in text
    answer = json.loads(lab.call("batch", "--sanitize", stdin=b'{"job": "job.json"}', status=1).stdout)
    assert answer["exit"] == 4 and place in answer["message"]
    equal(len({sanitize(lab, job, status=4).stderr for _ in range(3)}), 1)


def test_places_in_includes_inline_sources_and_bare_spirv(lab):
    lab.save("lib/get.glsl", "\nuint get(uint k) {\n    return x[k];\n}\n")
    job, _ = job_of(lab, "y[i] = get(i + 1);", X + Y + '#include "lib/get.glsl"\n')
    sanitize(lab, job, status=4, says=["lib/get.glsl:3: error", "return x[k];"])
    lines = shader(X + Y, "y[i] = x[i + 256];").split("\n")
    inline = {"source": lines, "buffers": job["buffers"], "dispatch": 1}
    at = 1 + next(k for k, line in enumerate(json.dumps(inline, indent=1).split("\n")) if "i + 256" in line)
    sanitize(lab, inline, status=4, says=[f"job.json:{at}: error", f"line {lines.index('y[i] = x[i + 256];') + 1} of"])
    lab.shell("glslc s.comp -o s.spv")
    sanitize(lab, job | {"shader": "s.spv"}, status=4, says=["s.spv: error: x[256]", "OpLoad at word"])


def test_suppress(lab):
    job, (place,) = job_of(lab, OVERRUN)
    for check, at, status in (
        ("bounds", {}, 0),
        ("bounds", {"at": "s.comp"}, 0),
        ("bounds", {"at": "./" + place}, 0),
        ("bounds", {"at": place + "0"}, 4),
        ("bounds", {"at": "comp"}, 4),
        ("race", {"at": place}, 4),
    ):
        sanitize(lab, job | {"suppress": [{"check": check, "reason": "known"} | at]}, status=status)
    job, (origin, use) = job_of(lab, "uint v = 1u << x[i]; //!\ny[i] = v; //!\ny[i] += x[i] / 0;")
    for place in (origin, use):
        suppress = [{"check": "undefined", "at": place, "reason": "wraps"}]
        equal(sanitize(lab, job | {"suppress": suppress}, status=4).message.count("[undefined]"), 1)


def test_an_expected_scalar_must_have_been_written(lab):
    buffers = {"y": {"count": 256, "uninitialized": True}, "z": {}}
    job, _ = job_of(lab, "if (i != 70) y[i] = x[i];", buffers=buffers)
    steps = [{}, {"copy": "y", "to": "z"}]
    sanitize(lab, job | {"steps": steps + [{"expect": "z", "min": 0, "count": 70}]})
    says = ["z[70] is expected, but was never written [uninitialized]", "1 of the 256"]
    sanitize(lab, job | {"steps": steps + [{"expect": "z", "min": 0}]}, status=4, says=says)
    sanitize(lab, job | {"steps": steps + [{"write": "z", "fill": 1}, {"expect": "z", "min": 0}]})


def test_each_subgroup_size_that_the_job_allows(lab):
    def sizes_that_fail(*arguments, **keys):
        failing = []
        for size in (4, 8, 16, 32, 64, 128):
            expect = {"y": {"count": 256, "expect": {"max": 0}}}
            job, _ = job_of(lab, f"y[i] = uint(gl_SubgroupSize == {size} * x[0]);", buffers=expect, **keys)
            test = report(lab, job, *arguments, status=(0, 1))
            assert test["status"] == "pass" or "subgroup_size" in keys or f"--subgroup-size {size}:" in test["message"]
            failing += [size] * (test["status"] != "pass")
        return failing

    equal(sizes_that_fail(), [8, 32, 64])
    equal(sizes_that_fail("--subgroup-size", "4,128"), [4, 128])
    equal(sizes_that_fail(requires="subgroupSize > 32"), [64])
    equal(sizes_that_fail(subgroup_size=16), [16])
    equal(sizes_that_fail("--subgroup-size", "128,16", full_subgroups=True), [16])
    limits = {"subgroupSize": 32, "minSubgroupSize": 16, "maxSubgroupSize": 32}
    lab.save("p.profile", lab.device | {"limits": lab.device["limits"] | limits})
    equal(sizes_that_fail("--profile", "p.profile"), [16, 32])


def test_options_that_do_not_go_together(lab):
    for arguments, says in (
        (["--subgroup-size", "8"], "needs --sanitize"),
        (["--profile", "minimum"], "needs --sanitize"),
        (["--sanitize", "--subgroup-size", "8,32"], "takes one"),
        (["--sanitize", "--subgroup-size", "12"], "powers of two"),
        (["--sanitize", "--subgroup-size", "256"], "powers of two"),
        (["--sanitize", "--validate"], "needs a driver"),
        (["--sanitize", "-d", "cpu"], "--profile"),
    ):
        lab.refuses(adding_one(), says, *arguments)


def test_a_profile_s_limits_hold(lab):
    job = adding_one() | {"source": shader(block("v"), "if (i < 3) v[i] += 1;", 256)}
    equal(json.loads(sanitize(lab, job).stdout), {"v": [2, 3, 4]})
    sanitize(lab, job, "--profile", "minimum", status=3, says="maxComputeWorkGroupInvocations")


def test_against_a_real_device(lab):
    selector = str(lab.device["index"])
    job, _ = job_of(lab, "y[i] = subgroupAdd(1u) + x[i];", buffers={"y": {"count": 256}})
    equal(report(lab, job, "--against", selector)["status"], "pass")
    other = str(4 if lab.device["limits"]["subgroupSize"] > 4 else 8)
    assert "the simulator had" in report(lab, job, "--against", selector, "--subgroup-size", other, status=1)["message"]


def test_a_timeout_names_the_loop_that_does_not_end(lab):
    inner, outer = "for (uint k = 0; k < 9; k += {}) y[i]++;", "for (uint n = 0; n < 9; n += {}) {{"
    for steps, marks in (((1, "x[0] - 1"), ("", " //!")), (("x[0] - 1", 1), (" //!", ""))):
        body = f"{outer.format(steps[0])}{marks[0]}\n{inner.format(steps[1])}{marks[1]}\n}}"
        job, (place,) = job_of(lab, body, timeout=0.2)
        sanitize(lab, job, status=4, says=["timeout of 0.2 s", f"loop at {place}"])


def test_what_the_simulator_lacks_is_named(lab):
    source = shader(block("v"), "v[0] = float(clock2x32ARB().x);").replace(
        "\n", "\n#extension GL_ARB_shader_clock : enable\n", 1
    )
    lab.refuses(adding_one() | {"source": source}, "VK_KHR_shader_clock", "--sanitize", status=3)


def test_printf(lab):
    body = 'if (i < 2) debugPrintfEXT("%u: %5.2f %v2d %x 100%%", i, 0.5 * float(x[i]), ivec2(-1, t), 255);\ny[i] = 0;'
    expected = "".join("%u: %5.2f -1, %d ff 100%%\n" % (i, 0.5 * x(i), i) for i in range(2))
    equal(sanitize(lab, job_of(lab, body)[0]).message, expected)


def test_a_stream_with_a_short_last_record(lab):
    job = adding_one({"count": 4})
    arguments = "--stream", "-i", "v=-", "-o", "v=text:-"
    equal(sanitize(lab, job, *arguments, stdin=b"1 2 3 4 5 6").stdout.split(), b"2 3 4 5 6 7".split())
    job["source"] = shader(block("v"), "v[i] += 1;", 4)
    sanitize(lab, job, *arguments, stdin=b"1 2 3 4 5 6", status=4, says="v[2] is out of bounds")


@release_only
def test_memory_stays_within_six_times_the_resources(lab):
    """Bytes that are each read and written take the most records, which then have to be compressed."""
    count = 24 << 20
    declarations = block("v", 0, "uint8_t") + "layout(binding = 1) buffer F { uint flag; };"
    job = {
        "source": shader(declarations, "if (i == 7) flag = v[OTHER]; v[i] += uint8_t(i);", 256),
        "buffers": {"v": {"count": count, "output": "v.bin"}, "flag": {}},
        "dispatch": count // 256,
    }
    peak = lab.peak_mib(f"vkrun {lab.save('job.json', job)} --sanitize -D OTHER=7")
    equal(np.fromfile(lab.path("v.bin"), "u1"), np.arange(count).astype("u1"))
    assert peak < 64 + 6 * count / 2**20, peak
    says = [f"data race on v[{count - 5}]", "invocation 7 of workgroup (0, 0, 0)"]
    sanitize(lab, job, f"-DOTHER={count - 5}", status=4, says=says)
