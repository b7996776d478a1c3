/*
 * The instance of an isolate: one workerd, with its jail and its directory. The directory is made
 * first and removed last, so the directories list all that a crash may have left. Any thread may
 * call.
 */
#pragma once

#include "daemon/engine/control.h"
#include "daemon/runtime/instance.h"

typedef struct Workerds Workerds;

/* Fills in the functions of RUNTIME that take an instance. */
Workerds *workerds_new(Runtime *runtime, Privileged *privileged, EngineMonitor *monitor);

/* Removes, in the background, each one whose id is not in KEEP, and all configurations. */
void workerds_sweep(Workerds *workerds, GHashTable *keep);

/* Waits for the removals in the background. */
void workerds_finish(Workerds *workerds);

/* Writes the configuration for isolates of that size to a file, which many may share. Returns its
 * path. The caller removes the file, which it may do while they run. */
char *workerds_write_config(Workerds *workerds, int64_t memory_mb, GError **error);

/* Returns one that has answered its first request, and has run no tenant's code. */
Instance *workerd_start(Workerds *workerds, const char *config, int64_t memory_mb, GError **error);

/* Its CPU time counts from now on. */
void workerd_note_claim(Instance *instance);

/* NULL if it has exited. */
Instance *workerd_adopt(Workerds *workerds, const char *id);
