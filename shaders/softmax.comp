#version 450
#include "row.glsl"
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Constants { uint width; };

void main() {
    uint start = gl_WorkGroupID.x * width, first = start + gl_LocalInvocationIndex, end = start + width;
    float peak = x[start], total = 0;
    for (uint at = first; at < end; at += LANES)
        peak = max(peak, x[at]);
    peak = across_row(peak, true);
    for (uint at = first; at < end; at += LANES)
        total += exp(x[at] - peak);
    total = across_row(total, false);
    for (uint at = first; at < end; at += LANES)
        y[at] = exp(x[at] - peak) / total;
}
