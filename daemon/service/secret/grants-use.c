/* What a keyring gives to a connection and to each request. Secrets are looked up at each use. */
#include "daemon/service/secret/grants-private.h"

enum {
    MAX_SHOWN_PATH = 200
};

static bool host_matches(const char *host, const Destination *destination, bool tls)
{
    SecretHost recipient;

    return secret_host_parse(host, &recipient, NULL) &&
           secret_host_matches(&recipient, destination, tls);
}

/* The secret of that name, if there still is one and it is for DESTINATION. */
static SecretRow *find_for(const SecretGrants *keyring, const char *name,
                           const Destination *destination, bool tls)
{
    g_autoptr(SecretRow) row = secrets_find(keyring->secrets, keyring->tenant, name, NULL);
    auto_json json_object *terms = row ? secret_policy_of(row) : NULL;

    return row && host_matches(message_string(terms, "host", ""), destination, tls)
               ? g_steal_pointer(&row)
               : NULL;
}

bool grants_cover(const SecretGrants *keyring, const Destination *destination, bool tls)
{
    for (size_t i = 0; i < json_object_array_length(keyring->names); i++) {
        g_autoptr(SecretRow) row = find_for(keyring, name_at(keyring, i), destination, tls);

        if (row)
            return true;
    }
    json_object_object_foreach (keyring->rules, host, headers) {
        if (headers && host_matches(host, destination, tls))
            return true;
    }
    return false;
}

/* One question, while it is being answered. */
typedef struct {
    const SecretGrants *keyring;
    const Destination *destination;
    json_object *question;
    bool tls;
    Event about;
    json_object *headers, *hidden;
    GError *error;
} Inquiry;

/* A query is no part of a path, so none of its tokens reaches the audit trail. */
static void tell(const Inquiry *inquiry, const char *type, const char *name)
{
    g_autofree char *path = g_uri_escape_string(message_string(inquiry->question, "path", ""),
                                                G_URI_RESERVED_CHARS_ALLOWED_IN_PATH "%", FALSE);
    Event event = inquiry->about;

    path[MIN(strlen(path), MAX_SHOWN_PATH)] = '\0';
    event.type = type;
    event.details = event_details("secret", name, "host", inquiry->destination->host, "method",
                                  message_string(inquiry->question, "method", ""), "path", path,
                                  "error", inquiry->error ? inquiry->error->message : NULL, NULL);
    events_emit(secrets_events(inquiry->keyring->secrets), event);
}

/* Returns the value if this request may have it. It is hidden in any case, as a server may show
 * what it was sent earlier. */
static char *draw(Inquiry *inquiry, const SecretRow *row, json_object *terms)
{
    g_autofree char *value = secrets_reveal(inquiry->keyring->secrets, row, &inquiry->error);

    if (!value) {
        fail_within(&inquiry->error, "cannot use the secret '%s'", row->name);
        tell(inquiry, "secret.failed", row->name);
        return NULL;
    }

    g_autofree char *placeholder = secret_placeholder(row), *encoded = terms_encode(terms, value);
    bool admitted = terms_admit(terms, inquiry->question);
    message_set_string(inquiry->hidden, value, placeholder);
    message_set_string(inquiry->hidden, encoded, placeholder);
    tell(inquiry, admitted ? "secret.used" : "secret.withheld", row->name);
    return admitted ? g_steal_pointer(&value) : NULL;
}

/* Of two for one header, the later counts. */
static void set_header(Inquiry *inquiry, const char *name, const char *text)
{
    json_object_object_foreach (inquiry->headers, earlier, earlier_text) {
        if (earlier_text && g_ascii_strcasecmp(earlier, name) == 0)
            name = earlier;
    }
    message_set_string(inquiry->headers, name, text);
}

static SecretRow *find_asked(const Inquiry *inquiry, const char *name)
{
    return inquiry->error ? NULL
                          : find_for(inquiry->keyring, name, inquiry->destination, inquiry->tls);
}

static void apply_secret(Inquiry *inquiry, const char *name)
{
    g_autoptr(SecretRow) row = find_asked(inquiry, name);
    auto_json json_object *terms = row ? secret_policy_of(row) : NULL;
    g_autofree char *value = row ? draw(inquiry, row, terms) : NULL;

    if (value) {
        g_autofree char *header = terms_header_name(terms), *text = terms_header_text(terms, value);

        set_header(inquiry, header, text);
    }
}

/* A secret may fill only the header that it was made for. A server is likelier to show others. */
static char *fill_reference(Inquiry *inquiry, const char *name, const char *header)
{
    g_autoptr(SecretRow) row = find_asked(inquiry, name);
    auto_json json_object *terms = row ? secret_policy_of(row) : NULL;
    g_autofree char *own = terms_header_name(terms);
    g_autofree char *value =
        row && g_ascii_strcasecmp(own, header) == 0 ? draw(inquiry, row, terms) : NULL;

    return value ? terms_encode(terms, value) : NULL;
}

static void apply_rule(Inquiry *inquiry, const char *header, const char *template)
{
    g_auto(GStrv) pieces = split_references(template);
    g_autoptr(GString) text = g_string_new("");

    for (size_t i = 0; pieces[i]; i++) {
        g_autofree char *piece =
            i % 2 ? fill_reference(inquiry, pieces[i], header) : g_strdup(pieces[i]);

        if (!piece)
            return;
        g_string_append(text, piece);
    }
    set_header(inquiry, header, text->str);
}

static void apply_rules(Inquiry *inquiry, json_object *headers)
{
    json_object_object_foreach (headers, header, template)
        apply_rule(inquiry, header, json_object_get_string(template));
}

json_object *grants_answer(const SecretGrants *keyring, const Destination *destination,
                           json_object *question, Event about)
{
    auto_json json_object *answer = json_object_new_object();
    Inquiry inquiry = {
        .keyring = keyring,
        .destination = destination,
        .question = question,
        .tls = message_bool(question, "tls", false),
        .about = about,
        .headers = message_add_object(answer, "headers"),
        .hidden = message_add_object(answer, "hidden"),
    };

    for (size_t i = 0; i < json_object_array_length(keyring->names); i++)
        apply_secret(&inquiry, name_at(keyring, i));
    json_object_object_foreach (keyring->rules, host, headers) {
        if (host_matches(host, destination, inquiry.tls))
            apply_rules(&inquiry, headers);
    }

    g_autoptr(GError) error = inquiry.error;
    return error ? event_details("error", error->message, NULL) : g_steal_pointer(&answer);
}
