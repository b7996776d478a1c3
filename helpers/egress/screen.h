/* Keeps plain HTTP to the name that was allowed, as many hosts may share its address. */
#pragma once

#include "helpers/egress/peer.h"
#include "helpers/egress/request.h"

/* As peer_pump(), and changes no byte. But the head of an HTTP/1 request is completed only once it
 * has passed request_check(). Whatever is not HTTP/1 passes, with all that follows it. */
bool screen_pump(Peer *guest, Peer *upstream, const Origin *origin, GError **error);
