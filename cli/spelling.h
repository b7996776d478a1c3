/* Suggests the name that a mistyped word was meant to be. */
#pragma once

#include <stddef.h>

/* Set `typed`, and consider every candidate. `nearest` stays NULL if none is near. */
typedef struct {
    const char *typed;
    const char *nearest;
    size_t distance;
} Spelling;

/* Only the first word of CANDIDATE is compared. */
void spelling_consider(Spelling *spelling, const char *candidate);
