/*
 * One thread reads the input, and answers the requests that need no sandbox. Each tool call gets
 * its own thread and connection, so that it can be cancelled: the daemon stops work whose caller
 * has gone.
 */
#include "cli/mcp/server.h"

#include "cli/lines.h"
#include "cli/mcp/tools.h"
#include "cli/table.h"
#include "cli/transfer.h"
#include "common/errors.h"
#include "common/scope.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

enum {
    MAX_MESSAGE = 16 * 1024 * 1024,
    MAX_CALLS = 64,
    MAX_BATCH = 1000,

    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
};

/* The newest comes first. They differ here only in that 2025-03-26 has batches. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05",
                                       NULL};

typedef struct {
    Session *session;
    GThreadPool *workers;
    GMutex lock;      /* for the jobs, and for standard output */
    GHashTable *jobs; /* by the JSON text of their ids */
} Server;

/* The replies to one line of input. They are sent as one line when the last reference is
 * released. */
typedef struct {
    Server *server;
    bool is_batch;
    GString *text; /* under the server's lock */
} Replies;

typedef struct {
    char *id;
    json_object *request;
    Replies *replies;
    const Tool *tool;
    int cancel_fd;
    bool cancelled;
} Job;

static Replies *replies_new(Server *server)
{
    Replies replies = {server, .text = g_string_new(NULL)};

    return g_atomic_rc_box_dup(sizeof replies, &replies);
}

static void replies_send(void *argument)
{
    Replies *replies = argument;
    g_autoptr(GString) text = replies->text;

    if (text->len == 0)
        return;
    if (replies->is_batch)
        g_string_append_c(g_string_prepend_c(text, '['), ']');
    g_string_append_c(text, '\n');

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&replies->server->lock);
    transfer_write(STDOUT_FILENO, text->str, text->len);
}

static void replies_release(Replies *replies)
{
    g_atomic_rc_box_release_full(replies, replies_send);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Replies, replies_release)

/* Takes VALUE, which goes out as the reply's MEMBER. */
static void reply(Replies *replies, json_object *request, const char *member, json_object *value)
{
    auto_json json_object *message = json_object_new_object();

    message_set_string(message, "jsonrpc", "2.0");
    json_object_object_add(message, "id", json_object_get(json_object_object_get(request, "id")));
    json_object_object_add(message, member, value);

    g_autofree char *text = g_utf8_make_valid(message_text(message, NULL), -1);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&replies->server->lock);
    g_string_append_printf(replies->text, "%s%s", replies->text->len ? "," : "", text);
}

static void refuse(Replies *replies, json_object *request, int code, const char *why)
{
    json_object *error = json_object_new_object();

    message_set_int(error, "code", code);
    message_set_string(error, "message", why);
    reply(replies, request, "error", error);
}

static json_object *params_of(json_object *request)
{
    return message_member(request, "params", json_type_object);
}

static void initialize(Replies *replies, json_object *request)
{
    const char *asked = message_string(params_of(request), "protocolVersion", "");
    json_object *result = json_object_new_object();
    json_object *about = message_add_object(result, "serverInfo");

    message_set_string(about, "name", "hutch");
    message_set_string(about, "version", HUTCH_VERSION);
    message_set_string(result, "protocolVersion",
                       g_strv_contains(versions, asked) ? asked : versions[0]);
    message_add_object(message_add_object(result, "capabilities"), "tools");
    message_set_string(result, "instructions", tools_instructions(replies->server->session));
    reply(replies, request, "result", result);
}

static void ping(Replies *replies, json_object *request)
{
    reply(replies, request, "result", json_object_new_object());
}

static void list_tools(Replies *replies, json_object *request)
{
    json_object *result = json_object_new_object();

    json_object_object_add(result, "tools", tools_describe(replies->server->session));
    reply(replies, request, "result", result);
}

static void work(void *argument, void *context)
{
    g_autofree Job *job = argument;
    Server *server = context;
    json_object *arguments = json_object_object_get(params_of(job->request), "arguments");
    auto_json json_object *result =
        tool_call(job->tool, server->session, arguments, job->cancel_fd);

    g_mutex_lock(&server->lock);
    g_hash_table_remove(server->jobs, job->id);
    g_mutex_unlock(&server->lock);

    if (!job->cancelled)
        reply(job->replies, job->request, "result", g_steal_pointer(&result));
    replies_release(job->replies);
    close(job->cancel_fd);
    json_object_put(job->request);
    g_free(job->id);
}

