// Comparing results with expected values. A comparison only reads, so threads may share what it refers to.
#pragma once

#include "vkrun/file.h"
#include "vkrun/layout.h"

typedef struct {
    double atol, rtol;
    uint64_t ulp, allow;
    bool has_tolerance; // any of atol, rtol and ulp was given
    bool bits;
    bool has_min, has_max, has_rmse, has_nmse, has_psnr;
    Number min, max;
    double rmse, nmse, psnr;
} Rule;

static inline bool rule_bounds_the_whole(const Rule *rule) {
    return rule->has_rmse || rule->has_nmse || rule->has_psnr;
}

typedef struct {
    const Type *type;
    const uint8_t *got;
    const uint8_t *expected;   // null where there are only bounds
    const Blob *expected_file; // if `expected` is that; else null
    const uint8_t *given;      // null, or a byte for each scalar that says whether to compare it
    const Rule *rule;
    const Layout *layout; // the whole resource, for paths
    uint64_t first;       // the index there of the first scalar compared
    const char *got_label, *expected_label;
    // If set, says where the scalar of that index in the whole resource was written.
    const char *(*provenance)(void *context, uint64_t index);
    void *context;
} Comparison;

// Appends the name of a scalar by its shape, as in c[36, 0] or bodies[3].pos.x.
void add_scalar_name(Text *text, const Layout *layout, uint64_t index);
// True if the rule holds. Otherwise appends a headline and lines of detail to `report`.
bool compare(Arena *scratch, const Comparison *comparison, Text *report);
