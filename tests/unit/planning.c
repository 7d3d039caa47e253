#include "../../src/vulkan/hazards.h"
#include "unit.h"
#include "vkrun/plan.h"

static const DeviceInfo *describe(void *device, bool with_formats) {
    (void)with_formats;
    return device;
}

static const Plan *plan_of(Arena *arena, const char *keys) {
    const char *text = arena_printf(arena,
                                    "{\"source\": \"#version 450\\nlayout(local_size_x_id = 0) in; "
                                    "layout(binding = 0) buffer V { vec3 v[]; };"
                                    "layout(push_constant) uniform P { uint k; }; void main() { v[k].x = 1; "
                                    "}\", \"buffers\": {\"v\": {\"count\": 5}}, %s}",
                                    keys);
    const Job *job = job_of(arena, json_parse(arena, source_text_of(arena, "job", text, strlen(text))), "");
    return plan_job(arena,
                    &(PlanRequest){.job = job,
                                   .overrides = NEW(arena, Overrides),
                                   .shaders = shaders_new(arena),
                                   .inputs = NEW(arena, Inputs),
                                   .device = {describe, (void *)device_of_profile(arena, "minimum", NULL)}});
}

TEST(threads_round_up_to_workgroups_within_the_limits) {
    const Plan *plan =
        plan_of(arena, "\"local_size\": \"auto\", \"push_constants\": 7, \"dispatch\": {\"threads\": 129}");
    const Dispatch *dispatch = &plan->steps.items[0]->dispatch;
    CHECK(dispatch->kernel->local_size[0] == 128 && dispatch->launch.groups[0] == 2);
    CHECK(dispatch->launch.push[0] == 7 && dispatch->descriptors.items->bytes == 80);
}

TEST(a_loop_stays_rolled_unless_its_index_shapes_a_pipeline) {
    const char *loop = "\"dispatch\": 1, \"push_constants\": {\"k\": \"n\"}, \"steps\": [{\"repeat\": 9, "
                       "\"index\": \"n\", \"steps\": [{%s}]}]";
    const Plan *rolled = plan_of(arena, arena_printf(arena, loop, ""));
    const Plan *unrolled = plan_of(arena, arena_printf(arena, loop, "\"local_size\": \"1 + n % 2\""));
    CHECK(rolled->all_steps.count == 2 && rolled->kernels.count == 1);
    CHECK(unrolled->all_steps.count == 9 && unrolled->kernels.count == 2);
}

TEST(only_reads_may_share_a_stretch_without_a_barrier) {
    Hazards hazards = hazards_new(arena, 2);
    hazard_add(&hazards, 0, false);
    hazard_add(&hazards, 1, true);
    CHECK(!hazard_exists(&hazards, 0, false) && hazard_exists(&hazards, 0, true));
    CHECK(hazard_exists(&hazards, 1, false) && hazard_exists(&hazards, 1, true));
    hazards_clear(&hazards);
    CHECK(!hazard_exists(&hazards, 0, true) && !hazard_exists(&hazards, 1, true));
}

TEST(the_best_kind_of_device_is_chosen_and_a_number_is_an_index) {
    DeviceInfo all[] = {
        {.index = 0, .name = "soft 1", .uuid = "aa-00", .type = DEVICE_CPU, .minor = 3},
        {.index = 1, .name = "old card", .uuid = "aa-01", .type = DEVICE_DISCRETE, .minor = 1},
        {.index = 2, .name = "built in 780", .uuid = "aa-02", .type = DEVICE_INTEGRATED, .minor = 2},
        {.index = 3, .name = "Card 4090", .uuid = "aa-03", .type = DEVICE_DISCRETE, .minor = 3}};
    DeviceInfos devices = {all, COUNT_OF(all), COUNT_OF(all)};
    static const struct {
        const char *selector;
        uint32_t index;
    } rows[] = {{NULL, 3}, {"gpu", 3}, {"CPU", 0},  {"integrated", 2},
                {"0", 0},  {"780", 2}, {"card", 3}, {"AA02", 2}};
    for (size_t row = 0; row < COUNT_OF(rows); row++)
        CHECK_ROW(device_select(arena, &devices, rows[row].selector)->index == rows[row].index,
                  rows[row].selector ? rows[row].selector : "default");
}
