// What a driver tells of a pipeline's code: registers, spills, shared memory. Each has its own names.
#include "internal.h"

#define FUNCTION(gpu, name) ((PFN_##name)vkGetDeviceProcAddr((gpu)->device, #name))

bool captures_statistics(const Gpu *gpu) {
    return gpu->options.with_statistics && device_has(&gpu->info, "pipelineExecutableInfo");
}

static Number value_of(const VkPipelineExecutableStatisticKHR *statistic) {
    switch (statistic->format) {
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR: return number_integer(statistic->value.b32);
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR: return number_integer(statistic->value.i64);
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR: return number_integer(statistic->value.u64);
    default: return number_real(statistic->value.f64);
    }
}

// A compute pipeline has one executable, or on some drivers one for each width that was tried. The first is
// given.
Statistics vulkan_statistics(void *handle, Arena *arena, uint32_t kernel) {
    const GpuWork *work = handle;
    Gpu *gpu = work->gpu;
    Statistics statistics = {0};
    if (!captures_statistics(gpu))
        return statistics;
    VkPipelineInfoKHR pipeline = {.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR,
                                  .pipeline = work->kernels[kernel].pipeline->handle};
    uint32_t count = 0;
    check_result(gpu,
                 FUNCTION(gpu, vkGetPipelineExecutablePropertiesKHR)(gpu->device, &pipeline, &count, NULL),
                 "vkGetPipelineExecutablePropertiesKHR");
    if (count == 0)
        return statistics;
    VkPipelineExecutableInfoKHR first = {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                         .pipeline = pipeline.pipeline};
    PFN_vkGetPipelineExecutableStatisticsKHR list = FUNCTION(gpu, vkGetPipelineExecutableStatisticsKHR);
    check_result(gpu, list(gpu->device, &first, &count, NULL), "vkGetPipelineExecutableStatisticsKHR");
    VkPipelineExecutableStatisticKHR *found = NEW_ARRAY(arena, VkPipelineExecutableStatisticKHR, count);
    for (uint32_t index = 0; index < count; index++)
        found[index].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR;
    check_result(gpu, list(gpu->device, &first, &count, found), "vkGetPipelineExecutableStatisticsKHR");
    for (uint32_t index = 0; index < count; index++)
        *APPEND(arena, statistics) = (Statistic){found[index].name, value_of(&found[index])};
    return statistics;
}
