/*
 * The surroundings of a RUN step's command: the layers as its root, its own processes and devices,
 * and root's usual powers over files but none over the kernel. The wall around the tenant is the
 * sandbox. This one keeps a step from disturbing the next, and its mount points out of the layer.
 */
#pragma once

#include "helpers/guest-builder/job.h"

/* Runs START as the first process in there, and waits for it. START returns only a failure. */
int container_run(Job *job, Operation *start, int *status);
