"""A run that did less than it was asked to is never green."""
import json

from lab import Unavailable, adding_one, block, equal, shader


def test_expectations_in_a_loop_of_no_turns(lab):
    loop = {"repeat": "n", "steps": [{"expect": "v", "data": [2, 3, 4]}]}
    job = adding_one(params={"n": 0}, steps=[{}, {"repeat": 2, "steps": [loop]}])
    lab.refuses(job, "loop of no turns")
    lab.run(job, "-s", "n=1")
    equal(lab.values(job, "--no-expect"), {"v": [2, 3, 4]})
    equal(json.loads(lab.call("batch", stdin=b'{"job": "job.json"}', status=1).stdout)["exit"], 2)
    job["buffers"]["v"] = {"count": 3, "file": "-"}
    lab.run(job, "--stream", stdin=b"1 2 3", status=2, says="loop of no turns")
    lab.run(job, "--stream", "-s", "n=1", stdin=b"")


def test_a_benchmark_with_a_case_that_was_cut_short(lab):
    source = shader(block("v", 0, "uint"), "uint x = 1; for (uint n = 0; n < v[0]; n++) x = x * 3 + n; v[1] = x;")
    job = {"source": source, "matrix": {"n": [10, 70000]}, "buffers": {"v": {"data": ["n", 0]}}, "dispatch": 1}
    if lab.run(job, "-s", "n=70000", status=(0, 3)).returncode == 0:
        raise Unavailable("this driver runs long loops to their end")
    lab.call("bench", "job.json", "--json", status=3, says="job.json[n=70000]")
