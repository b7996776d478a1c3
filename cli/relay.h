/*
 * A thread that takes the client's signals while a command is in the foreground, so that they have
 * their effect even when the main thread is blocked on its output.
 *
 * A signal goes to the command, and a second Ctrl-C kills it. Where that cannot end the client (no
 * command runs yet, the daemon is out of reach, nobody reads the output) the relay cleans up and
 * exits with 128 plus the signal.
 *
 * The functions are for the main thread.
 */
#pragma once

#include "cli/client.h"

typedef struct Relay Relay;

/* Must come before any other thread starts, as threads inherit the blocking of signals. */
Relay *relay_start(const Client *client, GError **error);
void relay_stop(Relay *relay);

/* Between these two calls a first signal waits, since the sandbox being made could not be removed.
 * The relay removes SANDBOX before it exits. It is NULL if none was made. */
void relay_expect_sandbox(Relay *relay);
void relay_own_sandbox(Relay *relay, const char *sandbox);

typedef enum {
    RELAY_PIPES,
    RELAY_PTY,   /* the terminal is raw until relay_detach(), and the pty follows its size */
    RELAY_SHELL, /* the same, and SIGTERM, which an interactive shell ignores, becomes SIGHUP */
} RelayMode;

void relay_attach(Relay *relay, const char *sandbox, const char *pid, RelayMode mode);
void relay_detach(Relay *relay);

/* Call before and after each write of the command's output. */
void relay_note_writing(Relay *relay, bool begins);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Relay, relay_stop)
