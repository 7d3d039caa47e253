#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_control_flow_attributes : require
// C = A * B on matrix units. A workgroup makes 2 by 2 blocks of C, and a subgroup one block at a time, of TILES by
// TILES cooperative matrices.
layout(local_size_x = 128) in;

layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Constants { uint N, K; };

#ifndef TILES
#define TILES 1
#endif
#define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, 16, 16, use>
#define EACH(tile) [[unroll]] for (uint tile = 0; tile < TILES; tile++)
const int BY_ROWS = gl_CooperativeMatrixLayoutRowMajor;

void main() {
    for (uint block = gl_SubgroupID; block < 4; block += gl_NumSubgroups) {
        uvec2 corner = (2 * gl_WorkGroupID.xy + uvec2(block % 2, block / 2)) * TILES * 16;
        MATRIX(float, gl_MatrixUseAccumulator) sums[TILES][TILES];
        EACH(y) EACH(x) sums[y][x] = MATRIX(float, gl_MatrixUseAccumulator)(0);
        for (uint k = 0; k < K; k += 16) {
            MATRIX(float16_t, gl_MatrixUseA) left[TILES];
            MATRIX(float16_t, gl_MatrixUseB) right[TILES];
            EACH(y) coopMatLoad(left[y], a, (corner.y + 16 * y) * K + k, K, BY_ROWS);
            EACH(x) coopMatLoad(right[x], b, k * N + corner.x + 16 * x, N, BY_ROWS);
            EACH(y) EACH(x) sums[y][x] = coopMatMulAdd(left[y], right[x], sums[y][x]);
        }
        EACH(y) EACH(x) coopMatStore(sums[y][x], c, (corner.y + 16 * y) * N + corner.x + 16 * x, N, BY_ROWS);
    }
}
