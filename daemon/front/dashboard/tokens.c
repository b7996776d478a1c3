#include "daemon/front/dashboard/tokens.h"

#include "common/ids.h"
#include "common/timestamp.h"
#include "daemon/service/tenant/tenants.h"

#define HOLD(tokens) g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&(tokens)->lock)

typedef struct {
    char text[ID_LENGTH + 1];
    int64_t expires_at;
} Token;

struct Tokens {
    GMutex lock;
    GArray *issued;
    GPtrArray *uses;
    GThread *sweeper; /* from the first token on */
};

struct TokenUse {
    Tokens *tokens;
    Request *request;
    int64_t expires_at;
};

Tokens *tokens_new(void)
{
    Tokens *tokens = g_new0(Tokens, 1);

    g_mutex_init(&tokens->lock);
    tokens->issued = g_array_new(FALSE, FALSE, sizeof(Token));
    tokens->uses = g_ptr_array_new();
    return tokens;
}

static void expire_tokens(Tokens *tokens, int64_t time)
{
    HOLD(tokens);

    for (guint i = tokens->issued->len; i-- > 0;)
        if (g_array_index(tokens->issued, Token, i).expires_at <= time)
            g_array_remove_index_fast(tokens->issued, i);
    for (guint i = 0; i < tokens->uses->len; i++) {
        const TokenUse *use = tokens->uses->pdata[i];

        if (use->expires_at <= time)
            request_break(use->request);
    }
}

static void *sweep(void *tokens)
{
    for (;; g_usleep(G_USEC_PER_SEC))
        expire_tokens(tokens, now_ms());
    return NULL;
}

char *tokens_issue(Tokens *tokens, int64_t expires_at, GError **error)
{
    HOLD(tokens);
    Token token = {.expires_at = expires_at};

    if (tokens->issued->len == MAX_DASHBOARD_TOKENS) {
        fail(error, ERROR_QUOTA,
             "%d of the dashboard's URLs are valid, which is the limit: `hutch dashboard --revoke` "
             "ends them",
             MAX_DASHBOARD_TOKENS);
        return NULL;
    }

    char *text = id_new();
    g_strlcpy(token.text, text, sizeof token.text);
    g_array_append_val(tokens->issued, token);
    if (!tokens->sweeper)
        tokens->sweeper = g_thread_new("tokens", sweep, tokens);
    return text;
}

void tokens_revoke_all(Tokens *tokens)
{
    expire_tokens(tokens, INT64_MAX);
}

TokenUse *tokens_admit(Tokens *tokens, Request *request, GError **error)
{
    HOLD(tokens);

    for (guint i = 0; i < tokens->issued->len; i++) {
        const Token *token = &g_array_index(tokens->issued, Token, i);

        if (secret_equal(token->text, request_api_key(request)) && token->expires_at > now_ms()) {
            TokenUse *use = g_new(TokenUse, 1);

            *use = (TokenUse){tokens, request, token->expires_at};
            g_ptr_array_add(tokens->uses, use);
            return use;
        }
    }
    fail(error, ERROR_UNAUTHORIZED,
         "the token is wrong, expired or revoked: `hutch dashboard` prints a URL with a new one");
    return NULL;
}

void token_use_end(TokenUse *use)
{
    HOLD(use->tokens);

    g_ptr_array_remove_fast(use->tokens->uses, use);
    g_free(use);
}
