#include "helpers/egress/http2-fields.h"

#include "helpers/egress/reply.h"
#include "helpers/egress/request.h"

#include <inttypes.h>

enum {
    /* What HTTP/2 counts for each field, beside its name and value. */
    FIELD_OVERHEAD_BYTES = 32,
    MAX_METHOD_LENGTH = 64,
};

/* Reading */

void field_reader_clear(FieldReader *reader)
{
    g_clear_pointer(&reader->head, http_head_free);
    if (reader->cookies)
        g_string_free(g_steal_pointer(&reader->cookies), TRUE);
}

static void set_target(GString *target, const char *path)
{
    for (const guchar *at = (const guchar *)path; *at; at++)
        if (*at >= 0x80)
            g_string_append_printf(target, "%%%02X", *at);
        else
            g_string_append_c(target, *at);
}

/* HTTP/2 may split the cookies over many fields, and HTTP/1 may not. */
static void add_cookie(FieldReader *reader, const char *value)
{
    reader->cookies = reader->cookies ? g_string_append(reader->cookies, "; ") : g_string_new("");
    g_string_append(reader->cookies, value);
}

bool field_reader_add(FieldReader *reader, const char *name, const char *value)
{
    HttpHead *head = reader->head = reader->head ?: http_head_new();

    reader->bytes += strlen(name) + strlen(value) + FIELD_OVERHEAD_BYTES;
    if (reader->bytes > PROXY_HTTP_LIMITS.head_bytes ||
        head->headers->len >= PROXY_HTTP_LIMITS.headers ||
        (g_str_equal(name, ":method") && strlen(value) > MAX_METHOD_LENGTH))
        return false;

    if (g_str_equal(name, ":method"))
        head->method = g_strdup(value);
    else if (g_str_equal(name, ":path"))
        set_target(head->target, value);
    else if (g_str_equal(name, ":authority"))
        headers_add(head->headers, "Host", value);
    else if (g_str_equal(name, ":status"))
        head->status = g_ascii_strtoull(value, NULL, 10);
    else if (g_str_equal(name, "content-length"))
        head->length = g_ascii_strtoll(value, NULL, 10);
    else if (g_str_equal(name, "cookie"))
        add_cookie(reader, value);
    else if (*name != ':')
        headers_add(head->headers, name, value);
    return true;
}

static HttpHead *take(FieldReader *reader)
{
    HttpHead *head = g_steal_pointer(&reader->head) ?: http_head_new();

    if (reader->cookies)
        headers_add(head->headers, "cookie", reader->cookies->str);
    field_reader_clear(reader);
    return head;
}

static bool may_have_body(const HttpHead *head, bool answers_head)
{
    return head->method || (!answers_head && head->status >= STATUS_FIRST_FINAL &&
                            head->status != 204 && head->status != 304);
}

HttpHead *field_reader_take_head(FieldReader *reader, bool has_body, bool answers_head)
{
    HttpHead *head = take(reader);

    head->keeps_alive = true;
    if (!may_have_body(head, answers_head) || (!has_body && head->method))
        head->body = BODY_NONE;
    else
        head->body = head->length >= 0 ? BODY_COUNTED : BODY_CHUNKED;
    return head;
}

Headers *field_reader_take_trailers(FieldReader *reader)
{
    g_autoptr(HttpHead) head = take(reader);

    return g_array_ref(head->headers);
}

/* Writing */

static void clear_field(void *item)
{
    g_free(((nghttp2_nv *)item)->value);
}

/* nghttp2 turns names into lower case. */
static void add_field(GArray *fields, const char *name, char *value)
{
    nghttp2_nv field = {(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};

    g_array_append_val(fields, field);
}

static void add_headers(GArray *fields, const Headers *headers)
{
    static const char *const only_in_http_1[] = {"Host", "Upgrade", "Keep-Alive", NULL};

    for (guint i = 0; i < headers->len; i++) {
        const Header *header = headers_at(headers, i);

        if (!header_is_among(header, only_in_http_1))
            add_field(fields, header->name, g_strdup(header->value));
    }
}

static GArray *fields_new(void)
{
    GArray *fields = g_array_new(FALSE, FALSE, sizeof(nghttp2_nv));

    g_array_set_clear_func(fields, clear_field);
    return fields;
}

GArray *fields_of_head(const HttpHead *head, const char *scheme)
{
    GArray *fields = fields_new();

    if (head->method) {
        add_field(fields, ":method", g_strdup(head->method));
        add_field(fields, ":scheme", g_strdup(scheme));
        add_field(fields, ":authority", g_strdup(headers_find(head->headers, "Host")));
        add_field(fields, ":path", g_strdup(head->target->str));
    } else {
        add_field(fields, ":status", g_strdup_printf("%03u", head->status));
    }
    add_headers(fields, head->headers);
    if (head->length >= 0)
        add_field(fields, "content-length", g_strdup_printf("%" PRId64, head->length));
    return fields;
}

GArray *fields_of_trailers(const Headers *trailers)
{
    GArray *fields = fields_new();

    add_headers(fields, trailers);
    return fields;
}
