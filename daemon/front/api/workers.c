/* Routes for workers. */
#include "daemon/front/api/owner.h"
#include "daemon/front/api/routes.h"
#include "daemon/front/program.h"
#include "daemon/worker/access.h"
#include "daemon/worker/deploy.h"
#include "daemon/worker/options.h"

enum {
    FOLLOW_EVERY_MS = 100
};

typedef struct {
    const char *tenant;
    Program program;
    WorkerOptions options;
    int64_t version, last;
    bool follow;
} Parameters;

/* A key that may not call the worker is shown no token. */
static json_object *describe(Context *context, void *worker)
{
    const char *key = context->actor.key;
    json_object *reply = worker_describe(worker);
    g_autofree char *token =
        worker_check_caller(worker, key, NULL) ? worker_token(worker, key) : NULL;
    g_autofree char *url = previews_worker_url(context->api->previews, worker,
                                               message_bool(reply, "public", false) ? NULL : token);

    message_set_string(reply, "url", url);
    message_set_string(reply, "token", token);
    return reply;
}

/* The route names it by its name or its id. The operator has every id, but only its own names. */
static Worker *find(Context *context, GError **error)
{
    Workers *workers = workers_of(context->api->sandboxes);
    g_autoptr(Worker) by_id = workers_get(workers, context->segments[0], NULL);

    if (by_id && (!context->scope || g_str_equal(worker_facts(by_id)->tenant, context->scope)))
        return g_steal_pointer(&by_id);
    return workers_find(workers, context->scope ?: "", context->segments[0], error);
}

static Deployer deployer_of(const Context *context)
{
    return (Deployer){context->actor, request_socket(context->request)};
}

bool put_worker(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("tenant", TEXT, Parameters, tenant)},
        PROGRAM_FIELDS(Parameters),
        WORKER_OPTION_FIELDS(Parameters),
        {0},
    };
    Workers *workers = workers_of(context->api->sandboxes);
    Parameters asked = {0};

    if (!context_read_body(context, fields, &asked, error) ||
        !id_check_name("worker", context->segments[0], error) ||
        !context_choose_owner(context, asked.tenant, false, error) ||
        !workers_check_grant(workers, context->scope ?: "", error))
        return false;

    g_autoptr(Bundle) bundle = program_bundle(context, &asked.program, error);
    if (!bundle || !previews_listen(context->api->previews, error))
        return false;

    Deployer deployer = deployer_of(context);
    g_autofree char *options = worker_options_text(request_json(context->request, NULL));
    g_autoptr(Worker) worker = workers_deploy(workers, context->scope ?: "", context->segments[0],
                                              bundle, options, &deployer, error);
    return worker && context_reply(context, 201, describe(context, worker));
}

bool get_workers(Context *context, GError **error)
{
    if (!context_read_owner(context, error))
        return false;

    g_autoptr(GPtrArray) list = workers_list(workers_of(context->api->sandboxes), context->scope);
    return context_reply_list(context, 200, list, describe);
}

bool get_worker(Context *context, GError **error)
{
    g_autoptr(Worker) worker = context_read_owner(context, error) ? find(context, error) : NULL;

    return worker && context_reply(context, 200, describe(context, worker));
}

bool delete_worker(Context *context, GError **error)
{
    g_autoptr(Worker) worker = context_read_owner(context, error) ? find(context, error) : NULL;

    return worker && worker_remove(worker, &context->actor, error) && context_reply_empty(context);
}

bool post_worker_rollback(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("tenant", TEXT, Parameters, tenant)},
        {FIELD("version", INT, Parameters, version), .least = 1, .most = INT64_MAX},
        {0},
    };
    Parameters asked = {0};

    if (!context_read_body(context, fields, &asked, error) ||
        !context_choose_owner(context, asked.tenant, false, error))
        return false;

    Deployer deployer = deployer_of(context);
    g_autoptr(Worker) worker = find(context, error);
    return worker && worker_roll_back(worker, asked.version, &deployer, error) &&
           context_reply(context, 200, describe(context, worker));
}

static bool send_entries(Context *context, Worker *worker, WorkerLogReader *reader, GError **error)
{
    for (json_object *entry; (entry = worker_log_reader_next(reader));)
        if (!worker_may_show(worker, entry, context->actor.key))
            json_object_put(entry);
        else if (!context->write_event(context, entry, error))
            return false;
    return true;
}

/* Following ends with an error once the worker is removed, or closed to the caller. */
static bool send_log(Context *context, Worker *worker, const Parameters *asked, GError **error)
{
    WorkerLog *log = worker_facts(worker)->log;
    g_autoptr(WorkerLogReader) reader = worker_log_reader_new(log, asked->last);

    context_begin_lines(context);
    while (send_entries(context, worker, reader, error)) {
        if (!asked->follow || request_await_hang_up(context->request, FOLLOW_EVERY_MS))
            return request_end_stream(context->request);
        worker_log_reader_catch_up(reader);
        if (!worker_check_caller(worker, context->actor.key, error))
            break;
    }
    return false;
}

bool get_worker_logs(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("tenant", TEXT, Parameters, tenant)},
        {FIELD("last", INT, Parameters, last), .most = INT32_MAX},
        {FIELD("follow", BOOL, Parameters, follow)},
        {0},
    };
    Parameters asked = {.last = -1};

    if (!context_read_query(context, fields, &asked, error) ||
        !context_choose_owner(context, asked.tenant, false, error))
        return false;

    g_autoptr(Worker) worker = find(context, error);
    return worker && worker_check_caller(worker, context->actor.key, error) &&
           send_log(context, worker, &asked, error);
}
