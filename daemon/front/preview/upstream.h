/* The connection on which a visitor's request goes on: to a guest's server, or to a worker. */
#pragma once

#include "common/bytes.h"
#include "common/deadline.h"
#include "common/http-reader.h"
#include "daemon/guest/budget.h"

/* One thread may read while another writes. Both stop waiting once the visitor has hung up. */
typedef struct {
    /* A server that takes nothing may be given up at the deadline. */
    bool (*write)(void *connection, const void *data, size_t length, Deadline deadline);
    ByteSource read;

    /* Fails all present and later reads and writes. Any thread may call. */
    void (*cancel)(void *connection);

    /* Replaces an error that only says that the connection broke with its cause. */
    void (*explain)(void *connection, GError **error);

    /* These two may be NULL. The first says that the rest of the request's body will not come, and
     * the second that both messages were whole. */
    void (*end)(void *connection);
    void (*keep_alive)(void *connection);

    /* It may be NULL too. */
    void (*note_reply)(void *connection, const HttpHead *reply);
} UpstreamType;

typedef struct {
    const UpstreamType *type;
    void *connection;
    ReplyBudget *budget; /* with one, the reply is read during the upload: see read-ahead.h */
} Upstream;
