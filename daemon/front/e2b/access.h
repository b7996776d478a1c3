/*
 * Who may make a request. A sandbox that is not the caller's gets the same answer as one that does
 * not exist.
 */
#pragma once

#include "daemon/front/e2b/routes.h"

/* The credential that a route needs. */
typedef enum {
    BY_KEY,           /* the tenant's API key */
    BY_KEY_LIVE,      /* and the path's first star is one of its sandboxes, running or paused */
    BY_KEY_ANY,       /* the same, or one that has ended */
    BY_TOKEN,         /* one of the sandbox's access tokens */
    BY_SIGNATURE,     /* that, or a URL that was signed with it */
    BY_TRAFFIC_TOKEN, /* the access token, or the traffic token */
    BY_VOLUME_TOKEN,  /* the token of the volume that the path's star names */
    BY_HANDLER,       /* the handler checks the request itself, and sets the key use */
} Access;

/* The sandbox and port that a request is for. The control API has no port. */
typedef struct {
    char *sandbox;
    int64_t port;
} Address;

Address address_of(Request *request, const Previews *previews);
void address_clear(Address *address);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Address, address_clear)

/* Gives the context its key use and, where ACCESS implies one, its sandbox. */
bool access_check(Context *context, Access access, const Address *address, GError **error);
