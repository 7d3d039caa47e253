// What comparing finds, for the report to put into words.
#pragma once

#include "vkrun/compare.h"

enum { EXAMPLES = 5 };

typedef struct {
    uint64_t index;
    Number got, expected;
    double distance; // infinite where only one side is finite
    bool out_of_bounds;
} Example;

typedef struct {
    uint64_t compared, failed, out_of_bounds;
    uint64_t not_finite; // mismatches with a NaN or an infinity, which no tolerance passes
    Example first[EXAMPLES], worst;
    // Each of these would pass every finite mismatch, with the rest of the rule unchanged.
    double atol, rtol;
    uint64_t ulp;
    double squared_error, squared_expected;
    double relative;      // the largest error of a mismatch, over its expected value
    double scale;         // the largest finite expected value in the blocks that have a mismatch
    const uint8_t *wrong; // if the layout has rows and several failed: a byte for each scalar
} Differences;

typedef struct {
    double rmse, nmse, psnr;
    bool holds;
} Overall;

void describe_differences(Arena *scratch, const Comparison *comparison, const Differences *differences,
                          const Overall *overall, Text *report);
// Names the rows and the columns in which every element is wrong, unless that is all of them.
void describe_lines(Arena *scratch, const Comparison *comparison, const uint8_t *wrong, Text *report);
