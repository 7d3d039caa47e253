"""Each check of --sanitize, on shaders with one fault. «faulty¦mended» marks it, and //! the lines to be named."""
import json
import re

from lab import NO_DRIVER, block, equal, shader

X, Y = block("x", 0, "uint", "readonly"), block("y", 1, "uint")
SHARED = X + Y + "shared uint s[64];"
COHERENT = X + block("y", 1, "uint", "coherent")
IMAGE = X + Y + "layout(binding = 2, r32ui) uniform uimage2D im;"
REFERENCE = "layout(buffer_reference, buffer_reference_align = 4) buffer P { uint v[]; };"
EXTENSIONS = ("KHR_shader_subgroup_shuffle", "KHR_shader_subgroup_ballot", "KHR_memory_scope_semantics")
EXTENSIONS += ("KHR_shader_subgroup_arithmetic", "EXT_nonuniform_qualifier")


def job_of(lab, body, declarations=SHARED, mended=True, **keys):
    """Four workgroups of 64, in which t is the local index and g the workgroup. Also gives the marked lines."""
    source = shader(declarations, "uint t = gl_LocalInvocationIndex, g = gl_WorkGroupID.x;\n" + body, 64)
    source = source.replace("\n", "\n" + "".join(f"#extension GL_{name} : enable\n" for name in EXTENSIONS), 1)
    lab.save("s.comp", re.sub("«(.*?)¦(.*?)»", r"\2" if mended else r"\1", source))
    buffers = {"x": {"count": 256, "fill": "3 * i + 1"}, "y": {"count": 256, "output": "-"}} | keys.pop("buffers", {})
    lines = [f"s.comp:{number}" for number, line in enumerate(source.split("\n"), 1) if "//!" in line]
    return {"shader": "s.comp", "dispatch": 4, "buffers": buffers} | keys, lines


def sanitize(lab, job, *arguments, **checks):
    return lab.run(job, "--sanitize", *arguments, env=NO_DRIVER, **checks)


def finds(lab, check, body, declarations=SHARED, says=(), **keys):
    sanitize(lab, job_of(lab, body, declarations, **keys)[0])
    job, lines = job_of(lab, body, declarations, False, **keys)
    assert lines
    done = sanitize(lab, job, status=4, says=[*lines, *says])
    equal(set(re.findall(r" \[(\w+)\]$", done.message, re.MULTILINE)), {check})


def clean(lab, body, expected, declarations=SHARED, **keys):
    got = json.loads(sanitize(lab, job_of(lab, body, declarations, **keys)[0]).stdout)["y"]
    equal(got, [expected(i) for i in range(256)])


def x(i):
    return 3 * i + 1


def test_races_within_a_workgroup(lab):
    finds(lab, "race", "s[t] = x[i]; //!\n«¦barrier();»\ny[i] = s[t ^ 1]; //!", says=["shared s[1]", "255 more"])
    finds(lab, "race", "s[t] = x[i]; //!\n«subgroupBarrier¦barrier»();\ny[i] = s[t ^ 32]; //!")
    finds(lab, "race", "s[t] = 1; barrier();\ny[i] = s[7]; //!\n«¦barrier();»\nif (t == 7) s[7] = 2; //!")
    finds(
        lab, "race", "s[t] = 1; barrier();\ny[i] = s[0]; //!\n«subgroupBarrier¦barrier»();\nif (t == 63) s[0] = 2; //!"
    )
    finds(lab, "race", "if («t < 2¦t < 1») s[0] = t; //!\nbarrier();\ny[i] = s[0];")
    finds(lab, "race", "s[t] = 0; barrier();\nif (t == 0) atomicAdd(s[0], 1); //!\n«¦barrier();»\ny[i] = s[0]; //!")


