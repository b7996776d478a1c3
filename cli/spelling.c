#include "cli/spelling.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_WORD = 32
};

/* How many letters must be added, dropped, changed or swapped with a neighbour. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t best = i + j;

            if (i > 0 && j > 0) {
                best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = MIN(best, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[a_length][b_length];
}

void spelling_consider(Spelling *spelling, const char *candidate)
{
    g_autofree char *typed = g_ascii_strdown(spelling->typed, -1);
    size_t typed_length = strlen(typed);
    size_t length = strcspn(candidate, " ");

    if (typed_length > LONGEST_WORD || length > LONGEST_WORD)
        return;

    size_t distance = edit_distance(typed, typed_length, candidate, length);
    bool is_near = distance <= MAX(typed_length / 3, 1) ||
                   (typed_length >= 3 && g_str_has_prefix(candidate, typed));
    if (is_near && (!spelling->nearest || distance < spelling->distance)) {
        spelling->nearest = candidate;
        spelling->distance = distance;
    }
}
