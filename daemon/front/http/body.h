/* A request's body of any length, with its Content-Encoding undone as it is read. */
#pragma once

#include "common/bytes.h"
#include "daemon/front/http/request.h"

typedef struct Body Body;

/* LIMIT bounds the body both as it is sent and as it is read. */
Body *body_open(Request *request, uint64_t limit, GError **error);
void body_close(Body *body);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Body, body_close)

/* A ByteSource whose context is a Body. */
gssize body_read(const void **data, void *context, GError **error);
