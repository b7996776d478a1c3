#include "daemon/sandbox/tokens.h"

#include "common/ids.h"
#include "daemon/sandbox/private.h"

/* Borrows from the sandbox. Most have no other token, and this one costs no query and no commit. */
static TokenRow creators_token(Sandbox *sandbox)
{
    return (TokenRow){sandbox->token, sandbox->facts.id, sandbox->facts.creator.key};
}

/* Takes ROWS, which is NULL after a failed query. */
static TokenRow *first_match(GPtrArray *rows, TokenTest matches, const void *context)
{
    g_autoptr(GPtrArray) owned = rows;

    for (guint i = 0; owned && i < owned->len; i++)
        if (matches(owned->pdata[i], context))
            return g_ptr_array_steal_index_fast(owned, i);
    return NULL;
}

TokenRow *sandbox_find_token(Sandbox *sandbox, TokenTest matches, const void *context,
                             GError **error)
{
    TokenRow creators = creators_token(sandbox);

    if (matches(&creators, context))
        return token_row_copy(&creators);
    return first_match(store_tokens(sandbox->facts.owner->store, sandbox->facts.id, error), matches,
                       context);
}

TokenRow *sandboxes_find_token(Sandboxes *sandboxes, TokenTest matches, const void *context,
                               GError **error)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, NULL);

    for (guint i = 0; i < live->len; i++) {
        TokenRow creators = creators_token(live->pdata[i]);

        if (matches(&creators, context))
            return token_row_copy(&creators);
    }
    return first_match(store_all_tokens(sandboxes->store, error), matches, context);
}

GPtrArray *sandbox_list_tokens(Sandbox *sandbox, GError **error)
{
    TokenRow creators = creators_token(sandbox);
    GPtrArray *rows = store_tokens(sandbox->facts.owner->store, sandbox->facts.id, error);

    if (rows)
        g_ptr_array_insert(rows, 0, token_row_copy(&creators));
    return rows;
}

static bool is_of_key(const TokenRow *row, const void *key)
{
    return g_str_equal(row->key, key);
}

/* Two requests that race may store a token each. Both work, and both end with the key. */
TokenRow *sandbox_issue_token(Sandbox *sandbox, const Actor *actor, GError **error)
{
    const char *creator = sandbox->facts.creator.key;
    bool as_creator =
        !*actor->key && tenants_have_key(sandbox->facts.owner->options.tenants, creator);
    const char *key = as_creator ? creator : actor->key;
    g_autoptr(GError) cause = NULL;
    TokenRow *found = sandbox_find_token(sandbox, is_of_key, key, &cause);

    if (cause) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    if (found)
        return found;

    g_autofree char *token = id_new();
    TokenRow row = {token, sandbox->facts.id, (char *)key};
    return store_put_token(sandbox->facts.owner->store, &row, error) ? token_row_copy(&row) : NULL;
}
