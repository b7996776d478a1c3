/*
 * What a running sandbox uses, as its guest tells it. Tenants' sandboxes, and those that someone
 * watches, are sampled at intervals, which does not keep them from being idle. The history is kept
 * in memory. Any thread may call.
 */
#pragma once

#include "daemon/guest/guest.h"
#include "daemon/sandbox/sandbox.h"

enum {
    SAMPLE_EVERY_MS = 5 * 1000,
    MAX_SAMPLES = 720,
};

/* The host's view of a sandbox, from which it can tell that nothing has happened there. */
typedef struct {
    int64_t cpu_ms, last_visit, generation;
} Activity;

typedef struct {
    int64_t time;
    double cpu_percent; /* of all its processors, since the sample before */
    GuestUsage usage;
    Activity activity; /* when the guest told that */
} Sample;

/* An array of Samples, oldest first. A sandbox that has none yet is asked now. */
GArray *samples_list(Sandbox *sandbox);

/* The same without a wait for the guest. The sandbox counts as watched for some minutes. */
GArray *samples_watch(Sandbox *sandbox);
