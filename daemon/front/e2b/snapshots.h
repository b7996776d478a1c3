#pragma once

#include "daemon/front/e2b/routes.h"
#include "daemon/sandbox/snapshots.h"

/* The tenant's snapshot with that name or whole id, or NULL. */
SnapshotRow *e2b_find_snapshot(const E2bContext *context, const char *reference);
