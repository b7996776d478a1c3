#include "daemon/front/e2b/access.h"

#include "daemon/front/e2b/signature.h"
#include "daemon/front/preview/credentials.h"

Address address_of(Request *request, const Previews *previews)
{
    const char *sandbox = request_header(request, "E2b-Sandbox-Id");
    const char *port = request_header(request, "E2b-Sandbox-Port");
    PortName name = previews_name_of(previews, request);

    if (sandbox)
        return (Address){g_strdup(sandbox),
                         port ? g_ascii_strtoll(port, NULL, 10) ?: -1 : PORT_ENVD};
    if (name.port)
        return (Address){g_strdup(name.sandbox), name.port};

    /* A signed URL may name no sandbox at all. */
    return (Address){.port = g_str_equal(request_path(request), "/files") ? PORT_ENVD : 0};
}

void address_clear(Address *address)
{
    g_free(address->sandbox);
}

/* Takes SANDBOX, which may be NULL. */
static void set_sandbox(Context *context, Sandbox *sandbox)
{
    context->sandbox = sandbox;
    context->e2b->row = sandbox ? sandbox_copy_row(sandbox) : NULL;
}

static bool fail_unknown(GError **error)
{
    return fail(error, ERROR_SANDBOX_NOT_FOUND, "no such sandbox is running or paused");
}

/* Only by its whole id: E2B's clients know of no names or prefixes. */
static bool find_in_path(Context *context, Access access, GError **error)
{
    const char *id = context->segments[0];

    set_sandbox(context, sandboxes_find(context->api->sandboxes, context->scope, id, NULL));
    return (context->e2b->row && g_str_equal(context->e2b->row->id, id) &&
            (access == BY_KEY_ANY || !sandbox_row_is(context->e2b->row, STATE_ENDED))) ||
           fail_unknown(error);
}

static bool check_key(Context *context, Access access, GError **error)
{
    KeyUse *use = tenants_admit_api_key(context->api->tenants, request_api_key(context->request),
                                        context->request, error);

    return context_set_key_use(context, use) &&
           (access == BY_KEY || find_in_path(context, access, error));
}

static bool matches_access_token(const TokenRow *row, const void *request)
{
    return secret_equal(row->token, request_header(request, "X-Access-Token"));
}

static bool matches_either_token(const TokenRow *row, const void *request)
{
    g_autofree char *token = credentials_traffic_token(row->token);

    return matches_access_token(row, request) ||
           secret_equal(token, request_header(request, TRAFFIC_TOKEN_HEADER));
}

/* The next three are as sandbox_find_token(). */

static TokenRow *find_named(const Api *api, const char *id, TokenTest matches,
                            const void *credential, GError **error)
{
    g_autoptr(Sandbox) sandbox = id ? sandboxes_get(api->sandboxes, id) : NULL;

    return sandbox ? sandbox_find_token(sandbox, matches, credential, error) : NULL;
}

static TokenRow *find_signer(const Context *context, const char *id, GError **error)
{
    g_auto(Signature) signature = {0};
    g_autofree char *peer = request_peer(context->request);

    if (!signature_read(context->request, &signature, error))
        return NULL;
    return id ? find_named(context->api, id, signature_is_by, &signature, error)
              : signers_find(context->api->signers, &signature, peer, error);
}

static TokenRow *find_token(const Context *context, Access access, const char *id, GError **error)
{
    if (context->e2b->is_signed)
        return find_signer(context, id, error);
    return find_named(context->api, id,
                      access == BY_TRAFFIC_TOKEN ? matches_either_token : matches_access_token,
                      context->request, error);
}

static bool check_token(Context *context, Access access, const char *id, GError **error)
{
    const Api *api = context->api;
    g_autoptr(GError) cause = NULL;
    g_autoptr(TokenRow) token = find_token(context, access, id, &cause);

    if (cause) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    set_sandbox(context, token ? sandboxes_get(api->sandboxes, token->sandbox) : NULL);
    if (token && context->e2b->row && *context->e2b->row->tenant)
        return context_set_key_use(
            context, tenants_admit_token(api->tenants, token->key, context->request, error));
    return context->e2b->is_signed
               ? fail(error, ERROR_UNAUTHORIZED, "the signature is that of no sandbox")
               : fail_unknown(error);
}

bool access_check(Context *context, Access access, const Address *address, GError **error)
{
    if (access == BY_VOLUME_TOKEN)
        return e2b_check_volume_token(context, error);
    context->e2b->is_signed = access == BY_SIGNATURE && signature_is_present(context->request);
    return access < BY_TOKEN ? check_key(context, access, error)
                             : check_token(context, access, address->sandbox, error);
}
