#include "fuzz.h"

static const char shader[] =
    "#version 450\n#extension GL_EXT_buffer_reference : require\n"
    "layout(local_size_x_id = 0) in; layout(constant_id = 1) const int N = 2; struct S { vec3 at; uint id; };"
    "layout(buffer_reference) buffer R; layout(buffer_reference) buffer R { R next; float w; }; "
    "layout(binding = 0) buffer V { float v[]; };"
    "layout(binding = 1) buffer B { uint n; S s[]; } b; layout(binding = 2) uniform U { mat2 m; float k[N]; "
    "} u;"
    "layout(binding = 3, rgba8) uniform image2D m; layout(binding = 4) uniform sampler2DArray t[2];"
    "layout(push_constant) uniform P { float a; R r; }; void main() { v[0] = a; }";

static const DeviceInfo *describe(void *device, bool with_formats) {
    (void)with_formats;
    return device;
}

// A job that could reach a file or the compiler is only parsed: those are not what is under test. Nor is a
// reduction, which may rightly take any time.
static bool stays_inside(const Json *root, Arena *arena) {
    Text *text = text_new(arena);
    json_write(text, root);
    for (const char *const *key = WORDS("\"shader\"", "\"source\"", "\"file\"", "\"defines\"",
                                        "\"include_dirs\"", "\"entry\"", "sum", "product", "imum");
         *key; key++)
        if (strstr(text_string(text), *key))
            return false;
    return true;
}

void fuzz(Arena *arena, Blob input) {
    static Shaders *shaders;
    static DeviceInfo device;
    if (!shaders) {
        static Arena *lasting;
        lasting = arena_new(NULL);
        shaders = shaders_new(lasting);
        device = *device_of_profile(lasting, "minimum", NULL);
        *APPEND(lasting, device.features) = (Property){"bufferDeviceAddress", true, 1, {{1, 0}}};
        *APPEND(lasting, device.heaps) = (Heap){MIB, true};
        device_index_names(lasting, &device);
    }
    const Json *root = json_parse(arena, source_text_of(arena, "input", input.data, input.size));
    if (root->kind != JSON_OBJECT || !stays_inside(root, arena)) {
        job_of(arena, root, "");
        return;
    }
    Json source = *json_string_of(arena, shader, NOWHERE);
    source.key = "source";
    const Job *job = job_of(
        arena, json_merge(arena, &(Json){.kind = JSON_OBJECT, .count = 1, .items = &source}, root), "");
    plan_compute_values(plan_job(arena, &(PlanRequest){.job = job,
                                                       .overrides = NEW(arena, Overrides),
                                                       .shaders = shaders,
                                                       .inputs = NEW(arena, Inputs),
                                                       .device = {describe, &device}}),
                        true);
}
