"""vkrun test and vkrun batch."""
import json
import os
import pty
import select
import shutil
from xml.etree import ElementTree

import numpy as np
from lab import Unavailable, adding_one, block, equal, holding, release_only, shader
from PIL import Image

RIGHT, WRONG = adding_one({"data": [1], "expect": [2]}), adding_one({"data": [1], "expect": [3]})
AWKWARD = 'a <b> & "c" # TODO ]]> %0A,\x01\n::error::é'


def outcomes(lab, *arguments, status=0, **options):
    return {
        test["name"]: test["status"]
        for test in json.loads(lab.call("test", "--json", *arguments, status=status, **options).stdout)["tests"]
    }


def mixed_suite(lab):
    for name, content in {
        "1": RIGHT,
        "2": WRONG,
        "3": "{",
        "4": {"name": "not a job"},
        "5": adding_one(),
        ".hidden/6": WRONG,
        "7": WRONG | {"xfail": {"*": "known"}},
        "8": RIGHT | {"xfail": {lab.device["name"][1:5].upper(): "fixed?"}},
        "9": RIGHT | {"dispatch": -1, "xfail": {"*": "wrong"}},
        "a/x": RIGHT | {"requires": ["subgroupSize == 0"]},
        "b": WRONG | {"xfail": {"no such card": "elsewhere"}},
    }.items():
        lab.save(f"{name}.json", content)


def test_every_outcome_in_every_report(lab):
    mixed_suite(lab)
    equal(
        list(outcomes(lab, "--junit", "out/r.xml", status=1).items()),
        [
            ("1.json", "pass"),
            ("2.json", "fail"),
            ("3.json", "error"),
            ("5.json", "skip"),
            ("7.json", "xfail"),
            ("8.json", "fail"),
            ("9.json", "error"),
            ("a/x.json", "skip"),
            ("b.json", "fail"),
        ],
    )
    suite = ElementTree.parse(lab.path("out/r.xml")).find("testsuite")
    equal([suite.get(key) for key in ("tests", "failures", "errors", "skipped")], ["9", "3", "2", "3"])
    equal([len(suite.findall(f"testcase/{tag}")) for tag in ("failure", "error", "skipped")], [3, 2, 3])
    text = lab.call("test", status=1).stdout.decode()
    assert text.endswith("1 passed, 5 failed, 2 skipped, 1 failed as expected\n") and "\033" not in text
    if not shutil.which("prove"):
        raise Unavailable("prove is not installed")
    lab.shell("prove --exec 'vkrun test --tap 1.json 7.json' 5.json")
    assert "Failed 1/2" in lab.shell("prove --exec 'vkrun test --tap 1.json' 2.json", status=1)


def test_green_needs_a_pass(lab):
    lab.call("test", status=2, says="no job")
    lab.call("test", lab.save("idle.json", adding_one()), status=1)
    lab.call("test", lab.save("ok.json", RIGHT), "idle.json")
    lab.save("never.json", adding_one(steps=[{}, {"repeat": 0, "steps": [{"expect": "v", "fill": 9}]}]))
    equal(outcomes(lab, "never.json", status=1), {"never.json": "skip"})
    lab.call("test", "--filter", "nothing*", status=2)
    lab.call("test", "ok.json", "--shard", "2/2")
    lab.call("test", "ok.json", "-d", "no such card", status=3, says=lab.device["name"])
    lab.call("test", "ok.json", "absent.json", status=2)


