"""Wrong results do fail, and the report says where."""
import json
import re

import numpy as np
from lab import adding_one, block, equal, holding, shader

BODY = "struct Body { vec3 velocity; int charge; };"


def statuses(lab, jobs):
    requests = "".join(json.dumps({"job": job}) + "\n" for job in jobs)
    return [
        json.loads(line)["exit"]
        for line in lab.call("batch", stdin=requests.encode(), status=(0, 1)).stdout.splitlines()
    ]


def test_rules(lab):
    rows = [
        ([1], [1.0000001], 1),
        ([0.1], [0.1], 0),
        ([1], {"data": [1.0000002], "ulp": 1}, 1),
        ([1e-45], {"data": [-1e-45], "ulp": 2}, 0),
        ([1], {"data": [1.5], "atol": 0.5}, 0),
        ([1], {"data": [2], "rtol": 0.5}, 0),
        ([2], {"data": [1], "rtol": 0.5}, 1),
        ([2], {"data": [1], "rtol": 0.5, "atol": 0.5}, 0),
        (["inf"], ["inf"], 0),
        (["inf"], {"data": ["-inf"], "atol": 1e38}, 1),
        (["inf"], {"data": [3.4028235e38], "ulp": 9}, 1),
        (["nan"], {"data": [0], "ulp": 2**40}, 1),
        ([0], {"data": ["nan"], "rtol": 9}, 1),
        (["nan", 1], {"data": [0, 1], "psnr": 0}, 1),
        (["nan"], {"max": "inf"}, 1),
        (["nan"], {"data": ["nan"], "min": 0}, 1),
        ([0.1], {"max": 0.1}, 0),
        ([3], {"data": [3], "max": 2}, 1),
        ([0, 0], {"data": [3, 4], "rmse": 3.54}, 0),
        ([0, 0], {"data": [3, 4], "rmse": 3.53}, 1),
        ([0], {"data": [0.1], "psnr": 19.9}, 0),
        ([0], {"data": [0.1], "psnr": 20.1}, 1),
        ([0, 0], {"data": [0, 1], "rmse": 1, "atol": 0.5}, 1),
        ([-0.0], {"data": [-0.0], "bits": True}, 0),
        ([1, 2, 3], {"data": [0, 0, 3], "allow": 1}, 1),
        ([1, 2, 3], {"data": [0, 0, 3], "allow": 2}, 0),
        ([1, 2], {"data": [0, 0], "allow": 2}, 2),
        ([1], {"data": [1], "atol": "inf"}, 2),
        ([1], {"data": [1], "atol": -1}, 2),
        ([1], {"min": 0, "atol": 1}, 2),
        ([1], {"equals": "v"}, 2),
        ([1], [], 2),
        ([1], {"data": [1], "bits": True, "ulp": 1}, 2),
        ([1, 2, 3], {"count": 2, "data": [1, 2]}, 0),
        ([1, 2, 3], {"at": 1, "data": 2}, 0),
        ([1, 2, 3], {"at": 2, "data": [3, 4]}, 2),
        ([1, 2, 3], {"at": 1, "count": 1, "data": [2, 3]}, 2),
        ([1, 2, 3], {"at": 1, "fill": "i + 1"}, 0),
        ([9, 2, 9], {"at": "v.count - 2", "count": 1, "max": 2}, 0),
        ([1, 2, 3], {"at": 3, "min": 0}, 2),
        ([1], None, 2),
    ]
    got = statuses(lab, [holding(data=data, expect=expect) for data, expect, _ in rows])
    equal([row for row, status in zip(rows, got, strict=True) if row[2] != status], [])


def test_integers_compare_exactly_to_64_bits(lab):
    big = 2**63 + 1
    rows = [
        ([big + 1], 1),
        ({"data": [big + 1], "atol": 1}, 0),
        ({"data": [big + 2], "ulp": 1}, 1),
        ({"max": big - 1}, 1),
        ({"min": big}, 0),
    ]
    equal(
        statuses(lab, [holding("uint", type="uint64", data=[big], expect=expect) for expect, _ in rows]),
        [row[1] for row in rows],
    )


def test_random_values_against_the_rule_in_numpy(lab):
    """Most blocks take the quick way through the comparison; the count of failures must still be exact."""
    rng = np.random.default_rng(5)
    expected = (rng.standard_normal(300000) * 10.0 ** rng.integers(-3, 3, 300000)).astype("f4")
    ulps = np.where(rng.random(300000) < 0.001, rng.integers(-40, 40, 300000), rng.integers(-1, 2, 300000)).astype("i4")
    got = (expected.view("i4") + ulps).view("f4")
    lab.save("got.npy", got), lab.save("expected.npy", expected)
    error, size = abs(got.astype(float) - expected), abs(expected.astype(float))
    for element in ("float", "vec3"):
        for rule in ({"ulp": 20}, {"rtol": 1e-6}, {"atol": 1e-5, "rtol": 2e-7}, {"atol": 1e-4, "ulp": 3}):
            failing = (error > rule.get("atol", 0) + rule.get("rtol", 0) * size) & (abs(ulps) > rule.get("ulp", 0))
            job = holding(element, file="got.npy", expect={"file": "expected.npy"} | rule)
            message = lab.run(job, status=1, says=f"{failing.sum()} of 300000 values").message
        for key, value in re.findall(r'"(atol|rtol|ulp)": ([^, \n]+)', message.split("would pass")[1]):
            lab.run(holding(element, file="got.npy", expect={"file": "expected.npy"} | rule | {key: json.loads(value)}))


