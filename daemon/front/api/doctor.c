/* What `hutch doctor` reports, and the self-tests that show that sandboxes run. */
#include "daemon/runtime/vm/qemu/doctor.h"
#include "common/paths.h"
#include "daemon/front/api/routes.h"
#include "daemon/guest/processes.h"
#include "daemon/service/bundle/bundler.h"
#include "daemon/service/script/script.h"

#define INSTALL(name) "run `" INSTALL_TEMPLATE_COMMAND " " name "`, or set cache-dir"

static char *join_built_in(const GPtrArray *templates)
{
    GString *names = g_string_new(NULL);

    for (guint i = 0; i < templates->len; i++) {
        const Template *template = templates->pdata[i];

        if (!template->version)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", template->name);
    }
    return g_string_free(names, FALSE);
}

/* A host needs only the templates that its users want, but the default should work. */
static void examine_templates(Templates *templates, bool has_machines, GArray *findings)
{
    g_autoptr(GPtrArray) all = templates_list(templates, NULL);
    g_autoptr(GPtrArray) missing = templates_list_missing(templates);
    g_autoptr(Template) usual =
        templates_find(templates, NULL, has_machines ? DEFAULT_TEMPLATE : ISOLATE_TEMPLATE, NULL);
    g_autofree char *present = join_built_in(all);
    g_autofree char *absent = join_built_in(missing);
    int status = usual                          ? FINDING_OK
                 : has_machines && all->len > 0 ? FINDING_WARNING
                                                : FINDING_FAILED;

    doctor_add(findings, "templates", status,
               has_machines ? INSTALL(DEFAULT_TEMPLATE) : INSTALL(ISOLATE_TEMPLATE),
               "installed: %s%s%s", *present ? present : "no template",
               *absent ? "; `" INSTALL_TEMPLATE_COMMAND " NAME` adds " : "", absent);
}

static bool has_isolates(const Api *api)
{
    g_autoptr(Template) template = templates_find_version(api->templates, ISOLATE_TEMPLATE, NULL);

    return template;
}

static void examine_isolates(Privileged *privileged, GArray *findings)
{
    g_autoptr(GError) no_cgroups = NULL;

    doctor_add(findings, "isolate jail", FINDING_OK, NULL,
               "each isolate has %s, no capabilities and no network, sees only workerd and its own "
               "sockets, and may make only the system calls of an allowlist",
               privileged_is_root(privileged) ? "its own uid" : "a user namespace");
    if (privileged_ask(privileged, PRIVILEGED_ENABLE_CGROUPS, &no_cgroups))
        doctor_add(findings, "isolate limits", FINDING_OK, NULL,
                   "a cgroup caps each isolate's CPU, memory and tasks");
    else
        doctor_add(findings, "isolate limits", FINDING_WARNING,
                   "start hutchd as root, on a host that mounts cgroup v2 at /sys/fs/cgroup",
                   "no cgroup caps an isolate, so it can pass its memory for a moment, or while no "
                   "hutchd runs: %s",
                   no_cgroups->message);
}

GArray *api_examine(const Api *api)
{
    GArray *findings = doctor_examine(api->hypervisor);
    g_autoptr(GError) full = NULL;

    examine_templates(api->templates, !api->hypervisor->problem, findings);
    if (has_isolates(api))
        examine_isolates(api->hypervisor->privileged, findings);
    if (admission_check_host(sandboxes_admission(api->sandboxes), &full))
        doctor_add(findings, "room", FINDING_OK, NULL,
                   "memory and disk are free for new sandboxes");
    else
        doctor_add(findings, "room", FINDING_FAILED, "remove sandboxes or snapshots", "%s",
                   full->message);
    return findings;
}

static bool run_true(Sandbox *sandbox, const Actor *actor, GError **error)
{
    auto_json json_object *argv = json_tokener_parse("[\"true\"]");
    Command command = {.argv = argv, .tag = INTERNAL_TAG "doctor"};
    g_autoptr(Session) session = session_begin(sandbox, actor, -1, error);
    Exit exit;

    return session && guest_run(session->caller, &command, &exit, error) &&
           (exit.code + exit.signal == 0 || fail(error, ERROR_GUEST_FAILED, "`true` failed"));
}

