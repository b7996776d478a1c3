/* One run of the benchmark: its timings, and its sandboxes, which are marked so that they can
 * always be found. */
#pragma once

#include "cli/client.h"
#include "cli/measure/timings.h"

typedef struct {
    Client *client;
    const char *template; /* NULL for the daemon's default */
    char *mark;           /* in the metadata of its sandboxes, which forks inherit */
    char *template_name;  /* once a sandbox has been made */
    bool pool_is_stuck;
    Timings *timings; /* NULL during the warm-up */
} Benchmark;

/* Returns the id of a new sandbox. The caller frees it. */
char *benchmark_create(Benchmark *benchmark, GError **error);
bool benchmark_remove(Benchmark *benchmark, const char *sandbox, GError **error);

/* Removes every sandbox that has the mark, even one whose id never arrived. */
bool benchmark_sweep(Benchmark *benchmark, GError **error);

/* Waits for the pool to refill, so that the refill is not timed as part of something else. */
bool benchmark_await_pool(Benchmark *benchmark, GError **error);

/* Sets PATH's `pool` by where the sandbox came from. */
bool benchmark_find_source(Benchmark *benchmark, const char *sandbox, Path *path, GError **error);

/* Returns true, so that a round can end with it. */
bool benchmark_record(Benchmark *benchmark, Path path, int64_t microseconds);
