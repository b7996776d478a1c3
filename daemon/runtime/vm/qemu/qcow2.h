/* An empty qcow2 file. Every restore needs one, and qemu-img would add a tenth to its time. */
#pragma once

#include "common/errors.h"

#include <stdint.h>

bool qcow2_create(const char *path, int64_t disk_bytes, GError **error);
