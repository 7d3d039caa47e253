// A direction as a point of a square: it is projected onto an octahedron, whose lower half is folded outwards.

vec2 fold(vec2 p) {
    return (1 - abs(p.yx)) * mix(vec2(-1), vec2(1), greaterThanEqual(p, vec2(0)));
}

vec2 encode(vec3 direction) {
    vec3 p = direction / dot(abs(direction), vec3(1));
    return p.z >= 0 ? p.xy : fold(p.xy);
}

vec3 decode(vec2 point) {
    float z = 1 - abs(point.x) - abs(point.y);
    return normalize(vec3(z >= 0 ? point : fold(point), z));
}
