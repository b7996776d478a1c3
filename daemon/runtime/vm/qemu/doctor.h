/* What this host gives its machines and what it does not, with the fix for each. */
#pragma once

#include "daemon/runtime/vm/qemu/hypervisor.h"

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

/* Adds whether the kernel's limits allow that many machines. */
void doctor_examine_limits(GArray *findings, int64_t machines);

void doctor_add(GArray *findings, const char *check, int status, const char *fix,
                const char *format, ...) G_GNUC_PRINTF(5, 6);
