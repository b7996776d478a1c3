#include "daemon/service/script/exchange.h"

#include "daemon/service/script/event-reader.h"

#include <poll.h>

/* How long code has to stop once it is interrupted. Only code that is waiting can be stopped. */
enum {
    GRACE_MS = 2000
};

struct Exchange {
    Engine *engine;
    EngineRequest *request; /* closing it interrupts the run */
    EventReader *reader;
    int cancel_fd;
    int64_t id; /* tells its events from those of a run that an earlier hutchd began */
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

Exchange *exchange_begin(Engine *engine, const ControlMessage *control, int64_t timeout_ms,
                         int cancel_fd, GError **error)
{
    Exchange *exchange = g_new(Exchange, 1);

    *exchange = (Exchange){
        .engine = engine,
        .reader = event_reader_new(engine_output_fd(engine)),
        .cancel_fd = cancel_fd,
        .id = g_random_int_range(1, G_MAXINT32),
        .timeout_ms = timeout_ms,
    };
    start_timeout(exchange);
    message_set_int(control->message, "run", exchange->id);
    /* If the engine ends meanwhile, the end of its output says so. */
    exchange->request = control_send(engine, control, -1, error);
    if (error_is(*error, ERROR_GUEST_LOST))
        g_clear_error(error);
    if (!*error)
        return exchange;
    exchange->has_ended = true;
    exchange_end(exchange);
    return NULL;
}

/* Until the shim has started the run, it would not say that it has stopped it. */
static void interrupt_if_due(Exchange *exchange)
{
    if (exchange->is_stopping && exchange->has_started)
        g_clear_pointer(&exchange->request, engine_request_end);
}

static void stop(Exchange *exchange)
{
    exchange->is_stopping = true;
    exchange->limit = deadline_after(GRACE_MS);
    interrupt_if_due(exchange);
}

static void enforce_limit(Exchange *exchange)
{
    if (deadline_remaining(exchange->limit) != 0)
        return;
    if (!exchange->is_stopping) {
        stop(exchange);
        return;
    }
    engine_kill(exchange->engine, ENGINE_KILLED);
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
    exchange->cancel_fd = -1;
    if (!exchange->has_ended && !exchange->is_stopping)
        stop(exchange);
    while (!exchange->has_ended)
        exchange_next(exchange, NULL);

    /* The reply says nothing new, but it renews the engine's CPU time and frees the connection. */
    if (exchange->request) {
        json_object_put(control_receive(exchange->request, deadline_after(GRACE_MS), NULL));
        engine_request_end(exchange->request);
    }
    event_reader_free(exchange->reader);
    json_object_put(exchange->next);
    json_object_put(exchange->last);
    g_free(exchange);
}
