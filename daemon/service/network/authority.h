/*
 * The certificate authority with which hutch-egress ends a guest's TLS. Only sandboxes whose
 * requests are read trust it. Its key never leaves hutchd. Any thread may call.
 */
#pragma once

#include "daemon/service/vault.h"

typedef struct Authority Authority;

/* It is kept in a file in STATE_DIR, which is made when it is first needed. */
Authority *authority_new(const char *state_dir, Vault *vault);

/* In PEM format. The authority owns the text. */
const char *authority_certificate(Authority *authority, GError **error);

/* Returns a key, and a certificate for the server HOST. The caller frees both, which are PEM. */
bool authority_issue(Authority *authority, const char *host, char **certificate, char **key,
                     GError **error);
