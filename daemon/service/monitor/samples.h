/*
 * What a running sandbox uses, as its guest reports it. Tenants' sandboxes, and those that someone
 * watches, are sampled at intervals, which does not keep them from being idle. One without a guest
 * is measured by the host, and only while it is watched. The history is kept in memory. Any thread
 * may call.
 */
#pragma once

#include "daemon/guest/guest.h"
#include "daemon/service/sandbox-api.h"

enum {
    SAMPLE_EVERY_MS = 5 * 1000,
    MAX_SAMPLES = 720,
};

typedef struct {
    int64_t time;
    double cpu_percent; /* of all its processors, since the sample before */
    GuestUsage usage;
    SandboxActivity activity; /* when the guest reported that */
} Sample;

void sample_service_add(Sandboxes *sandboxes);

/* An array of Samples, oldest first. A sandbox that has none yet is asked now. */
GArray *samples_list(Sandbox *sandbox);

/* The same without a wait for the guest. The sandbox counts as watched for some minutes. */
GArray *samples_watch(Sandbox *sandbox);
