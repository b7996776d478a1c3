/* Limits a server's connections, in total and from each network address. Any thread may call. */
#pragma once

#include <sys/socket.h>

typedef struct ConnectionLimiter ConnectionLimiter;
typedef struct ConnectionSlot ConnectionSlot;

ConnectionLimiter *connection_limiter_new(unsigned max_total, unsigned max_per_address);

/* Returns NULL if a limit has been reached. A PEER on a Unix socket counts only towards the total.
 */
ConnectionSlot *connection_limiter_acquire(ConnectionLimiter *limiter, const struct sockaddr *peer);
void connection_slot_release(ConnectionSlot *slot);
