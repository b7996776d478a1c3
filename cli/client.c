/*
 * libcurl uses callbacks, but the callers here want blocking reads and writes. So each function
 * runs curl's loop only until it has its result. Nothing is read from the socket in between, which
 * gives backpressure when the consumer is slow.
 */
#include "cli/client.h"

#include "cli/progress.h"
#include "common/errors.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>

enum {
    CONNECT_TIMEOUT_MS = 15 * 1000,
    BUFFER_SIZE = 256 * 1024,
    LARGEST_ANSWER = 256 * 1024 * 1024,
};

struct Client {
    char *socket_path;
    char *url;
    char *api_key;
    char *task, *step;
    CURLM *multi;
};

struct Call {
    Client *client;
    CURL *easy;
    struct curl_slist *headers;
    Progress *progress;
    int cancel_fd;

    const char *unsent;
    size_t unsent_length;
    bool body_begun;
    bool body_complete;
    bool wants_more; /* curl has sent all that it was given, and is paused */

    GString *received;
    bool handed_out; /* the caller has seen `received` */

    bool done;
    CURLcode result;
    char cause[CURL_ERROR_SIZE];
};

GQuark connection_error_quark(void)
{
    return g_quark_from_static_string("hutch-connection");
}

static Client *client_new(const char *socket_path, const char *url, const char *api_key)
{
    Client *client = g_new(Client, 1);

    curl_global_init(CURL_GLOBAL_DEFAULT);
    *client = (Client){.socket_path = g_strdup(socket_path),
                       .url = g_strdup(url),
                       .api_key = g_strdup(api_key),
                       .multi = curl_multi_init()};
    return client;
}

Client *client_for_socket(const char *path)
{
    return client_new(path, "http://hutch", NULL);
}

Client *client_for_url(const char *url, const char *api_key)
{
    return client_new(NULL, url, api_key);
}

bool client_label(Client *client, const char *task, const char *step, GError **error)
{
    if (strpbrk(task ?: "", "\r\n") || strpbrk(step ?: "", "\r\n"))
        return fail(error, ERROR_INVALID, "a task or step label cannot hold a line break");
    client->task = g_strdup(task);
    client->step = g_strdup(step);
    return true;
}

Client *client_copy(const Client *client)
{
    Client *copy = client_new(client->socket_path, client->url, client->api_key);

    client_label(copy, client->task, client->step, NULL);
    return copy;
}

void client_free(Client *client)
{
    curl_multi_cleanup(client->multi);
    g_free(client->socket_path);
    g_free(client->url);
    g_free(client->api_key);
    g_free(client->task);
    g_free(client->step);
    g_free(client);
}

static char *url_of(const Client *client, const Request *request)
{
    GString *url = g_string_new(client->url);
    char separator = '?';

    g_string_append(url, g_str_has_suffix(client->url, "/") ? "v1" : "/v1");
    for (size_t i = 0; i < G_N_ELEMENTS(request->route) && request->route[i]; i++) {
        g_string_append_c(url, '/');
        g_string_append_uri_escaped(url, request->route[i], NULL, FALSE);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(request->query); i++) {
        if (!request->query[i].value)
            continue;
        g_string_append_printf(url, "%c%s=", separator, request->query[i].name);
        g_string_append_uri_escaped(url, request->query[i].value, NULL, FALSE);
        separator = '&';
    }
    return g_string_free(url, FALSE);
}

static size_t give_body(char *buffer, size_t size, size_t count, void *data)
{
    Call *call = data;
    size_t length = MIN(size * count, call->unsent_length);

    call->body_begun = true;
    call->wants_more = length == 0 && !call->body_complete;
    if (length == 0)
        return call->wants_more ? CURL_READFUNC_PAUSE : 0;
    memcpy(buffer, call->unsent, length);
    call->unsent += length;
    call->unsent_length -= length;
    return length;
}

static size_t take_body(char *buffer, size_t size, size_t count, void *data)
{
    Call *call = data;

    g_string_append_len(call->received, buffer, size * count);
    return size * count;
}

static void add_header(Call *call, const char *name, const char *value)
{
    if (!value)
        return;

    g_autofree char *line = g_strconcat(name, ": ", value, NULL);
    call->headers = curl_slist_append(call->headers, line);
}

