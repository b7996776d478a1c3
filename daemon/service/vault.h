/* Encrypts what is stored, with AES-256-GCM and a key in a file of its own. Any thread may call. */
#pragma once

#include "common/errors.h"

typedef struct Vault Vault;

/* Reads the key now. If its file is missing or empty, it is made when the first text is sealed. */
Vault *vault_new(const char *key_path);

/* Both return a text that the caller frees. What was sealed for one PURPOSE opens for no other. */
char *vault_seal(Vault *vault, const char *purpose, const char *text, GError **error);
char *vault_unseal(Vault *vault, const char *purpose, const char *sealed, GError **error);
