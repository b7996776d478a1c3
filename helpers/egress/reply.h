/* The head of a reply, in either version of HTTP, on its way to the guest. */
#pragma once

#include "common/http-reader.h"
#include "helpers/egress/body.h"

enum {
    STATUS_SWITCHING = 101,
    STATUS_FIRST_FINAL = 200,
};

/* What the handling of a reply needs to know about its request. */
typedef struct {
    bool is_head, is_grpc;
    char *upgrade;      /* the protocol that the upstream was offered, or NULL */
    const Masks *masks; /* or NULL */
    bool is_from_hutchd;
} RequestInfo;

/* Masks the head, and removes the headers about one hop or the body's framing, but for an Upgrade
 * that takes place, and Keep-Alive, since the guest's connection ends with the server's. Sets
 * *FILTER if the body must pass through one. Fails if the guest must not see the reply. */
bool reply_rewrite(HttpHead *head, const RequestInfo *request, BodyFilter **filter, GError **error);

/* Takes TRAILERS, and returns them masked. */
Headers *reply_rewrite_trailers(Headers *trailers, const RequestInfo *request);

/* A reply of this program's own, which gives CAUSE. Its body is added to BODY. */
HttpHead *reply_of_own(unsigned status, const char *cause, const RequestInfo *request,
                       ByteQueue *body);

/* Adds the fields by which gRPC tells of such a reply. */
void reply_add_grpc_status(Headers *fields, unsigned status, const char *cause);
