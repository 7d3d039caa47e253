"""What Vulkan forbids of descriptors is refused, and what a device lacks is told at once."""
import json

from lab import adding_one, block, equal, shader

TEXTURES = """layout(binding = 0) uniform utexture2D a; layout(binding = 1) uniform texture2D b;
layout(binding = 2) uniform sampler s[2];
uint inner(utexture2D x, sampler y) { return textureLod(usampler2D(x, y), vec2(5), 0).x; }
uint outer(sampler y, utexture2D x) { return inner(x, y); }
"""


def sampling(declarations, body, **sampler):
    images = {"a": {"size": [1, 1], "format": "r32ui"}, "b": {"size": [1, 1], "format": "r32f"}}
    source = shader(declarations + block("o", 3), body)
    job = {"source": source, "images": images, "samplers": {"t": sampler}, "buffers": {"o": {"count": 2}}}
    return job | {"bind": {"s": ["t", "t"]}, "dispatch": 1}


def test_a_border_takes_the_kind_of_its_image_through_calls_and_arrays(lab):
    border = {"address": "clamp_to_border", "border": "opaque_white"}
    body = "o[0] = outer(s[0], a); o[1] = textureLod(sampler2D(b, s[%d]), vec2(5), 0).x;"
    equal(lab.values(sampling(TEXTURES, body % 1, **border)), {"o": [1, 1]})
    lab.refuses(sampling(TEXTURES, body % 0, **border), "either of integers or of floats")
    equal(lab.values(sampling(TEXTURES, body % 0, address="clamp_to_border")), {"o": [0, 0]})


def test_what_a_sampler_cannot_do(lab):
    declared = (
        TEXTURES + "float shifted(sampler y) { return textureLodOffset(sampler2D(b, y), vec2(0), 0, ivec2(1)).x; }"
    )
    lab.run(sampling(declared, "o[0] = shifted(s[0]);"))
    lab.run(sampling(declared, "o[0] = outer(s[0], a);", unnormalized=True))
    for read in ("shifted(s[1])", "textureProjLod(sampler2D(b, s[0]), vec3(1), 0).x"):
        lab.refuses(sampling(declared, f"o[0] = {read};", unnormalized=True), "unnormalized sampler cannot")
    lab.refuses(sampling(TEXTURES, "o[0] = textureLod(sampler2DShadow(b, s[0]), vec3(0), 0);"), "shadow sampler")


PASSED_ON = """OpCapability Shader OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" OpExecutionMode %main LocalSize 1 1 1
OpDecorate %t DescriptorSet 0 OpDecorate %t Binding 0 OpDecorate %s DescriptorSet 0 OpDecorate %s Binding 1
%void = OpTypeVoid %float = OpTypeFloat 32 %vec4 = OpTypeVector %float 4
%image = OpTypeImage %float 2D 0 0 0 1 Unknown %sampler = OpTypeSampler %both = OpTypeSampledImage %image
%to_image = OpTypePointer UniformConstant %image %to_sampler = OpTypePointer UniformConstant %sampler
%to_local = OpTypePointer Function %sampler %plain = OpTypeFunction %void %giving = OpTypeFunction %sampler %sampler
%t = OpVariable %to_image UniformConstant %s = OpVariable %to_sampler UniformConstant
%zero = OpConstant %float 0 %nowhere = OpConstantNull %vec4
%same = OpFunction %sampler None %giving %given = OpFunctionParameter %sampler %1 = OpLabel
OpReturnValue %given OpFunctionEnd
%main = OpFunction %void None %plain %2 = OpLabel LOCAL
%3 = OpLoad %image %t %4 = OpLoad %sampler %s PASSING
%6 = OpSampledImage %both %3 %5 %7 = OpImageSampleProjExplicitLod %vec4 %6 %nowhere Lod %zero
OpReturn OpFunctionEnd"""


def test_a_sampler_is_followed_through_variables_and_results(lab):
    for local, passing in [
        ("", "%5 = OpFunctionCall %sampler %same %4"),
        ("%local = OpVariable %to_local Function", "OpStore %local %4 %5 = OpLoad %sampler %local"),
    ]:
        job = {
            "shader": lab.save("s.spvasm", PASSED_ON.replace("LOCAL", local).replace("PASSING", passing)),
            "images": {"t": {"binding": 0, "size": [1, 1], "format": "r32f"}},
            "samplers": {"s": {"binding": 1, "unnormalized": True}},
            "dispatch": 1,
        }
        # Newer validators know that Vulkan forbids storing a sampler.
        message = lab.run(job, status=2).message
        assert "unnormalized sampler cannot" in message or (local and "06924" in message), message


