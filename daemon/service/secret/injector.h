/* Adds a sandbox's secrets to its outbound HTTP requests, by answering hutch-egress's questions. */
#pragma once

#include "daemon/service/network/proxy-connection.h"
#include "daemon/service/secret/secrets.h"

/* A sandbox's secrets and header rules, which may change while a connection is open. */
typedef struct {
    void *sandbox;
    char *(*copy)(void *sandbox); /* the text for grants_from_text(), which may be NULL */
    void *(*ref)(void *sandbox);
    void (*unref)(void *sandbox);

    /* For events. The two texts must last as long as a reference to the sandbox. */
    const char *tenant, *id;
    Actor creator;
} GrantsSource;

/* Fills in INTERCEPTOR if the sandbox has a secret or a header rule for DESTINATION, and otherwise
 * leaves it zeroed. Any thread may call. */
bool injector_attach(Secrets *secrets, const GrantsSource *source, const Destination *destination,
                     Interceptor *interceptor, GError **error);
