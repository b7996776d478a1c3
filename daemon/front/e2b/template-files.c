/* The archives of a build's COPY steps. The clients send them without their key, to a signed URL.
 */
#include "daemon/front/e2b/templates.h"
#include "daemon/front/http/body.h"

static char *sign(const Booking *booking, const char *hash, const char *key)
{
    g_autofree char *claim = g_strconcat(hash, "/", key, NULL);

    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)booking->secret,
                                     strlen(booking->secret), claim, -1);
}

static char *upload_url(const E2bContext *context, const Booking *booking, const char *hash)
{
    Request *request = context->request;
    bool secure = context->e2b->has_tls ||
                  g_strcmp0(request_header(request, "X-Forwarded-Proto"), "https") == 0;
    g_autofree char *signature = sign(booking, hash, context->actor.key);

    return g_strdup_printf("%s://%s/templates/%s/files/%s?build=%s&key=%s&signature=%s",
                           secure ? "https" : "http", request_header(request, "Host") ?: "",
                           booking->name, hash, booking->id, context->actor.key, signature);
}

bool e2b_link_files(E2bContext *context, GError **error)
{
    const char *tenant = e2b_tenant(context), *hash = context->segments[1];
    g_autoptr(Booking) booking =
        bookings_latest(context->e2b->bookings, tenant, context->segments[0]);

    if (!booking)
        return fail(error, ERROR_NOT_FOUND, "no build of that template has been requested");
    if (!g_regex_match_simple("^[0-9a-f]{64}\\z", hash, G_REGEX_RAW, 0))
        return fail(error, ERROR_INVALID, "the files' hash must be a SHA-256, in hex");

    g_autofree char *url = upload_url(context, booking, hash);
    g_autofree char *digest = builds_resolve_alias(context->e2b->builds, tenant, hash);
    json_object *reply = json_object_new_object();
    message_set_bool(reply, "present", builds_have_archive(context->e2b->builds, tenant, digest));
    message_set_string(reply, "url", url);
    return request_reply_json(context->request, 201, reply);
}

bool e2b_store_files(E2bContext *context, GError **error)
{
    const E2b *e2b = context->e2b;
    const char *hash = context->segments[1];
    json_object *query = request_query(context->request);
    const char *key = message_string(query, "key", "");
    g_autoptr(Booking) booking =
        bookings_with_id(e2b->bookings, message_string(query, "build", ""));
    g_autofree char *signature = booking ? sign(booking, hash, key) : NULL;

    if (!booking || !secret_equal(signature, message_string(query, "signature", NULL)))
        return fail(error, ERROR_UNAUTHORIZED, "the URL has a wrong signature, or has expired");
    if (!(context->pass = tenants_admit_token(e2b->tenants, key, context->request, error)))
        return false;

    /* The builds have a limit of their own. */
    g_autoptr(Body) body = body_open(context->request, INT64_MAX, error);
    g_autofree char *digest =
        body ? builds_add_archive(e2b->builds, booking->tenant, hash, body_read, body, error)
             : NULL;
    return digest && request_reply_empty(context->request, 200);
}
