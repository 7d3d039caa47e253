#version 450
#extension GL_EXT_shader_8bit_storage : require
// Counts how often each byte occurs, on top of the counts so far.
layout(local_size_x = 128) in;

layout(binding = 0) readonly buffer Bytes { uint8_t bytes[]; };
layout(binding = 1) buffer Bins { uint bins[256]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < bytes.length())
        atomicAdd(bins[uint(bytes[i])], 1);
}