/* curl cannot rewind a body that comes from a callback, so it never repeats a request by itself. */
static void set_body(Call *call, const Request *request)
{
    bool raw = request->bytes || request->streamed;

    if (request->bytes) {
        call->unsent = g_bytes_get_data(request->bytes, &call->unsent_length);
    } else if (!raw) {
        call->unsent = request->json ? message_text(request->json, NULL) : "{}";
        call->unsent_length = strlen(call->unsent);
    }
    add_header(call, "Content-Type", raw ? "application/octet-stream" : "application/json");
    /* A long body waits for 100 Continue, so that a refusal arrives at once and is not lost during
     * the upload. */
    add_header(call, "Expect", request->streamed ? "100-continue" : "");
    curl_easy_setopt(call->easy, CURLOPT_EXPECT_100_TIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(call->easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(call->easy, CURLOPT_INFILESIZE_LARGE,
                     request->streamed ? (curl_off_t)-1 : (curl_off_t)call->unsent_length);
    curl_easy_setopt(call->easy, CURLOPT_READFUNCTION, give_body);
    curl_easy_setopt(call->easy, CURLOPT_READDATA, call);
}

static void set_destination(Call *call, const Request *request)
{
    g_autofree char *url = url_of(call->client, request);

    curl_easy_setopt(call->easy, CURLOPT_URL, url);
    curl_easy_setopt(call->easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(call->easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(call->easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(call->easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(call->easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    if (call->client->socket_path) {
        curl_easy_setopt(call->easy, CURLOPT_UNIX_SOCKET_PATH, call->client->socket_path);
        curl_easy_setopt(call->easy, CURLOPT_PROXY, "");
    } else {
        curl_easy_setopt(call->easy, CURLOPT_TCP_KEEPALIVE, 1L);
        if (g_getenv("SSL_CERT_FILE"))
            curl_easy_setopt(call->easy, CURLOPT_CAINFO, g_getenv("SSL_CERT_FILE"));
    }
}

Call *call_new(Client *client, const Request *request)
{
    Call *call = g_new(Call, 1);

    *call = (Call){
        .client = client,
        .easy = curl_easy_init(),
        .progress = progress_start(request->activity),
        .cancel_fd = request->cancel_fd,
        .body_complete = !request->streamed,
        .received = g_string_new(""),
    };
    set_destination(call, request);
    if (request->streamed || request->json || g_strcmp0(request->method, "POST") == 0)
        set_body(call, request);
    add_header(call, "Accept", request->accept);
    add_header(call, "X-API-Key", client->api_key);
    add_header(call, "Hutch-Task", client->task);
    add_header(call, "Hutch-Step", client->step);
    curl_easy_setopt(call->easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(call->easy, CURLOPT_USERAGENT, "hutch/" HUTCH_VERSION);
    curl_easy_setopt(call->easy, CURLOPT_TIMEOUT_MS, request->timeout_ms);
    curl_easy_setopt(call->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(call->easy, CURLOPT_BUFFERSIZE, (long)BUFFER_SIZE);
    curl_easy_setopt(call->easy, CURLOPT_ERRORBUFFER, call->cause);
    curl_easy_setopt(call->easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(call->easy, CURLOPT_WRITEDATA, call);
    curl_multi_add_handle(client->multi, call->easy);
    return call;
}

void call_free(Call *call)
{
    progress_stop(call->progress);
    curl_multi_remove_handle(call->client->multi, call->easy);
    curl_easy_cleanup(call->easy);
    curl_slist_free_all(call->headers);
    g_string_free(call->received, TRUE);
    g_free(call);
}

/* One iteration of curl's loop, which moves a bounded number of bytes. */
static bool run_curl(Call *call, GError **error)
{
    CURLM *multi = call->client->multi;
    struct curl_waitfd cancel = {.fd = call->cancel_fd, .events = CURL_WAIT_POLLIN};
    int count;
    CURLMcode code = curl_multi_poll(multi, &cancel, call->cancel_fd != 0, INT_MAX, NULL)
                         ?: curl_multi_perform(multi, &count);

    if (code != CURLM_OK)
        return fail(error, ERROR_FAILED, "libcurl failed: %s", curl_multi_strerror(code));
    if (cancel.revents)
        return fail(error, ERROR_CANCELLED, "interrupted");

    const CURLMsg *message = curl_multi_info_read(multi, &count);
    if (message) {
        call->done = true;
        call->result = message->data.result;
    }
    return true;
}

static long number_about(const Call *call, CURLINFO what)
{
    long number = 0;

    curl_easy_getinfo(call->easy, what, &number);
    return number;
}

static const char *advice_for_refusal(const Client *client, int cause)
{
    if (!client->socket_path)
        return "check HUTCH_URL, and the daemon's --listen";
    if (cause == EACCES)
        return "ask to join the group that owns the socket";
    return "start hutchd, or check --socket and HUTCH_SOCKET";
}

static bool fail_connection(const Call *call, GError **error)
{
    const char *place = call->client->socket_path ?: call->client->url;
    int cause = number_about(call, CURLINFO_OS_ERRNO);
    const char *why = *call->cause ? call->cause : curl_easy_strerror(call->result);

    if (call->body_begun || number_about(call, CURLINFO_REQUEST_SIZE) > 0)
        g_set_error(error, CONNECTION_ERROR, CONNECTION_BROKEN,
                    "lost the connection to hutchd at %s (%s): its log may say why", place, why);
    else
        g_set_error(error, CONNECTION_ERROR, CONNECTION_REFUSED,
                    "cannot reach hutchd at %s (%s): %s", place, cause ? g_strerror(cause) : why,
                    advice_for_refusal(call->client, cause));
    return false;
}

static bool receive_the_rest(Call *call, GError **error)
{
    while (!call->done) {
        if (call->received->len > LARGEST_ANSWER)
            return fail(error, ERROR_TOO_LARGE, "the daemon's answer is larger than 256 MB");
        if (!run_curl(call, error))
            return false;
    }
    return true;
}

bool fail_as_reported(GError **error, json_object *report)
{
    return fail(error, error_kind_of_code(message_string(report, "code", NULL)), "%s",
                message_string(report, "message", "the daemon failed and gave no reason"));
}

static bool fail_as_refused(Call *call, GError **error)
{
    if (!receive_the_rest(call, error))
        return false;

    auto_json json_object *report = message_parse(call->received->str, call->received->len, NULL);
    if (message_string(report, "message", NULL))
        return fail_as_reported(error, report);
    return fail(error, ERROR_FAILED, "%s answered with HTTP status %ld: is that hutchd?",
                call->client->socket_path ?: call->client->url,
                number_about(call, CURLINFO_RESPONSE_CODE));
}

static void resume_sending(Call *call)
{
    if (!call->wants_more || call->done)
        return;
    call->wants_more = false;
    curl_easy_pause(call->easy, CURLPAUSE_CONT);
}

static bool is_answered(const Call *call)
{
    return call->done || number_about(call, CURLINFO_RESPONSE_CODE) >= 200;
}

static bool check_accepted(Call *call, GError **error)
{
    long status = number_about(call, CURLINFO_RESPONSE_CODE);

    if (status < 200)
        return fail_connection(call, error);
    return status < 300 || fail_as_refused(call, error);
}

bool call_send(Call *call, const void *data, size_t length, GError **error)
{
    call->unsent = data;
    call->unsent_length = length;
    resume_sending(call);
    while (!call->wants_more && !is_answered(call))
        if (!run_curl(call, error))
            return false;
    progress_add_bytes(call->progress, length);
    if (!is_answered(call))
        return true;
    return check_accepted(call, error) &&
           fail(error, ERROR_FAILED, "the daemon answered before it had the whole request");
}

bool call_await(Call *call, GError **error)
{
    call->body_complete = true;
    resume_sending(call);
    while (!is_answered(call))
        if (!run_curl(call, error))
            return false;
    return check_accepted(call, error);
}

ssize_t call_receive(Call *call, const void **data, GError **error)
{
    if (call->handed_out)
        g_string_truncate(call->received, 0);
    else if (!call_await(call, error))
        return -1;
    while (call->received->len == 0 && !call->done)
        if (!run_curl(call, error))
            return -1;
    if (call->received->len == 0 && call->result != CURLE_OK) {
        fail_connection(call, error);
        return -1;
    }
    progress_add_bytes(call->progress, call->received->len);
    call->handed_out = true;
    *data = call->received->str;
    return call->received->len;
}

json_object *call_answer(Call *call, GError **error)
{
    if (!call_await(call, error) || !receive_the_rest(call, error))
        return NULL;
    if (call->result != CURLE_OK) {
        fail_connection(call, error);
        return NULL;
    }

    json_object *answer = json_tokener_parse(call->received->len ? call->received->str : "{}");
    if (!answer)
        fail(error, ERROR_FAILED, "the answer from %s is not JSON: is that hutchd?",
             call->client->socket_path ?: call->client->url);
    return answer;
}

json_object *client_ask(Client *client, const Request *request, GError **error)
{
    g_autoptr(Call) call = call_new(client, request);

    return call_answer(call, error);
}

bool client_tell(Client *client, const Request *request, GError **error)
{
    auto_json json_object *answer = client_ask(client, request, error);

    return answer != NULL;
}
