#include "daemon/service/network/inspector.h"

struct Inspector {
    InspectorSpec spec; /* its plan is the one below */
    DialPlan plan;
    Inspection inspection;

    GMutex lock;
    EffectivePolicy effective;
};

static const IpAddress *address_of(const Inspector *inspector)
{
    return inspector->plan.count ? inspector->plan.addresses : NULL;
}

static EffectivePolicy denials_alone(const EffectivePolicy *effective)
{
    g_autoptr(Policy) anything = policy_allowing(RULE_INTERNET, NULL);

    return (EffectivePolicy){policy_with_denials(anything, effective->policy), policy_ref(anything),
                             policy_ref(anything)};
}

Verdict inspector_verdict_for_worker(const EffectivePolicy *effective,
                                     const Destination *destination)
{
    g_auto(EffectivePolicy) denials = denials_alone(effective);

    /* A rule that denies still belongs to EFFECTIVE. */
    Verdict verdict = effective_policy_decide(&denials, destination, NULL);
    return verdict.kind == VERDICT_ALLOWED ? (Verdict){VERDICT_ALLOWED, NULL} : verdict;
}

static EffectivePolicy rules_for(const InspectorSpec *spec, const EffectivePolicy *effective)
{
    return spec->is_for_worker ? denials_alone(effective) : effective_policy_copy(effective);
}

static Inspection inspection_under(const Inspector *inspector, const EffectivePolicy *effective)
{
    if (inspector->spec.is_fetch || inspector->spec.is_for_worker)
        return INSPECT_ONLY_HTTP;
    return effective_policy_inspection(effective, &inspector->plan.destination,
                                       address_of(inspector));
}

Inspector *inspector_new(const InspectorSpec *spec, const EffectivePolicy *effective)
{
    Inspector *inspector = g_atomic_rc_box_new0(Inspector);

    inspector->plan = *spec->plan;
    inspector->spec = *spec;
    inspector->spec.plan = &inspector->plan;
    inspector->effective = rules_for(spec, effective);
    inspector->inspection = inspection_under(inspector, &inspector->effective);
    sandbox_ref(spec->sandbox);
    return inspector;
}

static void inspector_clear(void *argument)
{
    Inspector *inspector = argument;

    effective_policy_clear(&inspector->effective);
    sandbox_unref(inspector->spec.sandbox);
}

void inspector_unref(Inspector *inspector)
{
    g_atomic_rc_box_release_full(inspector, inspector_clear);
}

bool inspector_review(Inspector *inspector, const EffectivePolicy *effective)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&inspector->lock);
    g_auto(EffectivePolicy) before = inspector->effective;
    const EffectivePolicy *after = &inspector->effective;
    const Destination *destination = &inspector->plan.destination;
    const IpAddress *address = address_of(inspector);

    inspector->effective = rules_for(&inspector->spec, effective);
    return effective_policy_decide(after, destination, address).kind == VERDICT_ALLOWED &&
           inspection_under(inspector, after) <= inspector->inspection &&
           !effective_policy_is_narrowed(&before, after, destination, address);
}

static EffectivePolicy current_policy(Inspector *inspector)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&inspector->lock);

    return effective_policy_copy(&inspector->effective);
}

static RequestLine request_line_of(json_object *question)
{
    return (RequestLine){
        .method = message_string(question, "method", ""),
        .path = message_string(question, "path", ""),
        .is_ambiguous = message_bool(question, "ambiguous", true),
        .overrides_method = message_bool(question, "overrides_method", true),
    };
}

static json_object *deny(Inspector *inspector, RequestLine line, Verdict verdict)
{
    const Destination *destination = &inspector->plan.destination;
    g_autoptr(GError) error = NULL;
    g_autofree char *path = request_path_for_display(line.path);
    Denial denial = denial_of(verdict);

    denial.method = line.method;
    denial.path = path;
    if (line.is_ambiguous && verdict.kind != VERDICT_CAPPED)
        denial.hint = AMBIGUOUS_REQUEST;
    report_denied(inspector->spec.reporter, destination, denial);
    verdict_check_request(verdict, destination, line, &error);
    return event_details("denied", error->message, NULL);
}

static json_object *answer(void *context, json_object *question)
{
    Inspector *inspector = context;
    const InspectorSpec *spec = &inspector->spec;
    const Destination *destination = &inspector->plan.destination;
    g_auto(EffectivePolicy) effective = current_policy(inspector);
    RequestLine line = request_line_of(question);
    Verdict verdict =
        effective_policy_decide_request(&effective, destination, address_of(inspector), line);

    if (verdict.kind != VERDICT_ALLOWED)
        return deny(inspector, line, verdict);
    return spec->is_for_worker ? json_object_new_object()
                               : spec->secrets->answer(spec->sandbox, destination, question);
}

static bool has_secrets(const Inspector *inspector, bool tls)
{
    const InspectorSpec *spec = &inspector->spec;

    return !spec->is_for_worker &&
           spec->secrets->covers(spec->sandbox, &inspector->plan.destination, tls);
}

bool inspector_describe(Inspector *inspector, ProxyConnectionSpec *spec, GError **error)
{
    Interceptor *interceptor = spec->interceptor;
    Inspection inspection = inspector->inspection;
    bool for_tls = has_secrets(inspector, true), for_cleartext = has_secrets(inspector, false);

    spec->checks_name = inspection >= INSPECT_NAME;
    interceptor->http_only = inspection == INSPECT_ONLY_HTTP;
    interceptor->tls_only = for_tls && !for_cleartext && !inspector->spec.is_fetch;
    if (inspection >= INSPECT_REQUESTS || for_tls || for_cleartext) {
        interceptor->answer = answer;
        interceptor->context = g_atomic_rc_box_acquire(inspector);
        interceptor->free_context = (GDestroyNotify)inspector_unref;
    }
    if (inspector->spec.is_fetch || (inspection < INSPECT_HOST && !for_tls))
        return true;
    return authority_issue(inspector->spec.authority, inspector->plan.destination.host,
                           &interceptor->certificate, &interceptor->key, error);
}
