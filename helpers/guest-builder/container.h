/*
 * The container for a RUN step's command. It has the layers as its root, its own processes and
 * devices, and root's usual capabilities over files but none over the kernel. The sandbox is what
 * isolates the tenant. This container only keeps a step from disturbing the next, and keeps its
 * mount points out of the layer.
 */
#pragma once

#include "helpers/guest-builder/job.h"

/* Runs START as the container's first process, and waits for it. START returns only if it fails. */
int container_run(Job *job, Operation *start, int *status);
