#include "daemon/build/download.h"

#include "common/quantity.h"
#include "common/retry.h"
#include "common/scope.h"
#include "proto/oci.h"

#include <curl/curl.h>
#include <poll.h>

enum {
    MAX_REDIRECTS = 10,
    STALL_SECONDS = 60,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

/* One attempt at a download, including its redirects. */
typedef struct {
    Build *build;
    const Download *download;
    int number; /* from 1 */
    ByteSink sink;
    void *context;

    /* Set when the attempt fails. */
    bool is_transient;
    int64_t retry_after_ms;
} Attempt;

/* One request, on a connection of its own. */
typedef struct {
    Attempt *attempt;
    char *origin; /* SCHEME://HOST:PORT */
    int socket;
    CURL *curl;
    struct curl_slist *headers, *connect_to_list;
    GError *error; /* of a callback */
    char curl_error[CURL_ERROR_SIZE];
} Hop;

static void hop_clear(Hop *hop)
{
    g_free(hop->origin);
    close_fd_at(&hop->socket);
    curl_easy_cleanup(hop->curl);
    curl_slist_free_all(hop->headers);
    curl_slist_free_all(hop->connect_to_list);
    g_clear_error(&hop->error);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Hop, hop_clear)

static char *part_of(CURLU *url, CURLUPart part)
{
    char *text = NULL;

    curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
    char *copy = g_strdup(text ?: "");
    curl_free(text);
    return copy;
}

static bool check_rules(const Policy *rules, const char *host, unsigned port, GError **error)
{
    Destination destination;

    if (!destination_parse(host, port, &destination, error))
        return false;
    if (policy_allowing_rule(rules, &destination))
        return true;
    if (destination_is_loopback(&destination))
        return fail(error, ERROR_DENIED,
                    "no rule of the build allows %s: for a service on the host, write " HOST_NAME
                    " in the URL, and build with --allow " HOST_NAME ":%u",
                    host, port);
    return fail(error, ERROR_DENIED,
                strchr(host, ':') ? "no rule of the build allows %s: add --allow [%s]:%u"
                                  : "no rule of the build allows %s: add --allow %s:%u",
                host, host, port);
}

static bool connect_to(Hop *hop, const EgressRequest *request, GError **error)
{
    Build *build = hop->attempt->build;
    const Policy *rules = hop->attempt->download->rules;

    if (!check_rules(rules, request->host, request->port, error))
        return false;
    hop->socket = egress_dial(build->owner->options.egress, build->tenant, rules, request,
                              build->cancel_fd, error);
    if (error_is(*error, ERROR_FAILED) || error_is(*error, ERROR_CONFLICT)) {
        (*error)->code = ERROR_UPSTREAM;
        hop->attempt->is_transient = true;
    }
    return hop->socket >= 0;
}

static bool dial(Hop *hop, const char *text, GError **error)
{
    g_autoptr(CURLU) url = curl_url();
    bool parses = curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
    g_autofree char *scheme = part_of(url, CURLUPART_SCHEME);
    g_autofree char *host = part_of(url, CURLUPART_HOST);
    g_autofree char *port = part_of(url, CURLUPART_PORT);
    g_autofree char *path = part_of(url, CURLUPART_PATH);

    if (!parses || !(g_str_equal(scheme, "http") || g_str_equal(scheme, "https")))
        return fail(error, ERROR_INVALID, "%.200s is not an HTTP or HTTPS address", text);
    hop->origin = g_strdup_printf("%s://%s:%s", scheme, host, port);

    g_autofree char *bare = *host == '[' ? g_strndup(host + 1, strlen(host) - 2) : g_strdup(host);
    return connect_to(hop, &(EgressRequest){bare, atoi(port), {"GET", path, false, false}}, error);
}

static curl_socket_t hand_over_socket(void *context, curlsocktype purpose G_GNUC_UNUSED,
                                      struct curl_sockaddr *address G_GNUC_UNUSED)
{
    return steal_fd(&((Hop *)context)->socket);
}

static int report_connected(void *context G_GNUC_UNUSED, curl_socket_t socket G_GNUC_UNUSED,
                            curlsocktype purpose G_GNUC_UNUSED)
{
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

static long status_of(const Hop *hop)
{
    long status = 0;

    curl_easy_getinfo(hop->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

/* Only the body of a 200 reply is read. Any other body is useless, and might never end. */
static size_t receive(char *data, size_t size, size_t count, void *context)
{
    Hop *hop = context;
    const Attempt *attempt = hop->attempt;

    return status_of(hop) == 200 && attempt->sink(data, size * count, attempt->context, &hop->error)
               ? size * count
               : 0;
}

static int on_progress(void *context, curl_off_t total, curl_off_t done,
                       curl_off_t upload_total G_GNUC_UNUSED, curl_off_t uploaded G_GNUC_UNUSED)
{
    Hop *hop = context;
    const Attempt *attempt = hop->attempt;

    if (attempt->download->label)
        build_log_progress(attempt->build->log, attempt->download->label, done, total);
    return hop->error || !build_check(attempt->build, &hop->error);
}

static void add_header(Hop *hop, const char *name, const char *value)
{
    g_autofree char *line = value ? g_strconcat(name, ": ", value, NULL) : NULL;

    if (line)
        hop->headers = curl_slist_append(hop->headers, line);
}

/* libcurl is given a dummy address, so that it does no DNS lookup, and then the connected
 * socket. */
static CURLcode exchange(Hop *hop, const char *url)
{
    CURL *curl = hop->curl = curl_easy_init();

    hop->connect_to_list = curl_slist_append(NULL, "::0.0.0.0:");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CONNECT_TO, hop->connect_to_list);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, hand_over_socket);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, hop);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, report_connected);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "hutch/" HUTCH_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, hop->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, hop);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, hop);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, hop->curl_error);
    return curl_easy_perform(curl);
}

