"""Each check of --sanitize across the kinds of memory, access and operand. The marks are those of sanitizer.py."""
from lab import block
from sanitizer import IMAGE, REFERENCE, SHARED, X, Y, clean, finds, x

ROW = {"im": {"size": [256, 1], "format": "r32ui"}}


def test_races_that_a_later_access_of_the_same_invocation_could_hide(lab):
    finds(lab, "race", "uint v = y[«0¦i»]; //!\nif (i == 255) y[«0¦i»] = v + x[i]; //!")
    finds(lab, "race", "uint v = y[g]; //!\n«¦memoryBarrierBuffer();» barrier();\nif (t == 63) y[g] = v + x[i]; //!")
    finds(lab, "race", "y[«0¦i»] += x[i]; //!")
    finds(lab, "race", "s[t] = x[i]; //!\nmemoryBarrierShared(); «¦barrier();»\ny[i] = s[t ^ 1]; //!")


def test_atomics_against_plain_accesses(lab):
    meet = "memoryBarrierBuffer(); barrier();"
    finds(lab, "race", f"if (t == 0) y[g] = 0; //!\n{meet}\natomicAdd(y[«0¦g»], x[i]); //!")
    finds(lab, "race", f"atomicAdd(y[«0¦g»], x[i]); //!\n{meet}\nif (t == 0) y[g + 4] = y[«0¦g»]; //!")
    finds(lab, "race", "if (i == 0) y[«0¦1»] = 5; //!\nelse atomicCompSwap(y[0], 9, x[i]); //!")
    finds(lab, "race", "if (i == 0) y[1] = y[0]; //!\nelse atomicCompSwap(y[0], «0¦9», x[i]); //!")
    finds(
        lab,
        "race",
        "if (t == 0) s[«0¦1»] = 1; //!\nelse atomicStore(s[0], x[i], gl_ScopeWorkgroup, 0, 0); //!\ny[i] = 1;",
    )
    clean(lab, "y[i] = x[i]; atomicAdd(y[i], 1); y[i]++;", lambda i: x(i) + 2)


def test_races_between_a_whole_and_its_part(lab):
    for declaration, whole, part in (
        ("shared uvec4 v[2];", "uvec4(1)", "z"),
        ("struct S { uint a, b[2]; }; shared S v[2];", "S(1, uint[](1, 2))", "b[1]"),
        ("shared mat3 v[2];", "mat3(1)", "[2].y"),
    ):
        part = part if part[0] == "[" else "." + part
        body = f"if (t == 0) v[0] = {whole}; //!\nif (t == 1) v[«0¦1»]{part} = 5; //!\ny[i] = x[i];"
        finds(lab, "race", body, SHARED + declaration, says=[f"shared v[0]{part}"])
    body = "if (i == 0) y[0] = x[0]; //!\nif (i == 1) b[«3¦4»] = uint8_t(1); //!"
    words = {"y": {"type": "uint32", "count": 256, "output": "-"}}
    finds(lab, "race", body, X + Y + block("b", 2, "uint8_t"), bind={"b": "y"}, buffers=words)


def test_races_on_texels(lab):
    finds(lab, "race", "imageStore(im, ivec2(i / «2¦1», 0), uvec4(x[i])); //!\ny[i] = 1;", IMAGE, images=ROW)
    body = "imageAtomicAdd(im, ivec2(0), x[i]); //!\ny[i] = imageLoad(im, ivec2(«0¦1», 0)).x; //!"
    finds(lab, "race", body, IMAGE, images=ROW)
    for read in ("texelFetch(same, ivec2(«i ^ 1¦i», 0), 0)", "textureLod(same, vec2((«9¦i» + 0.5) / 256), 0)"):
        body = f"imageStore(im, ivec2(i, 0), uvec4(x[i])); //!\ny[i] = {read}.x; //!"
        finds(
            lab, "race", body, IMAGE + "layout(binding = 3) uniform usampler2D same;", images=ROW, bind={"same": "im"}
        )


def test_texel_buffers(lab):
    texels = {"b": {"count": 256, "format": "r32ui"}}
    sampled = X + Y + "layout(binding = 2) uniform usamplerBuffer b;"
    storage = X + Y + "layout(binding = 2, r32ui) uniform uimageBuffer b;"
    finds(lab, "bounds", "y[i] = x[i] + texelFetch(b, int(i)« + 1¦»).x; //!", sampled, buffers=texels, says=["b(256)"])
    finds(lab, "bounds", "y[i] = x[i] + imageLoad(b, int(i)« - 1¦»).x; //!", storage, buffers=texels, says=["b(-1)"])
    for check, index in (("bounds", "+ 1"), ("race", "/ 2")):
        finds(lab, check, f"imageStore(b, int(i) «{index}¦», uvec4(x[i])); //!\ny[i] = 1;", storage, buffers=texels)


def test_atomics_out_of_bounds(lab):
    for atomic in ("atomicAdd({}, x[i])", "atomicExchange({}, x[i])", "atomicLoad({}, gl_ScopeDevice, 0, 0)"):
        for target in ("y[i «+¦^» 1]", "s[t «+¦^» 1]"):
            finds(lab, "bounds", atomic.format(target) + "; //!\natomicMax(y[0], x[0]);")
    finds(lab, "bounds", "y[i] = imageAtomicAdd(im, ivec2(i «+¦^» 1, 0), x[i]); //!", IMAGE, images=ROW)


