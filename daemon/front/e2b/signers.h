/*
 * Finds the token that signed a URL which names no sandbox. E2B's clients make such URLs whenever
 * E2B_SANDBOX_URL is set, and a signature shows its token only by matching it.
 *
 * So a fixed number of tokens in recent use are tried first. Trying all the others is rate limited
 * by the client's address, and only searches that find nothing count. Any thread may call.
 */
#pragma once

#include "daemon/front/e2b/signature.h"
#include "daemon/sandbox/tokens.h"

typedef struct Signers Signers;

Signers *signers_new(Sandboxes *sandboxes);

/* Notes a token that has just been handed out, and so is likely to sign. */
void signers_expect(Signers *signers, const TokenRow *token);

/* As sandbox_find_token(), but the sandbox may have ended. Fails with ERROR_RATE_LIMITED. */
TokenRow *signers_find(Signers *signers, const Signature *signature, const char *peer,
                       GError **error);
