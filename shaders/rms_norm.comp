#version 450
#include "row.glsl"
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Weight { float weight[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Constants { uint width; float epsilon; };

void main() {
    uint start = gl_WorkGroupID.x * width;
    float squares = 0;
    for (uint column = gl_LocalInvocationIndex; column < width; column += LANES)
        squares += x[start + column] * x[start + column];
    float scale = inversesqrt(across_row(squares, false) / width + epsilon);
    for (uint column = gl_LocalInvocationIndex; column < width; column += LANES)
        y[start + column] = x[start + column] * scale * weight[column];
}