/* It is in TypeScript, so that it takes esbuild too. */
static Bundle *bundle_test_script(const Api *api, GError **error)
{
    static const char code[] = "const answer: number = 42;";
    g_autoptr(GBytes) content = g_bytes_new_static(code, strlen(code));
    g_autoptr(Sources) sources = sources_new();

    return sources_add(sources, "doctor.ts", content, error) &&
                   sources_set_entry(sources, NULL, error)
               ? bundler_build(bundler_of(api->sandboxes), NULL, sources, -1, error)
               : NULL;
}

static bool run_script(const Api *api, Sandbox *sandbox, const Actor *actor, GError **error)
{
    g_autoptr(Bundle) bundle = bundle_test_script(api, error);
    g_autoptr(Session) session = bundle ? session_begin_any(sandbox, actor, -1, error) : NULL;
    g_autoptr(ScriptRun) run =
        session ? script_run(session, &(Script){.bundle = bundle}, error) : NULL;

    for (OutputEvent event; run && script_next(run, &event, error);)
        if (event.kind == OUTPUT_EXIT)
            return event.exit.code + event.exit.signal == 0 ||
                   fail(error, ERROR_GUEST_FAILED, "its script failed");
    return false;
}

static bool run_test_sandbox(const Api *api, SandboxSpec spec, GError **error)
{
    spec.actor = (Actor){.task = "hutch doctor"};

    g_autoptr(Sandbox) sandbox = sandboxes_create(api->sandboxes, &spec, &(bool){false}, error);
    if (!sandbox)
        return false;

    bool ran = sandbox_facts(sandbox)->has_guest ? run_true(sandbox, &spec.actor, error)
                                                 : run_script(api, sandbox, &spec.actor, error);
    sandbox_remove(sandbox, &spec.actor, false, NULL);
    return ran;
}

/* WHAT names the sandbox, and WORK what it runs. */
static void run_self_test(const Api *api, GArray *findings, const char *check, SandboxSpec spec,
                          const char *what, const char *work)
{
    int64_t start = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;

    if (run_test_sandbox(api, spec, &error))
        doctor_add(findings, check, FINDING_OK, NULL, "a test %s ran a %s in %ld ms", what, work,
                   (g_get_monotonic_time() - start) / 1000);
    else
        doctor_add(findings, check, FINDING_FAILED,
                   "fix the other findings first, and then look at hutchd's log",
                   "a test %s failed: %s", what, error->message);
}

/* The machine is of the default template, unless the host has one that boots sooner. */
static void run_self_tests(const Api *api, GArray *findings)
{
    g_autoptr(Template) tiny = templates_find(api->templates, NULL, "tiny", NULL);
    SandboxSpec machine = {0}, isolate = {.template = ISOLATE_TEMPLATE};

    if (tiny) {
        machine.template = tiny->name;
        machine.resources = (Resources){1, MIN_MEMORY_MB, MIN_DISK_MB};
    }
    if (has_isolates(api))
        run_self_test(api, findings, "isolate", isolate, "isolate", "script");
    if (!api->hypervisor->problem)
        run_self_test(api, findings, "guest", machine, "sandbox", "command");
}

bool get_doctor(Context *context, GError **error G_GNUC_UNUSED)
{
    static const char *const statuses[] = {
        [FINDING_OK] = "ok", [FINDING_WARNING] = "warning", [FINDING_FAILED] = "failed"};
    g_autoptr(GArray) findings = api_examine(context->api);
    json_object *list = json_object_new_array();

    doctor_examine_limits(findings, sandboxes_limits(context->api->sandboxes)->max_sandboxes);
    run_self_tests(context->api, findings);
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);

        json_object_array_add(list, event_details("check", finding->check, "status",
                                                  statuses[finding->status], "detail",
                                                  finding->detail, "fix", finding->fix, NULL));
    }
    return context_reply(context, 200, list);
}
