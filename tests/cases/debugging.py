"""Coverage, the writers of wrong values, and vkrun debug."""
import json
import re

from lab import NO_DRIVER, block, equal, release_only, shader

HEAD = "#version 450\nlayout(local_size_x = 4) in;\nlayout(binding = 0) buffer V { int v[]; };\n"
STEPS = """int steps(int n) {
    int count = 0;
    while (n > 1) {
        n /= 2;
        count++;
    }
    if (count > 9)
        return -1;
    return count;
}
"""
MAIN = """#include "../steps.glsl"
void main() {
    uint i = gl_GlobalInvocationID.x;
    v[i] = steps(v[i]) + steps(0);
}
"""


def save_tests(lab):
    lab.save("steps.glsl", STEPS)
    for folder, values, expected in (("a", [0, 1, 2, 9], [0, 0, 1, 3]), ("b", [5, 1, 1, 1] * 2, [2, 0, 0, 0] * 2)):
        lab.save(f"{folder}/s.comp", HEAD + MAIN)
        buffers = {"v": {"data": values, "expect": expected}}
        job = {"shader": "s.comp", "buffers": buffers, "dispatch": len(values) // 4}
        lab.save(f"{folder}/job.json", job | ({"matrix": {"k": [1, 2]}} if folder == "a" else {}))


def read_lcov(lab, name="c.info"):
    """For each file, its counts by line, and those of its branches."""
    files = {}
    for record in lab.path(name).read_text().split("end_of_record\n")[:-1]:
        path = re.search("SF:(.*)", record)[1].removeprefix(f"{lab.folder.resolve()}/")
        lines = {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)", record, re.MULTILINE)}
        branches = re.findall(r"BRDA:(\d+),\d+,\d+,(.*)", record)
        files[path] = lines, [(int(line), count) for line, count in branches]
    return files


def test_coverage_counts_each_invocation_once_over_variants_and_workers(lab):
    save_tests(lab)
    printed = lab.call("test", "-j", "2", "--coverage", "c.info", env=NO_DRIVER).stdout.decode()
    everyone, looping = 2 * 4 + 8, 2 * 2 + 2
    lines, branches = read_lcov(lab)["steps.glsl"]
    equal(lines, {2: everyone, 3: everyone, 4: looping, 5: looping, 7: everyone, 8: 0, 9: everyone})
    equal(branches, [(3, str(looping)), (3, str(everyone)), (7, "0"), (7, str(everyone))])
    equal(read_lcov(lab)["b/s.comp"][0], {6: 8, 7: 8})
    assert "steps.glsl: 6 of 7 lines, 3 of 4 branches; never run: 8\n" in printed, printed


@release_only
def test_lcov_merges_shards_and_genhtml_renders_them(lab):
    save_tests(lab)
    lab.shell("vkrun test --coverage c.info; for k in 1 2; do vkrun test --shard $k/2 --coverage $k.info; done")
    branches = "--rc lcov_branch_coverage=1" if "version 1." in lab.shell("lcov --version") else "--branch-coverage"
    equal(lab.shell(f"lcov -q {branches} -a 1.info -a 2.info -o both.info 2>&1"), "")
    equal(read_lcov(lab, "both.info"), read_lcov(lab))
    assert "warning" not in lab.shell("genhtml --branch-coverage c.info -o html 2>&1").lower()
    assert any("count++" in page.read_text() for page in lab.path("html").rglob("steps.glsl.gcov.html"))


def test_coverage_of_inline_sources_and_hlsl(lab):
    buffers = {"v": {"data": [1, 2, 3, 4], "expect": [1, 2, 0, 0]}}
    lines = [*HEAD.split("\n"), "void main() {", "uint i = gl_GlobalInvocationID.x;", "if (i > 1)", "v[i] = 0;", "}"]
    inline = {"source": lines, "buffers": buffers, "dispatch": 1}
    lab.save("inline.json", inline)
    at = 1 + json.dumps(inline, indent=1).split("\n").index('  "v[i] = 0;",')
    hlsl = "RWStructuredBuffer<int> v;\n[numthreads(4, 1, 1)]\nvoid main(uint i : SV_GroupIndex) {\n"
    hlsl += "  if (i > 1)\n    v[i] = 0;\n  if (i > 7)\n    v[i] = 9;\n}\n"
    lab.save("hlsl.json", {"shader": lab.save("s.hlsl", hlsl), "buffers": buffers, "dispatch": 1})
    lab.call("test", "--coverage", "c.info")
    equal(read_lcov(lab)["inline.json"][0], {at - 2: 4, at - 1: 4, at: 2})
    equal([read_lcov(lab)["s.hlsl"][0][line] for line in (4, 5, 7)], [4, 2, 0])


def test_coverage_replaces_no_job(lab):
    save_tests(lab)
    before = lab.path("a/job.json").read_text()
    lab.call("test", "--coverage", "a/job.json", "b/job.json", status=2)
    equal(lab.path("a/job.json").read_text(), before)


def test_a_wrong_value_names_its_writer_through_copies_and_swaps(lab):
    words = shader(block("a", 0, "uint"), "if (i != 2) a[i] = 7;\nif (i == 5) atomicAdd(a[i], 1);", 4)
    halves = shader(block("a", 0, "uint16_t"), "a[0] = uint16_t(9);")
    steps = [{"shader": lab.save("words.comp", words), "dispatch": 2}]
    steps += [
        {"shader": lab.save("halves.comp", halves), "dispatch": 1},
        {"copy": "a", "to": "b"},
        {"swap": ["b", "c"]},
    ]
    buffers = {"a": {"type": "uint", "count": 8}, "b": {}, "c": {"expect": [1, 7, 1, 7, 1, 1, 7, 7]}}
    message = lab.run({"buffers": buffers, "steps": steps}, "--sanitize", status=1).message
    line = words.split("\n").index("if (i != 2) a[i] = 7;") + 1
    for pattern in (
        rf"c\[0\]: .* written at halves.comp:{line} by invocation 0 of workgroup \(0, 0, 0\), in step 2",
        r"c\[2\]: .* never written",
        rf"c\[4\]: .* written at words.comp:{line} by invocation 0 of workgroup \(1, 0, 0\), in step 1",
        rf"c\[5\]: .* written at words.comp:{line + 1} by invocation 1 of workgroup \(1, 0, 0\)",
    ):
        assert re.search(pattern, message), message


def trace(lab, declarations, body, *arguments, local=4, status=0, **keys):
    job = {"shader": lab.save("s.comp", shader(declarations, body, local)), "dispatch": 2} | keys
    job.setdefault("buffers", {"v": {"count": 8, "fill": "10 * i"}})
    done = lab.call("debug", lab.save("job.json", job), *arguments, env=NO_DRIVER, status=status)
    return done.stdout.decode() + done.message


def events(lab, *arguments, kind, **keys):
    return [event for event in json.loads(trace(lab, *arguments, "--json", **keys))["events"] if event["event"] == kind]


def test_values_of_every_kind_have_their_names(lab):
    declarations = block("v") + "struct S { vec2 p; bool on; }; shared S s[4]; float half_of(float n) { return n / 2; }"
    body = """S own; own.p = vec2(v[i], 0.5);
        s[i % 4] = own; barrier();
        int a[3]; a[i % 3] = -7;
        float q = half_of(s[0].p.x);
        uint bad = i << 32;
        v[i] = q;"""
    text = trace(lab, declarations, body, "--invocation", "5,0,0")
    shown = [line.strip() for line in text.split("\n") if line.startswith("    ") and "s.comp" not in line]
    expected = """i = 5; reads v[5]: 50; own.p = [50, 0.5]; shared s[1] = {p: [50, 0.5], on: uninitialized}
        ; waits for its workgroup; a[2] = -7; reads shared s[0].p.x: 40; calls half_of(n = 40); returns 20; q = 20
        ; bad = undefined; v[5] = 20"""
    equal(shown, [part.strip() for part in expected.split(";")])
    assigned = events(lab, declarations, body, "--invocation", "5", kind="assign")
    equal(assigned[2], {"event": "assign", "name": "shared s[1]", "value": {"p": [50, 0.5], "on": "uninitialized"}})


def test_a_long_loop_is_folded_but_for_the_turns_that_matter(lab):
    for turns in (1, 3, 4, 5, 6, 100000):
        body = f"for (int k = 0; k < {turns}; k++) {{\nint seen = k;\nv[i] = v[k == 777 ? 8 : i];\n}}"
        found = json.loads(trace(lab, block("v"), body, "--invocation", "0", "--json"))["events"]
        seen = [event["value"] + 1 for event in found if event.get("name") == "seen"]
        folds = [range(event["first"], event["last"] + 1) for event in found if event["event"] == "turns_folded"]
        equal(sorted(seen + [turn for fold in folds for turn in fold]), list(range(1, turns + 1)))
        assert len(found) < 60 and {1, turns} <= set(seen) and (778 in seen) == (turns > 777)
    text = trace(lab, block("v"), body, "--invocation", "0")
    assert "v[8] is out of bounds" in text and "turns 779 to 99999 of the loop" in text, text
    nested = "for (int a = 0; a < 300; a++)\nfor (int b = 0; b < 300; b++)\nif (a == 150 && b == 99) v[i] = a;"
    text = trace(lab, block("v"), nested, "--why", "v[6]")
    assert "v[6] = 150" in text and text.count("\n") < 150, text


def test_why_picks_the_run_and_the_pixel(lab):
    declarations = "layout(binding = 0, rgba8) uniform image2D im; layout(push_constant) uniform P { uint turn; };"
    body = "uvec2 at = gl_GlobalInvocationID.xy;\nif (at.x == turn) imageStore(im, ivec2(at.yx), vec4(1, 0, 0, 1));"
    keys = {"images": {"im": {"size": [4, 8]}}, "buffers": {}, "dispatch": [2, 2]}
    keys["steps"] = [{"repeat": 7, "index": "k", "steps": [{"name": "paint", "push_constants": {"turn": "k"}}]}]
    keys["local"] = "local_size_x = 4, local_size_y = 2"
    for pixel in ("im[5][3]", "im[5, 3, 1]", "im[5, 3].g"):
        text = trace(lab, declarations, body, "--why", pixel, **keys)
        assert "run 6: global invocation (5, 3, 0)" in text and "im(3, 5) = [1, 0, 0, 1]" in text, text
    assert "never written" in trace(lab, declarations, body, "--why", "im[7, 0]", status=1, **keys)
    for step in ("paint", "1.1"):
        equal(len(events(lab, declarations, body, "--invocation", "1,1", "--step", step, kind="step", **keys)), 2)
    for arguments in (["--invocation", "8"], ["--invocation", "1", "--step", "1"], ["--why", "om[1]"], []):
        assert "error" in trace(lab, declarations, body, *arguments, status=2, **keys)


def test_an_endless_loop_is_traced_until_its_timeout(lab):
    text = trace(lab, block("v"), "while (v[i] >= 0) v[i] += 1;", "--invocation", "1", status=4, timeout=0.1)
    assert "v[1] = 12" in text and "... turns 3 to" in text and "timeout" in text, text


def test_a_trace_repeats_neither_a_parameter_nor_the_line_of_a_loop(lab):
    declarations = block("v") + "layout(push_constant) uniform P { float a; };"
    body = "float x = a * a;\nfor (int k = 0; k < 2; k++) {\nx += a + a + v[i] - v[i];\n}\nv[i] = x;\nx = a;"
    lines = trace(lab, declarations, body, "--why", "v[1]", push_constants={"a": 3}).split("\n")
    equal([sum(word in line for line in lines) for word in ("reads a: 3", "reads v[1]", "for (")], [3, 4, 3])
    equal(lines[lines.index("    --why: the scalar is written here") + 1], "    v[1] = 21")


def test_a_sample_shows_its_place_and_its_result(lab):
    declarations = block("v") + "layout(binding = 1) uniform sampler2D t;"
    keys = {"images": {"t": {"size": [2, 1], "format": "r32f", "data": [2, 6], "sampler": "s"}}}
    keys["samplers"] = {"s": {"filter": "linear"}}
    arguments = declarations, "v[i] = textureLod(t, vec2(0.5, 0.25), 0).r;", "--invocation", "0"
    assert "    samples t at [0.5, 0.25]: [4, 0, 0, 1]\n" in trace(lab, *arguments, **keys)
    sample = {"event": "sample", "name": "t", "at": [0.5, 0.25], "value": [4, 0, 0, 1]}
    equal(events(lab, *arguments, kind="sample", **keys), [sample])


def test_statements_are_traced_and_reported_in_their_own_names(lab):
    source = "x=" + lab.save("x.txt", "1 2 3")
    text = lab.call("debug", "-e", "float t = x * x; x = t + 1", "-i", source, "--invocation", "1").stdout.decode()
    shown = [line.strip() for line in text.split("\n")[1:-1]]
    equal(shown, ["i = 1", "x = 2", "-e:1: float t = x * x; x = t + 1", "t = 4", "x = 5", "x[1] = 5"])
    assert "stored in x[0] by" in lab.call("-e", "x = sqrt(-x)", "-i", source, "--sanitize", status=4).message