static bool fail_transient(const Hop *hop, GError **error)
{
    long status = status_of(hop);
    curl_off_t seconds = 0;

    curl_easy_getinfo(hop->curl, CURLINFO_RETRY_AFTER, &seconds);
    hop->attempt->is_transient = true;
    hop->attempt->retry_after_ms = CLAMP(seconds, 0, INT32_MAX) * 1000;

    g_autofree char *pause = quantity_format_duration(hop->attempt->retry_after_ms);
    return fail(error, status == 429 ? ERROR_RATE_LIMITED : ERROR_UPSTREAM,
                "%s answered with HTTP status %ld%s%s", hop->origin, status,
                seconds > 0 ? ", and asks for a pause of " : "", seconds > 0 ? pause : "");
}

static bool fail_by_status(const Hop *hop, GError **error)
{
    long status = status_of(hop);

    if (status == 408 || status == 429 || status >= 500)
        return fail_transient(hop, error);
    if (status == 404)
        return fail(error, ERROR_NOT_FOUND, "%s does not have it", hop->origin);
    if (status == 401 || status == 403)
        return fail(error, ERROR_DENIED,
                    "%s refuses access (HTTP status %ld): check the name and the credentials",
                    hop->origin, status);
    return fail(error, ERROR_INVALID, "%s answered with HTTP status %ld", hop->origin, status);
}

/* Sets *NEXT if the reply is a redirect. */
static bool check_reply(Hop *hop, CURLcode result, char **next, GError **error)
{
    struct curl_header *location;
    long status = status_of(hop);

    if (hop->error) {
        g_propagate_error(error, g_steal_pointer(&hop->error));
        return false;
    }
    if (status / 100 == 3 &&
        curl_easy_header(hop->curl, "Location", 0, CURLH_HEADER, -1, &location) == CURLHE_OK) {
        *next = g_strdup(location->value);
        return true;
    }
    if (status > 200)
        return fail_by_status(hop, error);
    if (result == CURLE_OK)
        return true;
    hop->attempt->is_transient = result != CURLE_PEER_FAILED_VERIFICATION;
    return fail(error, ERROR_UPSTREAM, "cannot download from %s: %s", hop->origin,
                *hop->curl_error ? hop->curl_error : curl_easy_strerror(result));
}

