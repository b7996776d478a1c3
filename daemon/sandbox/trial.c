#include "daemon/sandbox/trial.h"

#include "daemon/guest/processes.h"
#include "daemon/runtime/vm/qemu/doctor.h"
#include "daemon/sandbox/session.h"

static bool run_true(Sandbox *sandbox, const Actor *actor, GError **error)
{
    auto_json json_object *argv = json_tokener_parse("[\"true\"]");
    Command command = {.argv = argv, .tag = INTERNAL_TAG "doctor"};
    g_autoptr(Session) session = session_begin(sandbox, actor, -1, error);
    Exit exit;

    return session && guest_run(session->caller, &command, &exit, error) &&
           (exit.code + exit.signal == 0 || fail(error, ERROR_GUEST_FAILED, "`true` failed"));
}

static bool try_guest(Sandboxes *sandboxes, GError **error)
{
    SandboxSpec spec = {
        .actor.task = "hutch doctor",
        .template = "tiny",
        .resources = {1, MIN_MEMORY_MB, MIN_DISK_MB},
    };
    g_autoptr(Sandbox) sandbox = sandboxes_create(sandboxes, &spec, &(bool){false}, error);

    if (!sandbox)
        return false;

    bool ran = run_true(sandbox, &spec.actor, error);
    sandbox_remove(sandbox, &spec.actor, false, NULL);
    return ran;
}

void sandboxes_try_guest(Sandboxes *sandboxes, GArray *findings)
{
    int64_t start = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;

    if (try_guest(sandboxes, &error))
        doctor_add(findings, "guest", FINDING_OK, NULL, "a test sandbox ran a command in %ld ms",
                   (g_get_monotonic_time() - start) / 1000);
    else
        doctor_add(findings, "guest", FINDING_FAILED,
                   "mend the other findings first, and then look at hutchd's log",
                   "a test sandbox failed: %s", error->message);
}
