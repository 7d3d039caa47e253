"""Dispatches beyond the device's limit, direct and indirect. The shim lowers the limit, so that any device splits."""
import itertools

import numpy as np
from lab import block, equal, holding, release_only, shader

BUILT_INS = """
    uvec3 at = gl_GlobalInvocationID, size = gl_NumWorkGroups * gl_WorkGroupSize;
    uint axis = at.x % 3, k = (at.z * size.y + at.y) * size.x + at.x;
    for (uint turn = 0; turn < min(at.x + 1, 1); turn++)
        v[k] += uvec4(gl_WorkGroupID, gl_GlobalInvocationID[axis] + 100 * gl_NumWorkGroups[axis]);"""


def lower_limit(lab, most):
    lab.env |= lab.setup.shim | {"SHIM_MOST_GROUPS": str(most)}


def expected_built_ins(groups, local):
    at = np.indices(np.multiply(groups, local)[::-1]).reshape(3, -1)[::-1].T
    axis = at[:, 0] % 3
    return np.column_stack([at // local, at[np.arange(len(at)), axis] + 100 * np.array(groups)[axis]])


def test_pieces_see_the_built_ins_of_the_whole(lab):
    lower_limit(lab, 4)
    local, rng = (2, 1, 3), np.random.default_rng(5)
    source = shader(block("v", 0, "uvec4"), BUILT_INS, "local_size_x = 2, local_size_z = 3")
    sizes = [(4, 4, 4), (5, 1, 1), (1, 8, 1), (1, 1, 9), *rng.integers(1, 14, (2, 3)).tolist()]
    variants = itertools.cycle([{}, {"target": "vulkan1.0"}, {"optimize": True}])
    for groups, keys in zip(sizes, variants):
        expected = expected_built_ins(groups, local)
        job = {
            "source": source.replace("#extension GL_KHR", "//"),
            "dispatch": {"threads": np.multiply(groups, local).tolist()},
            "buffers": {"v": {"count": len(expected)}},
            "steps": [{"repeat": 2, "steps": [{}]}],
        }
        equal(np.array(lab.values(job | keys, "--validate")["v"]), 2 * expected)


def test_a_loop_may_split_in_some_turns_only(lab):
    lower_limit(lab, 3)
    job = holding("uint", count=700) | {
        "source": shader(block("v", 0, "uint"), "v[i] += gl_NumWorkGroups.x;"),
        "steps": [{"repeat": 700, "index": "k", "steps": [{"dispatch": {"threads": "k + 1"}}]}],
    }
    equal(lab.values(job)["v"], [sum(range(i + 1, 701)) for i in range(700)])


def test_a_split_at_the_device_s_own_limit(lab):
    most = lab.device["limits"]["maxComputeWorkGroupCount"][2]
    body = "atomicMax(v[0], gl_GlobalInvocationID.z); atomicAdd(v[1], 1); v[2] = gl_NumWorkGroups.z;"
    job = holding("uint", count=3) | {"source": shader(block("v", 0, "uint"), body)}
    equal(lab.values(job | {"dispatch": {"threads": [1, 1, most + 2]}})["v"], [most + 1, most + 2, most + 2])


@release_only
def test_too_many_pieces_are_refused(lab):
    lab.needs_cpu()
    lab.refuses(holding(count=2) | {"dispatch": {"threads": [1 << 24] * 3}}, "131072 dispatches", status=3)


def test_an_oversized_indirect_count_never_reaches_the_dispatch(lab):
    """The device could run these counts, and its output would show it."""
    lower_limit(lab, 4)
    job = {
        "source": shader(block("v", 0, "uint"), 'v[0] = 1; debugPrintfEXT("ran");'),
        "buffers": {"v": {"count": 1}, "g": {"data": [9, "x", "y", "z"]}},
        "params": {"x": 1, "y": 1, "z": 1},
        "dispatch": {"indirect": "g", "offset": 4},
    }
    equal(lab.run(job, "--validate", "-s", "y=4").message.split(), ["ran"] * 4)
    for axis, name in enumerate("xyz"):
        done = lab.run(job, "--validate", "-s", f"{name}=5", status=3, says=f"maxComputeWorkGroupCount[{axis}]")
        assert "ran" not in done.message.split()
