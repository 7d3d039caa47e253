"""References that a job states as formulas, and one-line shaders."""
import sys
from pathlib import Path

import numpy as np
from rig import faster, report

GALLERY = Path(__file__).resolve().parents[2] / "jobs"
NUMPY_LINE = "import numpy as np\nx = np.load('x.npy')\nnp.save('theirs.npy', np.sin(x) * np.exp(-x * x))\n"


def reference_time(rig, name, **sizes):
    """What computing the expected values adds to `vkrun check`, which runs no shader."""
    command = f"vkrun check {GALLERY}/{name}.json " + " ".join(f"-s {key}={value}" for key, value in sizes.items())
    times = rig.race({"with": command, "without": f"{command} --no-expect"}, 5)
    return times["with"] - times["without"]


def references(rig):
    report("reference for a product of 512 cubed", reference_time(rig, "matmul", n=512, tile=8))
    for name, sizes in [
        ("convolution", {"inputs": 32, "outputs": 32, "height": 128, "width": 128, "side": 3}),
        ("attention", {"n": 1024, "depth": 64, "causal": 1}),
    ]:
        report(f"reference for {name}, {' '.join(map(str, sizes.values()))}", reference_time(rig, name, **sizes))
    # Each of the job's three cases takes these sizes.
    small, large = (reference_time(rig, "softmax", rows=8, width=width) / 3 for width in (100_000, 1_000_000))
    report("reference for softmax, 8 rows of a million", large, f"{large / small:.1f}x the time of a tenth")


def one_line(rig):
    np.save(rig.folder / "x.npy", np.random.default_rng(5).standard_normal(100_000_000, "f4"))
    rig.write("line.py", NUMPY_LINE)
    commands = {
        "vkrun": "vkrun -e 'y = sin(x) * exp(-x * x)' -i x=x.npy -o y=ours.npy",
        "NumPy": f"{sys.executable} line.py",
    }
    times = rig.race(commands, 5, lambda name: rig.remove("ours.npy" if name == "vkrun" else "theirs.npy"))
    ours, theirs = (np.load(rig.folder / name, "r")[::101] for name in ("ours.npy", "theirs.npy"))
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    report("sin(x) * exp(-x * x), 100 million floats", times["vkrun"], faster(times, "vkrun", "NumPy"))


WORKLOADS = [references, one_line]