def test_names_stay_text(lab):
    lab.save(f"{AWKWARD}.json", WRONG)
    os.rename(lab.path(lab.save("x.json", WRONG)), os.fsencode(lab.folder) + b"/\xff.json")
    equal(list(outcomes(lab, "--junit", "r.xml", status=1)), [f"{AWKWARD}.json", "\ufffd.json"])
    equal(
        ElementTree.parse(lab.path("r.xml")).find(".//testcase").get("name"),
        AWKWARD.replace("\x01", "\ufffd") + ".json",
    )
    tap = lab.call("test", "--tap", status=1).stdout.splitlines()
    assert all(line.startswith((b"TAP", b"not ok", b"# ", b"1..2")) for line in tap) and b"\\# TODO" in tap[1]
    log = lab.call("test", "--filter", "a*", status=1, env={"GITHUB_ACTIONS": "true"}).stdout.decode().splitlines()
    commands = [line for line in log if line.strip().startswith("::")]
    equal(len(commands), 1)
    assert commands[0].startswith('::error file=a <b> & "c" # TODO ]]> %250A%2C\x01%0A%3A%3Aerror%3A%3Aé.json,line=8,')


def test_matrix_selection_and_the_rerun_command(lab):
    lab.save(
        "it's.json",
        adding_one({"count": "n", "expect": {"fill": "n == 2 && k == 5 ? 0 : 1"}}, matrix={"n": [1, 2], "k": [0, 5]}),
    )
    lab.save("plain.json", RIGHT)
    names = [f"it's.json[n={n},k={k}]" for n in (1, 2) for k in (0, 5)] + ["plain.json"]
    equal(lab.call("test", "--list").stdout.decode().splitlines(), names)
    equal(
        sorted(name for part in "123" for name in outcomes(lab, "--shard", f"{part}/3", status=(0, 1))), sorted(names)
    )
    equal(list(outcomes(lab, "--filter", "*k=0*", "--filter", names[1])), names[:3])
    equal(list(outcomes(lab, "-s", "n=3")), ["it's.json[n=3,k=0]", "it's.json[n=3,k=5]", "plain.json"])
    lab.call("test", "-s", "m=3", status=2, says='"m"')
    equal(list(outcomes(lab, "--fail-fast", "-j", "1", status=1)), names[:4])
    rerun = lab.call("test", "-DX=a b", status=1).stdout.decode().split("rerun: ")[1].splitlines()[0]
    assert "'X=a b'" in rerun and lab.shell(rerun, status=1).endswith("0 passed, 1 failed\n")


def test_artifacts_of_a_picture(lab):
    source = shader("layout(binding = 0, rgba8) uniform image2D m;", "imageStore(m, ivec2(2, 1), vec4(1));")
    lab.save("t/p.json", {"source": source, "dispatch": 1, "images": {"m": {"size": [3, 2], "expect": {"fill": 0}}}})
    lab.save("t/ok.json", RIGHT)
    assert b"m[1, 2].x: got 255" in lab.call("test", "t", "--artifacts", "kept", status=1).stdout
    equal(sorted(os.listdir(lab.path("kept/t/p.json"))), ["m.diff.png", "m.npy", "m.png"])
    equal(np.array(Image.open(lab.path("kept/t/p.json/m.diff.png"))), np.array([[0, 0, 0], [0, 0, 255]]))
    equal(os.listdir(lab.path("kept/t")), ["p.json"])


def test_repeat_and_against_find_results_that_vary(lab):
    lab.needs("shaderSubgroupClock")
    source = shader("#extension GL_ARB_shader_clock : require\n" + block("v", 0, "uint"), "v[0] = clock2x32ARB().x;")
    lab.save("clock.json", holding(count=1, expect={"min": 0}) | {"source": source})
    lab.save("steady.json", adding_one())
    equal(outcomes(lab), {"clock.json": "pass", "steady.json": "skip"})
    assert b"run 1 had" in lab.call("test", "--repeat", "4", status=1).stdout
    equal(outcomes(lab, "--against", lab.device["uuid"], status=1), {"clock.json": "fail", "steady.json": "pass"})
    lab.call("test", "--against", "no such card", status=3)


def test_no_job_sees_the_memory_of_another(lab):
    lab.save("a.json", adding_one({"count": 5000, "fill": 7, "expect": {"fill": 8}}))
    lab.save("b.json", adding_one({"count": 5000, "expect": {"fill": 1}}))
    for env in ({}, lab.setup.staging):
        equal(outcomes(lab, "-j", "1", env=env), {"a.json": "pass", "b.json": "pass"})


