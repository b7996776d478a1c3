#include "daemon/service/event/events.h"

typedef struct {
    EventListener callback;
    void *context;
} Listener;

struct Events {
    GArray *listeners;
};

Events *events_new(void)
{
    Events *events = g_new(Events, 1);

    events->listeners = g_array_new(FALSE, FALSE, sizeof(Listener));
    return events;
}

void events_listen(Events *events, EventListener listener, void *context)
{
    g_array_append_vals(events->listeners, &(Listener){listener, context}, 1);
}

void events_emit(Events *events, Event event)
{
    event.tenant = event.tenant ?: "";
    for (guint i = 0; i < events->listeners->len; i++) {
        const Listener *listener = &g_array_index(events->listeners, Listener, i);

        listener->callback(&event, listener->context);
    }
    json_object_put(event.details);
}

json_object *event_details(const char *name, ...)
{
    json_object *details = json_object_new_object();
    va_list rest;

    va_start(rest, name);
    for (; name; name = va_arg(rest, const char *))
        message_set_string(details, name, va_arg(rest, const char *));
    va_end(rest);
    return details;
}

json_object *event_with(json_object *details, const char *name, int64_t number)
{
    details = details ?: json_object_new_object();
    message_set_int(details, name, number);
    return details;
}
