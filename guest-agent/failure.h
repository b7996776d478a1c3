/*
 * Why a request failed, as reported to the host. Throughout the agent, a function that takes a
 * Failure fills it in and returns a negative errno. If it leaves the Failure empty, the stream is
 * lost.
 */
#pragma once

typedef struct {
    const char *code; /* one of those in proto/README.md, or NULL while nothing has failed */
    char message[1024];
} Failure;

/* Returns -EINVAL, so that a function can end with `return fail(...)`. */
int fail(Failure *failure, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* CAUSE is a negative errno. It selects the code, its text ends the message, and it is returned. */
int fail_with(Failure *failure, int cause, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

const char *failure_code(int cause);
