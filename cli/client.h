/*
 * Requests to the daemon, as docs/api.md describes them. This is the only code that knows libcurl.
 *
 * A Client belongs to one thread and carries one call at a time. Every function blocks. An error
 * from the daemon arrives as a HUTCH_ERROR of the same kind.
 */
#pragma once

#include "common/message.h"

#include <glib.h>
#include <sys/types.h>

#define CONNECTION_ERROR (connection_error_quark())

typedef enum {
    CONNECTION_REFUSED, /* the daemon saw nothing of the request */
    CONNECTION_BROKEN,  /* it may have acted on any part of it */
} ConnectionError;

GQuark connection_error_quark(void);

typedef struct Client Client;
typedef struct Call Call;

/* Everything that a request points at must outlive its call. */
typedef struct {
    const char *method;   /* GET if NULL */
    const char *route[6]; /* the parts after /v1, not escaped */
    struct {
        const char *name;
        const char *value; /* NULL leaves the parameter out */
    } query[8];

    /* At most one kind of body. A POST with none sends an empty object. */
    json_object *json;
    GBytes *bytes;
    bool streamed; /* by call_send() */

    const char *accept;
    const char *activity; /* for the progress line, such as "pausing" */
    long timeout_ms;
    int cancel_fd; /* if not 0: once it is readable, the call fails with ERROR_CANCELLED */
} Request;

Client *client_for_socket(const char *path);
Client *client_for_url(const char *url, const char *api_key);

/* Adds these labels, each of which may be NULL, to all of the client's requests. Call it at most
 * once. */
bool client_label(Client *client, const char *task, const char *step, GError **error);

/* A client of the same daemon, for another thread. */
Client *client_copy(const Client *client);
void client_free(Client *client);

/* Performs a whole call. Returns the answer, which is an empty object if the reply has no body. */
json_object *client_ask(Client *client, const Request *request, GError **error);

/* As client_ask(), but discards the answer. */
bool client_tell(Client *client, const Request *request, GError **error);

/* A call in steps, for bodies of any size. Nothing is sent before the first step. */
Call *call_new(Client *client, const Request *request);

/* Returns once DATA is on its way. */
bool call_send(Call *call, const void *data, size_t length, GError **error);

/* Ends the request's body, and waits until the daemon has accepted or refused the request. The next
 * two functions begin with this step. */
bool call_await(Call *call, GError **error);

/* Points DATA at the next bytes of the answer, valid until the next step. Returns their count, 0 at
 * the end of a whole answer, or -1. */
ssize_t call_receive(Call *call, const void **data, GError **error);

json_object *call_answer(Call *call, GError **error);

/* Closes the connection if the call is unfinished, so that the daemon never treats a partial body
 * as complete. */
void call_free(Call *call);

/* Sets ERROR from the API's {"code", "message"}, and returns false. */
bool fail_as_reported(GError **error, json_object *report);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Call, call_free)
