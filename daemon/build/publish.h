/* Turning a built image into a template that sandboxes start from. Any thread may call. */
#pragma once

#include "daemon/sandbox/sandboxes.h"

/* Borrows all that it points to. */
typedef struct {
    const char *tenant; /* NULL for the operator */
    const Actor *actor;
    const char *reference;   /* NAME or NAME:TAG */
    const char *const *tags; /* further ones, or NULL */
    const char *build;       /* the id of the build, or NULL */
    const char *image_path;  /* an erofs file, which nobody may write to from now on */
    json_object *description;

    /* A start command that waits for each sandbox is tried in one like this. May be NULL. */
    const SandboxSpec *trial;

    /* Gets lines of progress, and the start command's output. Once it has gone, no tag moves. */
    Progress progress;
} Publication;

/*
 * Boots the image, runs its start command until it is ready, saves the guest, and only then moves
 * the tags. A failure or a crash leaves the earlier template in place and nothing behind. With the
 * image file and description of an existing version, only the tags move. Returns a reference.
 */
Template *sandboxes_publish_template(Sandboxes *sandboxes, const Publication *publication,
                                     GError **error);
