#version 450
// Running sums within each workgroup's block of values, and each block's total.
layout(local_size_x = 128) in;

layout(binding = 0) buffer Values { uint values[]; };
layout(binding = 1) writeonly buffer Totals { uint totals[]; };

shared uint sums[gl_WorkGroupSize.x];

void main() {
    uint i = gl_GlobalInvocationID.x, lane = gl_LocalInvocationID.x;
    sums[lane] = i < values.length() ? values[i] : 0;
    for (uint reach = 1; reach < gl_WorkGroupSize.x; reach *= 2) {
        barrier();
        uint earlier = lane >= reach ? sums[lane - reach] : 0;
        barrier();
        sums[lane] += earlier;
    }
    if (i < values.length())
        values[i] = sums[lane];
    if (lane == gl_WorkGroupSize.x - 1)
        totals[gl_WorkGroupID.x] = sums[lane];
}
