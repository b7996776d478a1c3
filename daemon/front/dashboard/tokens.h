/*
 * The tokens of the operator's dashboard. They are kept in memory, and so end with the daemon at
 * the latest. Any thread may call.
 */
#pragma once

#include "daemon/front/http/request.h"

enum {
    MAX_DASHBOARD_TOKENS = 1000
};

typedef struct Tokens Tokens;

Tokens *tokens_new(void);

/* EXPIRES_AT is in milliseconds since 1970. The caller frees the token. */
char *tokens_issue(Tokens *tokens, int64_t expires_at, GError **error);

void tokens_revoke_all(Tokens *tokens);

/* A request's use of a token. Hold it until the request is over: the connection is cut if the token
 * ends first, so that no stream outlives it. */
typedef struct TokenUse TokenUse;

/* Fails with ERROR_UNAUTHORIZED. */
TokenUse *tokens_admit(Tokens *tokens, Request *request, GError **error);
void token_use_end(TokenUse *use);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TokenUse, token_use_end)
