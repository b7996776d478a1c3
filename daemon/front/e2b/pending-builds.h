/*
 * E2B's clients announce a build, upload its files, and only then send its steps. A pending build
 * holds what they announced. It is kept in memory, for two hours. Any thread may call.
 */
#pragma once

#include "common/deadline.h"
#include "daemon/runtime/vm/qemu/vm-config.h"
#include "daemon/service/event/events.h"

typedef struct PendingBuilds PendingBuilds;

/* Only `started` changes, atomically. */
typedef struct {
    char *id; /* which the build gets too */
    char *secret;
    char *tenant, *name;
    GStrv tags;          /* one or more */
    Resources resources; /* 0 where the client named nothing */
    Deadline expires;
    gint started;
} PendingBuild;

void pending_build_unref(PendingBuild *pending);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PendingBuild, pending_build_unref)

/* Listens to EVENTS for removed tenants, so that a later one of the same name inherits nothing. */
PendingBuilds *pending_builds_new(Events *events);

/* Each returns a reference, or NULL. A tenant with too many loses its oldest. */
PendingBuild *pending_builds_add(PendingBuilds *builds, const char *tenant, const char *name,
                                 const char *const *tags, const Resources *resources);
PendingBuild *pending_builds_with_id(PendingBuilds *builds, const char *id);
PendingBuild *pending_builds_latest(PendingBuilds *builds, const char *tenant, const char *name);
