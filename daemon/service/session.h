/*
 * One request's use of a running sandbox. It belongs to one thread, and keeps the sandbox from
 * counting as idle. Like sandbox-api.h, it is implemented in sandbox/.
 */
#pragma once

#include "daemon/guest/files.h"
#include "daemon/service/sandbox-api.h"

struct Session {
    Sandbox *sandbox;
    Actor actor;    /* with the labels of the sandbox's creator, where the request has none */
    Caller caller;  /* for the functions in guest/ */
    Engine *engine; /* in place of the caller's guest */
    char *user;     /* the sandbox's default user and environment */
    char *env;
    unsigned generation;
    Charge charge;
    ServiceList services;
    bool ends_at_pause; /* its owner may set this: see session_renew() */
};

/* Waits for an operation that is under way, and wakes a paused sandbox that allows it. See Caller
 * for CANCEL_FD. */
Session *session_begin(Sandbox *sandbox, const Actor *actor, int cancel_fd, GError **error);

/* The same, but it does not refuse a sandbox that has an engine and no guest. */
Session *session_begin_any(Sandbox *sandbox, const Actor *actor, int cancel_fd, GError **error);
void session_end(Session *session);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_end)

/* As sandbox_emit(), for the session's actor. They return true, so that they can stand in a chain
 * of steps. TO may be NULL. */
bool session_emit(const Session *session, const char *type, json_object *details);
bool session_emit_file(const Session *session, const char *type, FileRef file, const char *to);

/* If *ERROR says only that the link was lost, replaces it with what happened to the sandbox. */
void session_explain(Session *session, GError **error);

/* After a lost link: waits until the same processes can be reached again. It waits through a pause
 * too, unless the session ends at one. */
bool session_renew(Session *session, GError **error);

/* A reference to the newest link to the same processes, or else to the session's own. */
Guest *session_ref_newest_guest(Session *session);
