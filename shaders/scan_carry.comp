#version 450
// Adds the sum of all earlier blocks to each block's running sums.
layout(local_size_x = 128) in;

layout(binding = 0) buffer Values { uint values[]; };
layout(binding = 1) readonly buffer Totals { uint totals[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (gl_WorkGroupID.x > 0 && i < values.length())
        values[i] += totals[gl_WorkGroupID.x - 1];
}
