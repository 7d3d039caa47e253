#version 450
// An invocation for each pixel of each output channel. `size` is the picture's width, height and channels.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer Picture { float picture[]; };
layout(binding = 1) readonly buffer Weights { float weights[]; };
layout(binding = 2) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Constants { uvec3 size; uint side; };

void main() {
    uvec3 at = gl_GlobalInvocationID;
    uvec2 extent = size.xy - side + 1;
    if (any(greaterThanEqual(at.xy, extent)))
        return;
    uint next = at.z * size.z * side * side;
    float sum = 0;
    for (uint channel = 0; channel < size.z; channel++)
        for (uint y = at.y; y < at.y + side; y++)
            for (uint x = at.x; x < at.x + side; x++)
                sum += weights[next++] * picture[(channel * size.y + y) * size.x + x];
    result[(at.z * extent.y + at.y) * extent.x + at.x] = sum;
}
