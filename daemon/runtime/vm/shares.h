/* Dividing something scarce among tenants, so that one who asks for much displaces only itself. */
#pragma once

#include <glib.h>

typedef struct {
    char *tenant;    /* "" for the operator */
    int64_t used_at; /* a tenant's latest requests are met first */
    unsigned wanted, granted;
} Share;

/*
 * Sets `granted` in each of SHARES, which point at structs that start with a Share, and reorders
 * them. Tenants take one each in turn until TOTAL is gone, and none but the operator over EACH.
 */
void shares_divide(GPtrArray *shares, unsigned total, unsigned each);
