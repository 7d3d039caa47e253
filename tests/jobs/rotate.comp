#version 450
// Every value comes from another workgroup, so a missing barrier shows on a GPU.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Target { uint target[]; };
layout(push_constant) uniform Constants { uint added; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    target[i] = source[(i + 1000) % source.length()] + added;
}