static void note_challenge(const Hop *hop)
{
    char **challenge = hop->attempt->download->challenge;
    struct curl_header *header;

    if (challenge && status_of(hop) == 401 &&
        curl_easy_header(hop->curl, "WWW-Authenticate", 0, CURLH_HEADER, -1, &header) == CURLHE_OK)
        *challenge = g_strdup(header->value);
}

static char *resolve(const char *base, const char *location)
{
    g_autoptr(CURLU) url = curl_url();

    curl_url_set(url, CURLUPART_URL, base, 0);
    return curl_url_set(url, CURLUPART_URL, location, 0) == CURLUE_OK ? part_of(url, CURLUPART_URL)
                                                                      : g_strdup(location);
}

static bool download_to(Attempt *attempt, ByteSink sink, void *context, GError **error)
{
    const Download *download = attempt->download;
    g_autofree char *url = g_strdup(download->url);
    g_autofree char *first_origin = NULL;

    attempt->sink = sink;
    attempt->context = context;
    for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
        g_auto(Hop) hop = {attempt, .socket = -1};
        g_autofree char *location = NULL;

        if (!dial(&hop, url, error))
            return false;
        first_origin = first_origin ?: g_strdup(hop.origin);

        bool is_first_origin = g_strcmp0(hop.origin, first_origin) == 0;
        add_header(&hop, "Accept", download->accept);
        add_header(&hop, "Authorization", is_first_origin ? download->authorization : NULL);

        CURLcode result = exchange(&hop, url);
        if (is_first_origin)
            note_challenge(&hop);
        if (!check_reply(&hop, result, &location, error))
            return false;
        if (!location)
            return true;

        g_autofree char *base = g_steal_pointer(&url);
        url = resolve(base, location);
    }
    return fail(error, ERROR_INVALID, "%s redirects more than %d times", first_origin,
                MAX_REDIRECTS);
}

/* Called with *ERROR set. If the download should be retried, waits, clears the error and returns
 * true. */
static bool await_next(Attempt *attempt, GError **error)
{
    Build *build = attempt->build;
    int64_t pause_ms = MAX(attempt->retry_after_ms, retry_pause_ms(attempt->number));

    if (!attempt->is_transient || pause_ms > RETRY_LONGEST_PAUSE_MS ||
        pause_ms > deadline_remaining(build->deadline))
        return false;
    if (attempt->number == RETRY_ATTEMPTS)
        return fail_within(error, "after %d attempts", RETRY_ATTEMPTS);

    build_log_note(build->log, "%s; trying again", (*error)->message);
    g_clear_error(error);
    poll(&(struct pollfd){build->cancel_fd, POLLIN, 0}, 1, pause_ms);
    *attempt = (Attempt){build, attempt->download, .number = attempt->number + 1};
    return build_check(build, error);
}

char *download_file(Build *build, const Download *download, GError **error)
{
    Attempt attempt = {build, download, .number = 1};

    do {
        g_autoptr(StagedFile) staged = staged_file_begin(build->staging, NULL, error);

        if (staged && download_to(&attempt, staged_file_write, staged, error))
            return staged_file_finish(staged, error);
    } while (await_next(&attempt, error));
    return NULL;
}

static bool append(const void *data, size_t length, void *context, GError **error)
{
    GByteArray *content = context;

    if (content->len + length > OCI_MAX_DOCUMENT)
        return fail(error, ERROR_TOO_LARGE, "the registry's answer is larger than %d MiB",
                    OCI_MAX_DOCUMENT >> 20);
    g_byte_array_append(content, data, length);
    return true;
}

GBytes *download_document(Build *build, const Download *download, GError **error)
{
    Attempt attempt = {build, download, .number = 1};

    do {
        g_autoptr(GByteArray) content = g_byte_array_new();

        if (download_to(&attempt, append, content, error))
            return g_byte_array_free_to_bytes(g_steal_pointer(&content));
    } while (await_next(&attempt, error));
    return NULL;
}
