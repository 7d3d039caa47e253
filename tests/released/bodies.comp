#version 450
layout(local_size_x = 8) in;
struct Body { vec3 pos; uint hits; vec2 vel; };
layout(binding = 0) buffer Bodies { Body bodies[]; };
layout(push_constant) uniform P { float dt; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= bodies.length()) return;
    bodies[i].pos.xy += dt * bodies[i].vel;
    bodies[i].hits += i;
}
