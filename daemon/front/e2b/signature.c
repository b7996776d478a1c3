#include "daemon/front/e2b/signature.h"

#include "daemon/service/tenant/tenants.h"

bool signature_is_present(Request *request)
{
    return message_string(request_query(request), "signature", NULL) != NULL;
}

/* What is signed is PATH:OPERATION:USER:TOKEN, and :EXPIRATION if there is one. */
static GChecksum *checksum_of_start(Request *request)
{
    json_object *query = request_query(request);
    const char *operation = g_str_equal(request_method(request), "GET") ? "read" : "write";
    g_autofree char *text = g_strjoin(":", message_string(query, "path", ""), operation,
                                      message_string(query, "username", ""), "", NULL);
    GChecksum *checksum = g_checksum_new(G_CHECKSUM_SHA256);

    g_checksum_update(checksum, (const guchar *)text, -1);
    return checksum;
}

void signature_clear(Signature *signature)
{
    g_checksum_free(signature->start);
}

bool signature_read(Request *request, Signature *signature, GError **error)
{
    json_object *query = request_query(request);
    gint64 expires_at = INT64_MAX;

    *signature = (Signature){
        .start = checksum_of_start(request),
        .expiration = message_string(query, "signature_expiration", NULL),
        .digest = message_string(query, "signature", ""),
    };
    if (signature->expiration && !g_ascii_string_to_signed(signature->expiration, 10, INT64_MIN,
                                                           INT64_MAX, &expires_at, NULL))
        return fail(error, ERROR_INVALID, "'signature_expiration' must be seconds since 1970");
    return expires_at >= g_get_real_time() / G_USEC_PER_SEC ||
           fail(error, ERROR_UNAUTHORIZED, "signature is already expired");
}

bool signature_is_by(const TokenRow *row, const void *context)
{
    const Signature *signature = context;
    g_autofree char *text = g_strjoin(":", row->token, signature->expiration, NULL);
    g_autoptr(GChecksum) checksum = g_checksum_copy(signature->start);
    guint8 digest[32];
    gsize length = sizeof digest;

    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &length);

    g_autofree char *padded = g_base64_encode(digest, length);
    g_autofree char *expected = g_strdup_printf("v1_%.*s", (int)strcspn(padded, "="), padded);
    return secret_equal(expected, signature->digest);
}
