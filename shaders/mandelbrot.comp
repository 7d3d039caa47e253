#version 450
// Colours each point by how soon its orbit escapes.
layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0, rgba8) writeonly uniform image2D picture;
layout(push_constant) uniform View { vec2 centre; float span; uint turns; };

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(picture);
    if (any(greaterThanEqual(at, size)))
        return;
    vec2 c = centre + (at + 0.5 - size / 2.0) * span / size.x, z = vec2(0);
    uint turn = 0;
    for (; turn < turns && dot(z, z) <= 4; turn++)
        z = vec2(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    float heat = turn < turns ? sqrt(float(turn) / turns) : 0;
    imageStore(picture, at, vec4(heat * heat, heat, sqrt(heat), 1));
}
