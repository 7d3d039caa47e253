"""bench, --trace, check, reflect and init."""
import json

from lab import NO_DRIVER, ROOT, adding_one, block, equal, holding, shader


def test_bench_restores_inputs_ranks_and_lists_what_does_not_fit(lab):
    source = shader(block("v") + block("w", 1), "w[i] = v[i] + 1;", "local_size_x_id = 0")
    job = {
        "source": source,
        "matrix": {"width": [1 << 20, 64]},
        "local_size": "width",
        "dispatch": {"threads": 4096},
        "buffers": {
            "v": {"count": 4096, "fill": "i", "expect": {"fill": "i + 3"}, "output": "v.npy"},
            "w": {"count": 4096},
        },
        "steps": [{"repeat": 3, "steps": [{"name": "add"}, {"swap": ["v", "w"]}]}, {"copy": "v", "to": "w"}],
    }
    report = json.loads(lab.call("bench", lab.save("job.json", job), "--json").stdout)
    (case,) = report["cases"]
    equal((case["params"], [entry["params"] for entry in report["unfit"]]), ({"width": 64}, [{"width": 1 << 20}]))
    equal(
        [(step["name"], step["runs"], step["bytes"]) for step in case["steps"]],
        [("add", 3, 3 * 32768), ("copy v to w", 1, 32768)],
    )
    assert all(0 < step["min_ns"] <= step["median_ns"] <= step["max_ns"] for step in case["steps"])
    assert not lab.path("v.npy").exists()
    table = lab.call("bench", "job.json", "--no-robust").stdout.decode()
    assert "GB/s" in table and "do not fit" in table and "maxComputeWorkGroupSize" in table
    lab.call("bench", "job.json", "-s", "width=99999", status=3)
    lab.call("bench", lab.save("wrong.json", adding_one({"data": [1], "expect": [3]})), status=1, says="got 2")


def test_bench_against_a_baseline(lab):
    lab.save("job.json", adding_one(matrix={"gain": [0.5]}))
    for params, nanoseconds, status in (
        ({"gain": 5e-1}, 10**12, 0),
        ({"gain": 0.5}, 1, 1),
        ({"gain": 2}, 10**12, 2),
        ({}, 10**12, 2),
    ):
        lab.save("before.json", {"device": "any", "cases": [{"params": params, "median_ns": nanoseconds}]})
        lab.call("bench", "job.json", "--baseline", "before.json", "--max-slowdown", "5%", status=status)
    lab.call("bench", "job.json", "--max-slowdown", "5", status=2)


def test_trace_has_host_and_device_on_one_clock(lab):
    lab.run(adding_one(steps=[{"name": 'a "b"'}, {"name": "c"}]), "--trace", "t.json")
    events = {event["name"]: event for event in json.loads(lab.path("t.json").read_text())["traceEvents"]}
    first, second, host = events['a "b"'], events["c"], events["run the steps"]
    assert 0 < first["dur"] and first["ts"] + first["dur"] <= second["ts"] + 1
    assert host["ts"] - 1000 <= first["ts"] and second["ts"] + second["dur"] <= host["ts"] + host["dur"] + 1000


def test_check_runs_nothing_and_finds_mistakes_in_values(lab):
    lab.call("check", lab.save("a.json", adding_one({"data": [1], "expect": [9], "output": "v.npy"})))
    assert not lab.path("v.npy").exists()
    lab.save("b.json", holding("uint", count="n", fill="2 - i") | {"matrix": {"n": [3, 4]}})
    lab.call("check", "a.json", "b.json", status=2, says=["-1 for v[3]", "b.json[n=4]"])
    lab.call("check", lab.save("c.json", adding_one(requires=["subgroupSize == 0"])), status=77)
    lab.call("check", "a.json", "c.json")


def test_check_against_profiles_needs_no_driver(lab):
    lab.save("all.json", lab.call("devices", "--json").stdout)
    lab.save("weak.json", lab.device | {"features": {}, "formats": {}})
    lab.env |= NO_DRIVER
    lab.call(
        "check", "--profile", "all.json", *(str(ROOT / f"jobs/{name}.json") for name in ("blur", "matmul", "reduce"))
    )
    lab.call("check", "--profile", "weak.json", str(ROOT / "jobs/life.json"), status=3, says="R32_UINT")
    lab.call("check", "--profile", "minimum", str(ROOT / "jobs/life.json"))
    five = {
        "source": shader(
            "".join(block(name, k) for k, name in enumerate("abcde")), "a[0] = b[0] + c[0] + d[0] + e[0];"
        ),
        "buffers": {name: {"count": 1} for name in "abcde"},
        "dispatch": 1,
    }
    atomic = shader(
        "#extension GL_EXT_shader_atomic_float : require\nshared float s;" + block("v"), "v[0] = atomicAdd(s, 1.0);"
    )
    for job, cause in [
        (five, "5 storage buffers, but maxPerStageDescriptorStorageBuffers is 4"),
        (holding("double", count=2), "shaderFloat64"),
        (adding_one(source=atomic), "shaderSharedFloat32AtomicAdd"),
        (adding_one(target="vulkan1.3"), "Vulkan 1.3"),
        (
            adding_one(source=shader(block("v", 0, "vec3").replace("0)", "0, scalar)"), "v[0].x = 1;")),
            "scalarBlockLayout",
        ),
    ]:
        lab.call("check", "--profile", "minimum", lab.save("job.json", job), status=3, says=cause)
    lab.call("check", "--profile", "job.json", "job.json", status=2, says="vkrun devices --json")


