"""Runs every test, in several passes, and ends with one count of them all.

usage: run.py BUILD_FOLDER [--quick] [GLOB...]

A glob selects by name, as 'files.*' or 'sanitized:*' does. --quick leaves out the pass under ASan and UBSan.
"""
import fnmatch
import importlib
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

sys.dont_write_bytecode = True
ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests/cases"))
lab = importlib.import_module("lab")


# Whether each is sanitized, and whether it goes through residents.
PASSES = ((False, False), (False, True), (True, False))


def run_case(setup, module, name):
    with tempfile.TemporaryDirectory() as folder, lab.own_residents(setup) as place:
        try:
            getattr(importlib.import_module(module), name)(lab.Lab(setup, Path(folder), place))
        except lab.Unavailable as reason:
            return [("skipped", "", str(reason))]
        except Exception:
            return [("failed", "", traceback.format_exc(-3)[-3000:])]
    return [("passed", "", "")]


def run_jobs(setup, flags, env, paths=("jobs", "tests/jobs")):
    """The end-to-end jobs go through vkrun test; cases/suite.py shows that it can fail."""
    done = subprocess.run(
        [setup.binary, "test", "--json", *paths, *flags],
        cwd=ROOT,
        env=setup.env | env,
        capture_output=True,
        text=True,
    )
    if not done.stdout or "Sanitizer" in done.stderr or "objects to" in done.stderr:
        return [("failed", "", done.stderr)]
    outcomes = {"pass": "passed", "skip": "skipped", "xfail": "skipped"}
    tests = json.loads(done.stdout)["tests"]
    # The manual's caveats name this crash, which comes from the code that the layer adds to a loop.
    if "--validate" in flags and "Mesa 26" in lab.Lab(setup, ROOT).device["driver"]:
        for test in tests:
            if "the driver crashed" in test["message"]:
                test["status"] = "skip"
    return [(outcomes.get(test["status"], "failed"), f" {test['name']}", test["message"]) for test in tests]


def run_jobs_singly(setup, env):
    """A suite of this size would open a device of its own, and a suite of one job does not."""
    with lab.own_residents(setup) as place:
        names = subprocess.check_output([setup.binary, "test", "--list", "jobs", "tests/jobs"], cwd=ROOT, text=True)
        paths = sorted({name.split("[")[0] for name in names.splitlines()})
        return [result for path in paths for result in run_jobs(setup, [], env | place, [path])]


def run_unit(setup):
    done = subprocess.run(
        [setup.build / "tests/unit_tests"], env=setup.env | lab.NO_DRIVER, capture_output=True, text=True
    )
    results = [
        ("passed" if line.startswith("ok ") else "failed", " " + line.split()[1], done.stderr)
        for line in done.stdout.splitlines()
    ]
    return results + [("failed", "", done.stderr)] * (done.returncode != 0)


def job_tasks_of(setup, prefix):
    if setup.resident:
        yield f"{prefix}jobs", run_jobs_singly, (setup, {})
        yield f"{prefix}jobs.staged", run_jobs_singly, (setup, setup.staging)
        return
    yield f"{prefix}unit", run_unit, (setup,)
    yield f"{prefix}jobs", run_jobs, (setup, [], {})
    yield f"{prefix}jobs.staged", run_jobs, (setup, [], setup.staging)
    if not setup.sanitized:
        yield "jobs.validated", run_jobs, (setup, ["--validate"], {})
        yield "jobs.staged.validated", run_jobs, (setup, ["--validate"], setup.staging)


def tasks_of(setup):
    prefix = "sanitized:" if setup.sanitized else "resident:" if setup.resident else ""
    yield from job_tasks_of(setup, prefix)
    for path in sorted((ROOT / "tests/cases").glob("*.py")):
        if setup.resident and path.stem == "residents":
            continue
        for name, function in vars(importlib.import_module(path.stem)).items():
            if name.startswith("test_") and not (setup.sanitized and getattr(function, "release_only", False)):
                yield f"{prefix}{path.stem}.{name[5:]}", run_case, (setup, path.stem, name)


def perform(task):
    name, function, arguments = task
    return [(outcome, name + part, detail) for outcome, part, detail in function(*arguments)]


def main(build, *patterns):
    counts = Counter()
    passes, patterns = (PASSES[:1], patterns[1:]) if patterns[:1] == ("--quick",) else (PASSES, patterns)
    with tempfile.TemporaryDirectory() as cache, multiprocessing.Pool(min(os.cpu_count(), 4)) as pool:
        tasks = [
            task
            for sanitized, resident in passes
            for task in tasks_of(lab.Setup(Path(build), sanitized, cache, resident))
            if any(fnmatch.fnmatch(task[0], pattern) for pattern in patterns or ["*"])
        ]
        for results in pool.imap_unordered(perform, tasks):
            for outcome, name, detail in results:
                counts[outcome] += 1
                if outcome != "passed":
                    print(f"{outcome.upper()} {name}: {detail.rstrip()}", flush=True)
    print(
        f"{counts['passed']} passed, {counts['failed']} failed"
        + f", {counts['skipped']} skipped" * bool(counts["skipped"])
    )
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
