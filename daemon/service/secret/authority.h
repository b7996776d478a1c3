/*
 * The certificate authority for intercepting TLS. Only sandboxes that have secrets trust it. Its
 * key never leaves hutchd. Any thread may call.
 */
#pragma once

#include "daemon/service/secret/vault.h"

typedef struct Authority Authority;

/* It is kept in the file PATH, which is made when it is first needed. */
Authority *authority_new(const char *path, Vault *vault);

/* In PEM format. The authority owns the text. */
const char *authority_certificate(Authority *authority, GError **error);

/* Makes a key, and a certificate for the server HOST. The caller frees both, which are PEM. */
bool authority_issue(Authority *authority, const char *host, char **certificate, char **key,
                     GError **error);
