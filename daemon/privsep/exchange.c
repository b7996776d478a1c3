#include "daemon/privsep/exchange.h"

#include "common/deadline.h"
#include "common/files.h"
#include "common/packet.h"
#include "common/scope.h"

#include <sys/mman.h>
#include <sys/socket.h>

enum {
    RETRY_MS = 50,
    RETRY_TIMEOUT_MS = 10 * 1000,
};

bool exchange_make_pair(int pair[2], GError **error)
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 ||
           fail_errno(error, "cannot make a socket pair");
}

Exchange exchange_new(PrivilegedVerb verb, const char *id)
{
    Exchange exchange = {.request.verb = verb, .sent_count = 1, .received = {-1, -1, -1}};

    g_strlcpy(exchange.request.id, id, sizeof exchange.request.id);
    return exchange;
}

int exchange_send(const Privileged *privileged, Exchange *exchange, GError **error)
{
    int pair[2];

    if (!exchange_make_pair(pair, error))
        return -1;

    auto_fd int ours = pair[0];
    auto_fd int theirs = pair[1];
    exchange->sent[0] = theirs;
    if (!packet_send(privileged->socket, &exchange->request, sizeof exchange->request,
                     exchange->sent, exchange->sent_count)) {
        fail_errno(error, "cannot reach " PROGRAM);
        return -1;
    }
    return steal_fd(&ours);
}

bool exchange_receive(int socket, Exchange *exchange, GError **error)
{
    PrivilegedReply reply;
    size_t count = G_N_ELEMENTS(exchange->received);

    if (packet_receive(socket, &reply, sizeof reply, exchange->received, &count) != sizeof reply)
        return fail(error, ERROR_FAILED, PROGRAM " gave no reply");
    if (!reply.error && count < exchange->expected_count) {
        while (count > 0)
            close_fd_at(&exchange->received[--count]);
        return fail(error, ERROR_FAILED, "hutchd has too many open files");
    }
    exchange->value = reply.value;
    exchange->refusal = reply.error;
    if (reply.error)
        fail(error, ERROR_FAILED, "%s", reply.message);
    errno = reply.error;
    return !reply.error;
}

bool exchange_make(const Privileged *privileged, Exchange *exchange, GError **error)
{
    auto_fd int socket = exchange_send(privileged, exchange, error);

    return socket >= 0 && exchange_receive(socket, exchange, error);
}

bool exchange_until_answered(const Privileged *privileged, Exchange *exchange, GError **error)
{
    for (Deadline deadline = deadline_after(RETRY_TIMEOUT_MS);; g_usleep(RETRY_MS * 1000)) {
        g_autoptr(GError) cause = NULL;

        /* A name that is no id is refused with EINVAL, and has no jail either. */
        if (exchange_make(privileged, exchange, &cause) || exchange->refusal == ENOENT ||
            exchange->refusal == ESRCH || exchange->refusal == EINVAL)
            return true;
        if (deadline_remaining(deadline) == 0) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
}

static bool write_arguments(int fd, const char *const *arguments, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (; *arguments; arguments++)
        g_string_append_len(text, *arguments, strlen(*arguments) + 1);
    if (text->len > PRIVILEGED_MAX_ARGUMENT_BYTES)
        return fail(error, ERROR_FAILED, "the program's arguments are too long");
    return files_write_at(fd, text->str, text->len, 0, error);
}

int exchange_add_program(Exchange *exchange, const char *const *arguments, const int *fds,
                         const int *numbers, size_t fd_count, GError **error)
{
    auto_fd int file = memfd_create("arguments", MFD_CLOEXEC);

    g_assert(fd_count <= PRIVILEGED_MAX_INHERITED);
    if (file < 0) {
        fail_errno(error, "cannot store the program's arguments");
        return -1;
    }
    exchange->request.inherited_count = fd_count;
    exchange->sent[exchange->sent_count++] = file;
    for (size_t i = 0; i < fd_count; i++) {
        exchange->request.inherited[i] = numbers[i];
        exchange->sent[exchange->sent_count++] = fds[i];
    }
    return write_arguments(file, arguments, error) ? steal_fd(&file) : -1;
}
