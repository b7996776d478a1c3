/* Works out the headers that a request gets from a sandbox's grants. Secrets are looked up at each
 * use. */
#include "daemon/service/secret/grants-private.h"

#include "daemon/service/network/request-pattern.h"

static bool host_matches(const char *host, const Destination *destination, bool tls)
{
    SecretHost secret_host;

    return secret_host_parse(host, &secret_host, NULL) &&
           secret_host_matches(&secret_host, destination, tls);
}

/* The secret of that name, if there still is one and it is for DESTINATION. */
static SecretRow *find_for(const SecretGrants *grants, const char *name,
                           const Destination *destination, bool tls)
{
    g_autoptr(SecretRow) row = secrets_find(grants->secrets, grants->tenant, name, NULL);
    auto_json json_object *policy = row ? secret_policy_of(row) : NULL;

    return row && host_matches(message_string(policy, "host", ""), destination, tls)
               ? g_steal_pointer(&row)
               : NULL;
}

bool grants_cover(const SecretGrants *grants, const Destination *destination, bool tls)
{
    for (size_t i = 0; i < json_object_array_length(grants->names); i++) {
        g_autoptr(SecretRow) row = find_for(grants, name_at(grants, i), destination, tls);

        if (row)
            return true;
    }
    json_object_object_foreach (grants->rules, host, headers) {
        if (headers && host_matches(host, destination, tls))
            return true;
    }
    return false;
}

/* One question, while it is being answered. */
typedef struct {
    const SecretGrants *grants;
    const Destination *destination;
    json_object *question;
    bool tls;
    Event event_base;
    json_object *headers, *hidden;
    GError *error;
} PendingRequest;

/* The path has no query, so tokens in a query never reach the audit trail. */
static void emit(const PendingRequest *request, const char *type, const char *name)
{
    g_autofree char *path = request_path_for_display(message_string(request->question, "path", ""));
    Event event = request->event_base;

    event.type = type;
    event.details = event_details("secret", name, "host", request->destination->host, "method",
                                  message_string(request->question, "method", ""), "path", path,
                                  "error", request->error ? request->error->message : NULL, NULL);
    events_emit(secrets_events(request->grants->secrets), event);
}

/* Returns the value if this request may have it. The value is masked in the reply either way, since
 * a server may show what it was sent earlier. */
static char *use_secret(PendingRequest *request, const SecretRow *row, json_object *policy)
{
    g_autofree char *value = secrets_reveal(request->grants->secrets, row, &request->error);

    if (!value) {
        fail_within(&request->error, "cannot use the secret '%s'", row->name);
        emit(request, "secret.failed", row->name);
        return NULL;
    }

    g_autofree char *placeholder = secret_placeholder(row),
                    *encoded = secret_policy_encode(policy, value);
    bool allowed = secret_policy_allows(policy, request->question);
    message_set_string(request->hidden, value, placeholder);
    message_set_string(request->hidden, encoded, placeholder);
    emit(request, allowed ? "secret.used" : "secret.withheld", row->name);
    return allowed ? g_steal_pointer(&value) : NULL;
}

/* If a header is set twice, the later text is used. */
static void set_header(PendingRequest *request, const char *name, const char *text)
{
    json_object_object_foreach (request->headers, earlier, earlier_text) {
        if (earlier_text && g_ascii_strcasecmp(earlier, name) == 0)
            name = earlier;
    }
    message_set_string(request->headers, name, text);
}

static SecretRow *find_for_request(const PendingRequest *request, const char *name)
{
    return request->error ? NULL
                          : find_for(request->grants, name, request->destination, request->tls);
}

static void apply_secret(PendingRequest *request, const char *name)
{
    g_autoptr(SecretRow) row = find_for_request(request, name);
    auto_json json_object *policy = row ? secret_policy_of(row) : NULL;
    g_autofree char *value = row ? use_secret(request, row, policy) : NULL;

    if (value) {
        g_autofree char *header = secret_policy_header_name(policy),
                        *text = secret_policy_header_text(policy, value);

        set_header(request, header, text);
    }
}

/* A secret may fill only the header that it was made for. A server is likelier to show others. */
static char *fill_reference(PendingRequest *request, const char *name, const char *header)
{
    g_autoptr(SecretRow) row = find_for_request(request, name);
    auto_json json_object *policy = row ? secret_policy_of(row) : NULL;
    g_autofree char *own = secret_policy_header_name(policy);
    g_autofree char *value =
        row && g_ascii_strcasecmp(own, header) == 0 ? use_secret(request, row, policy) : NULL;

    return value ? secret_policy_encode(policy, value) : NULL;
}

static void apply_rule(PendingRequest *request, const char *header, const char *template)
{
    g_auto(GStrv) pieces = split_references(template);
    g_autoptr(GString) text = g_string_new("");

    for (size_t i = 0; pieces[i]; i++) {
        g_autofree char *piece =
            i % 2 ? fill_reference(request, pieces[i], header) : g_strdup(pieces[i]);

        if (!piece)
            return;
        g_string_append(text, piece);
    }
    set_header(request, header, text->str);
}

static void apply_rules(PendingRequest *request, json_object *headers)
{
    json_object_object_foreach (headers, header, template)
        apply_rule(request, header, json_object_get_string(template));
}

json_object *grants_answer(const SecretGrants *grants, const Destination *destination,
                           json_object *question, Event event_base)
{
    auto_json json_object *answer = json_object_new_object();
    PendingRequest request = {
        .grants = grants,
        .destination = destination,
        .question = question,
        .tls = message_bool(question, "tls", false),
        .event_base = event_base,
        .headers = message_add_object(answer, "headers"),
        .hidden = message_add_object(answer, "hidden"),
    };

    for (size_t i = 0; i < json_object_array_length(grants->names); i++)
        apply_secret(&request, name_at(grants, i));
    json_object_object_foreach (grants->rules, host, headers) {
        if (host_matches(host, destination, request.tls))
            apply_rules(&request, headers);
    }

    g_autoptr(GError) error = request.error;
    return error ? event_details("error", error->message, NULL) : g_steal_pointer(&answer);
}
