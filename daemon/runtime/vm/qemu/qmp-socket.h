/*
 * A connection to one QEMU's monitor. It has no thread: events are read along with a reply, or when
 * somebody asks about them. Any thread that holds a reference may call.
 */
#pragma once

#include "common/deadline.h"
#include "common/errors.h"
#include "common/message.h"

typedef struct QmpSocket QmpSocket;

/* Takes FD, a connected socket that does not block. It does not wait for QEMU. */
QmpSocket *qmp_socket_new(int fd);
QmpSocket *qmp_socket_ref(QmpSocket *qmp);
void qmp_socket_unref(QmpSocket *qmp);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(QmpSocket, qmp_socket_unref)

/* These two fail with ERROR_TIMED_OUT at the deadline. */

/* Waits until QEMU takes commands. */
bool qmp_socket_await_ready(QmpSocket *qmp, Deadline deadline, GError **error);

/* Sends COMMAND, with FD unless that is -1, and returns the whole reply. */
json_object *qmp_socket_execute(QmpSocket *qmp, json_object *command, int fd, Deadline deadline,
                                GError **error);

/* These two never wait. */
bool qmp_socket_saw_shutdown(QmpSocket *qmp);
bool qmp_socket_saw_stall(QmpSocket *qmp);
