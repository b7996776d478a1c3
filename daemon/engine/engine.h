/*
 * The host's end of the sockets to one workerd, the engine that runs an isolate. It is to an
 * isolate what guest/ is to a machine. Any thread may call.
 *
 * The tenant's code shares the engine with hutch's shim, so all that comes from it is hostile, and
 * only the socket says whose it is. A call fails with ERROR_GUEST_LOST once the process is gone.
 */
#pragma once

#include "common/bytes.h"
#include "common/deadline.h"

typedef struct Engine Engine;

Engine *engine_ref(Engine *engine);
void engine_unref(Engine *engine);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Engine, engine_unref)

/* Where the engine serves HTTP/1.1. Targets are in absolute form, which keeps the scheme. */
typedef enum {
    ENGINE_CONTROL, /* hutch's own requests to the shim */
    ENGINE_FETCH,   /* requests for a worker's handler */
} EngineEntry;

/* One request, on a connection that carries no other meanwhile. What is read from it renews the
 * engine's CPU time: see cpu-budget.h. One thread may read while another writes. */
typedef struct EngineRequest EngineRequest;

enum {
    MAX_ENGINE_REQUESTS = 512
};

/* Fails with ERROR_GUEST_BUSY past that many. Reads and writes fail with ERROR_CANCELLED once the
 * socket CANCEL_FD, which may be -1, is hung up. */
EngineRequest *engine_request_begin(Engine *engine, EngineEntry entry, int cancel_fd,
                                    GError **error);
void engine_request_end(EngineRequest *request);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EngineRequest, engine_request_end)

/* A ByteSink and a ByteSource, whose context is an EngineRequest. */
bool engine_request_write(const void *data, size_t length, void *context, GError **error);
gssize engine_request_read(const void **data, void *context, GError **error);

/* Only for poll(). Once it is readable, engine_request_read() does not wait. */
int engine_request_fd(const EngineRequest *request);

/* Says that the whole reply has been read, so that a later request may have the connection. */
void engine_request_keep_alive(EngineRequest *request);

/* Fails all present and later reads and writes. Any thread may call. */
void engine_request_cancel(EngineRequest *request);

bool engine_has_requests(Engine *engine);

/* Where the engine connects to the host. */
typedef enum {
    ENGINE_MODULES,  /* for the modules that it imports */
    ENGINE_BINDINGS, /* for env.WORKSPACE and env.SANDBOXES */
    ENGINE_EGRESS,   /* for fetch() and connect(), as to an HTTP proxy */
} EnginePort;

/* SERVE takes each connection, a non-blocking socket, on a thread of that connection's own. The
 * socket is hung up when the process ends, and is closed when SERVE returns. Only so many
 * connections are served at once, and the others wait. */
typedef struct {
    void (*serve)(int socket, void *context);
    void *context;
    GDestroyNotify release; /* of the context, once the process is gone and all are served */
} EngineListener;

/* Call it once at most for each port. It does not block. A connection that comes sooner waits. */
void engine_listen(Engine *engine, EnginePort port, EngineListener listener);

/* What the process writes to its standard output, for poll() and for one reader at a time. It is
 * non-blocking, and the engine owns it. A process that writes more than is read waits. */
int engine_output_fd(const Engine *engine);

typedef enum {
    ENGINE_RUNNING,
    ENGINE_OUT_OF_CPU_TIME,
    ENGINE_OUT_OF_MEMORY,
    ENGINE_TIMED_OUT, /* its code went on computing past a time-out of its own */
    ENGINE_CRASHED,
    ENGINE_KILLED, /* for any other reason of hutch's */
} EngineFate;

/* If the process is exiting, this waits the moment that it takes to learn why. */
EngineFate engine_fate(Engine *engine);

/* Whether the thread that runs the tenant's code is on a CPU or waits for one, at this moment. */
bool engine_is_computing(Engine *engine);

/* Ends the process. Only the first FATE counts. */
void engine_kill(Engine *engine, EngineFate fate);
