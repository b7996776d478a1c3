/*
 * One run of a script or a cell: its request to the shim, and the events that the engine writes
 * for it. It is the only reader of the engine's output, and belongs to one thread.
 */
#pragma once

#include "daemon/service/script/control.h"

typedef struct Exchange Exchange;

/* TIMEOUT_MS, unless it is 0, counts from the run's start. Code that does not stop soon after it
 * ends with its engine. Waits fail with ERROR_CANCELLED once the socket CANCEL_FD, which may be -1,
 * is hung up. */
Exchange *exchange_begin(Engine *engine, const ControlMessage *control, int64_t timeout_ms,
                         int cancel_fd, GError **error);

/* Interrupts a run that has not ended. Its code stops the next time that it waits. */
void exchange_end(Exchange *exchange);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Exchange, exchange_end)

/* Waits for the next event. Returns 1 once it is there, 0 at the deadline, or -1. */
int exchange_await(Exchange *exchange, Deadline deadline, GError **error);

/*
 * The next event, valid until the next call. The last is of the type "end", and has one of the
 * shim's outcomes, or else
 *
 *   "timeout"        with `killed`, if the code did not stop
 *   "out_of_memory"
 *
 * If the engine ends for another reason, this fails with ERROR_GUEST_LOST.
 */
json_object *exchange_next(Exchange *exchange, GError **error);

bool event_is(json_object *event, const char *type);
