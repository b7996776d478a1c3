/* An upstream's reply, on its way back to the guest. */
#pragma once

#include "common/http-reader.h"
#include "helpers/egress/mask.h"

/* What the handling of a reply needs to know about its request. */
typedef struct {
    bool is_head, is_http_1_0, is_last, wants_websocket;
} RequestInfo;

typedef enum {
    REPLY_WITHHELD, /* with an error, before the guest saw any of it */
    REPLY_CUT,      /* with an error */
    REPLY_INTERIM,  /* another follows */
    REPLY_SENT,
    REPLY_LAST,
    REPLY_SWITCHED, /* to WebSocket */
} ReplyOutcome;

/* Passes on the next reply, masked, and as it comes. */
ReplyOutcome reply_forward(HttpReader *reader, RequestInfo request, const Masks *masks,
                           ByteSink sink, void *context, GError **error);

/* Sends a last reply of this program's own, which gives CAUSE. */
void reply_refuse(const GError *cause, ByteSink sink, void *context);
