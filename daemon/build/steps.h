/* Runs a build's steps, and produces the image and the description to publish. */
#pragma once

#include "daemon/build/private.h"

typedef struct {
    char *image_path; /* in the build's directory */
    json_object *description;
} BuildOutput;

void build_output_clear(BuildOutput *output);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BuildOutput, build_output_clear)

/* The builder sandbox is gone when it returns. */
bool steps_run(Build *build, BuildOutput *output, GError **error);
