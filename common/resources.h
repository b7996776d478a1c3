/* The size of a sandbox. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t cpus, memory_mb, disk_mb;
} Resources;
