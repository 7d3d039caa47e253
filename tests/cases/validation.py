"""What --validate reports, what stays harmless, and what a driver's crash or slowness is blamed on."""
from lab import adding_one, block, equal, holding, shader

LOOP = """#version 450
layout(binding = 0) buffer V { float v[]; };
float twice(float x) { return 2 * x; }
void main() {
  float sum = 0;
  for (uint k = 0; k < 3; k++)
    if (sum < 99) sum += twice(v[0]);
  for (uint k = 0; k <= LAST; k++)
    sum += v[k];
  sum = sum * 2 + 1;
  sum = sum * 2 + 1;
  v[0] = sum;
}
"""


def test_one_past_the_end_is_found_at_its_line(lab):
    lab.needs_cpu()
    lab.save("s.comp", LOOP)
    for buffer, bind, count in [
        ({"count": 5}, "v", 5),
        ({"count": 8}, "v", 8),
        ({"count": 200}, {"buffer": "v", "bytes": 12}, 3),
        ({"count": 200}, {"buffer": "v", "offset": 256, "bytes": 12}, 3),
    ]:
        job = {"shader": "s.comp", "dispatch": 1, "buffers": {"v": buffer}, "bind": {"v": bind}}
        lab.run(job, "--validate", f"-DLAST={count - 1}")
        lab.run(job, "--validate", f"-DLAST={count}", status=4, says="s.comp:9")


def test_images_and_texel_buffers_stay_protected(lab):
    lab.needs_cpu()
    declarations = "layout(binding = 1, r32f) uniform image2D im; layout(binding = 2, r32f) uniform imageBuffer t;"
    job = {
        "source": shader(declarations + block("v"), "v[0] = 1; if (i > 0) STORE;", 64),
        "dispatch": 64,
        "images": {"im": {"size": [1, 1]}},
        "buffers": {"t": {"count": 1, "format": "r32f"}, "v": {"count": 2000, "expect": {"max": 1}, "output": "v.npy"}},
    }
    for store in ("imageStore(im, ivec2(i, 0), vec4(7))", "imageStore(t, int(i), vec4(7))"):
        stored = job | {"source": job["source"].replace("if (i > 0)", "v[1] = imageSize(im).x * imageSize(t);")}
        lab.run(stored, f"-DSTORE={store}")
        lab.run(stored, f"-DSTORE={store}", "--validate", status=(0, 4))


def test_a_slow_compile_is_no_timeout(lab):
    lab.needs_cpu()
    job = adding_one(timeout=1)
    equal(lab.values(job, env=lab.setup.shim | {"SHIM_COMPILER": "slow"}), {"v": [2, 3, 4]})


def test_a_crash_in_the_driver_s_compiler_is_the_driver_s(lab):
    """The shim overflows the stack of a thread that blocks every signal, as a driver's threads do."""
    lab.needs_cpu()
    lab.save("job.json", adding_one({"data": [1], "expect": [2]}))
    env = lab.setup.shim | {"SHIM_COMPILER": "crashing"}
    lab.call("job.json", env=env, status=4, says=["compiling the inline source", "the driver is at fault"])
    assert b"the driver is at fault" in lab.call("test", env=env, status=1).stdout


def test_a_shader_without_addresses_is_not_blamed_on_one(lab):
    lab.needs_cpu()
    message = lab.run(holding(count=2), env=lab.setup.shim | {"SHIM_COMPILER": "miscompiling"}, status=4).message
    assert "step 1" in message and "--sanitize" in message and "address" not in message, message
