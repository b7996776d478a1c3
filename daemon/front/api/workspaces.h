/* What the routes of workspaces share. */
#pragma once

#include "daemon/front/api/routes.h"
#include "daemon/service/mount/mounts.h"

/* The workspace that a route's first star names, and who is asking. */
typedef struct {
    Author author;
    Workspace *workspace;
} Target;

Author author_of(const Context *context);

bool target_find(Target *target, Context *context, GError **error);
void target_clear(Target *target);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_clear)
