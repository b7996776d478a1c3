/* A sandbox's tokens for keys other than its creator's. The rows are deleted when it ends. */
#pragma once

#include "daemon/store/store.h"

typedef struct {
    char *token;
    char *sandbox;
    char *key; /* the id of an API key, or "" for the operator */
} TokenRow;

TokenRow *token_row_copy(const TokenRow *row);
void token_row_free(TokenRow *row);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TokenRow, token_row_free)

bool store_put_token(Store *store, const TokenRow *row, GError **error);

/* These return arrays that own their rows. A sandbox's come oldest first. */
GPtrArray *store_tokens(Store *store, const char *sandbox, GError **error);
GPtrArray *store_all_tokens(Store *store, GError **error);
