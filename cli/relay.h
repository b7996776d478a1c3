/*
 * A thread that handles the client's signals while a command is in the foreground, so that they
 * work even when the main thread is blocked on output.
 *
 * A signal is forwarded to the command, and a second Ctrl-C kills it. If that cannot end the
 * client, because no command runs yet, the daemon is unreachable or nobody reads the output, the
 * relay cleans up and exits with 128 plus the signal.
 *
 * The functions are for the main thread.
 */
#pragma once

#include "cli/client.h"

typedef struct Relay Relay;

/* Call this before any other thread starts, because threads inherit the signal mask. */
Relay *relay_start(const Client *client, GError **error);
void relay_stop(Relay *relay);

/* Between these two calls the first signal is deferred, because the sandbox that is being created
 * could not be removed yet. The relay removes SANDBOX before it exits. SANDBOX is NULL if none was
 * created. */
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
