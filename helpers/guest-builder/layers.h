/*
 * The root directories that operations work in. Changing root is what confines them: all names and
 * links resolve as they will in a sandbox.
 */
#pragma once

#include "helpers/guest-builder/job.h"

#define MERGED BUILDER_HOME "/merged"

/* Mounts the request's `layers` at MERGED, for this process alone. If the request names a new
 * `layer`, what is written goes there. */
int layers_mount(Job *job);

/* As layers_mount(), and then changes root to MERGED. */
int layers_enter(Job *job);

/* These make one layer or a tree the root, and first make it if it is missing. */
int layers_enter_alone(Job *job, const char *layer);
int layers_enter_tree(Job *job, const char *tree);
