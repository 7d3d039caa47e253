#version 450
// Lists the positive values, and counts them as the workgroups of the next dispatch.
layout(local_size_x = 64) in;

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Chosen { uint chosen[]; };
layout(binding = 2) buffer Groups { uvec3 groups; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < x.length() && x[i] > 0)
        chosen[atomicAdd(groups.x, 1)] = i;
}
