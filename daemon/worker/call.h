/*
 * One HTTP/1.1 request to a worker's current version. One thread may read while another writes.
 *
 * The caller writes the request with its target in absolute form, which becomes `request.url`. It
 * leaves out every header of its client's whose name starts with WORKER_HEADER_PREFIX, so that a
 * worker can trust those. The reply is the tenant's, and so is hostile.
 *
 * No error here quotes the worker's code or its options, so anyone may be shown one. The details
 * are in the worker's log.
 */
#pragma once

#include "common/headers.h"
#include "common/http-reader.h"
#include "daemon/worker/workers.h"

#define WORKER_HEADER_PREFIX "Hutch-"

typedef struct WorkerCall WorkerCall;

/* Picks an isolate, and starts one or waits for one if it must. This call, and later reads and
 * writes, fail with ERROR_CANCELLED once the socket CANCEL_FD, which may be -1, is hung up. */
WorkerCall *worker_call_begin(Worker *worker, int cancel_fd, GError **error);

/* The same for a caller with no credential. It fails with ERROR_DENIED unless the worker is public,
 * and is cancelled when the worker becomes private. */
WorkerCall *worker_call_begin_anonymous(Worker *worker, int cancel_fd, GError **error);
void worker_call_end(WorkerCall *call);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkerCall, worker_call_end)

/* For the reads and writes, and for engine_request_keep_alive() and engine_request_cancel(). The
 * call owns it. */
EngineRequest *worker_call_request(const WorkerCall *call);

/* The isolate that answers. The call holds it. */
Sandbox *worker_call_sandbox(const WorkerCall *call);

/* Call it with the head of the reply. It logs a request that the handler never answered. */
void worker_call_note_reply(const WorkerCall *call, const HttpHead *reply);

/* If *ERROR came of the isolate's end, replaces it with the reason, such as a limit. */
void worker_call_explain(WorkerCall *call, GError **error);
