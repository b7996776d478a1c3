/* A request's use of a running sandbox. It belongs to one thread, and keeps the sandbox from
 * counting as idle. */
#pragma once

#include "daemon/guest/files.h"
#include "daemon/sandbox/sandbox.h"

typedef struct {
    Sandbox *sandbox;
    Actor actor;   /* with the labels of the sandbox's creator, where the request has none */
    Caller caller; /* for the functions in guest/ */
    char *user;    /* the sandbox's default user and environment */
    char *env;
    unsigned generation;
    Charge charge;
    int64_t job;        /* what it has started, and has yet to save to a workspace */
    char *written;      /* the path, if that is a request for files */
    bool ends_at_pause; /* its owner may set this: see session_renew() */
} Session;

/* Waits for a change that is under way, and wakes a paused sandbox that allows it. See Caller for
 * CANCEL_FD. */
Session *session_begin(Sandbox *sandbox, const Actor *actor, int cancel_fd, GError **error);
void session_end(Session *session);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_end)

/* As sandbox_emit(), for the visitor. They return true, to stand in a chain of steps. TO may be
 * NULL. */
bool session_emit(const Session *session, const char *type, json_object *details);
bool session_emit_file(const Session *session, const char *type, FileRef file, const char *to);

/* If *ERROR says only that the link was lost, replaces it with what happened to the sandbox. */
void session_explain(Session *session, GError **error);

/* After a lost link: waits until the same processes can be reached, through a pause too unless the
 * session ends at one. */
bool session_renew(Session *session, GError **error);
