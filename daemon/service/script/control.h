/* Requests to the shim, at ENGINE_CONTROL. The README beside this file lists them. */
#pragma once

#include "common/message.h"
#include "daemon/engine/engine.h"
#include "daemon/service/bundle/bundle.h"

/* It owns what it points to. */
typedef struct {
    json_object *message;
    GPtrArray *attachments; /* the bytes of Wasm modules, or NULL */
} ControlMessage;

void control_message_clear(ControlMessage *control);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ControlMessage, control_message_clear)

ControlMessage control_message(const char *op);

/* Adds the member `bundle`, and returns it, borrowed. */
json_object *control_add_bundle(ControlMessage *control, Bundle *bundle, GError **error);

bool control_write(const ControlMessage *control, ByteSink sink, void *context, GError **error);

/* The reply, which is the caller's. One that holds an error fails with that. */
json_object *control_receive(EngineRequest *request, Deadline deadline, GError **error);

/* Both in turn, on a request of its own. See engine_request_begin() for CANCEL_FD. */
json_object *control_call(Engine *engine, const ControlMessage *control, int cancel_fd,
                          Deadline deadline, GError **error);

/* Fails if MESSAGE, which is from the shim, holds an error. */
bool control_check(json_object *message, GError **error);
