#version 450
// Logistic regression by gradient descent: first each sample's error, then a step for the weights.
#ifdef PREDICT
layout(local_size_x = 64) in;
#endif

struct Sample { vec3 features; float label; };
layout(binding = 0) readonly buffer Samples { Sample samples[]; };
layout(binding = 1) buffer Errors { float errors[]; };
layout(binding = 2) buffer Weights { vec3 weights; };
layout(push_constant) uniform Constants { float rate; };

void main() {
#ifdef PREDICT
    uint i = gl_GlobalInvocationID.x;
    if (i < samples.length())
        errors[i] = 1 / (1 + exp(-dot(weights, samples[i].features))) - samples[i].label;
#else
    vec3 gradient = vec3(0);
    for (uint k = 0; k < samples.length(); k++)
        gradient += errors[k] * samples[k].features;
    weights -= rate * gradient / samples.length();
#endif
}
