#version 450
// One direction of a Gaussian blur. The sampler repeats the edge.
layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D source;
layout(binding = 1, FORMAT) writeonly uniform image2D target;
layout(push_constant) uniform Constants { vec2 direction; float sigma; };

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(target);
    if (any(greaterThanEqual(at, size)))
        return;
    vec4 sum = vec4(0);
    float weights = 0, reach = ceil(3 * sigma);
    for (float offset = -reach; offset <= reach; offset++) {
        float weight = exp(-offset * offset / (2 * sigma * sigma));
        sum += weight * textureLod(source, (at + 0.5 + offset * direction) / size, 0);
        weights += weight;
    }
    imageStore(target, at, sum / weights);
}
