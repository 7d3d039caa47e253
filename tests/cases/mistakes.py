"""Jobs and commands that are wrong get a message that names the cause, and nothing on standard output."""
import json

from lab import NO_DRIVER, adding_one, block, equal, holding, shader

CONSTANTS = (
    "struct Pair { float used; float spare; };"
    "layout(push_constant) uniform P { float gain; uint steps; Pair pair; int idle; };"
)


def with_constants(values):
    return adding_one(source=shader(block("v") + CONSTANTS, "v[0] = gain * steps + pair.used;"), push_constants=values)


def test_a_message_has_place_excerpt_and_caret(lab):
    """A column counts characters, however many bytes they have."""
    text = '{\n  "source": "",\n\t"description": "é日😀", "buffers": {"x": {"cuont": 1}}\n}'
    equal(
        lab.run(text, status=2).message,
        'job.json:3:42: error: a buffer has no key "cuont"; did you mean "count"?\n'
        f'   "description": "é日😀", "buffers": {{"x": {{"cuont": 1}}}}\n{" " * 43}^\n',
    )


def test_json_syntax(lab):
    for text, place, cause in [
        ('{"a": 1\n"b": 2}', "2:1", "commas"),
        ("{'a': 1}", "1:2", "double quotes"),
        ("{a: 1}", "1:2", "double quotes"),
        ('{"a": "b', "1:7", "closing quote"),
        ("{/* a", "1:2", "closing */"),
        ('{"a": [1,,2]}', "1:10", "JSON"),
        ('{"a": [,]}', "1:8", "JSON"),
        ('{"a": 1, "a": 2}', "1:10", "twice"),
        ("{} x", "1:4", "more text"),
        (" ", "1:2", "empty"),
        ('{"a": "\\u0000"}', "1:8", "u0000"),
        ('{"a": [1}', "1:9", "JSON"),
        ("[]", "1:1", "object"),
    ]:
        lab.refuses(text, [f"job.json:{place}:", cause])
    lab.refuses("{}".encode("utf-16"), "UTF-8")


def test_mistakes_deep_in_a_long_list(lab):
    for bad, cause in [
        ("1 2", "not valid JSON"),
        ("", "not valid JSON"),
        ("1x", "1x is not a number"),
        ("null", "not null"),
        ("1e39", "v[700] is outside"),
        ("true", "true for v[700]"),
        ('"nn"', 'no parameter or loop index "nn"'),
    ]:
        text = json.dumps(holding(data="LIST")).replace('"LIST"', "[" + "1,     \n" * 700 + bad + ",\n2]")
        lab.refuses(text, ["job.json:701:", cause])


def test_values_must_fit(lab):
    for element, value in [
        ("uint", -1),
        ("uint", 1.5),
        ("uint", 2**32),
        ("int", 2**31),
        ("int", "nan"),
        ("float", 1e39),
    ]:
        lab.refuses(holding(element, data=[0, value]), ["v[1]", element])
    lab.refuses(holding("uint", count=9, fill="4 - i"), "-1 for v[5]")
    lab.refuses(holding("vec2", data=[[1, 2], [3]]), "takes 2")
    lab.refuses(holding("vec2", data=[1, 2, 3]), "not a whole number of elements")
    lab.refuses(holding(data=[[1, 2], [3, 4]]), "not a list")
    lab.refuses(holding(data=5), '"fill"')


def test_sizes_must_be_told_and_agree(lab):
    for keys, cause in [
        ({}, "nothing tells the length"),
        ({"count": 0}, "at least 1"),
        ({"count": 2, "bytes": 12}, '3 by "bytes"'),
        ({"bytes": 6}, "whole number"),
        ({"data": [1], "shape": [1, 2]}, '2 elements by "shape"'),
        ({"count": "v.count"}, "itself"),
        ({"count": "v.bytes"}, "itself"),
        ({"count": "v"}, ".count"),
        ({"count": 2, "fill": "v[0]"}, "themselves"),
        ({"data": [1], "fill": 1}, "exclude each other"),
        ({"count": "i"}, '"fill"'),
        ({"count": "2 ** 3"}, "pow(x, y)"),
        ({"count": "sqr(4)"}, '"sqrt"'),
    ]:
        lab.refuses(holding(**keys), cause)


