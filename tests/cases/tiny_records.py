"""Small records that are there already share a wait for the device, and that changes nothing else."""
import numpy as np
from lab import block, equal, holding, shader

RAW = ("--stream", "-i", "v=raw:-", "-o", "v=raw:-")


def summing(count):
    """Each record gets the running sums of all so far, so one that is dropped or out of order shows."""
    source = shader(block("v", 0, "uint") + block("sums", 1, "uint"), "if (i < v.length()) v[i] = sums[i] += v[i];", 64)
    job = holding("uint", count=count) | {"source": source, "dispatch": {"threads": "v.count"}}
    job["buffers"]["sums"] = {"count": count, "output": "sums.npy"}
    return job


def test_every_record_comes_out_in_order(lab):
    for count, records in ((1, 5000), (3, 1500), (8192, 40), (8193, 40)):
        values = np.random.default_rng(count).integers(0, 1000, (records, count), "u4")
        expected = np.cumsum(values, 0, "u4").ravel()
        for env in ({}, lab.setup.staging):
            done = lab.run(summing(count), *RAW, stdin=values.tobytes()[: 4 * (values.size - count // 2)], env=env)
            equal(np.frombuffer(done.stdout, "u4"), expected[: values.size - count // 2])


def test_they_share_submissions(lab):
    lab.save("job.json", summing(1))
    lab.save("in.bin", np.ones(5000, "u4"))
    lab.env |= lab.setup.shim | {"SHIM_LOG": "log", "VKRUN_LINGER": "0"}
    lab.shell(f"vkrun job.json {' '.join(RAW)} <in.bin >out")
    assert lab.path("log").read_text().split().count("vkQueueSubmit") < 2500


def test_records_before_a_bad_one_are_written(lab):
    done = lab.run(summing(1), *RAW, stdin=np.ones(3000, "u4").tobytes() + b"xy", status=2)
    equal(np.frombuffer(done.stdout, "u4"), np.arange(1, 3001))
