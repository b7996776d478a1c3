#include "daemon/guest/trust.h"

#include "daemon/guest/files.h"
#include "daemon/guest/processes.h"
#include "proto/trust.h"

#include <errno.h>

#define PROGRAM "/run/hutch-trust"

enum {
    /* All the work may take this many of the guest's time-outs. */
    TIMEOUTS_IN_ALL = 2,
};

static FileRef as_root(const char *path)
{
    return (FileRef){path, "root", true};
}

/* The guest's time-out bounds each step, but the guest chooses how many there are. */
static bool check_time(Deadline deadline, GError **error)
{
    return deadline_remaining(deadline) > 0 || guest_fail(-ETIMEDOUT, error);
}

static bool send_file(Caller caller, const char *from, const char *to, Deadline deadline,
                      GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(from, FALSE, error);
    g_autoptr(Call) call = file ? guest_write_file(caller, as_root(to), 0700, NULL, error) : NULL;
    size_t length = call ? g_mapped_file_get_length(file) : 0;

    for (size_t at = 0; at < length; at += LINK_MAX_DATA)
        if (!check_time(deadline, error) || !call_write(call, g_mapped_file_get_contents(file) + at,
                                                        MIN(length - at, LINK_MAX_DATA), error))
            return false;
    return call && call_finish(call, error);
}

static bool ask_agent(Caller caller, const char *certificate, GError **error)
{
    json_object *request = call_request("guest.trust");

    message_set_string(request, "certificate", certificate);
    return call_once(caller, request, error);
}

static bool run_builder(Caller caller, const char *certificate, Deadline deadline, GError **error)
{
    auto_json json_object *argv = json_tokener_parse("[\"" PROGRAM "\", \"trust\"]");
    Command command = {.argv = argv, .user = "root", .tag = INTERNAL_TAG "trust"};
    OutputPosition position;
    OutputEvent event = {0};

    json_object_array_add(argv, json_object_new_string(certificate));

    g_autoptr(Call) call = guest_start_attached(caller, &command, &position, error);
    while (event.kind != OUTPUT_EXIT)
        if (!call || !check_time(deadline, error) || !guest_next_output(call, &event, error))
            return false;
    return guest_remove(caller, as_root(PROGRAM), false, error) &&
           ((!event.exit.code && !event.exit.signal) ||
            fail(error, ERROR_GUEST_FAILED, "cannot write to /etc/ssl: is the disk full?"));
}

bool guest_trust(Caller caller, const char *certificate, const char *builder, GError **error)
{
    Deadline deadline = deadline_after(TIMEOUTS_IN_ALL * guest_timeout(caller.guest));
    g_autoptr(GError) cause = NULL;

    if (ask_agent(caller, certificate, &cause))
        return true;
    if (error_is(cause, ERROR_NOT_FOUND))
        return send_file(caller, TRUST_BUNDLE, TRUST_ROOTS, deadline, error) &&
               ask_agent(caller, certificate, error);
    if (error_is(cause, ERROR_UNSUPPORTED))
        return send_file(caller, TRUST_BUNDLE, TRUST_ROOTS, deadline, error) &&
               send_file(caller, builder, PROGRAM, deadline, error) &&
               run_builder(caller, certificate, deadline, error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}
