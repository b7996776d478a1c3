#include "daemon/service/network/reporter.h"

#include "daemon/service/event/events.h"

static const TokenRate event_rate = {.per_second = 10, .capacity = 2000};

/* After events have been omitted, reporting resumes only when there is room for this many.
 * Otherwise each event would alternate with a count. */
enum {
    SHORTEST_RUN = 100
};

static void flush(Reporter *reporter, EventBudget *budget)
{
    const char *kind = budget == &reporter->denials ? "denials" : "connection_events";

    if (budget->omitted > 0)
        reporter->emit(reporter->context, "network.omitted",
                       event_with(NULL, kind, budget->omitted));
    budget->omitted = 0;
}

void reporter_flush(Reporter *reporter)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&reporter->lock);

    flush(reporter, &reporter->denials);
    flush(reporter, &reporter->connections);
}

static void report(Reporter *reporter, EventBudget *budget, const char *type, json_object *details)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&reporter->lock);

    if (token_bucket_take(&budget->bucket, event_rate, budget->omitted ? SHORTEST_RUN : 1, 1)) {
        flush(reporter, budget);
        reporter->emit(reporter->context, type, details);
    } else {
        budget->omitted++;
        json_object_put(details);
    }
}

static json_object *describe(const Destination *destination, const char *rule)
{
    json_object *details = event_details("host", destination->host, NULL);

    if (destination->port != ANY_PORT)
        message_set_int(details, "port", destination->port);
    message_set_string(details, "rule", rule);
    return details;
}

static json_object *describe_plan(const DialPlan *plan)
{
    json_object *details = describe(&plan->destination, plan->verdict.rule);

    message_set_string(details, "worker", plan->worker);
    return details;
}

Denial denial_of(Verdict verdict)
{
    return (Denial){.reason = verdict_code(verdict),
                    .rule = verdict.rule,
                    .hint = verdict.kind == VERDICT_NOT_ALLOWED ? NULL : verdict_cause(verdict)};
}

void report_denied(Reporter *reporter, const Destination *destination, Denial denial)
{
    json_object *details = describe(destination, denial.rule);

    message_set_string(details, "method", denial.method);
    message_set_string(details, "path", denial.path);
    message_set_string(details, "reason", denial.reason);
    message_set_string(details, "hint", denial.hint);
    report(reporter, &reporter->denials, "network.denied", details);
}

void report_failed(Reporter *reporter, const DialPlan *plan, const GError *error)
{
    json_object *details = describe_plan(plan);

    message_set_string(details, "error", error->message);
    report(reporter, &reporter->connections, "network.failed", details);
}

void report_connected(Reporter *reporter, const DialPlan *plan)
{
    json_object *details = describe_plan(plan);
    g_autofree char *address = plan->count ? address_format(plan->addresses) : NULL;

    message_set_string(details, "address", address);
    report(reporter, &reporter->connections, "network.connected", details);
}

void report_closed(Reporter *reporter, const DialPlan *plan, int64_t sent, int64_t received,
                   const char *end)
{
    json_object *details = describe_plan(plan);

    message_set_int(details, "bytes_sent", sent);
    message_set_int(details, "bytes_received", received);
    message_set_string(details, "end", end);
    report(reporter, &reporter->connections, "network.closed", details);
}