def test_a_barrier_orders_only_the_storage_that_was_released(lab):
    exchange = "y[i] = x[i]; //!\n«{}¦memoryBarrierBuffer(); barrier();»\nuint v = y[i ^ 1]; //!\ns[t] = v;"
    for wrong in ("barrier();", "memoryBarrierImage(); barrier();", "barrier(); memoryBarrierBuffer();"):
        finds(lab, "race", exchange.format(wrong), says=["memoryBarrierBuffer() before it"])
    finds(lab, "race", exchange.format("if (t == 0) memoryBarrierBuffer(); barrier();"))
    body = "imageStore(im, ivec2(i, 0), uvec4(i)); //!\n«¦memoryBarrierImage();» barrier();\n"
    body += "y[i] = imageLoad(im, ivec2(i ^ 1, 0)).x; //!"
    finds(lab, "race", body, IMAGE, images={"im": {"size": [256, 1]}}, says=["im(1, 0)"])


def test_races_between_workgroups(lab):
    finds(lab, "race", "if (t == 0) y[«0¦g»] = g; //!", says=["workgroup (1, 0, 0)", "workgroup (0, 0, 0)"])
    for writer, reader in ((0, 3), (3, 0)):
        body = f"if (i == {64 * writer}) y[9] = 5; //!\nif (i == {64 * reader}) y[1] = y[«9¦8»]; //!"
        finds(lab, "race", body, COHERENT)
    two_names = X + Y + block("z", 2, "uint", "readonly")
    finds(lab, "race", "y[i] = z[«255 - i¦i»] + x[i]; //!", two_names, bind={"z": "y"})


def test_fences_and_atomics_order_workgroups(lab):
    def last_workgroup_adds_up(release="memoryBarrier();", acquire="memoryBarrier();", qualifier="coherent"):
        body = f"""y[i] = x[i]; //!
            {release} barrier();
            if (t == 0) {{ {release} s[0] = atomicAdd(n[0], 1); {acquire} }}
            barrier();
            if (s[0] == 3) n[t + 1] = y[t] + y[t + 64]; //!"""
        declarations = X + block("y", 1, "uint", qualifier) + block("n", 2, "uint") + "shared uint s[1];"
        finds(lab, "race", body, declarations, buffers={"n": {"count": 65}})

    last_workgroup_adds_up(qualifier="«¦coherent»")
    for fence in ("«¦memoryBarrier();»", "«groupMemoryBarrier¦memoryBarrier»();", "memoryBarrier«Image¦Buffer»();"):
        last_workgroup_adds_up(release=fence)
        last_workgroup_adds_up(acquire=fence)


def test_the_vulkan_memory_model_wants_each_part_stated(lab):
    head = "#pragma use_vulkan_memory_model\n" + X
    barrier = "controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_Semantics{});"
    body = "y[i] = x[i]; //!\n" + barrier + "\nif (y[i ^ 1] == 0) y[i] = 0; //!"
    finds(lab, "race", body.format("AcquireRelease"), head + block("y", 1, "uint", "«¦workgroupcoherent»"))
    finds(lab, "race", body.format("«Release¦AcquireRelease»"), head + block("y", 1, "uint", "workgroupcoherent"))
    chained = "AcquireRelease« ¦ | gl_SemanticsMakeAvailable | gl_SemanticsMakeVisible»"
    finds(lab, "race", body.format(chained), head + block("y", 1, "uint", "nonprivate"))


def test_what_is_no_race(lab):
    clean(lab, "if (x[i] > 9) y[0] = 1;", lambda i: int(i == 0))
    clean(lab, "s[t] = x[i]; subgroupBarrier(); y[i] = s[t ^ 3];", lambda i: x(i ^ 3))
    clean(lab, "atomicAdd(y[t % 2], 1); atomicMax(y[2], i);", lambda i: (128, 128, 255, 0)[min(i, 3)])
    bytes_ = X + Y + block("b", 2, "uint8_t")
    clean(lab, "b[i] = uint8_t(i); y[i] = b[i] + 0 * x[i];", lambda i: i, bytes_, buffers={"b": {"count": 256}})


