/* What a QEMU that its guest has taken over might say on its monitor. */
#include "common/scope.h"
#include "daemon/runtime/vm/qemu/qmp-socket.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int pair[2];

    g_assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);

    auto_fd int qemu = pair[1];
    g_autoptr(QmpSocket) qmp = qmp_socket_new(pair[0]);
    auto_json json_object *command = json_object_new_object();

    send(qemu, data, size, 0);
    shutdown(qemu, SHUT_WR);

    auto_json json_object *reply = qmp_socket_execute(qmp, command, -1, DEADLINE_NEVER, NULL);
    g_assert(!reply || message_int(reply, "id", 0) == message_int(command, "id", -1));
    qmp_socket_saw_stall(qmp);
    return 0;
}
