"""Nothing that vkrun writes replaces a job, a shader, a golden file or another destination."""
import json
import os

import numpy as np
from lab import adding_one, block, equal, shader


def contents(lab):
    return {path: path.read_bytes() for path in lab.folder.rglob("*") if path.is_file()}


def project(lab):
    lab.save("t/step.inc", "#define STEP 1\n")
    lab.save("t/s.code", shader('#include "step.inc"\n' + block("v") + block("w", 1), "w[i] = v[i] + STEP;"))
    lab.save("t/in.dat", "1 2")
    lab.save("t/g2.dat", "2 3")
    buffers = {"v": {"file": "in.dat"}, "w": {"count": 2, "expect": {"file": "g${v.count}.dat"}}}
    lab.save("t/job.cfg", {"shader": "s.code", "buffers": buffers, "dispatch": 2})


def spellings(lab, name):
    lab.path(f"soft-{name}").symlink_to(f"t/{name}")
    os.link(lab.path(f"t/{name}"), lab.path(f"hard-{name}"))
    return [f"gone/.././t//{name}", f"{lab.folder}/t/{name}", f"soft-{name}", f"hard-{name}", f"folder/{name}"]


def test_no_destination_replaces_what_is_read(lab):
    project(lab)
    lab.path("folder").symlink_to("t")
    paths = {name: spellings(lab, name) for name in ("job.cfg", "s.code", "step.inc", "g2.dat", "in.dat")}
    before = contents(lab)
    for turn, (name, spelt) in enumerate(paths.items()):
        commands = [("--trace",), ("bench", "--trace"), ("test", "--junit"), ("check", "-o"), ("-o",)]
        for command, path in zip(commands, spelt[turn:] + spelt[:turn]):
            if command[-1] != "-o" or name != "in.dat":
                lab.call(
                    *command, "w=text:" * (command[-1] == "-o") + path, "t/job.cfg", status=2, says="would replace"
                )
        request = {"job": "t/job.cfg", "outputs": {"w": f"text:{spelt[0]}"}}
        if name != "in.dat":
            assert b"would replace" in lab.call("batch", stdin=json.dumps(request).encode(), status=1).stdout
    equal(contents(lab), before)
    assert not lab.path("gone").exists()
    lab.call("t/job.cfg", "-o", "w=text:soft-in.dat")
    equal(lab.path("t/in.dat").read_text(), "2\n3\n")


def test_a_job_that_fails_early_keeps_its_files_too(lab):
    project(lab)
    lab.save("t/step.inc", "#error not yet\n")
    before = contents(lab)
    for name in ("in.dat", "g2.dat", "s.code"):
        lab.call("t/job.cfg", "--trace", f"t/{name}", status=2)
        lab.call("test", "t/job.cfg", "--junit", f"t/{name}", status=2)
    equal(contents(lab), before)


def test_files_that_the_command_does_not_read(lab):
    lab.save("run.json", adding_one({"data": [1], "expect": [2]}))
    precious = {
        "other.json": adding_one(),
        "broken.json": '// half written\n{"shader": "a.comp", "buffers": ',
        "misspelt.json": {"shader": "a.comp", "bufers": {}},
        "other.comp": "#version 450\n",
    }
    for name, content in precious.items():
        lab.save(name, content)
    lab.save("golden.json", [1, 2])
    before = contents(lab)
    for name in [*precious, "golden.json"]:
        lab.call("test", "--junit", name, "run.json", status=2, says="would replace")
        lab.call("--trace", name, "run.json", status=2, says="would replace")
    for name in precious:
        lab.call("run.json", "-o", f"v=json:{name}", status=2, says="would replace")
    equal(contents(lab), before)


def test_each_destination_replaces_its_earlier_self(lab):
    members = "float source; struct_steps steps[2]; float dispatch;"
    declarations = f"struct struct_steps {{ float name; }}; layout(binding = 0) buffer B {{ {members} }} b;"
    buffers = {"b": {"data": {"source": "nan"}, "expect": {"data": {"dispatch": 1}}}}
    lab.save("job.json", {"source": shader(declarations, "b.dispatch = 1;"), "buffers": buffers, "dispatch": 1})
    for _ in range(2):
        lab.call("job.json", "-o", "b=out/b.json", "--trace", "out/trace.json")
        lab.call("test", "job.json", "--junit", "out/report.txt")


def test_two_destinations_in_one_file(lab):
    project(lab)
    lab.path("ahead").symlink_to("new/o.txt")
    for other in ("new/./o.txt", "new/x/../o.txt", "ahead", "new/o.txt"):
        lab.call("t/job.cfg", "-o", "v=new/o.txt", "-o", f"w=text:{other}", status=2, says="would both be written")
        lab.call("t/job.cfg", "-o", "v=new/o.txt", "--trace", other, status=2, says="would both be written")
    assert not lab.path("new").exists()
    lab.call("t/job.cfg", "-o", "v=text:/dev/null", "-o", "w=raw:/dev/null", "--trace", "/dev/null")


def test_artifacts_replace_nothing_and_each_test_has_its_own(lab):
    for name, value in (("a b", 1), ("a_b", 2), ("c", 3)):
        lab.save(f"{name}.json", adding_one({"data": [value], "expect": [0]}))
    lab.save("kept/c.json/v.npy", np.float32([9]))
    lab.save("z.json", adding_one({"data": [8], "expect": {"file": "kept/c.json/v.npy"}}))
    report = json.loads(lab.call("test", "--json", "--artifacts", "kept", status=1).stdout)
    equal([test["status"] for test in report["tests"]], ["fail", "fail", "fail", "pass"])
    assert "would replace the golden file of z.json" in report["tests"][2]["message"]
    equal(sorted(float(np.load(path)[0]) for path in lab.folder.glob("kept/*/v.npy")), [2, 3, 9])


def test_a_pipe_that_nobody_opens_costs_one_test(lab):
    os.mkfifo(lab.path("never.txt"))
    right = adding_one({"data": [1], "expect": [2]}, timeout=0.1)
    lab.save("a.json", right | {"buffers": {"v": {"file": "never.txt", "expect": [2]}}})
    lab.save("b.json", right | {"buffers": {"v": {"data": [1], "expect": {"file": "never.txt"}}}})
    lab.save("c.json", {"shader": "never.txt"} | {key: right[key] for key in ("buffers", "dispatch", "timeout")})
    lab.save("d.json", right | {"source": shader('#include "never.txt"\n' + block("v"), "v[0] += 1;")})
    lab.save("e.json", right | {"timeout": 60})
    report = json.loads(lab.call("test", "--json", status=1).stdout)
    equal([test["status"] for test in report["tests"]], ["error"] * 4 + ["pass"])
    assert all("never.txt" in test["message"] for test in report["tests"][:4]), report
    requests = [{"job": "never.txt"}, {"job": "a.json"}, {"job": "e.json", "outputs": {"v": "never.txt"}}]
    done = lab.call("batch", "--timeout", "1", stdin="\n".join(map(json.dumps, requests)).encode(), status=1)
    equal([(a["exit"], "timeout" in a["message"]) for a in map(json.loads, done.stdout.splitlines())], [(4, True)] * 3)
