/* The archives of a build's COPY steps. The clients send them without their key, to a signed URL.
 */
#include "daemon/front/e2b/templates.h"
#include "daemon/front/http/body.h"

static char *sign(const PendingBuild *pending, const char *hash, const char *key)
{
    g_autofree char *claim = g_strconcat(hash, "/", key, NULL);

    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)pending->secret,
                                     strlen(pending->secret), claim, -1);
}

static char *upload_url(const Context *context, const PendingBuild *pending, const char *hash)
{
    Request *request = context->request;
    bool secure = context->api->has_tls ||
                  g_strcmp0(request_header(request, "X-Forwarded-Proto"), "https") == 0;
    g_autofree char *signature = sign(pending, hash, context->actor.key);

    return g_strdup_printf("%s://%s/templates/%s/files/%s?build=%s&key=%s&signature=%s",
                           secure ? "https" : "http", request_header(request, "Host") ?: "",
                           pending->name, hash, pending->id, context->actor.key, signature);
}

bool e2b_link_files(Context *context, GError **error)
{
    const char *tenant = context->scope, *hash = context->segments[1];
    g_autoptr(PendingBuild) pending =
        pending_builds_latest(context->api->pending_builds, tenant, context->segments[0]);

    if (!pending)
        return fail(error, ERROR_NOT_FOUND, "no build of that template has been requested");
    if (!g_regex_match_simple("^[0-9a-f]{64}\\z", hash, G_REGEX_RAW, 0))
        return fail(error, ERROR_INVALID, "the files' hash must be a SHA-256, in hex");

    g_autofree char *url = upload_url(context, pending, hash);
    g_autofree char *digest = builds_resolve_alias(context->api->builds, tenant, hash);
    json_object *reply = json_object_new_object();
    message_set_bool(reply, "present", builds_have_archive(context->api->builds, tenant, digest));
    message_set_string(reply, "url", url);
    return context_reply(context, 201, reply);
}

bool e2b_store_files(Context *context, GError **error)
{
    const Api *api = context->api;
    const char *hash = context->segments[1];
    json_object *query = request_query(context->request);
    const char *key = message_string(query, "key", "");
    g_autoptr(PendingBuild) pending =
        pending_builds_with_id(api->pending_builds, message_string(query, "build", ""));
    g_autofree char *signature = pending ? sign(pending, hash, key) : NULL;

    if (!pending || !secret_equal(signature, message_string(query, "signature", NULL)))
        return fail(error, ERROR_UNAUTHORIZED, "the URL has a wrong signature, or has expired");
    if (!context_set_key_use(context,
                             tenants_admit_token(api->tenants, key, context->request, error)))
        return false;

    /* The builds have a limit of their own. */
    g_autoptr(Body) body = body_open(context->request, INT64_MAX, error);
    g_autofree char *digest =
        body ? builds_add_archive(api->builds, pending->tenant, hash, body_read, body, error)
             : NULL;
    return digest && request_reply_empty(context->request, 200);
}
