#version 450
// One generation of Conway's Life on a board that wraps around.
layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0, r32ui) readonly uniform uimage2D board;
layout(binding = 1, r32ui) writeonly uniform uimage2D next;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(board);
    if (any(greaterThanEqual(at, size)))
        return;
    uint alive = imageLoad(board, at).r, around = 0;
    for (int k = 0; k < 9; k++)
        around += imageLoad(board, (at + size + ivec2(k % 3, k / 3) - 1) % size).r;
    imageStore(next, at, uvec4(around == 3 || around - alive == 3));
}
