#include "daemon/service/monitor/webhook.h"

#include "common/calendar.h"
#include "common/files.h"
#include "common/text.h"
#include "common/timestamp.h"
#include "daemon/service/audit/reader.h"
#include "daemon/service/audit/record.h"

#include <curl/curl.h>

#define SECRET_PREFIX "whsec_"

enum {
    MIN_KEY_BYTES = 16,
    ANSWER_TIMEOUT_MS = 15 * 1000,
    FIRST_WAIT_MS = 500,
    LONGEST_WAIT_MS = 5 * 60 * 1000,
    /* An event that the receiver rejects must not delay later events for long. */
    MAX_REJECTIONS = 5,
    MAX_EVENT_AGE_MS = DAY_MS,
    POLL_INTERVAL_MS = 100,
};

typedef struct {
    Events *events;
    AuditReader *reader;
    char *cursor_file; /* holds the time of the oldest event that is not yet posted */
    guchar *key;
    size_t key_length;
    CURL *curl;
} Webhook;

static struct curl_slist *add_header(struct curl_slist *headers, const char *name,
                                     const char *value)
{
    g_autofree char *line = g_strconcat(name, ": ", value, NULL);

    return curl_slist_append(headers, line);
}

static struct curl_slist *signed_headers(const Webhook *webhook, const char *id, const char *body)
{
    g_autofree char *seconds = g_strdup_printf("%ld", now_ms() / 1000);
    g_autofree char *content = g_strjoin(".", id, seconds, body, NULL);
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, webhook->key, webhook->key_length);
    guint8 digest[32];
    size_t length = sizeof digest;

    g_hmac_update(hmac, (const guchar *)content, -1);
    g_hmac_get_digest(hmac, digest, &length);

    g_autofree char *encoded = g_base64_encode(digest, length);
    g_autofree char *signature = g_strconcat("v1,", encoded, NULL);
    struct curl_slist *headers = add_header(NULL, "Content-Type", "application/json");
    headers = add_header(headers, "webhook-id", id);
    headers = add_header(headers, "webhook-timestamp", seconds);
    return add_header(headers, "webhook-signature", signature);
}

/* Fails with ERROR_DENIED if the receiver is up but rejects the event. */
static bool post(const Webhook *webhook, const char *id, const char *body, GError **error)
{
    struct curl_slist *headers = signed_headers(webhook, id, body);
    long status = 0;

    curl_easy_setopt(webhook->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(webhook->curl, CURLOPT_POSTFIELDS, body);

    CURLcode outcome = curl_easy_perform(webhook->curl);
    curl_easy_getinfo(webhook->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_slist_free_all(headers);
    if (outcome != CURLE_OK)
        return fail(error, ERROR_FAILED, "%s", curl_easy_strerror(outcome));

    bool is_transient = status >= 500 || status == 408 || status == 429;
    return status / 100 == 2 ||
           fail(error, is_transient ? ERROR_FAILED : ERROR_DENIED, "the answer was %ld", status);
}

static bool post_with_retries(const Webhook *webhook, const char *id, const char *body,
                              int64_t time, GError **error)
{
    int rejections = 0;

    for (int64_t wait_ms = FIRST_WAIT_MS; !post(webhook, id, body, error);
         wait_ms = MIN(2 * wait_ms, LONGEST_WAIT_MS)) {
        rejections += error_is(*error, ERROR_DENIED);
        if (rejections == MAX_REJECTIONS || now_ms() > time + MAX_EVENT_AGE_MS)
            return false;
        g_warning("the webhook failed, and is tried again: %s", (*error)->message);
        g_clear_error(error);
        g_usleep(wait_ms * 1000);
    }
    return true;
}

/* Takes RECORD. */
static void deliver(const Webhook *webhook, json_object *record)
{
    g_autofree char *id = g_strdup(message_string(record, "hash", ""));
    int64_t time = record_time(record);
    bool is_own = g_str_has_prefix(message_string(record, "type", ""), "webhook.");
    g_autofree char *body = json_to_valid_text(record_as_event(record));
    g_autoptr(GError) error = NULL;

    if (!is_own && !post_with_retries(webhook, id, body, time, &error))
        events_emit(webhook->events,
                    (Event){"webhook.abandoned",
                            .details = event_details("id", id, "detail", error->message, NULL)});
}

static void save_cursor(const Webhook *webhook, int64_t time)
{
    auto_json json_object *cursor = event_with(NULL, "since", time);

    files_replace_json(webhook->cursor_file, cursor, NULL);
}

static void *post_loop(void *argument)
{
    const Webhook *webhook = argument;

    for (bool unsaved = false;;) {
        int64_t looked_at = now_ms();
        json_object *record = audit_reader_next(webhook->reader);

        if (record) {
            int64_t time = record_time(record);

            /* Save progress during a backlog, so that a restart does not repeat all of it. */
            if (time < looked_at - LONGEST_WAIT_MS)
                save_cursor(webhook, time);
            deliver(webhook, record);
        } else {
            if (unsaved)
                save_cursor(webhook, looked_at);
            g_usleep(POLL_INTERVAL_MS * 1000);
        }
        unsaved = record != NULL;
    }
    return NULL;
}

static bool read_key(Webhook *webhook, const char *file, GError **error)
{
    g_autofree char *text = NULL;

    if (!g_file_get_contents(file, &text, NULL, error))
        return fail_within(error, "webhook-secret");
    if (g_regex_match_simple("^" SECRET_PREFIX "[A-Za-z0-9+/]+=*\\z", g_strstrip(text), G_REGEX_RAW,
                             0) &&
        (strlen(text) - strlen(SECRET_PREFIX)) % 4 == 0)
        webhook->key = g_base64_decode(text + strlen(SECRET_PREFIX), &webhook->key_length);
    return webhook->key_length >= MIN_KEY_BYTES ||
           fail(error, ERROR_INVALID,
                "webhook-secret: %s must hold " SECRET_PREFIX
                " and then, in base64, at least %d bytes",
                file, MIN_KEY_BYTES);
}

static size_t discard(const char *data G_GNUC_UNUSED, size_t size, size_t count,
                      void *unused G_GNUC_UNUSED)
{
    return size * count;
}

static CURL *client_for(const char *url)
{
    CURL *curl = curl_easy_init();

    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "hutchd/" HUTCH_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)ANSWER_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    return curl;
}

bool webhook_start(Audit *audit, Events *events, const WebhookOptions *options, GError **error)
{
    const char *scheme = g_uri_peek_scheme(options->url) ?: "";
    Webhook webhook = {.events = events};

    if (!g_str_equal(scheme, "http") && !g_str_equal(scheme, "https"))
        return fail(error, ERROR_INVALID,
                    "webhook: the address must start with http:// or https://");
    if (!options->secret_file)
        return fail(error, ERROR_INVALID,
                    "webhook needs webhook-secret, a file with the key to sign with");
    if (!read_key(&webhook, options->secret_file, error))
        return false;
    webhook.cursor_file = files_path(options->state_dir, "webhook.json");
    webhook.curl = client_for(options->url);

    auto_json json_object *cursor = files_read_json(webhook.cursor_file, NULL);
    int64_t since = MAX(message_int(cursor, "since", now_ms()), now_ms() - MAX_EVENT_AGE_MS);
    save_cursor(&webhook, since);
    webhook.reader = audit_reader_new(
        audit, &(AuditQuery){.types = options->types, .since = since, .follow = true});
    g_thread_unref(g_thread_new("webhook", post_loop, g_memdup2(&webhook, sizeof webhook)));
    return true;
}
