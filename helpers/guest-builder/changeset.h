/* A layer of a container image: a tar archive of changes, in which whiteouts stand for removals. */
#pragma once

#include "helpers/guest-builder/job.h"

/* Applies the one in FD to the process's root. */
int changeset_apply(Job *job, int fd);
