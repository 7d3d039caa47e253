#version 450
// Makes one mip level from the one before, as the mean of four texels.
layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 0) const int level = 1;
layout(binding = 0, r32f) uniform image2D levels[8];

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(at, imageSize(levels[level]))))
        return;
    float sum = 0;
    for (int corner = 0; corner < 4; corner++)
        sum += imageLoad(levels[level - 1], 2 * at + ivec2(corner & 1, corner >> 1)).r;
    imageStore(levels[level], at, vec4(sum / 4));
}
