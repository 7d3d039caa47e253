// The options that choose the simulator and set it up.
#include "cli.h"

#include <stdlib.h>

enum { SMALLEST_SUBGROUP = 4 };

static void add_size(SimulatorOptions *simulator, uint64_t size) {
    uint32_t *place = simulator->subgroup_sizes;
    while (*place && *place != size)
        place++;
    *place = (uint32_t)size;
}

static void read_sizes(const Invocation *invocation, SimulatorOptions *simulator) {
    const char *text = value_of(invocation, OPTION_SUBGROUP_SIZE);
    for (char *at = (char *)text;; at += strspn(at + 1, " ") + 1) {
        uint64_t size = is_digit(*at) ? strtoull(at, &at, 10) : 0;
        if (size < SMALLEST_SUBGROUP || size > LARGEST_SUBGROUP || size & (size - 1) || (*at && *at != ','))
            refuse(NOWHERE,
                   "--subgroup-size takes powers of two from %d to %d, with commas between, not \"%s\"",
                   SMALLEST_SUBGROUP, LARGEST_SUBGROUP, text);
        add_size(simulator, size);
        if (!*at)
            break;
    }
    if (simulator->subgroup_sizes[1] && invocation->command != COMMAND_TEST)
        refuse(NOWHERE, "vkrun %s takes one --subgroup-size; vkrun test takes several",
               commands[invocation->command].name);
    simulator->has_stated_sizes = true;
}

// A device's usual size comes first, and then the others that it has.
static void take_sizes(const DeviceInfo *profile, SimulatorOptions *simulator) {
    uint64_t usual = device_limit(profile, "subgroupSize", 0);
    if (usual == 0 || usual > LARGEST_SUBGROUP || usual & (usual - 1))
        fail(STATUS_DEVICE, NOWHERE, "the simulator has no subgroups of the subgroupSize of %s",
             profile->name);
    add_size(simulator, usual);
    for (uint64_t size = 1;
         size <= MIN(device_limit(profile, "maxSubgroupSize", 0), (uint64_t)LARGEST_SUBGROUP); size *= 2)
        if (size >= device_limit(profile, "minSubgroupSize", 0))
            add_size(simulator, size);
}

bool uses_simulator(const Invocation *invocation) {
    if (given(invocation, OPTION_SANITIZE) || given(invocation, OPTION_COVERAGE) ||
        invocation->command == COMMAND_DEBUG)
        return true;
    if (given(invocation, OPTION_SUBGROUP_SIZE) ||
        (given(invocation, OPTION_PROFILE) && invocation->command != COMMAND_CHECK))
        refuse(NOWHERE, "%s sets up the simulator, so it needs --sanitize",
               option_spelling(invocation->arena,
                               given(invocation, OPTION_PROFILE) ? OPTION_PROFILE : OPTION_SUBGROUP_SIZE));
    return false;
}

GpuOptions simulator_options_of(const Invocation *invocation) {
    if (given(invocation, OPTION_VALIDATE))
        refuse(NOWHERE,
               "--validate needs a driver, and the simulator has none; run with one and then with the other");
    if (given(invocation, OPTION_DEVICE) && !given(invocation, OPTION_PROFILE))
        refuse(NOWHERE, "the simulator takes the place of a device, so --device can only choose among those "
                        "of a --profile");
    SimulatorOptions simulator = {.counts_coverage = given(invocation, OPTION_COVERAGE)};
    if (given(invocation, OPTION_PROFILE))
        simulator.profile = device_of_profile(invocation->arena, value_of(invocation, OPTION_PROFILE),
                                              value_of(invocation, OPTION_DEVICE));
    if (given(invocation, OPTION_SUBGROUP_SIZE))
        read_sizes(invocation, &simulator);
    else if (simulator.profile)
        take_sizes(simulator.profile, &simulator);
    else
        memcpy(simulator.subgroup_sizes, (uint32_t[]){32, 8, 64}, 3 * sizeof(uint32_t));
    return (GpuOptions){.backend = &simulator_backend, .simulator = simulator};
}
