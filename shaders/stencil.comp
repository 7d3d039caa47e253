#version 450
// Smooths a ring of values, and lifts it by the number of the stage.
layout(local_size_x = 64) in;

layout(binding = 0) readonly buffer Wave { float wave[]; };
layout(binding = 1) writeonly buffer Next { float next[]; };

void main() {
    uint i = gl_GlobalInvocationID.x, n = wave.length();
    if (i < n)
        next[i] = (wave[(i + n - 1) % n] + 2 * wave[i] + wave[(i + 1) % n]) / 4 + STAGE;
}
