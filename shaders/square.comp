#version 450
// Squares one listed value in each workgroup.
layout(local_size_x = 1) in;

layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) readonly buffer Chosen { uint chosen[]; };

void main() {
    uint i = chosen[gl_WorkGroupID.x];
    x[i] *= x[i];
}