/* Returns the reason for a refusal, or NULL. */
static const char *add_job(Server *server, Job *job)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&server->lock);
    if (g_hash_table_contains(server->jobs, job->id))
        return "a request with that id is under way";
    if (g_hash_table_size(server->jobs) == MAX_CALLS ||
        (job->cancel_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return "too many calls are under way";
    g_hash_table_insert(server->jobs, job->id, job);
    return NULL;
}

static void call_tool(Replies *replies, json_object *request)
{
    g_autofree Job *job = g_new0(Job, 1);
    g_autofree char *id = g_strdup(message_text(json_object_object_get(request, "id"), NULL));
    const Session *session = replies->server->session;
    const char *why;

    *job = (Job){.id = id,
                 .tool = tools_find(session, message_string(params_of(request), "name", ""))};
    if (!job->tool) {
        refuse(replies, request, RPC_INVALID_PARAMS,
               session_has_isolates(session)
                   ? "an isolate has only the tool run_code: the others need a machine, which "
                     "`hutch mcp` gives without `-t isolate`"
                   : "there is no such tool");
    } else if ((why = add_job(replies->server, job))) {
        refuse(replies, request, RPC_INVALID_REQUEST, why);
    } else {
        /* The request is copied, because a JSON object belongs to one thread. */
        json_object_deep_copy(request, &job->request, NULL);
        job->id = g_steal_pointer(&id);
        job->replies = g_atomic_rc_box_acquire(replies);
        g_thread_pool_push(replies->server->workers, g_steal_pointer(&job), NULL);
    }
}

/* The call with that ID or, for NULL, every call. */
static void cancel(Server *server, const char *id)
{
    GHashTableIter next;
    Job *job;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&server->lock);
    for (g_hash_table_iter_init(&next, server->jobs);
         g_hash_table_iter_next(&next, NULL, (void **)&job);) {
        if (!id || g_str_equal(id, job->id)) {
            job->cancelled = true;
            eventfd_write(job->cancel_fd, 1);
        }
    }
}

static const struct {
    const char *name;
    void (*answer)(Replies *replies, json_object *request);
} methods[] = {
    {"initialize", initialize},
    {"ping", ping},
    {"tools/list", list_tools},
    {"tools/call", call_tool},
};

static void answer(Replies *replies, json_object *request, const char *method)
{
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (g_str_equal(methods[i].name, method)) {
            methods[i].answer(replies, request);
            return;
        }
    }
    refuse(replies, request, RPC_NO_METHOD, "there is no such method");
}

static void take_message(Replies *replies, json_object *message)
{
    const char *method = message_string(message, "method", "");
    json_object *cancelled = json_object_object_get(params_of(message), "requestId");

    if (!json_object_is_type(message, json_type_object))
        refuse(replies, NULL, RPC_INVALID_REQUEST, "a message must be an object");
    else if (json_object_object_get(message, "id"))
        answer(replies, message, method);
    else if (g_str_equal(method, "notifications/cancelled"))
        cancel(replies->server, message_text(cancelled, NULL));
}

static void take_batch(Replies *replies, const char *text)
{
    enum json_tokener_error status;
    auto_json json_object *batch = json_tokener_parse_verbose(text, &status);
    size_t count = list_length(batch);

    if (!batch) {
        refuse(replies, NULL, RPC_PARSE_ERROR, json_tokener_error_desc(status));
    } else if (count == 0 || count > MAX_BATCH) {
        refuse(replies, NULL, RPC_INVALID_REQUEST, "a batch has from 1 to 1,000 messages");
    } else {
        replies->is_batch = true;
        for (size_t i = 0; i < count; i++)
            take_message(replies, json_object_array_get_idx(batch, i));
    }
}

static void take_single(Replies *replies, const GString *line)
{
    const char *why;
    auto_json json_object *message = message_parse(line->str, line->len, &why);

    if (message)
        take_message(replies, message);
    else
        refuse(replies, NULL, RPC_PARSE_ERROR, why);
}

static bool take_line(const GString *line, void *server)
{
    g_autoptr(Replies) replies = replies_new(server);
    char first = line->str[strspn(line->str, " \t\r")];

    if (line->len > MAX_MESSAGE)
        refuse(replies, NULL, RPC_PARSE_ERROR, "it is longer than 16 MB");
    else if (first == '[')
        take_batch(replies, line->str);
    else if (first != '\0')
        take_single(replies, line);
    return true;
}

static bool read_lines(Server *server, int signals, GError **error)
{
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}};
    g_autoptr(GString) line = g_string_new(NULL);
    char buffer[64 * 1024];
    ssize_t count = 0;

    while (poll(sources, 2, -1) > 0 && !sources[1].revents &&
           (count = transfer_read(STDIN_FILENO, buffer, sizeof buffer)) > 0)
        lines_split(line, MAX_MESSAGE, buffer, count, take_line, server);
    return count >= 0 || fail_errno(error, "cannot read standard input");
}

static int catch_signals(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

bool mcp_serve(Session *session, GError **error)
{
    auto_fd int signals = catch_signals();
    g_autoptr(GHashTable) jobs = g_hash_table_new(g_str_hash, g_str_equal);
    Server server = {.session = session, .jobs = jobs};

    server.workers = g_thread_pool_new(work, &server, -1, FALSE, NULL);

    bool ended_well = read_lines(&server, signals, error);
    cancel(&server, NULL);
    g_thread_pool_free(server.workers, FALSE, TRUE);
    return ended_well;
}
