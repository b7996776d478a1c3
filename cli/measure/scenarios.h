/* What `hutch bench` times. */
#pragma once

#include "cli/measure/benchmark.h"

typedef struct {
    const char *name;
    bool needs_sandbox; /* one for all its rounds */
    /* Records its times in BENCHMARK. After a failure it may leave sandboxes for
     * benchmark_sweep(). */
    bool (*round)(Benchmark *benchmark, const char *sandbox, GError **error);
} Scenario;

/* The array ends in a zeroed entry. */
extern const Scenario scenarios[];
