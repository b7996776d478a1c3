#include "helpers/egress/exchange.h"

#include "helpers/egress/request.h"

static void exchange_free(void *item)
{
    Exchange *exchange = item;

    http_message_clear(&exchange->request);
    http_message_clear(&exchange->reply);
    g_free(exchange->info.upgrade);
    g_free(exchange);
}

void exchanges_sweep(Exchanges *exchanges)
{
    for (GList *link = exchanges->all.head, *next; link; link = next) {
        Exchange *exchange = link->data;

        next = link->next;
        if (!exchange->at_guest && !exchange->at_upstream) {
            exchange_free(exchange);
            g_queue_delete_link(&exchanges->all, link);
        }
    }
}

void exchanges_clear(Exchanges *exchanges)
{
    g_queue_clear_full(&exchanges->all, exchange_free);
    g_clear_error(&exchanges->fault);
}

void exchanges_note_fault(Exchanges *exchanges, const GError *fault)
{
    if (!exchanges->fault ||
        (error_is(fault, ERROR_DENIED) && !error_is(exchanges->fault, ERROR_DENIED))) {
        g_clear_error(&exchanges->fault);
        exchanges->fault = g_error_copy(fault);
    }
    exchanges->has_moved = true;
}

/* The guest's side */

static bool is_grpc(const HttpHead *head)
{
    const char *type = headers_find(head->headers, "Content-Type") ?: "";

    return (g_str_equal(type, "application/grpc") || g_str_has_prefix(type, "application/grpc+")) &&
           headers_list(head->headers, "TE", "trailers");
}

Exchange *exchange_start(Exchanges *exchanges, HttpHead *head)
{
    Exchange *exchange = g_new(Exchange, 1);

    *exchange = (Exchange){
        .exchanges = exchanges,
        .request.has_moved = &exchanges->has_moved,
        .reply.has_moved = &exchanges->has_moved,
        .info = {.is_head = head && g_str_equal(head->method, "HEAD"),
                 .is_grpc = head && is_grpc(head)},
        .is_waiting = head != NULL,
        .at_guest = true,
    };
    if (head)
        http_message_add_head(&exchange->request, head);
    g_queue_push_tail(&exchanges->all, exchange);
    return exchange;
}

void exchange_end_request(Exchange *exchange, Headers *trailers)
{
    if (trailers)
        request_rewrite_trailers(trailers);
    http_message_end(&exchange->request, trailers);
}

static void drop_request(Exchange *exchange)
{
    exchange->is_waiting = false;
    exchange->request.is_unwanted = true;
    http_message_drop_body(&exchange->request);
}

void exchange_cancel(Exchange *exchange, nghttp2_error_code code)
{
    if (!exchange->is_cancelled && !exchange->is_closed)
        exchange->reset_code = code;
    exchange->is_cancelled = true;
    drop_request(exchange);
}

/* An upstream that has replied early may still be reading the request. */
void exchange_leave_guest(Exchange *exchange, nghttp2_error_code code)
{
    if (!exchange->request.is_whole || !exchange->reply.is_whole)
        exchange_cancel(exchange, code ?: NGHTTP2_CANCEL);
    exchange->at_guest = false;
    exchange->exchanges->has_moved = true;
}

/* An upstream's side */

void exchange_add_reply_head(Exchange *exchange, HttpHead *head)
{
    g_autoptr(GError) error = NULL;

    if (!reply_rewrite(head, &exchange->info, &exchange->reply.filter, &error)) {
        http_head_free(head);
        exchange_fail_reply(exchange, error);
        return;
    }
    if (head->status == STATUS_SWITCHING) {
        exchange->is_switched = true;
        exchange->request.is_whole = false;
    }
    http_message_add_head(&exchange->reply, head);
}

void exchange_end_reply(Exchange *exchange, Headers *trailers)
{
    http_message_end(&exchange->reply,
                     trailers ? reply_rewrite_trailers(trailers, &exchange->info) : NULL);
}

void exchange_leave_upstream(Exchange *exchange, nghttp2_error_code code)
{
    if (!exchange->is_cancelled) {
        exchange->is_closed = true;
        exchange->reset_code = code;
    }
    exchange->at_upstream = false;
    drop_request(exchange);
}

/* Refusals */

static HttpHead *answer(Exchange *exchange, unsigned status, const char *cause)
{
    HttpHead *head = reply_of_own(status, cause, &exchange->info, &exchange->reply.body);

    http_message_add_head(&exchange->reply, head);
    http_message_end(&exchange->reply, NULL);
    return head;
}

void exchange_deny(Exchange *exchange, const char *reason)
{
    drop_request(exchange);
    answer(exchange, 403, reason);
}

/* A client may try a call again that ends as UNAVAILABLE, but not one that is reset. What a filter
 * holds back could be most of a value. */
static void end_call(Exchange *exchange, unsigned status, const char *cause)
{
    Headers *trailers = headers_new();

    if (exchange->reply.filter)
        http_message_drop_body(&exchange->reply);
    reply_add_grpc_status(trailers, status, cause);
    http_message_end(&exchange->reply, trailers);
}

void exchange_fail(Exchange *exchange, const GError *cause)
{
    unsigned status = error_is(cause, ERROR_DENIED)    ? 421
                      : error_is(cause, ERROR_INVALID) ? 400
                                                       : 502;

    exchanges_note_fault(exchange->exchanges, cause);
    exchange_cancel(exchange, NGHTTP2_INTERNAL_ERROR);
    if (!exchange->reply.has_final_head) {
        answer(exchange, status, cause->message)->keeps_alive = false;
        return;
    }
    exchange->is_closed = true;
    if (exchange->info.is_grpc && !exchange->reply.is_whole)
        end_call(exchange, status, cause->message);
}

void exchange_fail_reply(Exchange *exchange, const GError *cause)
{
    g_autoptr(GError) fault = NULL;

    fail(&fault, ERROR_FAILED, "cannot pass on the reply: %s", cause->message);
    exchange_fail(exchange, fault);
}
