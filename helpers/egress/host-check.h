/* Checks that plain HTTP requests name the host that was allowed, since many hosts may share its
 * address. */
#pragma once

#include "helpers/egress/peer.h"
#include "helpers/egress/request.h"

/* Like peer_pump(), it changes no byte. But it holds back the rest of an HTTP/1 request's head,
 * from the end of the first line, until the head has passed request_check(). Whatever is not HTTP/1
 * passes, with all that follows it. */
bool host_check_pump(Peer *guest, Peer *upstream, const Origin *origin, GError **error);
