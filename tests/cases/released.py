"""What users saved with vkrun 0.1.0 opens whole. The files are in ../released."""
import json
import shutil

import numpy as np
from lab import NO_DRIVER, ROOT, equal
from PIL import Image


def stored(lab):
    shutil.copytree(ROOT / "tests/released", lab.folder, dirs_exist_ok=True)


def test_jobs_pass_against_their_golden_files(lab):
    stored(lab)
    before = {path: path.read_bytes() for path in lab.folder.iterdir()}
    for flags in ((), ("--update",)):
        report = json.loads(lab.call("test", "--json", *flags).stdout)
        equal((report["passed"], report["failed"], report["skipped"]), (8, 0, 1))
    equal({path: path.read_bytes() for path in lab.folder.iterdir()}, before)
    equal([body["hits"] for body in json.loads(lab.call("starter.json", "-s", "n=3").stdout)["bodies"]], [0, 1, 2])


def test_golden_files_hold_what_the_shaders_compute(lab):
    stored(lab)
    i = np.arange(3)
    for kind in ("npy", "json", "csv", "tsv", "txt", "bin"):
        lab.call("bodies.json", "--no-expect", "-i", f"bodies=bodies.golden.{kind}", "-o", "bodies=again.npy")
        bodies = np.load(lab.path("again.npy"))
        equal(bodies["pos"], np.float32([i + 1, -i, [0.1] * 3]).T)
        equal(bodies["hits"], 4000000000 + 4 * i)
    equal(np.array(Image.open(lab.path("bytes.golden.png"))), np.array([[[x, y, 7, 255] for x in i] for y in (0, 1)]))


def test_a_baseline_is_compared_with(lab):
    stored(lab)
    bench = ("bench", "bodies.json", "--baseline", "bodies.baseline", "--max-slowdown")
    lab.call(*bench, "1e9", "-s", "format=npy")
    lab.call(*bench, "1e9", "-s", "format=csv", status=2, says="has no time")


def test_a_profile_keeps_its_limits_features_and_formats(lab):
    stored(lab)
    check = ("check", "--profile", "lavapipe.profile")
    lab.call(*check, "bodies.json", "picture.json", "random.json", env=NO_DRIVER)
    job = json.loads(lab.path("picture.json").read_text())
    lab.save("known.json", job | {"requires": ["shaderFloat64", "VK_KHR_shader_clock", "subgroupSize == 8"]})
    lab.call(*check, "known.json", env=NO_DRIVER)
    lab.save("wide.json", job | {"dispatch": 65536})
    lab.call(*check, "wide.json", env=NO_DRIVER, status=3, says="65535")