def test_reflect(lab):
    lab.env |= NO_DRIVER
    lab.save(
        "s.comp",
        shader(
            """struct Body { vec3 at; mat2 turn; double mass; }; layout(constant_id = 4) const int N = 3;
        layout(set = 1, binding = 2) readonly buffer All { uint n; Body bodies[]; } all; shared vec3 tile[N];
        layout(push_constant) uniform P { float dt; }; layout(binding = 0, r32f) writeonly uniform image3D field[2];""",
            "tile[i] = all.bodies[i].at * dt * float(all.bodies[i].mass * 3);"
            "imageStore(field[1], ivec3(0), tile[1].xyzz);",
            "local_size_x = 8, local_size_y_id = 9",
        ),
    )
    shown = json.loads(lab.call("reflect", "s.comp", "--json").stdout)
    equal(
        [shown[key] for key in ("local_size", "local_size_ids", "shared_bytes", "needs")],
        [[8, 1, 1], [None, 9, None], 48, ["shaderFloat64"]],
    )
    field, bodies = shown["bindings"]
    equal(
        [field[key] for key in ("name", "access", "array_length", "dimensionality", "format")],
        ["field", "writeonly", 2, "3D", "r32f"],
    )
    equal(
        [
            (m["name"], m["offset"], m["size"], m["padding"])
            for m in bodies["members"] + bodies["members"][1]["members"]
        ],
        [("n", 0, 4, 12), ("bodies", 16, 0, 0), ("at", 0, 12, 4), ("turn", 16, 16, 0), ("mass", 32, 8, 8)],
    )
    assert {"id": 4, "name": "N", "type": "int", "default": 3} in shown["spec_constants"]
    table = lab.call("reflect", "s.comp").stdout.decode()
    assert all(
        words in table for words in ("set 1, binding 2: all", "Body[] bodies (stride 48)", "float dt", "int N = 3")
    )


def test_init_gives_a_job_that_runs(lab):
    lab.save(
        "all.comp",
        shader(
            """layout(binding = 0) uniform U { mat3 m; float w[3]; uint count; } n;
        layout(binding = 1) uniform texture2DArray t;
        layout(binding = 2) uniform sampler s; layout(binding = 3) uniform usamplerBuffer b;
        layout(binding = 4) buffer V { float v[]; } vs[2];
        layout(binding = 5) uniform isamplerCube c;"""
            + block("reals", 6)
            + block("words", 6, "uint"),
            "vs[1].v[i] = n.m[0].x + n.w[2] + n.count + textureLod(sampler2DArray(t, s), vec3(0), 0).x"
            "+ texelFetch(b, 0).x + textureLod(c, vec3(1), 0).x; reals[i] = words[i];",
        ),
    )
    lab.save(
        "far.comp",
        shader(
            "layout(buffer_reference) buffer R { float v[]; }; layout(push_constant) uniform P { R far; };",
            "far.v[i] = 1;",
        ),
    )
    # A ring cannot be guessed, nor the strides of matrices; bytes need a feature, and a row takes a whole workgroup.
    unsuited = ("ring", "matmul_cooperative", "histogram", "row")
    gallery = [path for path in sorted((ROOT / "shaders").iterdir()) if path.stem not in unsuited]
    for path in [lab.path("all.comp"), lab.path("far.comp"), *gallery]:
        assert lab.values(lab.call("init", str(path), "-DFORMAT=rgba8", "-DSTAGE=1").stdout), path


def test_init_points_every_reference_at_something(lab):
    lab.needs("bufferDeviceAddress")
    lab.needs_cpu()
    declarations = """layout(buffer_reference) buffer Cell { float value; };
        layout(buffer_reference) buffer Table { Cell cells[]; };
        layout(buffer_reference) buffer Node;
        layout(buffer_reference) buffer Node { Node next; float value; };
        struct Row { uint length; Cell first; };
        layout(binding = 0) readonly buffer Rows { Row rows[]; };
        layout(push_constant) uniform P { Table table; Node head; };"""
    lab.save("s.comp", shader(declarations, "table.cells[i].value = 3; rows[i].first.value = 4; head.next.value = 5;"))
    result = lab.values(lab.call("init", "s.comp").stdout)
    equal([result["cells"][0], result["first"][0], result["next"][0]], [3, 4, {"next": 0, "value": 5}])


def test_a_starter_job_follows_the_size_of_its_input(lab):
    lab.save("job.json", lab.call("init", str(ROOT / "shaders/saxpy.comp")).stdout)
    result = json.loads(lab.call("job.json", "-i", "x=-", stdin=b"1 " * 1000).stdout)
    equal(result, {"y": [k % 100 + 1 for k in range(1000)]})
    images = "layout(binding = 0, r32f) writeonly uniform image2D b; layout(binding = 1, r32f) uniform image2D a;"
    body = "ivec2 at = ivec2(gl_GlobalInvocationID); imageStore(b, at, -imageLoad(a, at));"
    lab.save("job.json", lab.call("init", lab.save("s.comp", shader(images, body))).stdout)
    result = json.loads(lab.call("job.json", "-i", "a=-", "-o", "b", stdin=json.dumps([[3] * 20] * 9).encode()).stdout)
    equal(result, {"b": [[-3] * 20] * 9})