def test_subgroups_take_turns_at_a_lock(lab):
    body = """if (t == 0) s[0] = s[1] = 0;
        barrier();
        if (subgroupElect()) {
            while (atomicCompSwap(s[0], 0, 1) != 0) {}
            «¦memoryBarrierShared();»
            s[1] += x[0]; //!
            memoryBarrierShared();
            atomicExchange(s[0], 0);
        }
        barrier();
        y[i] = s[1];"""
    finds(lab, "race", body)
    for size in (4, 32):
        equal(
            json.loads(sanitize(lab, job_of(lab, body)[0], f"--subgroup-size={size}").stdout)["y"], [64 // size] * 256
        )


def test_a_subgroup_may_wait_for_one_in_a_later_branch(lab):
    body = """if (t == 0) s[0] = 0;
        barrier();
        if (t < 32) { while (atomicOr(s[0], 0) == 0) {} } else atomicMax(s[0], x[1]);
        barrier();
        y[i] = s[0];"""
    clean(lab, body, lambda i: x(1))


def test_barriers(lab):
    finds(
        lab, "barrier", "«if (i > 249) return;¦»\nbarrier(); //!\ny[i] = x[i];", says=["58 of the 64", "invocation 58"]
    )
    finds(lab, "barrier", "if («t¦g» % 2 == 0) barrier(); //!\nelse barrier(); //!\ny[i] = x[i];")
    finds(lab, "barrier", "for (uint k = 0; k < 2; k++) if (k == «t¦g» % 2) barrier(); //!\ny[i] = x[i];")
    finds(lab, "barrier", "for (uint k = «t¦g»; k < 70; k += 64) barrier(); //!\ny[i] = x[i];")
    clean(lab, "if (g == 1) return; barrier(); y[i] = x[i];", lambda i: x(i) * (i // 64 != 1))


def test_bounds(lab):
    finds(lab, "bounds", "y[i] = x[i «+¦|» 1]; //!", says=["x[256] is out of bounds: the array has 256 elements"])
    finds(lab, "bounds", "y[i] = x[«int(i) - 1¦i»]; //!", says=["x[-1]"])
    finds(lab, "bounds", "y[i + «0x40000000u¦0»] = x[i]; //!")
    finds(lab, "bounds", "s[t «+¦^» 1] = x[i]; //!\ny[i] = 1;", says=["shared s[64]"])
    rows = X + Y + "shared uint m[8][8];"
    finds(lab, "bounds", "m[t / 8][t % 8] = t; barrier();\ny[i] = m[0][x[i] % «10¦8»]; //!", rows, says=["m[][9]"])
    finds(lab, "bounds", "const uint c[2] = {4, 5};\ny[i] = c[x[i] % «4¦2»]; //!")
    ranged = {"x": {"buffer": "x", "offset": 256, "bytes": 16}}
    finds(lab, "bounds", "y[i] = x[i % «5¦4»]; //!", bind=ranged, says=["has 4 elements"])
    several = Y + "layout(binding = 0) readonly buffer B { uint v[]; } b[2];"
    finds(lab, "bounds", "y[i] = b[nonuniformEXT(i % «3¦2»)].v[0]; //!", several, bind={"b": ["x", "x"]}, says=["b[2]"])


def test_bounds_of_images_and_addresses(lab):
    images = {"im": {"size": [8, 4], "format": "r32ui", "mips": 2}}
    finds(lab, "bounds", "y[i] = imageLoad(im, ivec2(0, x[i] % «5¦4»)).x; //!", IMAGE, images=images, says=["im(0, 4)"])
    texture = X + Y + "layout(binding = 2) uniform usampler2D im;"
    for at in ("ivec2(x[i] % «5¦4», 0), 1", "ivec2(0), int(x[i] + i) % «3¦2»"):
        finds(lab, "bounds", f"y[i] = texelFetch(im, {at}).x; //!", texture, images=images)
    pointer = Y + REFERENCE + "layout(push_constant) uniform C { P p; };"
    for offset, words in (("«4¦0»", "outside its 1024"), ("«-4¦0»", "address - 4"), ("«2¦0»", "not aligned")):
        body = f"y[i] = P(uint64_t(p) + {offset}).v[i]; //!"
        finds(lab, "bounds", body, pointer, push_constants={"p": "x.address"}, says=[words])
    finds(lab, "bounds", "y[i] = P(uint64_t(p) * «0¦1»).v[i]; //!", pointer, push_constants={"p": "x.address"})


def test_reads_out_of_range_give_zero_and_writes_are_dropped(lab):
    job, _ = job_of(lab, "s[t] = 7; barrier(); s[t + 64] = 9; y[i + 256] = 1; y[i] = s[t] + s[t + 64] + x[i + 255];")
    equal(json.loads(sanitize(lab, job, status=4).stdout)["y"], [7 + x(255)] + [7] * 255)


def test_uninitialized(lab):
    body = "if (t != «9¦99») s[t] = 1; barrier();\nuint v = s[63 - t]; //!\ny[i] = v + x[i]; //!"
    finds(lab, "uninitialized", body, says=["shared s[9]", "y[54]", "3 more"])
    finds(lab, "uninitialized", "if («g == 0¦true») s[t] = x[i];\ny[i] = s[t]; //!", says=["workgroup (1, 0, 0)"])
    finds(
        lab, "uninitialized", "uvec2 v;\nv.x = 1; «¦v.y = 2;»\nif (v.y > x[i]) y[i] = 1; //!", says=["v.y", "branched"]
    )
    finds(lab, "uninitialized", "uint k; if («t < 9¦true») k = 1;\ny[i] = x[k]; //!", says=["address"])
    finds(lab, "uninitialized", "uint a[4]; for (uint k = 0; k < «3¦4»; k++) a[k] = k;\ny[i] = a[x[i] % 4]; //!")
    function = X + Y + "uint f(bool sets) { uint v; if (sets) v = 1;\nreturn v; } //!\n"
    finds(lab, "uninitialized", "y[i] = f(true) + f(«x[i] == 1¦x[i] > 0»); //!", function)
    junk = {"y": {"count": 256, "uninitialized": True, "output": "-"}}
    finds(lab, "uninitialized", "«¦y[i] = 0;»\natomicAdd(y[i], x[i]); //!", buffers=junk)
    images = {"im": {"size": [256, 1], "uninitialized": True}}
    body = "«¦imageStore(im, ivec2(i, 0), uvec4(1));»\ny[i] = imageLoad(im, ivec2(i, 0)).x + x[i]; //!"
    finds(lab, "uninitialized", body, IMAGE, images=images)


def test_undefined(lab):
    body = "uint q = 100 / (x[i] % 5«¦ + 1»); //!\ns[t] = q; barrier();\ny[i] = s[63 - t]; //!"
    finds(lab, "undefined", body, says=["division by zero"])
    finds(lab, "undefined", "y[i] = uint(sqrt(float(x[i]) - «2¦1»)); //!", says=["sqrt(-1)"])
    finds(lab, "undefined", "y[i] = uint((int(x[i]) - «2¦1») % 7); //!", says=["negative operand -1"])
    finds(lab, "undefined", "if (t < «20¦32») y[i] = subgroupShuffleXor(x[i], 4); //!", says=["lane 20"])


def test_values_that_are_not_used_are_no_finding(lab):
    clean(
        lab,
        "uint v; bool has = t < 9; if (has) v = t; y[i] = has && v > 3 ? x[i] : 0;",
        lambda i: x(i) * (3 < i % 64 < 9),
    )
    clean(
        lab,
        "uint v; v = bitfieldInsert(v, t, 0, 16); y[i] = bitfieldInsert(v, x[0], 16, 16);",
        lambda i: i % 64 + 65536,
    )
    clean(lab, "uint v; y[i] = (v & 0) + v * 0 + (x[i] | v << 16) % 1 * 0 + (v << 8 & 255) + 3;", lambda i: 3)
    clean(lab, "uint v = subgroupShuffle(x[i], 99); s[t] = v / 0; y[i] = t > 64 ? v : 1;", lambda i: 1)
