"""vkrun -e."""
import io
import json

import numpy as np
from lab import equal
from PIL import Image
from streams import npy_bytes


def printed(lab, *arguments, **checks):
    return json.loads(lab.call(*arguments, **checks).stdout)


def test_the_options_declare_resources_and_parameters(lab):
    equal(printed(lab, "-e", "x += k // a note", "-e", "x *= x;", "-s", "k=9", "-sk=1", stdin=b"1 2"), {"x": [4, 9]})
    a = np.arange(6, dtype=">i4").reshape(2, 3)
    inputs = ["-i", f"a={lab.save('a.npy', a)}", "-i", f"w={lab.save('w.txt', '1 1 1 2 2 2')}"]
    lab.call("run", "-e", "out = a * n + int(w) + ONE", "-s", "n=10", "-DONE=1", *inputs, "-o", "out=out.npy")
    got = np.load(lab.path("out.npy"))
    equal((got.dtype, got.tolist()), (np.dtype("i4"), [[2, 12, 22], [33, 43, 53]]))
    equal(printed(lab, "-e", "y = int(i)", *inputs[:2], "-o", "y"), {"y": list(range(6))})


def test_a_stream_keeps_its_type_across_records(lab):
    values = np.arange(2**24, 2**24 + 150000, dtype="u4")
    done = lab.call("-e", "y = x + 1", "--stream", "-o", "y=raw:-", stdin=npy_bytes(values))
    equal(np.frombuffer(done.stdout, "u4"), values + 1)
    equal(printed(lab, "-e", "x = -x", "--stream", stdin=b"1\n2\n"), {"x": [-1, -2]})


def test_a_stream_of_pictures(lab):
    frames, stream = np.random.default_rng(2).integers(0, 256, (3, 4, 5, 4), "u1"), io.BytesIO()
    for frame in frames:
        Image.fromarray(frame).save(stream, "png")
    done = lab.call("-e", "x = x.abgr", "--stream", "-o", "x=png:-", stdin=stream.getvalue())
    got = [np.array(Image.open(io.BytesIO(b"\x89PNG" + piece))) for piece in done.stdout.split(b"\x89PNG")[1:]]
    equal(np.array(got), frames[..., ::-1])


def test_the_other_commands(lab):
    arguments = ["-e", "y = 1 / (x - 2)", "-i", f"x={lab.save('x.npy', np.arange(1, 4, dtype='i4'))}", "-o", "y"]
    lab.call("check", *arguments)
    assert printed(lab, "bench", "--json", *arguments)["cases"][0]["median_ns"] > 0
    lab.call("--sanitize", *arguments, status=4, says=["[undefined]", "y[1]", "-e:1"])
    assert b"y = -1" in lab.call("debug", "--invocation", "0", *arguments, status=(0, 4)).stdout


def test_mistakes(lab):
    lab.call("-e", "x = sqr(x)", stdin=b"1", status=2, says=["-e:1:6: error: 'sqr'", '"x = sqr(x)"'])
    lab.call("-e", "y = x", stdin=b"1", status=2, says=["'y'", "the statements have float x, uint i"])
    lab.call("-e", "x", "*=", "2", status=2, says="put the statements in quotes")
    lab.call("-e", "x++", stdin=b"", status=2, says="is empty")
    lab.call("-e", "x++", "-i", "a-b=-", status=2, says="cannot name a buffer")
    lab.call("test", "-e", "x++", status=2, says="does not take --each")
    lab.call("bench", "job.json", "-o", "x", status=2, says="does not take --output")
