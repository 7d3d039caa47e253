"""The references that the gallery states as formulas, against NumPy, at sizes that the gallery does not use."""
import json
import re

import numpy as np
from lab import ROOT


def reference(lab, name, result, inputs, **sizes):
    """The job's inputs, and the values of its formula in double precision."""
    text = (ROOT / f"jobs/{name}.json").read_text()
    formula = re.search(r'"fill": ("[^"]*")', text).group(1)
    keys = {"type": "float64", "fill": json.loads(formula), "expect": None, "uninitialized": None}
    job = lab.save("job.json", {"extends": str(ROOT / f"jobs/{name}.json"), "buffers": {result: keys}})
    job = lab.save("only.json", {"extends": job, "steps": [{"repeat": 0, "steps": [{}]}]})
    settings = [f"--set={key}={value}" for key, value in sizes.items()]
    lab.call(str(ROOT / f"jobs/{name}.json"), *settings)
    lab.call(job, *settings, *(f"--output={each}={each}.npy" for each in [result, *inputs]))
    return [np.load(lab.path(f"{each}.npy")).astype(float) for each in [result, *inputs]]


def close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-11, atol=1e-13)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def test_matrix_product(lab):
    c, a, b = reference(lab, "matmul", "c", "ab", n=131, tile=8)
    close(c, a @ b)


def test_softmax(lab):
    y, x = reference(lab, "softmax", "y", "x", rows=7, width=1000)
    close(y, softmax(x))


def test_rms_norm(lab):
    y, x, weight = reference(lab, "rms_norm", "y", ["x", "weight"], rows=70, width=13, epsilon=0.5)
    close(y, x * weight / np.sqrt((x * x).mean(1, keepdims=True) + 0.5))


def test_convolution(lab):
    result, picture, weights = reference(lab, "convolution", "result", ["picture", "weights"], width=50, side=4)
    windows = np.lib.stride_tricks.sliding_window_view(picture, (4, 4), (1, 2))
    close(result, np.einsum("ocvu,cyxvu->oyx", weights, windows))


def test_attention(lab):
    for causal in (0, 1):
        o, q, k, v = reference(lab, "attention", "o", "qkv", n=70, depth=33, causal=causal)
        close(o, softmax(np.where(np.tri(70) + 1 - causal, q @ k.T / 33**0.5, -np.inf)) @ v)
