#include "daemon/service/network/reporter.h"

#include "daemon/service/event/events.h"

static const TokenRate event_rate = {.per_second = 10, .capacity = 2000};

/* Once events are being omitted, they go on in runs of this length, not singly between counts. */
enum {
    SHORTEST_RUN = 100
};

static void flush(Reporter *reporter, Allowance *allowance)
{
    const char *kind = allowance == &reporter->denials ? "denials" : "connection_events";

    if (allowance->omitted > 0)
        reporter->emit(reporter->context, "network.omitted",
                       event_with(NULL, kind, allowance->omitted));
    allowance->omitted = 0;
}

void reporter_flush(Reporter *reporter)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&reporter->lock);

    flush(reporter, &reporter->denials);
    flush(reporter, &reporter->connections);
}

static void report(Reporter *reporter, Allowance *allowance, const char *type, json_object *details)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&reporter->lock);

    if (token_bucket_take(&allowance->bucket, event_rate, allowance->omitted ? SHORTEST_RUN : 1,
                          1)) {
        flush(reporter, allowance);
        reporter->emit(reporter->context, type, details);
    } else {
        allowance->omitted++;
        json_object_put(details);
    }
}

static json_object *describe(const Destination *destination, const char *rule)
{
    json_object *details = event_details("host", destination->host, NULL);

    if (destination->port != SOME_PORT)
        message_set_int(details, "port", destination->port);
    message_set_string(details, "rule", rule);
    return details;
}

Denial denial_of(Verdict verdict)
{
    return (Denial){verdict_code(verdict), verdict.rule,
                    verdict.kind == VERDICT_NOT_ALLOWED ? NULL : verdict_cause(verdict)};
}

void report_denied(Reporter *reporter, const Destination *destination, Denial denial)
{
    json_object *details = describe(destination, denial.rule);

    message_set_string(details, "reason", denial.reason);
    message_set_string(details, "hint", denial.hint);
    report(reporter, &reporter->denials, "network.denied", details);
}

void report_failed(Reporter *reporter, const Itinerary *itinerary, const GError *error)
{
    json_object *details = describe(&itinerary->destination, itinerary->verdict.rule);

    message_set_string(details, "error", error->message);
    report(reporter, &reporter->connections, "network.failed", details);
}

void report_connected(Reporter *reporter, const Itinerary *itinerary)
{
    json_object *details = describe(&itinerary->destination, itinerary->verdict.rule);
    g_autofree char *address = itinerary->count ? address_format(itinerary->addresses) : NULL;

    message_set_string(details, "address", address);
    report(reporter, &reporter->connections, "network.connected", details);
}

void report_closed(Reporter *reporter, const Itinerary *itinerary, int64_t sent, int64_t received,
                   const char *end)
{
    json_object *details = describe(&itinerary->destination, itinerary->verdict.rule);

    message_set_int(details, "bytes_sent", sent);
    message_set_int(details, "bytes_received", received);
    message_set_string(details, "end", end);
    report(reporter, &reporter->connections, "network.closed", details);
}