def test_indices_that_stay_within_a_block_or_variable(lab):
    constants = X + Y + "layout(push_constant) uniform C { uint a[4]; mat2 m; uint last; };"
    for read in ("a[x[i] % «5¦4»]", "uint(m[x[i] % «5¦2»].x)"):
        finds(lab, "bounds", f"y[i] = {read}; //!", constants, push_constants={"*": 0})
    uniform = X + Y + "layout(binding = 2) uniform U { uvec4 a[4]; uvec4 last; } u;"
    finds(lab, "bounds", "y[i] = u.a[x[i] % «5¦4»].x; //!", uniform, buffers={"u": {"data": {"*": 0}}})
    body = "S v = S(uint[](1, 2), 3);\nv.a[x[i] % «5¦2»] = 1; //!\ny[i] = v.b;"
    finds(lab, "bounds", body, X + Y + "struct S { uint a[2], b; };")
    finds(lab, "bounds", "uvec4 v = uvec4(1);\nv[x[i] % «5¦4»] = 2; //!\ny[i] = v.x;")


def test_arrays_of_images_and_samplers(lab):
    index = "[nonuniformEXT(x[i] % «5¦2»)]"
    body = "y[i] = textureLod({}, vec2(0), 0).x; //!"
    combined = X + Y + "layout(binding = 2) uniform usampler2D several[];"
    finds(lab, "bounds", body.format("several" + index), combined, images=ROW, bind={"several": ["im", "im"]})
    apart = X + Y + "layout(binding = 2) uniform utexture2D im; layout(binding = 3) uniform sampler several[2];"
    keys = {"images": ROW, "samplers": {"one": {}}, "bind": {"several": ["one", "one"]}}
    finds(lab, "bounds", body.format(f"usampler2D(im, several{index})"), apart, **keys)


def test_atomics_races_and_chains_through_addresses(lab):
    pointer = X + Y + REFERENCE + "layout(push_constant) uniform C { P p; };"
    keys = {"push_constants": {"p": "z.address"}, "buffers": {"z": {"type": "uint32", "count": 256}}}
    finds(lab, "bounds", "y[i] = atomicAdd(p.v[i «+¦^» 1], x[i]); //!", pointer, **keys)
    finds(lab, "race", "p.v[i / «2¦1»] = x[i]; //!\ny[i] = 1;", pointer, **keys)
    body = "y[i] = x[i] + P(uint64_t(p.v[0])« ¦ + uint64_t(p)»).v[i]; //!"
    finds(lab, "bounds", body, pointer, says=["in no buffer"], **keys)


def test_undefined_results_at_each_width_and_in_one_component(lab):
    for result in (
        "9 / int(n)",
        "9ul / uint64_t(n)",
        "uint8_t(9) / uint8_t(n)",
        "9 % n",
        "(uvec2(9) / uvec2(1, n)).y",
        "floatBitsToUint(mod(9.0, float(n)))",
        "floatBitsToUint(float(mod(9.0lf, double(n))))",
        "floatBitsToUint(pow(float(n), 0.0))",
        "floatBitsToUint(pow(n - 1.0, 2.0))",
        "floatBitsToUint(atan(float(n), float(n)))",
        "floatBitsToUint(min(1.0, 0.0 / n))",
    ):
        finds(lab, "undefined", f"uint n = x[i] % 7«¦ + 1»;\ny[i] = uint({result}); //!")
    clean(lab, "y[i] = (uvec2(x[i]) / uvec2(1, 0)).x;", x)


def test_uninitialized_parts_and_paths(lab):
    finds(lab, "uninitialized", "vec4 f; f.xzw = vec3(x[i]);\ny[i] = floatBitsToUint(fract(f).«y¦z»); //!")
    pairs = X + Y + "struct S { uint a, b; };" + block("v", 2, "S")
    body = "S first; first.a = x[i]; «¦first.b = 0;» S copy = first;\nv[i] = copy; //!\ny[i] = 1;"
    finds(lab, "uninitialized", body, pairs, buffers={"v": {"count": 256}}, says=["v[0].b"])
    finds(lab, "uninitialized", "y[i] = x[i] + total; //!", X + Y + "uint total«¦ = 0»;")
    finds(lab, "uninitialized", "«¦s[t] = 0; barrier();» atomicAdd(s[0], x[i]); barrier();\ny[i] = s[0]; //!")
    sets = X + Y + "void set(out uint v, uint n) { if (n «>¦>=» 1) v = n; }"
    finds(lab, "uninitialized", "uint v; set(v, x[i]);\ny[i] = v; //!", sets)
    finds(lab, "uninitialized", "uint k«¦ = 1»;\nswitch (k % 2) { case 1: y[i] = x[i]; } //!")
    sampled = X + Y + "layout(binding = 2) uniform usampler2D im;"
    finds(
        lab, "uninitialized", "vec2 at«¦ = vec2(0)»;\ny[i] = x[i] + textureLod(im, at, 0).x; //!", sampled, images=ROW
    )


def test_one_barrier_reached_through_two_calls(lab):
    finds(lab, "barrier", "if («t¦g» < 2) meet(); else meet();\ny[i] = x[i];", X + Y + "void meet() { barrier(); } //!")
