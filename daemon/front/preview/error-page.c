/* What a visitor sees in place of a guest's or a worker's reply. */
#include "daemon/front/preview/private.h"

#define PAGE                                                                                 \
    "<!DOCTYPE html>\n"                                                                      \
    "<html lang=\"en\">\n"                                                                   \
    "<meta name=\"viewport\" content=\"width=device-width\">\n"                              \
    "<meta name=\"color-scheme\" content=\"light dark\">\n"                                  \
    "<title>%s</title>\n"                                                                    \
    "<body style=\"font: 1rem/1.5 system-ui; max-width: 36rem; margin: 20vh auto; padding: " \
    "1rem\">\n"                                                                              \
    "<h1>%s</h1>\n"                                                                          \
    "<p>%s</p>\n"                                                                            \
    "<p>%s</p>\n"                                                                            \
    "<p><small>hutch: %s</small></p>\n"

typedef struct {
    ErrorKind kind;
    unsigned status;
    const char *title, *advice;
} ErrorPage;

/* None is 404, which could be mistaken for the server's own answer. The last is the default. */
static const ErrorPage port_pages[] = {
    {ERROR_DENIED, 403, "This preview is private", ""},
    {ERROR_INVALID, 400, "Bad request", ""},
    {ERROR_TOO_LARGE, 413, "Bad request", ""},
    {ERROR_RATE_LIMITED, 429, "Too many connections", "Try again in a moment."},
    {ERROR_HOST_FULL, 503, "The host is busy", "Try again in a moment."},
    {ERROR_QUOTA_IN_USE, 503, "The sandbox cannot wake now", "Try again in a moment."},
    {ERROR_GUEST_BUSY, 503, "The sandbox is busy", "Try again in a moment."},
    {ERROR_SANDBOX_NOT_FOUND, 502, "No such sandbox", "It may have ended."},
    {ERROR_SANDBOX_PAUSED, 502, "The sandbox is paused",
     "`hutch resume` resumes it. A sandbox that was created with --wake wakes when "
     "it is visited."},
    {ERROR_NOT_FOUND, 502, "Nothing is listening",
     "Start a server on this port, bound to 127.0.0.1, ::1 or 0.0.0.0, and then reload."},
    {ERROR_FAILED, 502, "The preview is not available", ""},
};

static const ErrorPage worker_pages[] = {
    {ERROR_DENIED, 403, "This worker is private", ""},
    {ERROR_UNAUTHORIZED, 403, "This worker is stopped", "Its owner can deploy it again."},
    {ERROR_INVALID, 400, "Bad request", ""},
    {ERROR_TOO_LARGE, 413, "Bad request", ""},
    {ERROR_RATE_LIMITED, 429, "Too many requests", "Try again in a moment."},
    {ERROR_HOST_FULL, 503, "The host is busy", "Try again in a moment."},
    {ERROR_QUOTA_IN_USE, 503, "The worker cannot start now", "Try again in a moment."},
    {ERROR_GUEST_BUSY, 503, "The worker is busy", "Try again in a moment."},
    {ERROR_TIMED_OUT, 504, "The worker exceeded a limit", ""},
    {ERROR_GUEST_FULL, 507, "The worker exceeded a limit", ""},
    {ERROR_NOT_FOUND, 502, "No such worker", "It may have been removed."},
    {ERROR_FAILED, 502, "The worker is not available", ""},
};

/* FOOTER is for the page. The JSON has the members of BODY, which this takes. */
static void send_error(Request *request, bool as_page, const ErrorPage *page, const char *footer,
                       json_object *body, const GError *error)
{
    g_autofree char *message = g_utf8_make_valid(error->message, -1);

    while (page->kind != ERROR_FAILED && !error_is(error, page->kind))
        page++;
    request_add_header(request, "Cache-Control", "no-store");
    request_add_error_headers(request, error);
    if (as_page) {
        g_autofree char *html =
            g_markup_printf_escaped(PAGE, page->title, page->title, message, page->advice, footer);

        json_object_put(body);
        request_reply(request, page->status, "text/html; charset=utf-8", html, strlen(html));
        return;
    }
    message_set_int(body, "code", page->status);
    message_set_string(body, "message", message);
    request_reply_json(request, page->status, body);
}

void error_page_send(Request *request, bool as_page, const PortName *name, const GError *error)
{
    g_autofree char *footer = g_strdup_printf("port %u of sandbox %s", name->port, name->sandbox);
    json_object *body = json_object_new_object();

    message_set_string(body, "sandboxId", name->sandbox);
    message_set_int(body, "port", name->port);
    send_error(request, as_page, port_pages, footer, body, error);
}

void error_page_send_for_worker(Request *request, bool as_page, const GError *error)
{
    send_error(request, as_page, worker_pages, "a worker", json_object_new_object(), error);
}
