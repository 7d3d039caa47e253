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
    done = lab.run(streaming(), "--stream", stdin=b"1\n" * 200001 + b"x\n", status=2, says="<stdin>:200002:1:")
    equal(done.stdout, b"2\n" * 200000)
    good, bad = [1, 2, 3, 4, 5], [1, 2, 3, 4, 5, -1]
    for form, stdin in [
        ("text", b"1 2 3\n4\n5\n6 x\n"),
        ("csv", b"v\n1\n2\n3\n4\n5\n6,7\n"),
        ("json", b"%a %a" % (good, bad)),
        ("npy", npy_bytes(np.array(bad))),
    ]:
        job = holding("uint", count=2, file=f"{form}:-", output="text:-")
        equal((form, lab.run(job, "--stream", stdin=stdin, status=2).stdout), (form, b"1\n2\n3\n4\n"))
    # What comes later shows that these rows may have been misread.
    done = lab.run(streaming("csv:-", count=1), "--stream", stdin=b"1.000;2.000\n3,5;4\n", status=2, says="thousands")
    equal(done.stdout, b"")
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


def test_a_file_is_whole_or_left_as_it_was(lab):
    job = streaming(output="v.json", count=2)
    lab.run(job, "--stream", stdin=b"")
    equal(lab.path("v.json").read_text(), "[]\n")
    lab.run(job, "--stream", stdin=b"1 2 3 4\nx", status=2)
    equal((lab.path("v.json").read_text(), len(list(lab.folder.iterdir()))), ("[]\n", 2))
    lab.refuses(job, "holds only one", "--stream", "-o", "v=v.npz")
    equal(lab.shell("seq 3 | vkrun job.json --stream -o v=text:/dev/fd/3 3>&1"), "2\n3\n4\n")


def test_an_expectation_holds_for_each_record(lab):
    job = adding_one({"count": 2, "file": "-", "expect": {"max": 9}})
    lab.run(job, "--stream", stdin=b"1 2 3 4 5")
    for stdin, record in ((b"9 1 1 1 1", 1), (b"1 1 1 9 1", 2), (b"1 1 1 1 9", 3)):
        lab.run(job, "--stream=end", stdin=stdin, status=1, says=f"in record {record}, ")
    job["buffers"]["v"]["expect"] = [2, 3]
    lab.run(job, "--stream", stdin=b"7 7 1 2", status=1, says="in record 1, ")
    lab.run(job, "--stream", stdin=b"1 2 1", status=2, says="expects 2 elements")


def test_the_short_record_runs_the_shader_as_it_was_first_read(lab):
    lab.save("k.glsl", "#define K 1\n")
    lab.save("s.comp", shader('#include "k.glsl"\n' + block("v"), "v[i] += K * N;"))
    job = streaming(count=2) | {"shader": "s.comp", "defines": {"N": "${v.count}"}, "dispatch": "v.count"}
    del job["source"]
    with lab.start("--stream", lab.save("job.json", job)) as process:
        process.stdin.write(b"10 20\n")
        equal(process.stdout.read(99), b"12\n22\n")
        lab.save("k.glsl", "#define K 100\n")
        lab.save("s.comp", "broken")
        equal(process.communicate(b"30\n"), (b"31\n", b""))


def test_pictures_tell_their_own_size(lab):
    frames, pngs = np.random.default_rng(2).integers(0, 256, (3, 5, 7, 4), "u1"), io.BytesIO()
    for frame in frames:
        Image.fromarray(frame).save(pngs, "png")
    body = "ivec2 p = ivec2(gl_GlobalInvocationID); imageStore(m, p, 1 - imageLoad(m, p));"
    job = {"source": shader("layout(binding = 0, rgba8) uniform image2D m;", body), "dispatch": ["m.width", "m.height"]}
    for image, flags in (({"file": "-"}, ()), ({"file": "png:-"}, ()), ({"size": [2, 2]}, ("-i", "m=-"))):
        lab.run(job | {"images": {"m": image}}, "--stream", "-o", "m=all.npy", *flags, stdin=pngs.getvalue())
        equal(np.load(lab.path("all.npy")), 255 - frames)
    lab.call("job.json", "--stream", "-i", "m=-", stdin=pngs.getvalue()[:99], status=2, says="inside a picture")
    Image.fromarray(frames[0].transpose(1, 0, 2)).save(pngs, "png")
    lab.call("job.json", "--stream", "-i", "m=-", stdin=pngs.getvalue(), status=2)


def test_an_image_of_the_size_of_a_frame_is_state(lab):
    declarations = "layout(binding = 0, r32f) uniform image2D m; layout(binding = 1, r32f) uniform image2D sum;"
    source = shader(declarations, "ivec2 p = ivec2(i, 0); imageStore(sum, p, imageLoad(sum, p) + imageLoad(m, p));")
    total = {"size": ["m.width", "m.height"], "output": "sum.npy", "expect": [9, 12]}
    job = {"source": source, "dispatch": 2, "images": {"m": {"size": [2, 1], "file": "-"}, "sum": total}}
    lab.run(job, "--stream", stdin=b"1 2 3 4 5 6")
    equal(np.load(lab.path("sum.npy")), np.float32([[9, 12]]))


def test_rows_keep_their_shape_and_a_column_total_is_state(lab):
    body = "twice[i] = 2 * v[i]; if (i < 3) for (uint k = i; k < v.length(); k += 3) total[i] += v[k];"
    buffers = {
        "v": {"shape": [2, 3], "file": "csv:-"},
        "twice": {"shape": ["v.shape[0]", "v.shape[1]"], "output": "twice.npy"},
        "total": {"count": "v.shape[1]", "output": "total.txt", "expect": [12, 15, 18]},
    }
    source = shader(block("v") + block("twice", 1) + block("total", 2), body)
    job, rows = {"source": source, "buffers": buffers, "dispatch": "v.count"}, b"1,2,3\n4,5,6\n7,8,9\n"
    equal(lab.run(job, "--stream", "-o", "v=csv:-", stdin=rows).stdout, rows)
    equal(np.load(lab.path("twice.npy")), 2 * np.arange(1, 10).reshape(3, 3))
    equal(lab.path("total.txt").read_text(), "12\n15\n18\n")
    lab.run(job, "--stream", "-i", "v=text:-", stdin=b"1 2 3 4 5 6 7", status=2, says="inside a row")
