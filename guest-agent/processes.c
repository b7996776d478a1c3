/* The `process.*` operations. */
#include "guest-agent/operations.h"
#include "proto/send-buffer.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>

enum {
    /* Leaves room in a list's item for the pid and the exit. */
    LONGEST_DESCRIPTION = LIST_MAX_ITEM - 128,
};

static int find_process(Request *request, Process **process)
{
    int64_t pid = message_int(request->message, "pid", 0);

    if (pid <= 0)
        return fail(&request->failure, "invalid", "pid is missing or not positive");
    if (!(*process = process_table_find(request->agent->processes, pid)))
        return fail(&request->failure, "not_found", "there is no process %" PRId64, pid);
    return 0;
}

static int reply_with(Request *request, const char *key, json_object *value)
{
    json_object *message = json_object_new_object();

    json_object_object_add(message, key, value);
    return reply(request, message);
}

/* Waits for more output. Anything on the stream but its closing is ignored. */
static int await_output(Request *request, const ProcessReader *reader)
{
    struct pollfd waits[] = {
        {reader->wake, POLLIN, 0},
        {stream_poll_fd(request->stream), POLLIN, 0},
    };
    auto_record Record ignored = {0};
    eventfd_t count;

    if (waits[1].fd < 0)
        return fail_with(&request->failure, waits[1].fd, "cannot wait for output");
    poll(waits, 2, -1);
    eventfd_read(reader->wake, &count);
    return waits[1].revents ? stream_receive(request->stream, &ignored, DEADLINE_NEVER) : 0;
}

static int send_output(Request *request, Process *process, ProcessReader *reader)
{
    auto_free SendBuffer *send_buffer = malloc(sizeof *send_buffer);
    int result = send_buffer ? 0 : fail_with(&request->failure, -ENOMEM, "cannot send output");

    while (result == 0) {
        OutputPiece piece;
        Progress progress =
            process_take(process, reader, send_buffer->data, SEND_BUFFER_BYTES, &piece);

        if (progress == PROGRESS_ENDED)
            return reply_with(
                request, "exit",
                replicas_report(request->agent->replicas, process_describe_exit(process)));
        if (progress == PROGRESS_STOPPED)
            return reply_with(request, "running", json_object_new_boolean(true));
        if (piece.gap)
            result = reply_with(request, "gap", json_object_new_int64(piece.gap));
        else if (piece.length)
            result = stream_send_buffer(request->stream, piece.channel, send_buffer, piece.length,
                                        DEADLINE_NEVER);
        else
            result = await_output(request, reader);
    }
    return result;
}

/* Answers for an attached READER, and detaches it. */
static int serve_reader(Request *request, Process *process, ProcessReader *reader)
{
    json_object *first = json_object_new_object();

    message_set_int(first, "pid", process_pid(process));
    message_set_int(first, "offset", reader->place.offset);

    int result = reply(request, first) ?: send_output(request, process, reader);
    process_detach(process, reader, result == -ECONNRESET || result == -EPROTO);
    return result;
}

static json_object *describe(const Request *request, const Command *command)
{
    json_object *description = json_object_new_object();
    json_object *argv = message_member(request->message, "argv", json_type_array);
    json_object *env = message_member(request->message, "env", json_type_object);
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    json_object_object_add(description, "argv", json_object_get(argv));
    json_object_object_add(description, "env", json_object_get(env) ?: json_object_new_object());
    message_set_string(description, "cwd", command->cwd);
    message_set_string(description, "user", command->account->name);
    message_set_string(description, "tag", message_string(request->message, "tag", NULL));
    message_set_bool(description, "pty", command->has_pty);
    message_set_int(description, "started_ms", now.tv_sec * 1000 + now.tv_nsec / 1000000);
    return description;
}

static int new_process(Request *request, const Command *command, Process **process)
{
    auto_json json_object *description = describe(request, command);
    size_t length;
    const char *text = message_text(description, &length);

    if (length > LONGEST_DESCRIPTION)
        return fail(&request->failure, "invalid", "the arguments and environment are too long");
    if (!text || !(*process = process_new(text)))
        return fail_with(&request->failure, -ENOMEM, "cannot start %s", command->argv[0]);
    return 0;
}

static int start(Request *request, Process *process, const Command *command)
{
    ProcessObserver observer = process_table_observer(request->agent->processes);

    return process_start(process, command, request->agent->workers, request->agent->cgroups,
                         &observer, &request->failure);
}

static int start_attached(Request *request, Process *process, const Command *command)
{
    ProcessReader reader;
    int result = process_attach(process, &reader, 0, true, &request->failure);

    if (result < 0)
        return result;
    if ((result = start(request, process, command)) == 0)
        return serve_reader(request, process, &reader);
    process_detach(process, &reader, false);
    return result;
}

int op_process_start(Request *request)
{
    auto_command Command command = {0};
    auto_process Process *process = NULL;
    int result = command_parse(&command, request->message, &request->account, &request->failure)
                     ?: new_process(request, &command, &process);

    if (result < 0)
        return result;
    if (message_bool(request->message, "attach", false))
        return start_attached(request, process, &command);
    return start(request, process, &command)
               ?: reply_with(request, "pid", json_object_new_int(process_pid(process)));
}

int op_process_attach(Request *request)
{
    int64_t offset = message_int(request->message, "offset", 0);
    bool follow = message_bool(request->message, "follow", true);
    auto_process Process *process = NULL;
    ProcessReader reader;

    return find_process(request, &process)
               ?: process_attach(process, &reader, offset, follow, &request->failure)
               ?: serve_reader(request, process, &reader);
}

static int relay_input(Request *request, Process *process)
{
    auto_record Record record = {0};
    const void *data = NULL;
    ssize_t length = 0;

    /* The first write is empty, so a closed input is reported even when no data follows. */
    do {
        int result = process_write(process, request->stream, data, length, &request->failure);
        if (result < 0)
            return result;
    } while ((length = request_receive(request, &record, &data)) > 0);
    return length;
}

int op_process_input(Request *request)
{
    auto_process Process *process = NULL;
    int result = find_process(request, &process) ?: relay_input(request, process);

    if (result == 0 && message_bool(request->message, "close", false))
        result = process_close_input(process, request->stream, &request->failure);
    return result ?: reply_empty(request);
}

int op_process_signal(Request *request)
{
    int64_t signal = message_int(request->message, "signal", -1);
    auto_process Process *process = NULL;

    if (signal < 0 || signal >= NSIG)
        return fail(&request->failure, "invalid", "signal must be a number below %d", NSIG);
    return find_process(request, &process)
               ?: process_signal(process, signal, &request->failure) ?: reply_empty(request);
}

int op_process_resize(Request *request)
{
    auto_process Process *process = NULL;
    struct winsize window;

    return find_process(request, &process)
               ?: command_parse_window(request->message, &window, &request->failure)
               ?: process_resize(process, &window, &request->failure) ?: reply_empty(request);
}

int op_process_list(Request *request)
{
    auto_list List list = {.request = request};
    int result = 0;

    for (uint64_t cursor = 0; result == 0;) {
        auto_process Process *process = process_table_next(request->agent->processes, &cursor);

        if (!process)
            return list_finish(&list);
        result = list_add(&list, process_describe(process));
    }
    return result;
}
