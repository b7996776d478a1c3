#include "daemon/front/e2b/describe.h"

#include "common/timestamp.h"
#include "daemon/front/e2b/network.h"
#include "daemon/front/e2b/traffic.h"
#include "daemon/service/mount/mounts.h"

json_object *describe_listed(const SandboxRow *row)
{
    json_object *reply = json_object_new_object();

    message_set_string(reply, "sandboxID", row->id);
    message_set_string(reply, "templateID", row->origin ?: row->template);
    message_set_string(reply, "alias", row->origin ? NULL : row->template);
    message_set_string(reply, "clientID", "hutch");
    message_set_string(reply, "envdVersion", ENVD_VERSION);
    message_set_string(reply, "state", row->state);
    timestamp_set(reply, "startedAt", row->created_at);
    /* The clients need a time even of a paused sandbox, which never expires. */
    timestamp_set(reply, "endAt", row->expires_at ?: row->paused_at ?: row->created_at);
    message_set_int(reply, "cpuCount", row->cpus);
    message_set_int(reply, "memoryMB", row->memory_mb);
    message_set_int(reply, "diskSizeMB", row->disk_mb);
    json_object_object_add(reply, "metadata", json_tokener_parse(row->metadata));
    json_object_object_add(reply, "volumeMounts", mounts_describe(row->mounts));
    /* A paused sandbox is kept until it is killed. Python's client needs to be told so. */
    json_object_object_add(reply, "pausedRetentionSeconds", NULL);
    json_object_object_add(reply, "expiresAt", NULL);
    return reply;
}

json_object *describe_in_full(const E2bContext *context, Sandbox *sandbox, GError **error)
{
    g_autoptr(TokenRow) token = sandbox_issue_token(sandbox, &context->actor, error);
    if (!token)
        return NULL;

    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);
    json_object *reply = describe_listed(row);
    json_object *lifecycle = message_add_object(reply, "lifecycle");

    message_set_string(lifecycle, "onTimeout", row->pause_on_timeout ? "pause" : "kill");
    message_set_bool(lifecycle, "autoResume", row->wake);
    message_set_string(reply, "envdAccessToken", token->token);
    traffic_describe(context, sandbox, token, reply);
    network_describe(row, reply);
    signers_expect(context->api->signers, token);
    return reply;
}

bool describe_in_reply(const E2bContext *context, Sandbox *sandbox, unsigned status, GError **error)
{
    json_object *description = describe_in_full(context, sandbox, error);

    return description && request_reply_json(context->request, status, description);
}
