"""A job's own compiler, "language", and Godot's sections."""
import json
import os
import shutil

from lab import Unavailable, adding_one, block, equal, shader

GLSLC = ["glslc", "-fshader-stage=compute", "{input}", "-o", "{output}"]
GLSLANG = ["glslangValidator", "-V", "-S", "comp", "{input}", "-o", "{output}"]
PLAIN = "#version 450\n#extension GL_GOOGLE_include_directive : require\n"
HLSL = "RWStructuredBuffer<float> v;\n[numthreads(1, 1, 1)] void main() { v[0] += 5; }\n"


def job_of(name, **keys):
    return {"shader": name, "buffers": {"v": {"data": [1]}}, "dispatch": 1} | keys


def counted(lab, command):
    """Has the command leave a line in runs.log, in the job's folder, each time that it runs."""
    if not shutil.which(command[0]):
        raise Unavailable(f"{command[0]} is not installed")
    lab.path(lab.save("a b/count.sh", '#!/bin/sh\necho >>runs.log\nexec "$@"\n')).chmod(0o755)
    return ["./count.sh", *command]


def test_no_result_goes_stale_and_a_depfile_saves_the_work(lab):
    lab.env["TMPDIR"] = str(lab.path(lab.save("temporary/.keep", "")).parent)
    lab.save("a b/s.shader", f'{PLAIN}#include "k.h"\n{block("v")}void main() {{ v[0] += K * L + M; }}\n')
    for command, is_cached in (
        (GLSLC, False),
        (GLSLC + ["-MD", "-MF", "{depfile}"], True),
        (GLSLANG + ["--depfile", "{depfile}"], True),
    ):
        keys = {"compiler": counted(lab, command), "defines": {"L": 10}, "include_dirs": ["first", "second $#"]}
        lab.save("a b/job.json", job_of("s.shader", **keys))
        for stale in ("first/k.h", "k.h", "runs.log"):
            lab.path(f"a b/{stale}").unlink(missing_ok=True)
        for k, name in enumerate(("second $#/k.h", "second $#/k.h", "first/k.h", "k.h")):
            lab.save(f"a b/{name}", f"#define K {k}\n")
            for _ in range(2):
                equal(json.loads(lab.call("a b/job.json", "-DM=100").stdout), {"v": [101 + 10 * k]})
        equal(lab.path("a b/runs.log").read_text().count("\n"), 4 if is_cached else 8)
    equal(os.listdir(lab.path("temporary")), [".keep"])


def test_a_worker_compiles_anew_for_each_job(lab):
    source = shader('#include "k.h"\n' + block("v"), "v[0] += K;")
    request = json.dumps({"job": adding_one({"data": [1]}, source=source, compiler=GLSLC)}).encode() + b"\n"
    with lab.start("batch") as process:
        for k in (1, 2):
            lab.save("k.h", f"#define K {k}\n")
            process.stdin.write(request)
            equal(json.loads(process.stdout.readline())["outputs"], {"v": [1 + k]})
        process.communicate()


def test_a_compiler_that_fails(lab):
    lab.save("s.comp", shader(block("v"), "v[0] = nothing;"))
    for compiler, says in [
        (GLSLC, ["glslc failed with exit 1", "'nothing' : undeclared identifier"]),
        (GLSLANG, "'nothing' : undeclared identifier"),
        (["no-such-compiler", "{input}", "{output}"], "no-such-compiler: it is not on the PATH"),
        (["true", "{input}", "{output}"], "wrote nothing"),
        (["cp", "{input}", "{output}"], "is not SPIR-V"),
        (["sh", "-c", "kill -9 $$", "{input}", "{output}"], "ended by a signal"),
        (["glslc", "{input}"], "{output}"),
        ("glslc {input} -o {output}", "is a list"),
    ]:
        lab.refuses(job_of("s.comp", compiler=compiler), says)
    lab.refuses(job_of("s.comp", compiler=GLSLC, optimize=True), "built-in compiler")
    slow = job_of("s.comp", compiler=["sh", "-c", "exec sleep 100", "{input}", "{output}"], timeout=0.1)
    slow["buffers"]["v"]["expect"] = [1]
    assert b"within the timeout" in lab.call("test", lab.save("slow.json", slow), status=1).stdout


def test_arguments_meet_no_shell_and_a_step_may_go_back(lab):
    lab.save("; touch made.comp", shader(block("v"), "v[0] += N;"))
    steps = [{}, {"compiler": [], "shader": lab.save("h.comp", HLSL), "language": "hlsl"}]
    job = job_of("; touch made.comp", compiler=GLSLC + ["-DN=${n}"], params={"n": 3}, steps=steps)
    equal(lab.values(job), {"v": [9]})
    assert not lab.path("made.comp").exists()


def test_the_message_shows_the_line_to_write(lab):
    for name, program in (("s.slang", "slangc"), ("s.wgsl", "naga"), ("s.hlsl", "dxc")):
        lab.save(name, "template<typename T> T twice(T x) { return x + x; }\n" + HLSL)
        message = lab.run(job_of(name), status=2).message
        line = json.loads("{" + message[message.rindex('"compiler"') :].splitlines()[0] + "}")
        assert line["compiler"][0] == program and {"{input}", "{output}"} < set(line["compiler"]), message


def test_language(lab):
    equal(lab.values(job_of(lab.save("s.comp", HLSL), language="hlsl")), {"v": [6]})
    equal(lab.values(adding_one({"data": [1]}, source=HLSL, language="hlsl")), {"v": [6]})
    equal(lab.values(job_of(lab.save("s.hlsl", shader(block("v"), "v[0] = 7;")), language="glsl")), {"v": [7]})
    lab.refuses(job_of("s.comp"), "#version")
    lab.refuses(job_of("s.comp", language="hsls"), '"hlsl"')


def test_godot_sections(lab):
    body = f"#version 450\n\n#VERSION_DEFINES\n{block('v')}void main() {{ v[0] += K; }}\n"
    versions = '#[versions]\nplain = "#define K 1";\n\n'
    for text in (
        f"#[compute]\n{body}",
        f"// An effect\n\n{versions}#[vertex]\nno GLSL\n#[compute]\n{body}#[fragment]\nnone".replace("\n", "\r\n"),
        f"#[compute]\n{body}".replace("#VERSION", "VERSION"),
    ):
        equal(lab.values(job_of(lab.save("g.glsl", text), defines={"K": 2})), {"v": [3]})
    lab.refuses(job_of(lab.save("g.glsl", f"{versions}#[compute]\n{body}")), "g.glsl:9:23")
    lab.refuses(job_of(lab.save("g.glsl", f"#[vertex]\n{body}")), "#[compute]")


def test_an_extension_that_the_compiler_lacks(lab):
    advice = [] if lab.env.get("TOOLCHAIN") == "current" else ["TOOLCHAIN=current"]
    for behaviour in ("require", "enable"):
        source = shader(f"#extension GL_KHR_of_next_year : {behaviour}\n" + block("v"), "v[0] = newFunction();")
        lab.refuses(adding_one(source=source), ["lacks GL_KHR_of_next_year", *advice])
    lab.refuses(adding_one(requires=["GL_KHR_of_next_year"]), ["lacks GL_KHR_of_next_year", *advice], status=77)
    equal(lab.values(adding_one(requires=["GL_EXT_scalar_block_layout"])), {"v": [2, 3, 4]})
