/*
 * Why a request failed, as the host is told. Throughout the agent, a function that takes a Failure
 * returns a negative errno after filling it in. One that leaves it empty has lost its stream.
 */
#pragma once

typedef struct {
    const char *code; /* one of those in proto/README.md, or NULL while nothing has failed */
    char message[1024];
} Failure;

/* Returns -EINVAL, so that a function can end with `return fail(...)`. */
int fail(Failure *failure, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* CAUSE, a negative errno, picks the code, ends the message and is returned. */
int fail_with(Failure *failure, int cause, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

const char *failure_code(int cause);
