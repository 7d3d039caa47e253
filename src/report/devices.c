#include "vkrun/report.h"

#include <inttypes.h>

void device_table(Text *text, const DeviceInfos *devices, const DeviceInfo *chosen) {
    int width = (int)strlen("name");
    EACH (device, *devices)
        width = MAX(width, (int)strlen(device->name));
    text_printf(text, "  index  %-*s  %-10s  %-8s  %10s  subgroup  driver\n", width, "name", "type", "vulkan",
                "memory");
    EACH (device, *devices)
        text_printf(text, "%c %5u  %-*s  %-10s  1.%u.%-4u  %6.1f GiB  %8" PRIu64 "  %s\n",
                    device == chosen ? '*' : ' ', device->index, width, device->name,
                    device_type_names[device->type], device->minor, device->patch,
                    (double)device_memory(device) / (double)(KIB * MIB),
                    device_limit(device, "subgroupSize", 0), device->driver);
}

void device_list_json(Text *text, const DeviceInfos *devices) {
    EACH (device, *devices) {
        text_add(text, device == devices->items ? "[\n" : ",\n");
        device_write_json(text, device);
    }
    text_add(text, "\n]\n");
}

void resident_table(Text *text, const Residents *residents) {
    text_printf(text, "%8s  %8s  device\n", "pid", "jobs");
    EACH (resident, *residents)
        text_printf(text, "%8" PRId64 "  %8" PRIu64 "  %s\n", resident->pid, resident->jobs,
                    *resident->device ? resident->device : "(stopped)");
}

void resident_list_json(Text *text, const Residents *residents) {
    text_add(text, "[");
    EACH (resident, *residents) {
        text_printf(text, "%s{\"pid\": %" PRId64 ", \"device\": ", resident == residents->items ? "" : ", ",
                    resident->pid);
        text_json(text, resident->device);
        text_printf(text, ", \"jobs\": %" PRIu64 "}", resident->jobs);
    }
    text_add(text, "]\n");
}
