/* Decides whether the host has room for more running sandboxes. Any thread may call. */
#pragma once

#include "common/errors.h"

#include <stdint.h>

typedef struct {
    int64_t max_sandboxes;
    int64_t max_memory; /* bytes, as are the next two */
    int64_t min_free_memory, min_free_disk;
    const char *state_dir;
} AdmissionLimits;

typedef struct Admission Admission;

Admission *admission_new(const AdmissionLimits *limits);

/* Reserves room for COUNT sandboxes of MEMORY_MB each, or fails with ERROR_HOST_FULL. */
bool admission_reserve(Admission *admission, int64_t count, int64_t memory_mb, GError **error);

/* Changes the reservation by COUNT sandboxes without asking: to release them, or to adopt them. */
void admission_adjust(Admission *admission, int64_t count, int64_t memory_mb);

/* Whether the host's memory and disk, as they are now, have room for one more machine. */
bool admission_check_host(const Admission *admission, GError **error);

int64_t admission_reserved_mb(Admission *admission);
