#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
// Each subgroup adds up its values, so one atomic serves them all, whatever the subgroup's size.
layout(local_size_x = 128) in;

layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) buffer Sum { uint sum; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    uint part = subgroupAdd(i < x.length() ? x[i] : 0);
    if (subgroupElect())
        atomicAdd(sum, part);
}
