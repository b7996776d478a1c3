#include "daemon/front/api/creation.h"

const char *const timeout_actions[] = {"end", "pause", NULL};

static const Field fields[] = {
    {FIELD("template", TEXT, Creation, spec.template)},
    {FIELD("from", TEXT, Creation, spec.from)},
    {FIELD("cold", BOOL, Creation, spec.cold)},
    {FIELD("name", TEXT, Creation, spec.name)},
    {FIELD("cpus", INT, Creation, spec.resources.cpus), .least = 1, .most = MAX_CPUS},
    {FIELD("memory_mb", INT, Creation, spec.resources.memory_mb), .least = MIN_MEMORY_MB,
     .most = MAX_MEMORY_MB},
    {FIELD("disk_mb", INT, Creation, spec.resources.disk_mb), .least = MIN_DISK_MB,
     .most = MAX_DISK_MB},
    {FIELD("timeout_ms", INT, Creation, spec.timeout_ms), TIMEOUT_RANGE},
    {FIELD("cpu_time_ms", INT, Creation, spec.cpu_time_ms), .least = 1,
     .most = (int64_t)MAX_CPUS * MAX_TIMEOUT_MS},
    {FIELD("env", VARIABLES, Creation, spec.env)},
    {FIELD("secrets", TEXTS, Creation, spec.secrets), .may_be_empty = true},
    {FIELD("metadata", TEXT_MAP, Creation, spec.metadata)},
    {FIELD("on_timeout", CHOICE, Creation, on_timeout), .choices = timeout_actions},
    {FIELD("idle_pause_ms", INT, Creation, spec.idle_pause_ms), TIMEOUT_RANGE},
    {FIELD("wake", BOOL, Creation, spec.wake)},
    {FIELD("workspaces", ANY, Creation, spec.mounts)},
    {FIELD("datasets", ANY, Creation, spec.datasets)},
    {FIELD("network", ANY, Creation, rules)},
    {FIELD("outbound", TEXT_MAP, Creation, spec.outbound)},
    {0},
};

bool creation_read(Creation *creation, const Context *context, json_object *options, GError **error)
{
    SandboxSpec *spec = &creation->spec;

    *creation = (Creation){
        .spec = {context->scope, context->actor, .controller = context->controller},
        .on_timeout = -1,
    };
    if (!fields_read(options, fields, creation, error))
        return false;
    spec->pause_on_timeout = creation->on_timeout < 0 ? spec->wake : creation->on_timeout;
    return (spec->network = creation->network = policy_from_json(creation->rules, error)) &&
           (!spec->controller || delegation_apply(&creation->delegation, spec, error));
}

void creation_clear(Creation *creation)
{
    g_clear_pointer(&creation->network, policy_unref);
    delegation_clear(&creation->delegation);
}
