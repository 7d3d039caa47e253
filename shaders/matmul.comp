#version 450
// c = a * b for square matrices, row by row, through tiles in shared memory.
layout(local_size_x_id = 0, local_size_y_id = 1) in;
const uint TILE = gl_WorkGroupSize.x;

layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Constants { uint n; };

shared float tile_a[TILE][TILE], tile_b[TILE][TILE];

void main() {
    uvec2 at = gl_GlobalInvocationID.xy, lane = gl_LocalInvocationID.xy;
    float sum = 0;
    for (uint start = 0; start < n; start += TILE) {
        uvec2 k = start + lane;
        tile_a[lane.y][lane.x] = at.y < n && k.x < n ? a[at.y * n + k.x] : 0;
        tile_b[lane.y][lane.x] = k.y < n && at.x < n ? b[k.y * n + at.x] : 0;
        barrier();
        for (uint j = 0; j < TILE; j++)
            sum += tile_a[lane.y][j] * tile_b[j][lane.x];
        barrier();
    }
    if (at.x < n && at.y < n)
        c[at.y * n + at.x] = sum;
}
