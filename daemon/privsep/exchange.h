/* One request to hutch-privileged, and its reply. Only this directory includes it. */
#pragma once

#include "daemon/privsep/privileged.h"

#define PROGRAM "hutch-privileged"

struct Privileged {
    int socket;
    bool is_root;
    char *runtime_dir, *isolates_dir, *sources_dir;
    char *qemu;
    GError *qemu_problem; /* why there is none */
};

typedef struct {
    PrivilegedRequest request;
    int sent[PRIVILEGED_MAX_FDS]; /* the first is the reply's socket */
    size_t sent_count;

    uint32_t value;
    int refusal;     /* the helper's errno */
    int received[3]; /* each is -1 unless all came */
    size_t expected_count;
} Exchange;

bool exchange_make_pair(int pair[2], GError **error);

Exchange exchange_new(PrivilegedVerb verb, const char *id);

/* Adds a program's arguments, and the FDS that it gets at NUMBERS. Returns a descriptor that must
 * stay open until the request is sent, or -1. */
int exchange_add_program(Exchange *exchange, const char *const *arguments, const int *fds,
                         const int *numbers, size_t fd_count, GError **error);

/* Returns the socket for the reply, or -1. */
int exchange_send(const Privileged *privileged, Exchange *exchange, GError **error);
bool exchange_receive(int socket, Exchange *exchange, GError **error);

/* Does both. */
bool exchange_make(const Privileged *privileged, Exchange *exchange, GError **error);

/* For a call that may be repeated. It also succeeds if there is no such jail or process. Any other
 * failure, such as a lack of processes or descriptors, says nothing about that, and may pass. */
bool exchange_until_answered(const Privileged *privileged, Exchange *exchange, GError **error);
