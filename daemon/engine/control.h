/*
 * What the runtime does with engines: it makes their sockets, has their processes watched, and sets
 * their limits. Any thread may call.
 *
 * An engine's sockets and pipes have names in the directory of its jail, so that the next hutchd
 * can open them again. One thread watches all engines, and an idle engine never wakes it.
 */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/privsep/jails.h"

typedef struct EngineMonitor EngineMonitor;

/* EXITED is called on the monitor's thread after each exit, and must not block. */
typedef void (*EngineExited)(const char *id, void *context);

EngineMonitor *engine_monitor_start(Privileged *privileged, EngineExited exited, void *context,
                                    GError **error);

/* The names of the ports' sockets. */
#define ENGINE_MODULES_NAME "modules"
#define ENGINE_BINDINGS_NAME "bindings"
#define ENGINE_EGRESS_NAME "egress"

/* The host's side, for the jail ID, whose directory must exist. Its process may run already. */
Engine *engine_open(EngineMonitor *monitor, const char *id, GError **error);

/* The other side, for a process that is about to start. Keep no copy once it has. */
typedef struct {
    int output, log, control, fetch;
} EngineFds;

#define ENGINE_FDS_NONE ((EngineFds){-1, -1, -1, -1})

bool engine_make_fds(Engine *engine, EngineFds *fds, GError **error);
void engine_fds_clear(EngineFds *fds);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EngineFds, engine_fds_clear)

/* Takes PROCESS, also if it fails. Only afterwards may the functions of engine.h be used. */
bool engine_watch(Engine *engine, JailedProcess process, GError **error);

/* An engine that passes one of these is killed. It has none at first. */
typedef struct {
    int64_t cpu_time_ms; /* for each request */
    int64_t memory;      /* as engine_memory() counts it */
} EngineLimits;

/* The engines of one TENANT also share a limit on their connections to the ports. */
void engine_set_limits(Engine *engine, const char *tenant, EngineLimits limits);

/* Of the process since its start. After its exit, this is the last reading. */
int64_t engine_cpu_ns(Engine *engine);

/* Its resident bytes that no file backs, or 0 after its exit. */
int64_t engine_memory(Engine *engine);

/* For a caller that is going to kill the process soon. It takes no more requests, and is killed at
 * once only if it has any open, or computes. */
void engine_retire(Engine *engine);

bool engine_await_exit(Engine *engine, Deadline deadline);

/* The end of its standard error, on one line. The caller frees it. */
char *engine_log_tail(Engine *engine);
