/* What a process of workerd needs to become an engine: its configuration, which holds the shim, and
 * a first request. The README beside this file describes the shim. Any thread may call. */
#pragma once

#include "daemon/engine/engine.h"

/* The names of the listening sockets in the configuration, for workerd's `--socket-fd NAME=FD`. */
#define CONFIG_CONTROL_SOCKET "control"
#define CONFIG_FETCH_SOCKET "fetch"

/* Where the engine finds each EnginePort, in workerd's notation, such as "unix:/egress". */
typedef struct {
    const char *modules, *bindings, *egress;
} EngineAddresses;

/* The text of one file, which refers to no other, for `workerd serve --experimental FILE`. V8
 * aborts the process once its heap needs more than HEAP_MB. */
GBytes *script_engine_config(EngineAddresses addresses, unsigned heap_mb);

/* Has a new engine compile the code that a first request needs. It uses ENGINE_CONTROL and reads
 * the engine's output, and needs no port. */
bool script_warm_up(Engine *engine, Deadline deadline, GError **error);
