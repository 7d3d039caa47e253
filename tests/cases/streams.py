"""--stream."""
import io
import json
import select

import numpy as np
from lab import adding_one, block, equal, holding, release_only, shader
from PIL import Image


def streaming(source="-", output="text:-", count=4):
    return adding_one({"count": count, "file": source, "output": output})


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_every_format_with_a_short_last_record(lab):
    x = np.arange(100003)
    lines = "".join(f"{k}\n" for k in x)
    for source, content in [
        ("raw:-", x.astype("f4").tobytes()),
        ("-", lines.encode()),
        ("csv:-", f"\ufeffn\r\n{lines}".encode()),
        ("-", lines.replace("\n", " ").encode()),
        ("-", npy_bytes(x[:50000].reshape(-1, 5)) + npy_bytes(x[50000:])),
        ("-", (json.dumps({"v": x[:7].tolist()}) + "\n" + json.dumps(x[7:].tolist())).encode()),
    ]:
        for env in ({}, lab.setup.staging):
            done = lab.run(streaming(source, "raw:-", 1000), "--stream", stdin=content, env=env)
            equal(np.frombuffer(done.stdout, "f4"), x + 1)


def test_one_stream_feeds_the_next(lab):
    lab.save("job.json", streaming())
    for name in ("json", "npy", "csv"):
        equal(
            lab.shell(f"seq 6 | vkrun --stream job.json -o v={name}:- | vkrun --stream job.json -o v"),
            '{"v": [3, 4, 5, 6]}\n{"v": [7, 8]}\n',
        )


def test_state_and_all_that_follows_from_the_length(lab):
    source = shader(
        block("v", 0, "uint", "readonly") + block("twice", 1, "uint") + "layout(constant_id = 0) const uint N = 0;"
        "layout(binding = 2) buffer T { uint sum, lengths; } total; layout(push_constant) uniform P { uint n; };",
        "twice[i] = 2 * v[i]; atomicAdd(total.sum, v[i]); if (i == 0) total.lengths += n + N + v.length();",
    )
    job = {
        "source": source,
        "dispatch": "v.count",
        "push_constants": {"n": "v.count"},
        "spec_constants": {"N": "twice.count"},
        "buffers": {
            "v": {"count": 3, "file": "-"},
            "twice": {"count": "v.count", "output": "-"},
            "total": {"output": "total.json", "expect": {"data": {"sum": 15, "lengths": 15}}},
        },
    }
    equal(lab.run(job, "--stream", stdin=b"1 2 3 4 5").stdout, b'{"twice": [2, 4, 6]}\n{"twice": [8, 10]}\n')
    equal(json.loads(lab.path("total.json").read_text()), {"sum": 15, "lengths": 15})
    equal(lab.run(job, "--stream=end", stdin=b"1 2 3 4 5").stdout, b'{"twice": [8, 10]}\n')
    lab.run(job, "--stream", stdin=b"1 2 3 4 6", status=1, says="total.sum")
    equal(lab.run(streaming(), "--stream", stdin=b"").stdout, b"")


def test_whole_records_are_written_before_a_mistake_is_reported(lab):
    done = lab.run(
        streaming("raw:-", count=2),
        "--stream",
        stdin=np.float32([1, 2, 3]).tobytes()[:-1],
        status=2,
        says="inside an element",
    )
    equal(done.stdout, b"2\n3\n")
    lab.run(streaming(), "--stream", stdin=b"1\n" * 200000 + b"x\n", status=2, says="<stdin>:200001:1:")
    lab.run(holding("vec2", count=2, file="-"), "--stream", stdin=b"1 2 3", status=2, says="inside an element")
    lab.run(streaming(), "--stream", stdin=npy_bytes(np.zeros(9))[:-8], status=2, says="inside an npy array")
    lab.refuses(holding(file="-"), '"count"', "--stream")


def test_an_answer_does_not_wait_for_more_input(lab):
    for source, record in (("raw:-", np.float32([1, 2]).tobytes()), ("-", b"1 2\n"), ("-", b"[1, 2]\n")):
        with lab.start("--stream", lab.save("job.json", streaming(source, count=2))) as process:
            for _ in range(3):
                process.stdin.write(record)
                assert select.select([process.stdout], [], [], 60)[0]
                equal(process.stdout.read(99), b"2\n3\n")
            equal((process.communicate(), process.returncode), ((b"", b""), 0))


def test_a_closed_output_ends_an_endless_stream(lab):
    lab.save("job.json", streaming())
    equal(lab.shell("(yes 1 || true) | (vkrun --stream job.json 2>errors || true) | head -n 1; cat errors"), "2\n")


def test_video_frames(lab):
    frames = np.random.default_rng(1).integers(0, 256, (3, 5, 7, 4), "u1")
    source = shader(
        "layout(binding = 0, rgba8) uniform image2D m;",
        "ivec2 p = ivec2(gl_GlobalInvocationID); imageStore(m, p, 1 - imageLoad(m, p));",
    )
    job = {"source": source, "dispatch": [7, 5], "images": {"m": {"size": [7, 5], "file": "raw:-", "output": "raw:-"}}}
    equal(lab.run(job, "--stream", stdin=frames.tobytes()).stdout, (255 - frames).tobytes())
    lab.run(job, "--stream", stdin=frames.tobytes()[:-4], status=2, says="inside a picture")
    pngs, ppms = io.BytesIO(), io.BytesIO()
    for frame in frames:
        Image.fromarray(frame).save(pngs, "png")
        Image.fromarray(frame[..., :3]).save(ppms, "ppm")
    equal(lab.run(job, "--stream", "-i", "m=-", stdin=pngs.getvalue()).stdout, (255 - frames).tobytes())
    frames[..., 3] = 255
    equal(lab.run(job, "--stream", "-i", "m=-", stdin=ppms.getvalue()).stdout, (255 - frames).tobytes())


@release_only
def test_memory_does_not_grow(lab):
    for source, feed, sizes in (
        ("raw:-", "head -c {} /dev/zero |", ("32M", "512M")),
        ("-", "seq {} |", (500000, 8000000)),
    ):
        lab.save("job.json", streaming(source, "raw:-", 20000))
        peaks = [lab.peak_mib("vkrun --stream job.json >/dev/null", feed.format(size)) for size in sizes]
        assert peaks[1] < peaks[0] + 16, peaks


def test_a_failure_ends_the_stream_though_its_input_stays_open(lab):
    job = streaming("raw:-", count=2) | {"dispatch": {"indirect": "n"}}
    job["buffers"]["n"] = {"data": [1, 2**32 - 1, 1]}
    lab.needs_cpu()
    for job, status, options in ((job, 3, {}), (streaming("raw:-", count=2), 4, {"stdout": open("/dev/full", "w")})):
        with lab.start("--stream", lab.save("job.json", job), **options) as process:
            process.stdin.write(np.float32([1, 2]).tobytes())
            equal(process.wait(60), status)
            equal(process.stderr.read().count(b"error"), 1)
