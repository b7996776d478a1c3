#include "helpers/guest-builder/job.h"

#include <inttypes.h>

const char *job_text(const Job *job, const char *key)
{
    return message_string(job->request, key, "");
}

const char *job_element(const Job *job, const char *key, size_t index)
{
    json_object *array = message_member(job->request, key, json_type_array);

    return array ? json_object_get_string(json_object_array_get_idx(array, index)) : NULL;
}

int job_fail_too_large(Job *job)
{
    return fail(job->failure, "too_large",
                "the files take more than %" PRId64 " MiB, the setting max-template-size",
                message_int(job->request, "max_bytes", 0) >> 20);
}

int job_spend(Job *job, int64_t bytes)
{
    if (bytes < 0 || bytes > job->bytes_left)
        return job_fail_too_large(job);
    if (job->entries_left-- <= 0)
        return fail(job->failure, "too_large",
                    "there are more than %" PRId64
                    " files, which is what the setting max-template-size allows",
                    message_int(job->request, "max_entries", 0));
    job->bytes_left -= bytes;
    return 0;
}
