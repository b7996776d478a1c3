/* Copies a command's output to the client's own as it arrives, and reconnects if the daemon
 * restarts. */
#pragma once

#include "cli/client.h"

enum {
    /* This matches how long a guest holds a command's output for a reader that lost its link. */
    RECONNECT_TIMEOUT_MS = 30 * 1000,
    RECONNECT_INTERVAL_US = 100 * 1000,
};

typedef struct {
    const char *sandbox;
    const char *service; /* whose log is played, in place of a command's output; or NULL */
    const char *tail;    /* for a service: how many lines before the end to begin, or NULL */
    bool follow;
    bool allow_gaps; /* lost output is a notice, not an error */

    /* Each may be NULL. `writing` is called before and after every write, which may block. */
    void (*started)(const char *pid, void *context);
    void (*writing)(bool begins, void *context);
    void *context;

    /* The playback fills these in. */
    char pid[24];
    int64_t offset;
    json_object *exit;  /* set once the guest has sent it; the caller releases it */
    bool output_closed; /* the failure was that nobody reads the client's output any more */
} Playback;

/* Starts COMMAND, a COMMAND of the API, and plays it to its end. */
bool playback_exec(Client *client, Playback *playback, json_object *command, GError **error);

/* Runs PROGRAM, the body of POST /v1/run, and plays it to its end. `started` gets the id of its
 * sandbox in place of a pid. It cannot be played again, so it does not outlast the daemon. */
bool playback_program(Client *client, Playback *playback, json_object *program, GError **error);

/* Plays the command whose pid is in PLAYBACK, or its service. */
bool playback_attach(Client *client, Playback *playback, GError **error);
