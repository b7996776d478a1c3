/* One run of the benchmark: its sandboxes, which it can always find again, and its figures. */
#pragma once

#include "cli/client.h"
#include "cli/measure/figures.h"

typedef struct {
    Client *client;
    const char *template; /* NULL for the daemon's default */
    char *mark;           /* in the metadata of its sandboxes, which forks inherit */
    char *template_name;  /* once a sandbox has been made */
    bool pool_is_stuck;
    Figures *figures; /* NULL while times do not count */
} Rig;

/* Returns the id of a new sandbox. The caller frees it. */
char *rig_create(Rig *rig, GError **error);
bool rig_remove(Rig *rig, const char *sandbox, GError **error);

/* Removes every sandbox that has the mark, also one whose id never arrived. */
bool rig_sweep(Rig *rig, GError **error);

/* Gives the pool the time to fill, so that this is not timed as part of something else. */
bool rig_settle(Rig *rig, GError **error);

/* Sets PATH's `pool` by where the sandbox came from. */
bool rig_find_source(Rig *rig, const char *sandbox, Path *path, GError **error);

/* Returns true, so that a round can end with it. */
bool rig_note(Rig *rig, Path path, int64_t microseconds);
