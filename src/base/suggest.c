#include "vkrun/failure.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_WORD = 80, MOST_LISTED = 8 };

static bool same_letter(char a, char b) {
    return tolower((uint8_t)a) == tolower((uint8_t)b);
}

// Insertions, deletions, replacements and exchanges of neighbours, whatever the case.
static size_t edit_distance(const char *a, const char *b) {
    size_t rows = strlen(a);
    size_t columns = strlen(b);
    if (rows >= LONGEST_WORD || columns >= LONGEST_WORD)
        return SIZE_MAX;
    uint8_t cost[LONGEST_WORD][LONGEST_WORD] = {{0}};
    for (size_t row = 0; row <= rows; row++)
        for (size_t column = 0; column <= columns; column++) {
            int best = (int)(row + column);
            if (row && column) {
                best = MIN(cost[row - 1][column], cost[row][column - 1]) + 1;
                best = MIN(best, cost[row - 1][column - 1] + !same_letter(a[row - 1], b[column - 1]));
            }
            if (row > 1 && column > 1 && same_letter(a[row - 1], b[column - 2]) &&
                same_letter(a[row - 2], b[column - 1]))
                best = MIN(best, cost[row - 2][column - 2] + 1);
            cost[row][column] = (uint8_t)best;
        }
    return cost[rows][columns];
}

void suggest(Suggestion *suggestion, const char *candidate) {
    if (!candidate || !*candidate)
        return;
    size_t used = strlen(suggestion->listed);
    snprintf(suggestion->listed + used, sizeof suggestion->listed - used, "%s\"%s\"", used ? ", " : "",
             candidate);
    suggestion->offered++;
    size_t distance = edit_distance(suggestion->word, candidate);
    bool near = distance <= (strlen(suggestion->word) + 1) / 3;
    if (near && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const char *suggestion_phrase(Suggestion *suggestion) {
    bool listed_whole = strlen(suggestion->listed) + 1 < sizeof suggestion->listed;
    if (suggestion->best)
        snprintf(suggestion->phrase, sizeof suggestion->phrase, "; did you mean \"%s\"?", suggestion->best);
    else if (suggestion->offered && suggestion->offered <= MOST_LISTED && listed_whole)
        snprintf(suggestion->phrase, sizeof suggestion->phrase, "; there %s %s",
                 suggestion->offered == 1 ? "is only" : "are", suggestion->listed);
    return suggestion->phrase;
}

const char *suggestion_among(Suggestion *suggestion, const char *const *words) {
    for (; *words; words++)
        suggest(suggestion, *words);
    return suggestion_phrase(suggestion);
}
