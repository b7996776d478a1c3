/* Routes that run a program in an isolate. */
#include "common/programs.h"
#include "daemon/front/api/creation.h"
#include "daemon/front/api/output-stream.h"
#include "daemon/front/api/routes.h"
#include "daemon/front/program.h"
#include "daemon/service/script/script.h"

typedef struct {
    /* The request. */
    Program program;
    Script script;
    json_object *input;
    json_object *options; /* of a new sandbox */

    Context *context;
    bool owns_sandbox; /* and has yet to remove it */
    ScriptRun *script_run;
    char *mistakes; /* what is printed in place of running code that does not compile */
    bool printed_mistakes;
} Run;

static void run_clear(Run *run)
{
    g_clear_pointer(&run->script_run, script_close);
    g_clear_pointer(&run->script.bundle, g_bytes_unref);
    g_clear_pointer(&run->script.input, g_bytes_unref);
    g_free(run->mistakes);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

/* A run in an existing sandbox takes all but the first. */
static const Field run_fields[] = {
    {FIELD("sandbox", ANY, Run, options)},
    PROGRAM_FIELDS(Run),
    {FIELD("args", TEXTS, Run, script.args), .may_be_empty = true},
    {FIELD("stdin", ANY, Run, input)},
    {FIELD("env", VARIABLES, Run, script.env)},
    {FIELD("timeout_ms", INT, Run, script.timeout_ms), TIMEOUT_RANGE},
    {0},
};

static bool read_input(Run *run, GError **error)
{
    return !run->input || (run->script.input = program_content_of(run->input)) ||
           fail(error, ERROR_INVALID,
                "`stdin` must be a string, or {\"base64\": ...} with valid base64");
}

static void note_start(const Run *run)
{
    g_autofree char *arguments = run->script.args ? command_line(run->script.args) : NULL;
    g_autofree char *line = g_strjoin(" ", program_name(&run->program), arguments, NULL);

    session_emit(run->context->session, "command.started", event_details("command", line, NULL));
}

static void note_exit(const Run *run, const Exit *exit)
{
    json_object *details = json_object_new_object();

    exit_add_to(details, exit);
    session_emit(run->context->session, "command.ended", details);
}

/* One whose engine has died is about to end by itself, and its record should give that reason. */
static void remove_own_sandbox(Run *run)
{
    Context *context = run->context;
    g_autoptr(GError) loss = NULL;

    if (!run->owns_sandbox)
        return;
    if (context->session && engine_fate(context->session->engine) != ENGINE_RUNNING) {
        fail(&loss, ERROR_GUEST_LOST, "the engine has ended");
        session_explain(context->session, &loss);
    }
    sandbox_remove(context->sandbox, &context->actor, false, NULL);
    run->owns_sandbox = false;
}

/* A mistake that esbuild finds looks the same as one that the engine finds. */
static OutputEvent next_of_mistakes(Run *run)
{
    if (run->printed_mistakes)
        return (OutputEvent){.kind = OUTPUT_EXIT, .exit.code = 1};
    run->printed_mistakes = true;
    return (OutputEvent){OUTPUT_DATA, CHANNEL_STDERR, run->mistakes,
                         .length = strlen(run->mistakes)};
}

/* The sandbox is removed before the exit is reported, so that the caller's next one has its room.
 */
static bool next_event(void *source, OutputEvent *event, GError **error)
{
    Run *run = source;

    if (run->mistakes)
        *event = next_of_mistakes(run);
    else if (!script_next(run->script_run, event, error))
        return false;
    if (event->kind == OUTPUT_EXIT) {
        note_exit(run, &event->exit);
        remove_own_sandbox(run);
    }
    return true;
}

static bool start(Run *run, GError **error)
{
    Session *session = run->context->session;
    g_autoptr(GError) cause = NULL;
    Bundle *bundle = run->script.bundle = program_bundle(run->context, &run->program, &cause);

    if (bundle)
        return charge_add(&session->charge, g_bytes_get_size(bundle), error) &&
               (run->script_run = script_run(session, &run->script, error));
    if (error_is(cause, ERROR_NOT_RUNNABLE))
        run->mistakes = g_strconcat(cause->message, "\n", NULL);
    else
        g_propagate_error(error, g_steal_pointer(&cause));
    return run->mistakes != NULL;
}

static bool run_to_end(Run *run, GError **error)
{
    Context *context = run->context;

    if (!context_begin_any_session(context, error) || !start(run, error))
        return false;
    note_start(run);
    return output_reply(context,
                        event_details("sandbox", sandbox_facts(context->sandbox)->id, NULL),
                        (OutputSource){next_event, run}, error);
}

bool post_sandbox_run(Context *context, GError **error)
{
    g_auto(Run) run = {.context = context};

    if (!context_read_body(context, run_fields + 1, &run, error) || !read_input(&run, error))
        return false;
    if (sandbox_facts(context->sandbox)->has_guest)
        return fail(error, ERROR_UNSUPPORTED,
                    "only an isolate runs a program in this way: in a machine, copy the files in "
                    "and run a command");
    return run_to_end(&run, error);
}

static bool create_isolate(Context *context, json_object *asked, GError **error)
{
    auto_json json_object *options = json_object_get(asked) ?: json_object_new_object();
    g_auto(Creation) creation = {0};
    bool existed;

    if (!json_object_is_type(options, json_type_object))
        return fail(error, ERROR_INVALID, "`sandbox` must be an object of a new sandbox's options");
    if (!creation_read(&creation, context, options, error))
        return false;
    creation.spec.template = creation.spec.template ?: ISOLATE_TEMPLATE;
    if (creation.spec.from || !g_str_equal(creation.spec.template, ISOLATE_TEMPLATE))
        return fail(error, ERROR_UNSUPPORTED,
                    "this runs a program in a new isolate: for a machine, create a sandbox and run "
                    "a command in it");
    context->sandbox = sandboxes_create(context->api->sandboxes, &creation.spec, &existed, error);
    return context->sandbox &&
           (!existed ||
            fail(error, ERROR_EXISTS, "there is a sandbox named %s already", creation.spec.name));
}

bool post_run(Context *context, GError **error)
{
    g_auto(Run) run = {.context = context};

    if (!context_read_body(context, run_fields, &run, error) || !read_input(&run, error) ||
        !program_check(&run.program, error) || !create_isolate(context, run.options, error))
        return false;
    run.owns_sandbox = true;
    if (run_to_end(&run, error))
        return true;
    /* After the removal, the explanation would be only that it was removed. */
    if (context->session)
        session_explain(context->session, error);
    remove_own_sandbox(&run);
    return false;
}
