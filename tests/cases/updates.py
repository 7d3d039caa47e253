"""test --update: a file is written only if every test that uses it then passes."""
import json

import numpy as np
from lab import adding_one, equal, shader
from PIL import Image


def golden(name, data=(1, 2), **keys):
    return adding_one({"data": list(data), "expect": {"file": name} | keys})


def verdicts(lab, *arguments):
    tests = json.loads(lab.call("test", "--json", *arguments, status=(0, 1)).stdout)["tests"]
    return {test["name"]: test["status"] for test in tests}, "".join(test["message"] for test in tests)


def update(lab, *arguments):
    """Also shows that the update's verdicts are those of the next plain run."""
    statuses, messages = verdicts(lab, "--update", *arguments)
    equal(verdicts(lab, *arguments)[0], statuses)
    return [name for name, status in statuses.items() if status == "pass"], messages


def test_failing_and_missing_files_are_written(lab):
    jobs = {
        "missing": golden("g/missing.npy"),
        "stale": golden("stale.txt"),
        "short": golden("short.txt"),
        "near": golden("near.txt", atol=1),
        "part": golden("part.txt", at=1),
        "known": golden("known.txt") | {"xfail": {"*": "known"}},
        "each": golden("each${n}.txt") | {"matrix": {"n": [1, 2]}},
        "high": golden("high.txt", max=2),
    }
    before = {"stale": "7 7", "short": "7", "near": "2.5 3", "part": "7", "known": "7 7", "high": "1 1"}
    for name, content in [*((f"{n}.json", j) for n, j in jobs.items()), *((f"{n}.txt", t) for n, t in before.items())]:
        lab.save(name, content)
    passed, messages = update(lab, "--repeat", "2")
    equal(passed, ["each.json[n=1]", "each.json[n=2]", "missing.json", "near.json", "short.json", "stale.json"])
    after = {name: lab.path(f"{name}.txt").read_text() for name in before}
    equal(after, before | {"stale": "2\n3\n", "short": "2\n3\n"})
    equal(np.load(lab.path("g/missing.npy")), np.float32([2, 3]))
    assert "\nupdated stale.txt\n" in "\n" + messages and "not updated: high.txt, because" in messages


def test_those_that_agree_share_a_file(lab):
    lab.path("link.txt").symlink_to("both.txt")
    lab.save("a.json", golden("both.txt", (1, "2 + n / 1000"), atol=0.01) | {"matrix": {"n": [0, 1, 2]}})
    lab.save("b.json", golden("./link.txt"))
    lab.save("c.json", adding_one({"data": [1, 2, 9], "expect": {"file": "both.txt", "at": 0}}))
    lab.save("d.json", golden("both.txt", (5, 5)) | {"requires": ["subgroupSize == 0"]})
    for left_out in (("--filter", "a*"), ("-s", "n=1"), ("--shard", "1/2")):
        passed, messages = update(lab, *left_out)
        assert not passed and "is not in this run" in messages and not lab.path("both.txt").exists(), messages
    equal(len(update(lab, "-j", "3")[0]), 5)
    assert lab.path("both.txt").read_text() == "2\n3\n" and lab.path("link.txt").is_symlink()


def test_those_that_disagree_leave_it_alone(lab):
    def looping(name, first, write):
        return adding_one(steps=[{"repeat": 2, "index": "k", "steps": [write, {"expect": "v", "file": name}]}, first])

    lab.save("variants.json", golden("variants.txt", (1, "n")) | {"matrix": {"n": [2, 3]}})
    lab.save("turns.json", looping("turns.txt", {"expect": "v", "file": "own.txt"}, {}))
    lab.save("unrolled.json", looping("unrolled${k // 2}.txt", {}, {}))
    lab.save("steady.json", looping("steady.txt", {}, {"write": "v", "fill": 4}))
    lab.save("variants.txt", "2 3")
    lab.save("turns.txt", "0 0 0")
    passed, messages = update(lab)
    equal(passed, ["steady.json", "variants.json[n=2]"])
    texts = {path.stem: path.read_text().split() for path in lab.folder.glob("*.txt")}
    equal(texts, {"variants": ["2", "3"], "turns": ["0"] * 3, "own": ["3", "4", "5"], "steady": ["4"] * 3})
    assert "variants.json[n=2] would still fail" in messages


def test_an_input_is_never_replaced(lab):
    loop = {"repeat": 2, "index": "k", "steps": [{"write": "v", "file": "in${k}.txt"}, {}]}
    lab.save("a.json", golden("linked.txt"))
    lab.save("b.json", adding_one({"count": 2, "expect": {"min": 0}}, steps=[loop]))
    lab.save("c.json", adding_one({"file": "own.txt", "expect": {"file": "./own.txt"}}))
    lab.save("d.json", golden("given.txt"))
    lab.save("e.json", golden("b.json"))
    lab.path("linked.txt").symlink_to("in1.txt")
    for name in ("in0", "in1", "own", "given"):
        lab.save(f"{name}.txt", "7 7")
    job = lab.path("b.json").read_text()
    for arguments in (("--filter", "[abce].json"), ("--filter", "a.json"), ("d.json", "-i", "v=given.txt")):
        assert "would replace an input" in update(lab, *arguments)[1]
    equal({path.read_text() for path in lab.folder.glob("*.txt")}, {"7 7"})
    equal(lab.path("b.json").read_text(), job)


def test_no_picture_that_clips_or_rounds_too_much(lab):
    source = shader("layout(binding = 0, r32f) uniform image2D m;", "imageStore(m, ivec2(0), vec4(TOP));")
    for name, top, atol in (("clips", 1.5, 0.01), ("negative", -1, 0.01), ("rounds", 0.3, 0), ("fits", 0.3, 0.01)):
        image = {"size": [1, 1], "expect": {"file": f"{name}.png", "atol": atol}}
        lab.save(f"{name}.json", {"source": source, "defines": {"TOP": top}, "images": {"m": image}, "dispatch": 1})
    passed, messages = update(lab)
    equal((passed, [path.name for path in lab.folder.glob("*.png")]), (["fits.json"], ["fits.png"]))
    assert abs(np.array(Image.open(lab.path("fits.png")))[0, 0] / 65535 - 0.3) < 1e-4 and "would pass with" in messages


def test_tensors_of_several_tests_in_one_file(lab):
    np.savez(lab.path("all.npz"), kept=[7], stale=[0, 0])
    steps = [{}, {"expect": "v", "file": "all.npz#first${n}"}, {}, {"expect": "v", "file": "./all.npz#second${n}"}]
    lab.save("a.json", adding_one({"data": ["n"]}, steps=steps, matrix={"n": [1, 2, 3]}))
    lab.save("b.json", golden("all.npz#stale"))
    equal(len(update(lab)[0]), 4)
    expected = {f"{name}{n}": [n + k] for n in (1, 2, 3) for name, k in (("first", 1), ("second", 2))}
    stored = {name: values.tolist() for name, values in np.load(lab.path("all.npz")).items()}
    equal(stored, expected | {"kept": [7], "stale": [2, 3]})
