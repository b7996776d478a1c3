/* What running sandboxes and snapshots take of the host's disk, in bytes. The template's image is
 * in none of these. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t disk;  /* the disk's layers */
    int64_t state; /* the files of its memory and devices */
} Footprint;

typedef struct {
    int64_t total;
    int64_t own; /* of that, what nothing else shares */
} SnapshotSize;
