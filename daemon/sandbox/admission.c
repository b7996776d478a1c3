#include "daemon/sandbox/admission.h"

#include "common/quantity.h"
#include "daemon/vm/host.h"
#include "proto/scope.h"

struct Admission {
    AdmissionLimits limits;
    pthread_mutex_t lock;
    int64_t sandboxes, memory_mb;
};

Admission *admission_new(const AdmissionLimits *limits)
{
    Admission admission = {.limits = *limits, .lock = PTHREAD_MUTEX_INITIALIZER};

    return g_memdup2(&admission, sizeof admission);
}

static bool check_free(const char *what, int64_t free, int64_t least, GError **error)
{
    if (free >= least)
        return true;

    g_autofree char *free_text = quantity_format_size(free);
    g_autofree char *least_text = quantity_format_size(least);
    return fail(error, ERROR_HOST_FULL, "the host is full: %s of %s is free, and min-free-%s is %s",
                free_text, what, what, least_text);
}

bool admission_check_host(const Admission *admission, GError **error)
{
    const AdmissionLimits *limits = &admission->limits;

    return check_free("memory", host_memory("MemAvailable"), limits->min_free_memory, error) &&
           check_free("disk", host_free_disk(limits->state_dir), limits->min_free_disk, error);
}

bool admission_reserve(Admission *admission, int64_t count, int64_t memory_mb, GError **error)
{
    const AdmissionLimits *limits = &admission->limits;

    if (!admission_check_host(admission, error))
        return false;

    LOCK_SCOPE(&admission->lock);
    if (admission->sandboxes + count > limits->max_sandboxes)
        return fail(error, ERROR_HOST_FULL,
                    "the host is full: %ld sandboxes run, %ld more were asked for, and "
                    "max-sandboxes is %ld",
                    admission->sandboxes, count, limits->max_sandboxes);
    if (admission->memory_mb + count * memory_mb > limits->max_memory >> 20)
        return fail(
            error, ERROR_HOST_FULL,
            "the host is full: sandboxes hold %ld MB of memory, %ld MB more were asked for, "
            "and max-memory is %ld MB",
            admission->memory_mb, count * memory_mb, limits->max_memory >> 20);
    admission->sandboxes += count;
    admission->memory_mb += count * memory_mb;
    return true;
}

void admission_adjust(Admission *admission, int64_t count, int64_t memory_mb)
{
    LOCK_SCOPE(&admission->lock);
    admission->sandboxes += count;
    admission->memory_mb += count * memory_mb;
}

int64_t admission_reserved_mb(Admission *admission)
{
    LOCK_SCOPE(&admission->lock);
    return admission->memory_mb;
}
