#include "daemon/service/script/exchange.h"

#include "daemon/service/script/event-reader.h"

#include <poll.h>

enum {
    /* How long code has to stop after its time-out. Only code that is waiting can be stopped. */
    GRACE_MS = 2000,
    /* A socket that is writable takes this much without waiting. */
    WRITE_BYTES = 64 * 1024,
};

struct Exchange {
    Engine *engine;
    EngineRequest *request; /* closing it interrupts the run */
    EventReader *reader;
    int cancel_fd;
    int64_t id; /* tells its events from those of a run that was given up */
    int64_t timeout_ms;
    Deadline limit; /* for the time-out, and then for the grace */
    bool has_started, is_stopping, was_killed, has_ended;
    json_object *next, *last;
};

bool event_is(json_object *event, const char *type)
{
    return g_str_equal(message_string(event, "type", ""), type);
}

static void start_timeout(Exchange *exchange)
{
    exchange->limit = exchange->timeout_ms ? deadline_after(exchange->timeout_ms) : DEADLINE_NEVER;
}

/* A ByteSink. An engine whose output is full reads nothing, so this drops what earlier runs have
 * left there. */
static bool send_bytes(const void *data, size_t length, void *context, GError **error)
{
    Exchange *exchange = context;
    struct pollfd wanted[] = {
        {.fd = exchange->cancel_fd, .events = POLLRDHUP},
        {.fd = engine_output_fd(exchange->engine), .events = POLLIN},
        {.fd = engine_request_fd(exchange->request), .events = POLLOUT},
    };

    for (size_t at = 0; at < length;) {
        size_t count = MIN(length - at, WRITE_BYTES);

        poll(wanted, G_N_ELEMENTS(wanted), -1);
        if (wanted[0].revents)
            return fail_caller_gone(error);
        if (wanted[1].revents && !event_reader_fill(exchange->reader))
            return fail(error, ERROR_GUEST_LOST, "the isolate has ended");
        for (json_object *event; (event = event_reader_next(exchange->reader));)
            json_object_put(event);
        if (!wanted[2].revents)
            continue;
        if (!engine_request_write((const char *)data + at, count, exchange->request, error))
            return false;
        at += count;
    }
    return true;
}

Exchange *exchange_begin(Engine *engine, const ControlMessage *control, int64_t timeout_ms,
                         int cancel_fd, GError **error)
{
    g_autoptr(Exchange) exchange = g_new(Exchange, 1);

    *exchange = (Exchange){
        .engine = engine,
        /* Its reply must be read even after the caller has gone: see exchange_end(). */
        .request = engine_request_begin(engine, ENGINE_CONTROL, -1, error),
        .reader = event_reader_new(engine_output_fd(engine)),
        .cancel_fd = cancel_fd,
        .id = g_random_int_range(1, G_MAXINT32),
        .timeout_ms = timeout_ms,
    };
    message_set_int(control->message, "run", exchange->id);
    if (!exchange->request || !control_write(control, send_bytes, exchange, error))
        return NULL;
    start_timeout(exchange);
    return g_steal_pointer(&exchange);
}

/* Until the shim has started the run, it would not say that it has stopped it. */
static void interrupt_if_due(Exchange *exchange)
{
    if (exchange->is_stopping && exchange->has_started)
        g_clear_pointer(&exchange->request, engine_request_end);
}

static void enforce_limit(Exchange *exchange)
{
    if (deadline_remaining(exchange->limit) != 0)
        return;
    if (!exchange->is_stopping) {
        exchange->is_stopping = true;
        exchange->limit = deadline_after(GRACE_MS);
        interrupt_if_due(exchange);
        return;
    }
    engine_kill(exchange->engine, ENGINE_TIMED_OUT);
    exchange->was_killed = true;
    exchange->limit = DEADLINE_NEVER;
}

static void accept_event(Exchange *exchange, json_object *event)
{
    exchange->next = json_object_get(event);
    if (event_is(event, "started") && !exchange->has_started) {
        exchange->has_started = true;
        if (!exchange->is_stopping)
            start_timeout(exchange);
        interrupt_if_due(exchange);
    } else if (event_is(event, "end")) {
        exchange->has_ended = true;
        if (exchange->is_stopping)
            message_set_string(event, "outcome", "timeout");
    }
}

static bool take_event(Exchange *exchange)
{
    while (!exchange->next) {
        auto_json json_object *event = event_reader_next(exchange->reader);

        if (!event)
            return false;
        if (message_int(event, "run", 0) == exchange->id)
            accept_event(exchange, event);
    }
    return true;
}

static bool end_with_engine(Exchange *exchange, GError **error)
{
    exchange->has_ended = true;
    g_clear_pointer(&exchange->request, engine_request_end);
    if (!exchange->was_killed && engine_fate(exchange->engine) != ENGINE_OUT_OF_MEMORY)
        return fail(error, ERROR_GUEST_LOST, "the isolate has ended");
    exchange->next = json_object_new_object();
    message_set_string(exchange->next, "type", "end");
    message_set_string(exchange->next, "outcome",
                       exchange->was_killed ? "timeout" : "out_of_memory");
    message_set_bool(exchange->next, "killed", true);
    return true;
}

int exchange_await(Exchange *exchange, Deadline deadline, GError **error)
{
    while (!take_event(exchange)) {
        struct pollfd wanted[] = {
            {.fd = engine_output_fd(exchange->engine), .events = POLLIN},
            {.fd = exchange->cancel_fd, .events = POLLRDHUP},
        };

        enforce_limit(exchange);
        poll(wanted, G_N_ELEMENTS(wanted), deadline_remaining(MIN(deadline, exchange->limit)));
        if (wanted[1].revents) {
            fail_caller_gone(error);
            return -1;
        }
        if (wanted[0].revents && !event_reader_fill(exchange->reader))
            return end_with_engine(exchange, error) ? 1 : -1;
        if (deadline_remaining(deadline) == 0)
            return take_event(exchange);
    }
    return 1;
}

json_object *exchange_next(Exchange *exchange, GError **error)
{
    if (exchange_await(exchange, DEADLINE_NEVER, error) < 0)
        return NULL;
    json_object_put(exchange->last);
    exchange->last = g_steal_pointer(&exchange->next);
    return control_check(exchange->last, error) ? exchange->last : NULL;
}

void exchange_end(Exchange *exchange)
{
    /* The reply says nothing new, but it renews the engine's CPU time and frees the connection. */
    if (exchange->request && exchange->has_ended)
        json_object_put(control_receive(exchange->request, deadline_after(GRACE_MS), NULL));
    g_clear_pointer(&exchange->request, engine_request_end);
    event_reader_free(exchange->reader);
    json_object_put(exchange->next);
    json_object_put(exchange->last);
    g_free(exchange);
}
