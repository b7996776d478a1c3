/* What `hutch bench` times. */
#pragma once

#include "cli/measure/rig.h"

typedef struct {
    const char *name;
    bool needs_sandbox; /* one for all its rounds */
    /* Notes its times in RIG. After a failure it may leave sandboxes for rig_sweep(). */
    bool (*round)(Rig *rig, const char *sandbox, GError **error);
} Trial;

/* Ends in a zero. */
extern const Trial trials[];
