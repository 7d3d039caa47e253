#include "unit.h"
#include "vkrun/run.h"

TEST(cases_within_the_spread_of_the_first_of_a_rank_are_tied) {
    static const struct {
        const char *name;
        uint64_t median_ns, spread_ns;
        size_t rank;
        bool is_tied;
    } rows[] = {{"a", 100, 10, 1, true}, {"b", 110, 1, 1, true},  {"c", 118, 10, 3, false},
                {"d", 200, 0, 4, true},  {"e", 230, 30, 4, true}, {"f", 900, 5, 6, false}};
    BenchCases cases = {0};
    for (size_t index = COUNT_OF(rows); index-- > 0;)
        *APPEND(arena, cases) =
            (BenchCase){.name = rows[index].name,
                        .time = {.median_ns = rows[index].median_ns, .spread_ns = rows[index].spread_ns}};
    *APPEND(arena, cases) = (BenchCase){.name = "unfit", .outcome.status = STATUS_DEVICE};
    bench_rank(&cases);
    for (size_t index = 0; index < COUNT_OF(rows); index++)
        CHECK_ROW(same_string(cases.items[index].name, rows[index].name) &&
                      cases.items[index].rank == rows[index].rank &&
                      cases.items[index].is_tied == rows[index].is_tied,
                  rows[index].name);
    CHECK(cases.items[COUNT_OF(rows)].rank == 0);
}
