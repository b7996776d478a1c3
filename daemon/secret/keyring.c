/* The text is {"names": [...], "rules": SEALED}. Secrets are looked up at each use. */
#include "daemon/secret/keyring.h"

#define RULES_PURPOSE "header rules"

enum {
    MAX_RULES_BYTES = 64 * 1024,
    MAX_SHOWN_PATH = 200,
};

struct Keyring {
    Secrets *secrets;
    char *tenant;
    json_object *names, *rules;
};

static json_object *parse(const char *text)
{
    return text ? message_parse(text, strlen(text), NULL) : NULL;
}

static json_object *names_in(const char *text)
{
    auto_json json_object *stored = parse(text);

    return json_object_get(message_member(stored, "names", json_type_array));
}

void keyring_describe(const char *text, json_object *object)
{
    json_object *names = names_in(text);

    if (names)
        json_object_object_add(object, "secrets", names);
}

Keyring *keyring_from_text(Secrets *secrets, const char *tenant, const char *text, GError **error)
{
    auto_json json_object *stored = parse(text);
    const char *sealed = message_string(stored, "rules", NULL);
    g_autofree char *rules = NULL;

    if (sealed && !(rules = vault_unseal(secrets_vault(secrets), RULES_PURPOSE, sealed, error))) {
        fail_within(error, "cannot read the sandbox's header rules");
        return NULL;
    }

    Keyring keyring = {secrets, g_strdup(tenant), names_in(text) ?: json_object_new_array(),
                       parse(rules) ?: json_object_new_object()};
    return g_memdup2(&keyring, sizeof keyring);
}

void keyring_free(Keyring *keyring)
{
    g_free(keyring->tenant);
    json_object_put(keyring->names);
    json_object_put(keyring->rules);
    g_free(keyring);
}

bool keyring_to_text(const Keyring *keyring, char **text, GError **error)
{
    auto_json json_object *stored = json_object_new_object();
    g_autofree char *sealed = NULL;

    if (json_object_object_length(keyring->rules) &&
        !(sealed = vault_seal(secrets_vault(keyring->secrets), RULES_PURPOSE,
                              message_text(keyring->rules, NULL), error)))
        return false;
    if (json_object_array_length(keyring->names))
        json_object_object_add(stored, "names", json_object_get(keyring->names));
    message_set_string(stored, "rules", sealed);
    *text = json_object_object_length(stored) ? g_strdup(message_text(stored, NULL)) : NULL;
    return true;
}

static const char *name_at(const Keyring *keyring, size_t index)
{
    return json_object_get_string(json_object_array_get_idx(keyring->names, index));
}

SecretRow *keyring_add(Keyring *keyring, const char *name, GError **error)
{
    size_t count = json_object_array_length(keyring->names), place = 0;

    while (place < count && !g_str_equal(name_at(keyring, place), name))
        place++;
    if (place == KEYRING_MAX_NAMES) {
        fail(error, ERROR_TOO_LARGE, "a sandbox has %d secrets at most", KEYRING_MAX_NAMES);
        return NULL;
    }

    SecretRow *row = secrets_find(keyring->secrets, keyring->tenant, name, error);
    if (row)
        json_object_array_put_idx(keyring->names, place, json_object_new_string(name));
    return row;
}

/* Splits a rule's text into pieces, of which every second is the name of a secret. */
static GStrv split_references(const char *text)
{
    return g_regex_split_simple("\\$\\{e2b\\.secrets\\.([^{}]*)\\}", text, 0, 0);
}

static bool check_reference(const Keyring *keyring, const Recipient *recipient, const char *header,
                            const char *name, GError **error)
{
    g_autoptr(SecretRow) row = secrets_find(keyring->secrets, keyring->tenant, name, error);

    if (!row)
        return false;

    auto_json json_object *terms = secret_terms(row);
    g_autofree char *own_header = terms_header_name(terms);
    Recipient own;
    return (terms_recipient(terms, &own) && own.tls == recipient->tls &&
            pattern_covers(&own.pattern, &recipient->pattern) &&
            g_ascii_strcasecmp(own_header, header) == 0) ||
           fail(error, ERROR_INVALID, "the secret '%s' is only for the header %s, at %s", name,
                own_header, message_string(terms, "host", ""));
}

static bool check_rule(const Keyring *keyring, const char *host, json_object *headers,
                       GError **error)
{
    Recipient recipient;

    if (!recipient_parse(host, &recipient, error))
        return false;
    json_object_object_foreach (headers, name, text) {
        if (!header_check(name, json_object_get_string(text), error))
            return false;

        g_auto(GStrv) pieces = split_references(json_object_get_string(text));
        for (size_t i = 0; pieces[i]; i++)
            if (i % 2 && !check_reference(keyring, &recipient, name, pieces[i], error))
                return false;
    }
    return true;
}

bool keyring_set_rules(Keyring *keyring, json_object *rules, GError **error)
{
    auto_json json_object *own = rules ? json_object_get(rules) : json_object_new_object();

    if (strlen(message_text(own, NULL)) > MAX_RULES_BYTES)
        return fail(error, ERROR_TOO_LARGE, "the header rules are larger than %d KiB",
                    MAX_RULES_BYTES / 1024);
    json_object_object_foreach (own, host, headers) {
        if (!check_rule(keyring, host, headers, error))
            return fail_within(error, "the rule for %.100s", host);
    }
    json_object_put(keyring->rules);
    keyring->rules = g_steal_pointer(&own);
    return true;
}

static bool host_matches(const char *host, const Destination *destination, bool tls)
{
    Recipient recipient;

    return recipient_parse(host, &recipient, NULL) &&
           recipient_matches(&recipient, destination, tls);
}

/* The secret of that name, if there still is one and it is for DESTINATION. */
static SecretRow *find_for(const Keyring *keyring, const char *name, const Destination *destination,
                           bool tls)
{
    g_autoptr(SecretRow) row = secrets_find(keyring->secrets, keyring->tenant, name, NULL);
    auto_json json_object *terms = row ? secret_terms(row) : NULL;

    return row && host_matches(message_string(terms, "host", ""), destination, tls)
               ? g_steal_pointer(&row)
               : NULL;
}

bool keyring_covers(const Keyring *keyring, const Destination *destination, bool tls)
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
    const Keyring *keyring;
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
    auto_json json_object *terms = row ? secret_terms(row) : NULL;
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
    auto_json json_object *terms = row ? secret_terms(row) : NULL;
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

json_object *keyring_answer(const Keyring *keyring, const Destination *destination,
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