def test_constants_that_the_shader_reads_need_values(lab):
    equal(lab.values(with_constants({"gain": 2, "steps": 3, "pair": {"used": 1}}))["v"][0], 7)
    equal(lab.values(with_constants({"gain": 0.5, "*": 4}))["v"][0], 6)
    lab.refuses(with_constants({"gain": 2}), ['"steps"', '"pair.used"'])
    lab.refuses(with_constants([2, 3]), '"pair.used"')
    lab.refuses(with_constants({"gian": 2}), 'push constant "gian" is not in the inline source; did you mean "gain"?')
    lab.refuses(adding_one(push_constants=[1]), "no push constants")
    lab.refuses(adding_one(spec_constants={"7": 1}), '"7"')
    uniform = adding_one(
        source=shader(block("v") + "layout(binding = 1) uniform U { float a, b, c; } u;", "v[0] = u.a + u.c;")
    )
    for keys in ({}, {"data": {"a": 1, "b": 2}}, {"fill": {"a": 1}}):
        lab.refuses(uniform | {"buffers": {"v": {"count": 1}, "u": keys}}, ['"c"', 'uniform block "u"'])
    equal(lab.values(uniform | {"buffers": {"v": {"count": 1}, "u": {"data": {"a": 1, "c": 2}}}}), {"v": [3]})


def test_bindings(lab):
    spare = {"v": {"count": 1}, "spare": {"count": 1, "type": "float", "expect": [0]}}
    for keys, cause in [
        ({"buffers": {"w": {"count": 1}}}, 'storage buffer "v"'),
        ({"buffers": spare}, 'nothing refers to "spare"'),
        ({"bind": {"w": "v"}}, 'descriptor "w"'),
        ({"bind": {"v": "u"}}, 'no resource "u"'),
        ({"bind": {"v": ["v", "v"]}}, "takes 1 resource"),
        ({"bind": {"v": {"buffer": "v", "offset": 256}}}, "at most 11"),
        ({"buffers": {}, "images": {"v": {"size": [1, 1]}}}, 'under "buffers"'),
        ({"params": {"v": 1}}, "already the name"),
        ({"buffers": {"my-v": {}}}, "cannot name"),
        ({"buffers": {"v": {"count": 1, "binding": 0}, "w": {"binding": 0}}}, "already has binding 0"),
    ]:
        lab.refuses(adding_one(**keys) | {"dispatch": 1}, cause)


def test_steps(lab):
    buffers = {"v": {"count": 2}, "w": {"count": 3, "type": "float"}}
    for steps, cause in [
        ([{"copy": "v", "to": "w"}], "same size"),
        ([{"swap": ["v", "v"]}], "twice"),
        ([{"copy": "v"}], '"to"'),
        ([{"write": "w", "data": [1]}], "gives 1 elements"),
        ([{"write": "w", "fill": "v[0]"}], "cannot read"),
        ([{"repeat": 2, "index": "i", "steps": [{}]}], "index"),
        ([{"repaet": 2}], '"repeat"'),
        ([{"repeat": -1, "steps": [{"write": "w", "fill": 0}]}], "at least 0"),
        ([{"repeat": 2, "steps": []}], "empty"),
        ([{"repeat": 9, "index": "k", "steps": [{"dispatch": "5 - k"}, {"write": "w", "fill": 0}]}], "not -1"),
    ]:
        lab.refuses(adding_one(buffers=buffers, steps=[{}, *steps]), cause)
    lab.refuses(adding_one(dispatch=0), "at least 1")
    lab.refuses({key: value for key, value in adding_one().items() if key != "dispatch"}, '"dispatch" is missing')
    two = shader(block("v") + block("w", 1, "uint"), "w[0] = uint(v[0]);")
    lab.refuses(
        adding_one(source=two, buffers={"v": {"count": 1}, "w": {"count": 1}}, steps=[{}, {"copy": "v", "to": "w"}]),
        '"type"',
    )


def test_shader_errors_name_the_real_line(lab):
    lines = ["#version 450", "void main() {", "  int k = missing;", "}"]
    lab.refuses({"source": lines, "dispatch": 1}, ["job.json:5:14: error: 'missing'", "line 3 of the source"])
    lab.refuses({"source": "\n".join(lines), "dispatch": 1}, "job.json:2:52: error: 'missing'")
    lab.save("lib/deep.glsl", "\n\nint f() { return missing; }")
    lab.save("s.comp", '#version 450\n#include "deep.glsl"\nvoid main() {}')
    lab.refuses({"shader": "s.comp", "dispatch": 1}, ["s.comp:2:", "not found"])
    lab.refuses({"shader": "s.comp", "dispatch": 1}, "lib/deep.glsl:3:18:", "-I", "lib")
    lab.refuses({"source": "void main() {}", "dispatch": 1}, "#version")
    lab.refuses({"shader": lab.save("s.hlsl", "[numthreads(1, 1, 1)] void other() {}"), "dispatch": 1}, '"entry"')
    lab.refuses({"shader": lab.save("s.spvasm", "OpCapability Shader\nOpBogus"), "dispatch": 1}, "s.spvasm:2:")
    lab.refuses({"shader": lab.save("s.spvasm", "OpCapability Shader"), "dispatch": 1}, "not valid SPIR-V")
    lab.refuses({"shader": lab.save("s.spv", "#version 450"), "dispatch": 1}, "not SPIR-V")


