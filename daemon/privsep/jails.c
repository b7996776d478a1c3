#include "daemon/privsep/jails.h"

#include "common/files.h"
#include "common/scope.h"
#include "daemon/privsep/exchange.h"

#include <sys/socket.h>

bool jails_prepare(const Privileged *privileged, GError **error)
{
    files_empty(privileged->sources_dir);
    return files_make_directory(privileged->runtime_dir, 0711, error) &&
           files_make_directory(privileged->isolates_dir, 0700, error) &&
           files_make_directory(privileged->sources_dir, 0700, error);
}

const char *jail_isolates_dir(const Privileged *privileged)
{
    return privileged->isolates_dir;
}

const char *jail_sources_dir(const Privileged *privileged)
{
    return privileged->sources_dir;
}

/* Returns the socket for the reply, or -1. */
static int send_spawn(const Privileged *privileged, Exchange *exchange, const JailSpawn *spawn,
                      GError **error)
{
    auto_fd int arguments = exchange_add_program(exchange, spawn->arguments, spawn->fds,
                                                 spawn->numbers, spawn->fd_count, error);

    exchange->request.memory_mb = spawn->memory_mb;
    return arguments < 0 ? -1 : exchange_send(privileged, exchange, error);
}

JailedProcess jail_start_workerd(Privileged *privileged, const char *id, const JailSpawn *spawn,
                                 GError **error)
{
    Exchange exchange = exchange_new(PRIVILEGED_START_WORKERD, id);
    auto_fd int socket = send_spawn(privileged, &exchange, spawn, error);

    exchange.expected_count = 2;
    if (socket >= 0 && exchange_receive(socket, &exchange, error))
        return (JailedProcess){exchange.value, exchange.received[0], exchange.received[1]};

    /* The helper undoes what it refuses, but this reply was lost. */
    if (socket >= 0 && !exchange.refusal)
        jail_remove(privileged, id, NULL);
    return JAILED_PROCESS_NONE;
}

bool jail_ran_out_of_memory(const char *id)
{
    g_autofree char *path = files_path(PRIVILEGED_CGROUP, "%s/memory.events", id);
    g_autofree char *events = NULL;

    return g_file_get_contents(path, &events, NULL, NULL) && !strstr(events, "\noom_kill 0\n");
}

bool jail_remove(Privileged *privileged, const char *id, GError **error)
{
    Exchange exchange = exchange_new(PRIVILEGED_REMOVE, id);

    return exchange_until_answered(privileged, &exchange, error);
}

int jail_start_esbuild(Privileged *privileged, const char *id, const JailSpawn *spawn,
                       GError **error)
{
    Exchange exchange = exchange_new(PRIVILEGED_RUN_ESBUILD, id);

    return send_spawn(privileged, &exchange, spawn, error);
}

int jail_finish_esbuild(int handle, GError **error)
{
    auto_fd int socket = handle;
    Exchange exchange = {0};

    shutdown(socket, SHUT_WR);
    return exchange_receive(socket, &exchange, error) ? (int)exchange.value : -1;
}
