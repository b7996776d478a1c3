#include "guest-agent/dispatch.h"

#include "guest-agent/operations.h"
#include "guest-agent/thread.h"

#include <fcntl.h>
#include <string.h>

typedef enum {
    NEEDS_NOTHING,
    NEEDS_ACCOUNT, /* the request's account is looked up */
    NEEDS_PATH,    /* also its path is resolved, and the thread has only that account's rights */
} Needs;

typedef struct {
    const char *name;
    int (*run)(Request *request);
    Needs needs;
} Operation;

static const Operation operations[] = {
    {"link.resume", op_link_resume, NEEDS_NOTHING},
    {"guest.ping", op_guest_ping, NEEDS_NOTHING},
    {"guest.renew", op_guest_renew, NEEDS_NOTHING},
    {"guest.sync", op_guest_sync, NEEDS_NOTHING},
    {"guest.trust", op_guest_trust, NEEDS_NOTHING},
    {"guest.usage", op_guest_usage, NEEDS_NOTHING},
    {"process.start", op_process_start, NEEDS_ACCOUNT},
    {"process.attach", op_process_attach, NEEDS_NOTHING},
    {"process.input", op_process_input, NEEDS_NOTHING},
    {"process.signal", op_process_signal, NEEDS_NOTHING},
    {"process.resize", op_process_resize, NEEDS_NOTHING},
    {"process.list", op_process_list, NEEDS_NOTHING},
    {"service.start", op_service_start, NEEDS_NOTHING},
    {"service.restart", op_service_restart, NEEDS_NOTHING},
    {"service.stop", op_service_stop, NEEDS_NOTHING},
    {"service.remove", op_service_remove, NEEDS_NOTHING},
    {"service.list", op_service_list, NEEDS_NOTHING},
    {"service.logs", op_service_logs, NEEDS_NOTHING},
    {"service.renew", op_service_renew, NEEDS_NOTHING},
    {"service.exit", op_service_exit, NEEDS_NOTHING},
    {"file.read", op_file_read, NEEDS_PATH},
    {"file.write", op_file_write, NEEDS_PATH},
    {"file.stat", op_file_stat, NEEDS_PATH},
    {"file.list", op_file_list, NEEDS_PATH},
    {"file.mkdir", op_file_mkdir, NEEDS_PATH},
    {"file.move", op_file_move, NEEDS_PATH},
    {"file.remove", op_file_remove, NEEDS_PATH},
    {"file.watch", op_file_watch, NEEDS_PATH},
    {"file.changes", op_file_changes, NEEDS_NOTHING},
    {"tree.read", op_tree_read, NEEDS_PATH},
    {"tree.write", op_tree_write, NEEDS_PATH},
    {"dataset.mount", op_dataset_mount, NEEDS_NOTHING},
    {"dataset.prepare", op_dataset_prepare, NEEDS_PATH},
    {"workspace.sync", op_workspace_sync, NEEDS_ACCOUNT},
    {"workspace.await", op_workspace_await, NEEDS_NOTHING},
    {"socket.connect", op_socket_connect, NEEDS_PATH},
    {"port.connect", op_port_connect, NEEDS_NOTHING},
    {0},
};

/* A member has the same type in every operation that takes it. */
static const struct {
    json_type type;
    const char *const *names;
} members[] = {
    {json_type_string, (const char *const[]){"cwd", "entropy", "hostname", "machine_id", "name",
                                             "path", "tag", "to", "user", NULL}},
    {json_type_int, (const char *const[]){"cols", "depth", "mode", "offset", "pid", "rows",
                                          "signal", "time_ns", "timeout_ms", NULL}},
    {json_type_boolean,
     (const char *const[]){"attach", "close", "follow", "make_cwd", "privileged", "freeze",
                           "recursive", "spare_orphans", "stdin", "thaw", NULL}},
    {json_type_object, (const char *const[]){"env", "metadata", "pty", NULL}},
    {json_type_array, (const char *const[]){"argv", NULL}},
    {0},
};

struct Dispatcher {
    const Agent *agent;
    int refused[2]; /* a pipe of the streams that got no thread */
};

static int check_member(Request *request, const char *name, json_type type)
{
    json_object *value = json_object_object_get(request->message, name);

    if (value && !json_object_is_type(value, type))
        return fail(&request->failure, "invalid", "%s must be of type %s", name,
                    json_type_to_name(type));
    if (value && type == json_type_string && !request_text(value))
        return fail(&request->failure, "invalid", "%s holds a zero byte", name);
    return 0;
}

static int check_members(Request *request)
{
    int result = 0;

    for (size_t i = 0; members[i].names; i++)
        for (const char *const *name = members[i].names; *name && result == 0; name++)
            result = check_member(request, *name, members[i].type);
    return result;
}

static int prepare(Request *request, Needs needs)
{
    if (needs == NEEDS_NOTHING)
        return 0;

    const char *user = message_string(request->message, "user", "root");
    int result = account_find(user, &request->account, &request->failure);
    if (result < 0 || needs == NEEDS_ACCOUNT)
        return result;

    bool privileged = message_bool(request->message, "privileged", false);
    request->acts_as_user = true;
    if ((result = account_assume(&request->account)) < 0 ||
        (privileged && (result = account_override_permissions()) < 0))
        return fail_with(&request->failure, result, "cannot act as %s", user);
    return request_path(request, "path", &request->path);
}

static int run(Request *request)
{
    const char *name = message_string(request->message, "op", "");
    const Operation *operation = operations;

    while (operation->name && strcmp(operation->name, name) != 0)
        operation++;
    if (!operation->name)
        return fail(&request->failure, "unsupported", "the guest has no operation \"%s\"", name);
    return check_members(request) ?: prepare(request, operation->needs) ?: operation->run(request);
}

static bool serve(void *argument)
{
    auto_free Request *request = argument;
    auto_stream Stream *stream = request->stream;
    auto_record Record first = {0};

    if (stream_receive(stream, &first, DEADLINE_NEVER) < 0)
        return true;
    request->message = first.message;
    if (run(request) < 0 && request->failure.code)
        reply_failure(stream, &request->failure);
    account_clear(&request->account);
    free(request->path);
    return !request->acts_as_user || account_drop() == 0;
}

/* The link's reading thread may not send, so this thread sends the refusals. It was started while
 * memory was available. */
static void *refuse(void *argument)
{
    const Dispatcher *dispatcher = argument;
    const Failure failure = {"guest_full", "the guest has no memory left to serve a request"};
    void *stream;

    while (read(dispatcher->refused[0], &stream, sizeof stream) > 0) {
        reply_failure(stream, &failure);
        stream_close(stream);
    }
    return NULL;
}

void dispatch(Stream *stream, void *context)
{
    const Dispatcher *dispatcher = context;
    Request *request = malloc(sizeof *request);

    if (request) {
        *request = (Request){.agent = dispatcher->agent, .stream = stream};
        if (workers_run(dispatcher->agent->workers, serve, request) == 0)
            return;
    }
    free(request);
    if (write(dispatcher->refused[1], &stream, sizeof(void *)) < 0)
        abort();
}

Dispatcher *dispatcher_new(const Agent *agent)
{
    auto_free Dispatcher *dispatcher = calloc(1, sizeof *dispatcher);

    if (!dispatcher || pipe2(dispatcher->refused, O_CLOEXEC) < 0)
        return NULL;
    dispatcher->agent = agent;
    errno = -thread_start(refuse, dispatcher, NULL);
    return errno ? NULL : steal(&dispatcher);
}