def test_limits_of_the_device(lab):
    limits = lab.device["limits"]
    too_many = limits["maxComputeWorkGroupCount"][1] + 1
    for job, limit, needed in [
        (adding_one(dispatch=[1, too_many]), "maxComputeWorkGroupCount[1]", too_many),
        (
            adding_one(source=shader(block("v"), "v[0] = 1;", "local_size_x = 64, local_size_y = 64")),
            "Invocations",
            4096,
        ),
        (
            adding_one(source=shader(block("v") + "shared vec3 s[9000];", "s[i].x = 1; v[0] = s[i * 2].x;")),
            "SharedMemory",
            144000,
        ),
        (
            adding_one(
                source=shader(block("v") + "layout(push_constant) uniform P { vec4 p[99]; };", "v[0] = p[i].x;")
            ),
            "Push",
            1584,
        ),
        (
            adding_one(source=shader(block("v").replace("binding", "set = 40, binding"), "v[0] = 1;")),
            "maxBoundDescriptorSets",
            41,
        ),
    ]:
        lab.refuses(job, [limit, str(needed)], status=3)
    for count in (2**38, 2**62, 2**64 - 1):
        lab.refuses(holding(count=count, fill="i"), "bytes", status=3)


def test_stated_limits(lab):
    lab.refuses("[" * 300, "limit of 256")
    lab.refuses(holding(count="(" * 300 + "1" + ")" * 300), "limit of 256")
    lab.refuses(holding(count=1, fill="+".join("i" * 300)), "limit of 256")
    lab.save("loop.glsl", '#include "loop.glsl"\n')
    lab.refuses({"source": '#version 450\n#include "loop.glsl"\nvoid main() {}', "dispatch": 1}, "include itself")
    lab.call("test", lab.save("wide.json", adding_one(matrix={name: list(range(20)) for name in "abcd"})), status=1)
    with open(lab.path("huge.json"), "wb") as file:
        file.truncate(300 << 20)
    lab.call("huge.json", status=2, says="256 MiB")


def test_command_line(lab):
    lab.save("job.json", adding_one(params={"size": 1}))
    for arguments, cause in [
        ([], "needs JOB"),
        (["tset"], '"test"'),
        (["help"], "see vkrun --help"),
        (["job.json", "-o", "v.npy"], "NAME[=DEST]"),
        (["reflect", "job.json"], "not a job"),
        (["job.json", "--validat3"], '"--validate"'),
        (["-x"], "-x"),
        (["job.json", "-s"], "needs a value"),
        (["job.json", "-s", "size"], "NAME=VALUE"),
        (["job.json", "-s", "szie=1"], '"size"'),
        (["job.json", "-o", "w"], 'no resource "w"'),
        (["job.json", "--tap"], "does not take --tap"),
        (["job.json", "job.json"], "too many"),
        (["job.json", "--timeout", "-1"], "from 0"),
        (["job.json", "--stream=all"], "--stream=end"),
        (["job.json", "--stream"], "standard input"),
        (["test", "--shard", "3/2"], "I/N"),
        (["test", "-j", "0"], "from 1"),
        (["absent.json"], "No such file"),
        (["a.comp"], "vkrun init a.comp"),
        (["job.json", "-o", "v=out.xls"], "cannot tell how"),
        (["job.json", "-o", "v=job.json"], "would replace a job"),
        (["job.json", "-o", "v=nyp:-"], '"npy"'),
        (["job.json", "-o", "v=a.png"], "no picture"),
    ]:
        equal(lab.call(*arguments, status=2, says=cause).stdout, b"")


def test_devices(lab):
    device = lab.device
    for selector in (str(device["index"]), device["name"][:6].swapcase(), device["uuid"].upper(), device["type"]):
        lab.run(adding_one(), "-v", "-d", selector, says=device["name"])
    lab.refuses(adding_one(), device["name"], status=3, env={"VKRUN_DEVICE": "77"})
    lab.run(adding_one(), "-d", device["type"], env={"VKRUN_DEVICE": "77"})
    lab.refuses(adding_one(), "mesa-vulkan-drivers", status=3, env=NO_DRIVER)
    lab.refuses(adding_one(), "vulkan-validationlayers", "--validate", status=3, env={"VK_LAYER_PATH": "/nonexistent"})
    assert {"pci_address", "driver", "queues", "heaps", "subgroup_sizes", "extensions"} < set(device)
    assert device["limits"]["maxComputeWorkGroupSize"][0] >= 128 and device["features"]["robustBufferAccess"] is True
