/* The handlers, and what they share. A handler replies and returns true, or sets an error. */
#pragma once

#include "common/fields.h"
#include "daemon/front/e2b/e2b.h"
#include "daemon/guest/files.h"
#include "daemon/service/session.h"

/* The release of E2B's guest daemon whose features the clients may count on. */
#define ENVD_VERSION "0.6.4"

/* How a route's messages and errors are written. */
typedef enum {
    WIRE_REST,
    WIRE_UNARY,  /* the Connect protocol: one JSON message each way */
    WIRE_STREAM, /* the same, with messages in envelopes */
} Wire;

typedef struct {
    const Api *api;
    Request *request;
    Wire wire;
    GStrv segments; /* what the route's stars matched */
    KeyUse *pass;
    Actor actor;    /* with a token or a signed URL, its key is the one that was given the token */
    bool is_signed; /* it was let in by a signed URL */
    unsigned failure_status; /* a handler may set this, in place of its error's own */

    /* The sandbox that the path or the headers name, and its row at the start of the request. */
    Sandbox *sandbox;
    SandboxRow *row;
    bool is_inside;   /* the request is for one of the sandbox's ports */
    Session *session; /* after e2b_visit() */

    /* connect.c */
    json_object *message;
    Deadline deadline;
} E2bContext;

typedef bool E2bHandler(E2bContext *context, GError **error);

/* A nested object whose members are read into the same struct as its parent's. */
#define FIELD_GROUP(key, table) .name = (key), .type = FIELD_OBJECT, .members = (table)

/* A lifetime, for a member named `seconds`. */
#define FIELD_SECONDS(key, struct_) FIELD(key, INT, struct_, seconds), .most = MAX_TIMEOUT_MS / 1000

/* context.c */

/* Read a JSON body or the query into TARGET. With no FIELDS, they check that it is empty. */
bool e2b_read_body(E2bContext *context, const Field *fields, void *target, GError **error);
bool e2b_read_query(E2bContext *context, const Field *fields, void *target, GError **error);

/* Enters the sandbox, once the request is known to be well-formed. */
bool e2b_visit(E2bContext *context, GError **error);

const char *e2b_tenant(const E2bContext *context);

/* PATH for USER, or for the sandbox's own. As in E2B, the user gives a home and an owner, but no
 * permissions stand in the way. Needs the session. */
FileRef e2b_file(const E2bContext *context, const char *path, const char *user);

/* Checks the NAME that a form gives to a file, where the query has no path. */
bool e2b_check_form_name(const E2bContext *context, const char *name, GError **error);

/* The most that a streamed body may hold: the size of the sandbox's disk. */
uint64_t e2b_upload_limit(const E2bContext *context);

/* Takes SANDBOX as the one that the request is about. */
void e2b_set_sandbox(E2bContext *context, Sandbox *sandbox);

/* failure.c */

/* Answers with ERROR, in the form that the route's clients read. A REST reply that has begun is
 * broken off. */
void e2b_report(E2bContext *context, const GError *error);

/* The control API */

E2bHandler e2b_create, e2b_fork, e2b_set_network;

E2bHandler e2b_info, e2b_kill, e2b_set_timeout, e2b_refresh, e2b_pause, e2b_resume, e2b_connect,
    e2b_set_retention;

E2bHandler e2b_list_running, e2b_list;

E2bHandler e2b_take_snapshot, e2b_list_snapshots;

E2bHandler e2b_metrics, e2b_latest_metrics, e2b_logs, e2b_logs_v2;

/* Port 49983 */

E2bHandler e2b_health, e2b_environment, e2b_download, e2b_upload;

E2bHandler rpc_start, rpc_connect, rpc_list, rpc_update, rpc_send_signal, rpc_send_input,
    rpc_stream_input, rpc_close_stdin;

E2bHandler rpc_stat, rpc_make_dir, rpc_move, rpc_list_dir, rpc_remove;

E2bHandler rpc_watch_dir, rpc_create_watcher, rpc_get_watcher_events, rpc_remove_watcher;

/* Port 49999 */

E2bHandler e2b_execute, e2b_create_context, e2b_list_contexts, e2b_restart_context,
    e2b_remove_context;