def on_terminal(lab, *arguments):
    controller, terminal = pty.openpty()
    with lab.start(*arguments, stdout=terminal, stderr=terminal):
        os.close(terminal)
        shown = b""
        try:
            while piece := os.read(controller, 65536):
                shown += piece
        except OSError:
            os.close(controller)
    return shown.decode()


def test_a_terminal_gets_colour_short_arrays_and_no_binary(lab):
    lab.env["TERM"] = "xterm"
    lab.save("ok.json", RIGHT)
    assert "\033[32mpass" in on_terminal(lab, "test", "ok.json")
    lab.save("long.json", adding_one({"count": 1000}))
    assert "984 more" in on_terminal(lab, "long.json") and "984 more" in on_terminal(lab, "long.json", "-o", "v=text:-")
    assert "is a terminal" in on_terminal(lab, "long.json", "-o", "v=raw:-")
    lab.env["NO_COLOR"] = "1"
    assert "\033[32m" not in on_terminal(lab, "test", "ok.json")


def test_batch_as_a_coprocess(lab):
    lab.save("k.glsl", "#define K 1\n")
    lab.save(
        "job.json",
        holding(count="n") | {"source": shader('#include "k.glsl"\n' + block("v"), "v[0] += K;"), "params": {"n": 1}},
    )
    with lab.start("batch") as process:

        def ask(request):
            process.stdin.write((request if isinstance(request, str) else json.dumps(request)).encode() + b"\r\n\n")
            assert select.select([process.stdout], [], [], 60)[0]
            return json.loads(process.stdout.readline())

        equal(
            ask({"job": "job.json", "set": {"n": 2}, "id": [2**70, {"é": None}]}),
            {"id": [2**70, {"é": None}], "status": "pass", "exit": 0, "message": "", "outputs": {"v": [1, 0]}},
        )
        lab.save("k.glsl", "#define K 10\n")
        equal(ask({"job": "job.json", "outputs": {"v": "v.npy"}})["outputs"], {})
        equal(ask({"job": "job.json", "inputs": {"v": "v.npy"}})["outputs"], {"v": [20]})
        for request, cause in [
            ("{", "not valid JSON"),
            ({"jbo": 1}, '"job"'),
            ({"job": "-"}, "empty"),
            ({"job": "job.json", "inputs": {"v": "-"}}, "vkrun batch"),
            ({"job": "job.json", "outputs": {"v": "raw:-"}}, "only JSON"),
            ({"job": "job.json", "set": {"m": 1}}, '"m"'),
        ]:
            answer = ask(request)
            assert (answer["status"], answer["exit"]) == ("error", 2) and cause in answer["message"], answer
        equal(ask({"job": RIGHT | {"requires": ["subgroupSize == 0"]}})["status"], "skip")
        equal((process.communicate(), process.returncode), ((b"", b""), 1))


def test_batch_keeps_its_order_with_several_workers(lab):
    requests = "\n".join(json.dumps({"job": adding_one({"data": [k]}), "id": k}) for k in range(700))
    answers = [json.loads(line) for line in lab.call("batch", "-j", "3", stdin=requests.encode()).stdout.splitlines()]
    equal([(answer["id"], answer["outputs"]) for answer in answers], [(k, {"v": [k + 1]}) for k in range(700)])


@release_only
def test_a_thousand_jobs_run_in_flat_memory(lab):
    for k in range(1000):
        job = adding_one({"count": 30000, "fill": k, "expect": {"fill": k + 1}})
        lab.save(f"{'few' if k < 300 else 'rest'}/{k}.json", job | {"source": f"{job['source']}// {k}\n"})
    few, all_ = (lab.peak_mib(f"vkrun test -q -j 1 --no-cache {paths}") for paths in ("few", "few rest"))
    assert all_ < few + 16, (few, all_)
