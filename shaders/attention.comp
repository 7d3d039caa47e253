#version 450
// An invocation for each value of the output. Whenever a higher score turns up, the sums so far are scaled to it.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer Q { float q[]; };
layout(binding = 1) readonly buffer K { float k[]; };
layout(binding = 2) readonly buffer V { float v[]; };
layout(binding = 3) writeonly buffer O { float o[]; };
layout(push_constant) uniform Constants { uint n, depth, causal; };

void main() {
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    if (column >= depth || row >= n)
        return;
    float peak = -1e30, total = 0, mixed = 0;
    for (uint key = 0; key < (causal != 0 ? row + 1 : n); key++) {
        float score = 0;
        for (uint t = 0; t < depth; t++)
            score += q[row * depth + t] * k[key * depth + t];
        score *= inversesqrt(float(depth));
        float higher = max(peak, score), fade = exp(peak - higher), weight = exp(score - higher);
        total = total * fade + weight;
        mixed = mixed * fade + weight * v[key * depth + column];
        peak = higher;
    }
    o[row * depth + column] = mixed / total;
}
