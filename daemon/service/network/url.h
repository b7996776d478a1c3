/* The origins of the http and https URLs that sandboxes ask for. */
#pragma once

#include "common/headers.h"
#include "daemon/service/network/pattern.h"

/* Reads HOST[:PORT], which must name a port if DEFAULT_PORT is ANY_PORT. */
bool url_read_authority(const char *authority, int default_port, Destination *destination,
                        GError **error);

/* Reads the scheme, host and port, and leaves in URL its path and query. */
bool url_take_origin(GString *url, Destination *destination, bool *tls, GError **error);

/* Replaces the Host header with HOST[:PORT], without the scheme's default port, and returns that.
 */
const char *url_set_host(Headers *headers, const Destination *destination, bool tls);
