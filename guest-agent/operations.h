/*
 * The operations of proto/README.md. Each runs on its request's own thread, sends its answer, and
 * returns 0 or a negative errno. The dispatcher then reports any failure and closes the stream.
 */
#pragma once

#include "guest-agent/request.h"

/* guest.c */
int op_link_resume(Request *request);
int op_guest_ping(Request *request);
int op_guest_renew(Request *request);
int op_guest_sync(Request *request);
int op_guest_trust(Request *request);
int op_guest_usage(Request *request);

/* processes.c */
int op_process_start(Request *request);
int op_process_attach(Request *request);
int op_process_input(Request *request);
int op_process_signal(Request *request);
int op_process_resize(Request *request);
int op_process_list(Request *request);

/* supervision/operations.c */
int op_service_start(Request *request);
int op_service_restart(Request *request);
int op_service_stop(Request *request);
int op_service_remove(Request *request);
int op_service_list(Request *request);
int op_service_logs(Request *request);
int op_service_renew(Request *request);
int op_service_exit(Request *request);

/* files.c, watch.c, changes.c */
int op_file_read(Request *request);
int op_file_write(Request *request);
int op_file_stat(Request *request);
int op_file_list(Request *request);
int op_file_mkdir(Request *request);
int op_file_move(Request *request);
int op_file_remove(Request *request);
int op_file_watch(Request *request);
int op_file_changes(Request *request);

/* datasets.c */
int op_dataset_mount(Request *request);
int op_dataset_prepare(Request *request);

/* trees.c */
int op_tree_read(Request *request);
int op_tree_write(Request *request);

/* socket.c */
int op_socket_connect(Request *request);
int op_port_connect(Request *request);

/* replica/replicas.c */
int op_workspace_sync(Request *request);
int op_workspace_await(Request *request);
