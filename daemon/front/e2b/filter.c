#include "daemon/front/e2b/filter.h"

static json_object *fail_malformed(GError **error)
{
    fail(error, ERROR_INVALID, "'metadata' must be percent-encoded KEY=VALUE pairs between '&'");
    return NULL;
}

json_object *filter_parse(const char *text, GError **error)
{
    g_autoptr(GHashTable) pairs = g_uri_parse_params(text, -1, "&", G_URI_PARAMS_WWW_FORM, NULL);
    auto_json json_object *filter = json_object_new_object();
    GHashTableIter iterator;
    void *encoded_key, *encoded_value;

    if (!pairs)
        return fail_malformed(error);
    g_hash_table_iter_init(&iterator, pairs);
    while (g_hash_table_iter_next(&iterator, &encoded_key, &encoded_value)) {
        g_autofree char *key = g_uri_unescape_string(encoded_key, NULL);
        g_autofree char *value = g_uri_unescape_string(encoded_value, NULL);

        if (!key || !value)
            return fail_malformed(error);
        message_set_string(filter, key, value);
    }
    return g_steal_pointer(&filter);
}

bool filter_matches(json_object *filter, json_object *metadata)
{
    json_object_object_foreach (filter, key, value)
        if (!json_object_equal(value, json_object_object_get(metadata, key)))
            return false;
    return true;
}
