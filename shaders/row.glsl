// For a workgroup that works on one row: combines a value from each of its invocations, and gives all the result.
const uint LANES = 64;
layout(local_size_x = LANES) in;
shared float partial[LANES];

float across_row(float value, bool takes_maximum) {
    uint lane = gl_LocalInvocationIndex;
    barrier(); // the result of an earlier call may still be being read
    partial[lane] = value;
    for (uint reach = LANES / 2; reach > 0; reach /= 2) {
        barrier();
        if (lane < reach) {
            float other = partial[lane + reach];
            partial[lane] = takes_maximum ? max(partial[lane], other) : partial[lane] + other;
        }
    }
    barrier();
    return partial[0];
}
