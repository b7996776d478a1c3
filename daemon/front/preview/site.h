/* The names of sandboxes' ports, SCHEME://PORT-ID.DOMAIN:LISTENER, and those of workers, which have
 * `worker` in place of the port. */
#pragma once

#include "common/ids.h"

#include <stdint.h>

/* On these, hutchd itself answers E2B's clients. */
enum {
    PORT_ENVD = 49983,
    PORT_INTERPRETER = 49999,
};

bool port_is_reserved(int64_t port);

typedef struct {
    char *domain;
    bool is_secure;
    int port;      /* at which clients reach the listener; 0 while there is none */
    bool is_fixed; /* the setting gave the scheme and the port, as for a reverse proxy */
} Site;

/* SETTING is DOMAIN, DOMAIN:PORT or SCHEME://DOMAIN[:PORT]. IS_SECURE is the listener's. */
bool site_read(Site *site, const char *setting, bool is_secure, GError **error);

/* The port of HOST:PORT or [HOST]:PORT, or 0. */
int site_port_of(const char *authority);

/* DOMAIN, with PORT unless that is 0 or the scheme's own. The caller frees these three. */
char *site_authority(const Site *site, int port);
char *site_url(const Site *site, const char *sandbox, uint16_t port);
char *site_worker_url(const Site *site, const char *worker);

/* The sandbox and port that a host stands for. Any other host has port 0. */
typedef struct {
    char sandbox[ID_LENGTH + 1];
    uint16_t port;
} PortName;

/* HOST is a Host header's value, and may be NULL. */
PortName site_name_of(const Site *site, const char *host);

/* The id of the worker that a host stands for, which the caller frees, or NULL. */
char *site_worker_of(const Site *site, const char *host);
