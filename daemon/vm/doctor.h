/* What this host gives its machines and what it does not, with the way to mend each. */
#pragma once

#include "daemon/vm/hypervisor.h"

typedef struct {
    const char *check;
    enum {
        FINDING_OK,
        FINDING_WARNING,
        FINDING_FAILED,
    } status;
    char *detail;
    const char *fix; /* unless ok */
} Finding;

/* An array of Findings, which it owns. */
GArray *doctor_examine(const Hypervisor *hypervisor);

void doctor_add(GArray *findings, const char *check, int status, const char *fix,
                const char *format, ...) G_GNUC_PRINTF(5, 6);
