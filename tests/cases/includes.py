"""Includes, #pragma once, and shaders that can be read only once."""
import os
import subprocess

from lab import block, equal, holding, release_only, shader


def including(body, declarations=""):
    return holding("int", count=1) | {"source": shader(declarations + "\n" + block("v", 0, "int"), body)}


def test_pragma_once_is_a_directive(lab):
    job = including('#include "add.h"\n#include "./add.h"\n#include "add.h"')
    for head, times in [
        ("#pragma once", 1),
        ("\t#  pragma\tonce // comment", 1),
        ("/* before */ #pragma once\r", 1),
        ("#ifdef VULKAN\n#pragma once\n#endif", 1),
        ("#ifdef SEEN\n#pragma once\n#endif\n#define SEEN", 2),
        ("/*\n#pragma once\n*/", 3),
        ("// #pragma once", 3),
        ("#if 0\n#pragma once\n#endif", 3),
        ("#pragma once_more", 3),
    ]:
        lab.save("add.h", head + "\nv[0] += 1;")
        equal((head, lab.values(job)), (head, {"v": [times]}))


def test_headers_with_pragma_once_may_include_each_other_and_keep_their_lines(lab):
    lab.save("a.h", '#pragma once\n#include "sub/b.h"\nconst int A = B + 1;\n')
    lab.save("sub/b.h", '#pragma once\n#include "../a.h"\nconst int B = 1;\n')
    job = including("v[0] = A;", '#include "a.h"\n#include "sub/b.h"')
    equal(lab.values(job, "--validate"), {"v": [2]})
    lab.save("a.h", '#pragma once\n#include "sub/b.h"\nconst int A = C;\n')
    lab.refuses(job, "a.h:3:15")


def test_an_include_that_cannot_be_read_hides_no_other(lab):
    lab.save("far/k.h", "const int K = 1;\n")
    job = including("v[0] = K;", '#include "k.h"') | {"include_dirs": ["far"]}
    equal(lab.values(job), {"v": [1]})
    os.symlink("k.h", lab.path("k.h"))
    lab.refuses(job, ["cannot read", "k.h", "symbolic links"])
    lab.path("k.h").unlink()
    with open(lab.path("k.h"), "wb") as large:
        large.truncate((64 << 20) + 1)
    lab.refuses(job, "k.h is larger than the limit of 64 MiB")
    lab.save("k.h", "const int K = 2;\n".encode("utf-16"))
    lab.refuses(job, "save it as UTF-8")
    lab.path("k.h").unlink()
    lab.path("k.h").mkdir()
    equal(lab.values(job), {"v": [1]})


def test_a_pipe_serves_every_step(lab):
    steps = [{"defines": {"ADD": 1}}, {"defines": {"ADD": 10}, "optimize": True}]
    whole = {"shader": "/dev/stdin", "buffers": {"v": {"count": 1}}, "dispatch": 1, "steps": steps}
    equal(lab.values(whole, stdin=including("v[0] += ADD;")["source"].encode()), {"v": [11]})
    equal(lab.values(including('#include "/dev/stdin"') | {"steps": steps}, stdin=b"v[0] += ADD;\n"), {"v": [11]})


def test_batch_reads_an_edited_include_anew(lab):
    lab.save("job.json", including('#include "k.h"'))
    with lab.start("batch", stderr=subprocess.DEVNULL) as process:
        for value in (1, 2):
            lab.save("k.h", f"v[0] = {value};\n")
            process.stdin.write(b'{"job": "job.json"}\n')
            assert b'{"v": [%d]}' % value in process.stdout.readline()


@release_only
def test_ten_thousand_includes_of_one_header(lab):
    padding = "// " + "x" * 200000 + "\n"
    lab.save("big.h", "#pragma once\nconst int K = 7;\n" + padding)
    lab.save("job.json", including("v[0] = K;", '#include "big.h"\n' * 10000))
    assert lab.peak_mib("vkrun job.json >out.json") < 300
    equal(lab.path("out.json").read_text(), '{"v": [7]}\n')
    lab.save("big.h", padding)
    lab.call("job.json", status=2, says="add up to more than 64 MiB")
