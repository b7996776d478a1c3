/* Signed URLs. A client signs one operation on one path with the sandbox's access token. */
#pragma once

#include "daemon/http/request.h"

/* Borrows from the request. */
typedef struct {
    const char *path, *operation, *user;
    const char *expiration; /* or NULL */
    const char *digest;
} Signature;

bool signature_is_present(Request *request);

/* Fails if the signature has expired, whoever made it. */
bool signature_read(Request *request, Signature *signature, GError **error);

bool signature_matches(const Signature *signature, const char *token);
