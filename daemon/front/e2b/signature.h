/* Signed URLs. A client signs one operation on one path with the sandbox's access token. */
#pragma once

#include "daemon/front/http/request.h"
#include "daemon/store/token-rows.h"

/* Borrows from the request. */
typedef struct {
    GChecksum *start;       /* of what precedes the token, so that trying many tokens is cheap */
    const char *expiration; /* or NULL */
    const char *digest;
} Signature;

void signature_clear(Signature *signature);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Signature, signature_clear)

bool signature_is_present(Request *request);

/* Fails if the signature has expired, whoever made it. */
bool signature_read(Request *request, Signature *signature, GError **error);

/* A TokenTest, whose context is a Signature. */
bool signature_is_by(const TokenRow *row, const void *context);
