/* GnuTLS reassembles the ClientHello, in a handshake that is aborted as soon as that is done. */
#include "helpers/egress/hello.h"

#include <gnutls/gnutls.h>

enum {
    MAX_HELLO_BYTES = 64 * 1024,
    RECORD_HEADER_BYTES = 5,
    CONTENT_FIRST = 20,
    CONTENT_HANDSHAKE = 22,
    CONTENT_LAST = 23,
    EXTENSION_SERVER_NAME = 0,
    EXTENSION_ALPN = 16,
    EXTENSION_ENCRYPTED_HELLO = 0xfe0d,
    NAME_HEADER_BYTES = 5,
    SSL2_LENGTH_MARK = 0x80,
};

typedef struct {
    ByteSource source;
    void *context;
    GByteArray *seen;
    size_t pulled;
    GError *error;

    bool whole;
    unsigned names;
    char *name;
    HttpVersions offered;
} Hello;

static bool gather(Hello *hello, size_t count)
{
    while (hello->seen->len < count && count <= MAX_HELLO_BYTES) {
        const void *data;
        gssize length = hello->source(&data, hello->context, &hello->error);

        if (length <= 0)
            break;
        g_byte_array_append(hello->seen, data, length);
    }
    return hello->seen->len >= count;
}

/* Servers still take a ClientHello in SSL 2's format, which has no room for a name. */
static bool looks_like_ssl2(Hello *hello)
{
    return gather(hello, 1) && hello->seen->data[0] >= SSL2_LENGTH_MARK && gather(hello, 3) &&
           hello->seen->data[2] == GNUTLS_HANDSHAKE_CLIENT_HELLO;
}

/* Some servers take a ClientHello in a record of any version. */
static bool looks_like_tls(Hello *hello)
{
    if (!gather(hello, 1) || hello->seen->data[0] < CONTENT_FIRST ||
        hello->seen->data[0] > CONTENT_LAST || !gather(hello, 2))
        return false;
    if (hello->seen->data[1] == 3)
        return true;
    return hello->seen->data[0] == CONTENT_HANDSHAKE && gather(hello, RECORD_HEADER_BYTES + 1) &&
           hello->seen->data[RECORD_HEADER_BYTES] == GNUTLS_HANDSHAKE_CLIENT_HELLO;
}

static ssize_t pull(void *context, void *buffer, size_t room)
{
    Hello *hello = context;

    if (hello->pulled >= MAX_HELLO_BYTES || !gather(hello, hello->pulled + 1))
        return 0;

    size_t length = MIN(room, hello->seen->len - hello->pulled);
    memcpy(buffer, hello->seen->data + hello->pulled, length);
    hello->pulled += length;
    return length;
}

static ssize_t push_nowhere(void *context G_GNUC_UNUSED, const void *data G_GNUC_UNUSED,
                            size_t length)
{
    return length;
}

static bool is_protocol(const unsigned char *entry, const char *name)
{
    return entry[0] == strlen(name) && memcmp(entry + 1, name, entry[0]) == 0;
}

/* After the list's length, each entry has a byte for its own. */
static void note_protocols(Hello *hello, const unsigned char *data, unsigned size)
{
    for (unsigned at = 2; at < size && at + data[at] < size; at += 1 + data[at]) {
        if (is_protocol(data + at, ALPN_HTTP_1) || is_protocol(data + at, "http/1.0"))
            hello->offered |= HTTP_1;
        if (is_protocol(data + at, ALPN_HTTP_2))
            hello->offered |= HTTP_2;
    }
}

/* The server's name must be a list of exactly one host name, as servers differ on which of two
 * counts.
 */
static int on_extension(void *context, unsigned id, const unsigned char *data, unsigned size)
{
    Hello *hello = context;
    unsigned list = size - 2, name = size - NAME_HEADER_BYTES;
    const unsigned char header[NAME_HEADER_BYTES] = {list >> 8, list, 0, name >> 8, name};

    if (id == EXTENSION_ALPN)
        note_protocols(hello, data, size);
    /* An encrypted hello within this one could offer anything, to any name. */
    if (id == EXTENSION_ENCRYPTED_HELLO)
        hello->offered |= HTTP_1;
    if (id != EXTENSION_SERVER_NAME)
        return 0;
    if (hello->names++ || size <= sizeof header || memcmp(data, header, sizeof header) != 0 ||
        memchr(data + sizeof header, '\0', name))
        return GNUTLS_E_RECEIVED_ILLEGAL_EXTENSION;
    hello->name = g_strndup((const char *)data + sizeof header, name);
    return 0;
}

static int on_hello(gnutls_session_t session, unsigned type G_GNUC_UNUSED,
                    unsigned when G_GNUC_UNUSED, unsigned incoming G_GNUC_UNUSED,
                    const gnutls_datum_t *message)
{
    Hello *hello = gnutls_transport_get_ptr(session);
    int status =
        gnutls_ext_raw_parse(hello, on_extension, message, GNUTLS_EXT_RAW_FLAG_TLS_CLIENT_HELLO);

    /* The second is for a hello without extensions. */
    hello->whole = status == 0 || status == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE;
    return GNUTLS_E_USER_ERROR;
}

static void read_hello(Hello *hello)
{
    gnutls_session_t session;

    if (gnutls_init(&session, GNUTLS_SERVER) < 0)
        return;
    gnutls_set_default_priority(session);
    gnutls_transport_set_ptr(session, hello);
    gnutls_transport_set_pull_function(session, pull);
    gnutls_transport_set_push_function(session, push_nowhere);
    gnutls_handshake_set_timeout(session, 0);
    gnutls_handshake_set_hook_function(session, GNUTLS_HANDSHAKE_CLIENT_HELLO, GNUTLS_HOOK_PRE,
                                       on_hello);
    while (gnutls_handshake(session) == GNUTLS_E_AGAIN)
        continue;
    gnutls_deinit(session);
}

/* TLS has no way to name an address. */
static bool check_name(const Hello *hello, const char *host, GError **error)
{
    g_autofree char *rooted = g_strconcat(host, ".", NULL);

    if (!hello->whole)
        return fail(error, ERROR_DENIED, "the TLS ClientHello for %s cannot be read", host);
    if (!hello->name)
        return g_hostname_is_ip_address(host) ||
               fail(error, ERROR_DENIED, "TLS gives no server name, where it must give %s", host);
    return g_ascii_strcasecmp(hello->name, host) == 0 ||
           g_ascii_strcasecmp(hello->name, rooted) == 0 ||
           fail(error, ERROR_DENIED, "the TLS server name is %.100s, not %s", hello->name, host);
}

FirstBytes hello_examine(ByteSource source, void *context, const char *host, HttpVersions *offered,
                         GError **error)
{
    g_autoptr(GByteArray) seen = g_byte_array_new();
    Hello hello = {.source = source, .context = context, .seen = seen};
    bool is_tls = looks_like_tls(&hello);

    hello.whole = !is_tls && !hello.error && looks_like_ssl2(&hello);

    FirstBytes first_bytes = is_tls || hello.whole ? FIRST_BYTES_TLS : FIRST_BYTES_OTHER;
    if (is_tls)
        read_hello(&hello);
    *offered = hello.offered;
    if (hello.error) {
        g_propagate_error(error, hello.error);
        first_bytes = FIRST_BYTES_FAILED;
    } else if (first_bytes == FIRST_BYTES_TLS && host && !check_name(&hello, host, error)) {
        first_bytes = FIRST_BYTES_FAILED;
    }
    g_free(hello.name);
    return first_bytes;
}