def test_a_level_that_a_shader_may_write_starts_as_zero(lab):
    declarations = "layout(binding = 0) uniform sampler2D m; layout(binding = 1, r32f) uniform image2D level;"
    body = "if (i == 9) imageStore(level, ivec2(0), vec4(3)); o[i] = texelFetch(m, ivec2(0), int(i)).x;"
    image = {"size": [4, 4], "mips": 3, "format": "r32f", "fill": 5}
    job = {"images": {"m": image}, "buffers": {"o": {"count": 3, "output": "-"}}, "dispatch": 3}
    job |= {"source": shader(declarations + block("o", 2), body), "bind": {"level": {"image": "m", "mip": 1}}}
    equal(lab.values(job), {"o": [5, 0, 5]})


def test_one_buffer_in_two_layouts(lab):
    def twice(first, second, **keys):
        declared = "struct S { float a; vec2 b; }; layout(binding = 0, %s) buffer V { %s v[]; };"
        steps = [{"source": shader(declared % view, "v[0] = v[1];")} for view in (first, second)]
        return {"buffers": {"v": {"count": 8} | keys}, "dispatch": 1, "steps": steps}

    lab.refuses(twice(("std430", "float"), ("std140", "float")), "another stride")
    lab.refuses(twice(("std430", "S"), ("scalar", "S")), "other offsets")
    lab.run(twice(("std430", "float"), ("std140", "float"), type="float"))
    lab.run(twice(("std430", "float"), ("std430", "vec4")))
    lab.run(twice(("std430", "vec4"), ("std140", "vec4")))


def test_every_shortfall_is_told_once(lab):
    declared = "layout(binding = 0) buffer B { uint v; } b[2]; layout(push_constant) uniform P { uint k, pad[40]; };"
    job = {"buffers": {"p": {}, "q": {}}, "bind": {"b": ["p", "q"]}, "push_constants": {"*": 0}, "dispatch": 70000}
    lab.save("job.json", job | {"source": shader(declared, "b[k].v = 7;", 256), "steps": [{}, {}]})
    message = lab.call("check", "--profile", "minimum", "job.json", status=3).message
    for name in (
        "WorkGroupSize[0]",
        "Invocations",
        "PushConstantsSize",
        "GroupCount[0]",
        "StorageBufferArrayDynamicIndexing",
    ):
        equal((name, message.count(name)), (name, 1))


def test_only_a_variable_index_needs_its_feature(lab):
    declared = "layout(binding = 0) uniform sampler2D t[2]; layout(constant_id = 0) const int K = 1;" + block("o", 1)
    declared += "float at(sampler2D all[2], uint k) { return textureLod(all[k], vec2(0), 0).x; }"
    job = {"buffers": {"o": {"count": 1}}, "bind": {"t": None}, "dispatch": 1}
    for read, status in [("textureLod(t[K], vec2(0), 0).x", 0), ("at(t, i)", 3)]:
        lab.save("job.json", job | {"source": shader(declared, f"o[i] = {read};")})
        lab.call(
            "check", "--profile", "minimum", "job.json", status=status, says="SampledImageArrayDynamic" * (status > 0)
        )


def profile(lab, limits, **features):
    device = json.loads(json.dumps(lab.device))
    device["limits"] |= limits
    device["features"] |= features
    device["extensions"] = []
    return "check", "job.json", "--profile", lab.save("device.json", [device])


def test_an_extension_that_is_optional_in_the_core(lab):
    lab.save("job.json", adding_one(requires=["VK_KHR_8bit_storage", "VK_KHR_maintenance1"]))
    lab.call(*profile(lab, {}, storageBuffer8BitAccess=True))
    lab.call(*profile(lab, {}, storageBuffer8BitAccess=False), status=77, says="VK_KHR_8bit_storage")


def test_a_required_subgroup_size_holds_for_spirv_1_6(lab):
    """Asking for a size brings the limit on subgroups into play, which shows that it was asked for."""
    limits = {"subgroupSize": 8, "minSubgroupSize": 4, "maxSubgroupSize": 16, "maxComputeWorkgroupSubgroups": 2}
    limits["requiredSubgroupSizeStages"] = 0x20
    for target, requires, status in [
        ("1.3", "subgroupSize == 8", 3),
        ("1.2", "subgroupSize == 8", 0),
        ("1.3", "true", 0),
    ]:
        lab.save("job.json", adding_one(target=f"vulkan{target}", requires=requires))
        lab.call(*profile(lab, limits, subgroupSizeControl=True), status=status, says="4 subgroups" * (status > 0))
    lab.save("job.json", adding_one(target="vulkan1.3", requires="subgroupSize == 8"))
    lab.call(*profile(lab, limits, subgroupSizeControl=False), status=77, says="cannot keep to its subgroupSize")


def test_a_condition_on_parameters_does_not_blame_the_device(lab):
    job = adding_one(params={"n": 3, "tile": 2}, requires="n % tile == 0")
    message = lab.run(job, status=77, says='the parameters do not meet "n % tile == 0": n is 3, tile is 2').message
    assert lab.device["name"] not in message
    lab.run(job | {"requires": "subgroupSize == n"}, status=77, says=lab.device["name"])