def test_the_report(lab):
    job = holding(
        "Body",
        BODY,
        count=20,
        fill={"velocity": "i"},
        expect={"fill": {"velocity": ["i", "i == 17 ? 17.5 : i == 3 ? 3.0000002 : i", "i"]}},
        output="out.npy",
    )
    lines = lab.run(job, status=1).message.splitlines()
    assert re.fullmatch(r'job.json:\d+:\d+: error: 2 of 60 values of "v" differ', lines[0]), lines
    equal(
        lines[3:],
        [
            "  v[3].velocity.y: got 3, expected 3.0000002 (off by 2.38e-07)",
            "  v[17].velocity.y: got 17, expected 17.5 (off by 0.5)",
            "  worst: v[17].velocity.y: got 17, expected 17.5 (off by 0.5)",
            '  would pass with "atol": 0.5, "rtol": 0.0286 or "ulp": 262144',
        ],
    )
    assert lab.path("out.npy").exists()
    lab.run(holding(data=["nan"], expect=[1]), status=1, says="no tolerance would pass")
    lab.run(holding(data=[0], expect={"data": [-0.0], "bits": True}), status=1, says="0x80000000")


def test_only_rounding_gets_a_tolerance_suggested(lab):
    for element, got, expected, advice in [
        ("float", [-3.5, 1e20], [1, 2], "that is too far off to be rounding"),
        ("float", [0, 0], [0.001, 0.002], "that is too far off to be rounding"),
        ("uint", [7, 4000000000], [7, 8], "that is too far off to be rounding"),
        ("float", [-0.125, 100], [0.125, 100], 'would pass with "atol": 0.25'),
        ("float", [2**-20], [0], 'would pass with "atol": 9.54e-07'),
        ("uint", [1, 0], [0, 0], 'would pass with "atol": 1 or "ulp": 1'),
    ]:
        equal(lab.run(holding(element, data=got, expect=expected), status=1).message.splitlines()[-1].strip(), advice)


def test_parts_by_path(lab):
    source = shader(
        BODY + "struct Stats { float min, max; }; layout(binding = 0) buffer B { Stats stats; Body all[]; } v;",
        "v.stats.max = 7; v.all[1].velocity.z = 5;",
    )
    rows = [
        ({"at": "stats.max", "data": 7}, 0),
        ({"at": "stats.max", "data": [8]}, 1),
        ({"data": {"stats": {"max": 7}}}, 0),
        ({"at": "v.all[1].velocity.z", "min": 5}, 0),
        ({"at": "all[1]", "data": {"velocity": [0, 0, 5]}}, 0),
        ({"at": "all[1]", "count": 2, "max": 4}, 1),
        ({"at": 2, "max": 0}, 0),
        ({"at": "all", "data": [{"charge": 0}]}, 0),
        ({"at": "stats.mxa", "data": 7}, 2),
        ({"at": "all[3]", "min": 0}, 2),
        ({"data": {}}, 2),
        ({"data": {"stats": {}}}, 2),
    ]
    equal(
        statuses(lab, [holding(count=3, expect=expect) | {"source": source} for expect, _ in rows]),
        [row[1] for row in rows],
    )
    lab.run(
        holding(count=3, expect={"at": "all[1].velocity", "max": 4}) | {"source": source},
        status=1,
        says="v.all[1].velocity.z: got 5",
    )


def test_between_steps_and_in_loops(lab):
    loop = {"repeat": 50, "index": "k", "steps": [{}, {"expect": "v", "fill": "min(k + 1, 30)"}]}
    message = lab.run(adding_one({"count": 2}, steps=[loop]), status=1, says="when k is 30").message
    equal(message.count("error:"), 1)
    equal(lab.values(adding_one({"count": 2}, steps=[loop]), "--no-expect"), {"v": [50, 50]})


def test_equals_sees_the_other_resource_as_it_is_now(lab):
    job = {
        "source": shader(block("a") + block("b", 1, "int"), "a[i] = i; b[i] = int(i * STEP);"),
        "dispatch": 3,
        "buffers": {"a": {"count": 3, "expect": {"equals": "b"}}, "b": {"count": 3}},
    }
    lab.run(job, "-DSTEP=1")
    lab.run(job, "-DSTEP=2", status=1, says="a[2]: got 2, b has 4")


def test_requires(lab):
    size = lab.device["limits"]["subgroupSize"]
    rows = [
        ("robustBufferAccess", 0),
        ("VK_KHR_maintenance1", 0),
        (f"subgroupSize == {size} && n == 2", 0),
        ("subgroupSize < n - 1", 77),
        ("maxComputeWorkGroupSize[0] >= 128", 0),
        ("maxComputeWorkGroupSize >= 128", 2),
        ("VK_GOOGLE_surfaceless_query", 77),
        ("VK_KHR_maintenence1", 2),
        ("subgroupsize > 1", 2),
    ]
    equal(statuses(lab, [adding_one(requires=[text], params={"n": 2}) for text, _ in rows]), [row[1] for row in rows])
    lab.refuses(adding_one(requires=["subgroupSize == 0", "shaderInt46"]), '"shaderInt64"')
    lab.refuses(adding_one(requires=["subgroupSize == 0"]), f"subgroupSize is {size}", status=77)
