"""--watch."""
import contextlib
import json
import os
import select
import signal

from lab import adding_one, block, equal, shader


@contextlib.contextmanager
def watching(lab, *arguments):
    """Yields a function that waits for the end of the next run, and gives its standard output and error."""
    with lab.start("--watch", *arguments) as process:

        def next_run(seconds=60):
            said = b""
            while not said.endswith(b"for changes\n") and select.select([process.stderr], [], [], seconds)[0]:
                piece = process.stderr.read(65536)
                assert piece, said
                said += piece
            printed = process.stdout.read(65536) if select.select([process.stdout], [], [], 0)[0] else b""
            return printed.decode(), said.decode()

        try:
            yield next_run
        finally:
            process.send_signal(signal.SIGINT)
            equal(process.wait(60), -signal.SIGINT)
            equal(process.stderr.read(), b"")


def replace(lab, name, content):
    os.rename(lab.path(lab.save("saving.tmp", content)), lab.path(name))


def adding(step):
    return shader('#include "k.glsl"\n' + block("v"), f"v[0] += {step};")


def test_run_follows_every_file_on_one_device(lab):
    lab.env |= lab.setup.shim | {"SHIM_LOG": "calls.log"}
    job = {"shader": "s.comp", "include_dirs": ["inc"], "buffers": {"v": {"file": "v.txt"}}, "dispatch": 1}
    for name, content in {"job.json": job, "s.comp": adding("K"), "inc/k.glsl": "#define K 1\n", "v.txt": "10"}.items():
        lab.save(name, content)
    with watching(lab, "job.json") as next_run:
        equal(next_run()[0], '{"v": [11]}\n')
        for save, name, content, result in [
            (lab.save, "v.txt", "20", 21),
            (lab.save, "inc/k.glsl", "#define K 2\n", 22),
            (replace, "s.comp", adding("2 * K"), 24),
            (replace, "s.comp", adding("nothing"), "undeclared"),
            (replace, "s.comp", adding("3 * K"), 26),
            (replace, "k.glsl", "#define K 3\n", 29),
            (replace, "job.json", "{", "JSON"),
            (replace, "job.json", job | {"buffers": {"v": {"file": "later/v.txt"}}}, "cannot read"),
            (lab.save, "later/v.txt", "1", 10),
        ]:
            save(*(lab,) * (save is replace), name, content)
            printed, said = next_run()
            assert printed == f'{{"v": [{result}]}}\n' if isinstance(result, int) else result in said, (printed, said)
        lab.save("v.txt", "no longer read")
        equal(next_run(0.2), ("", ""))
    equal(lab.path("calls.log").read_text().split().count("vkCreateDevice"), 1)


def test_its_own_output_starts_nothing(lab):
    lab.save("v.txt", "1")
    with watching(lab, lab.save("job.json", adding_one({"file": "v.txt", "output": "v.txt"}))) as next_run:
        next_run()
        equal((next_run(0.2), lab.path("v.txt").read_text()), (("", ""), "2\n"))
        replace(lab, "v.txt", "5")
        next_run()
        equal((next_run(0.2), lab.path("v.txt").read_text()), (("", ""), "6\n"))


def test_a_crash_of_the_driver_is_survived(lab):
    lab.needs_cpu()
    lab.needs("bufferDeviceAddress", "shaderInt64")
    source = shader('#include "k.glsl"\nlayout(buffer_reference) buffer R { float x; };' + block("v"), "v[0] = K;")
    lab.save("k.glsl", "#define K R(uint64_t(v[0]) + 16).x\n")
    with watching(lab, lab.save("job.json", adding_one({"count": 1}, source=source))) as next_run:
        assert "exit 4" in next_run()[1]
        replace(lab, "k.glsl", "#define K 7\n")
        equal(next_run()[0], '{"v": [7]}\n')


def test_an_endless_loop_is_stopped_when_it_is_mended(lab):
    lab.save("s.comp", shader(block("v"), "while (v[0] > 0) v[1] += 1;"))
    lab.save("job.json", {"shader": "s.comp", "buffers": {"v": {"data": [1, 0]}}, "dispatch": 1, "timeout": 0})
    with watching(lab, "job.json", "--sanitize") as next_run:
        equal(next_run(1), ("", ""))
        replace(lab, "s.comp", shader(block("v"), "v[1] = 5;"))
        printed, said = next_run()
        assert printed + next_run(5 * (not printed))[0] == '{"v": [1, 5]}\n', said


def test_test_runs_again_what_a_change_touches(lab):
    lab.save("t/g.txt", "3")
    lab.save("t/a.json", adding_one({"data": [1], "expect": {"file": "g.txt"}}))
    lab.save("t/b.json", adding_one({"data": [1], "expect": [2]}))

    def names(printed):
        return [" ".join(line.split()) for line in printed.splitlines() if line[:4] in ("pass", "FAIL", "ERRO")]

    with watching(lab, "test", "t", "--junit", "t/report.xml") as next_run:
        equal(names(next_run()[0]), ["FAIL t/a.json", "pass t/b.json"])
        equal(next_run(0.2), ("", ""))
        replace(lab, "t/c.json", adding_one({"data": ["n"], "expect": ["n + 1"]}, matrix={"n": [1, 2]}))
        equal(names(next_run()[0]), ["FAIL t/a.json", "pass t/c.json[n=1]", "pass t/c.json[n=2]"])
        replace(lab, "t/g.txt", "2")
        printed = next_run()[0]
        assert names(printed) == ["pass t/a.json"] and printed.endswith("4 passed, 0 failed\n"), printed
        lab.path("t/c.json").unlink()
        assert next_run()[0].endswith("2 passed, 0 failed\n")
        assert 'tests="2"' in lab.path("t/report.xml").read_text()
    with watching(lab, "test", "t/b.json", "--json") as next_run:
        equal(json.loads(next_run()[0])["passed"], 1)
        lab.path("t/b.json").rename(lab.path("aside"))
        assert "cannot read t/b.json" in next_run()[1]
        lab.path("aside").rename(lab.path("t/b.json"))
        equal(json.loads(next_run()[0])["passed"], 1)


def test_what_cannot_be_watched(lab):
    lab.save("job.json", adding_one({"data": [1], "expect": [2]}))
    for arguments in (("-",), ("job.json", "--stream"), ("job.json", "--trace", "t.json"), ("test", "--update")):
        lab.call("--watch", *arguments, status=2, says="--watch")
    lab.call("--watch", "absent.json", status=2, says="cannot read")
    lab.call("--watch", "test", "absent", status=2, says="cannot read")
    lab.call("--watch", "job.json", "-d", "no such card", status=3)


def test_statements_follow_their_input(lab):
    with watching(lab, "-e", "x *= 2", "-i", "x=" + lab.save("x.txt", "1 2")) as next_run:
        equal(next_run()[0], '{"x": [2, 4]}\n')
        replace(lab, "x.txt", "3 4 5")
        equal(next_run()[0], '{"x": [6, 8, 10]}\n')
