#include "cli.h"

typedef struct {
    Arena *arena;
    DeviceInfos devices;
    const char *selector;
    const DeviceInfo *chosen;
} Choice;

static void choose(void *context) {
    Choice *choice = context;
    choice->chosen = device_select(choice->arena, &choice->devices, choice->selector);
}

// With -d, only that device is listed. Without, the one that a job would get is marked, if there is one.
Status command_devices(Invocation *invocation) {
    Arena *arena = invocation->arena;
    GpuOptions gpu = gpu_options_of(invocation);
    Choice choice = {arena, gpu.backend->list(arena, &gpu), gpu.selector, NULL};
    Failure failure;
    if (!attempt(choose, &choice, &failure) && given(invocation, OPTION_DEVICE))
        fail_again(&failure);
    DeviceInfos shown =
        given(invocation, OPTION_DEVICE) ? (DeviceInfos){(DeviceInfo *)choice.chosen, 1, 1} : choice.devices;
    Text *text = text_new(arena);
    if (given(invocation, OPTION_JSON))
        device_list_json(text, &shown);
    else
        device_table(text, &shown, choice.chosen);
    print_text(text);
    return STATUS_OK;
}
