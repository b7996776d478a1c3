/* Counts a server's connections, in all and from each network address. Any thread may call. */
#pragma once

#include <sys/socket.h>

typedef struct Seats Seats;
typedef struct Seat Seat;

Seats *seats_new(unsigned in_all, unsigned per_address);

/* NULL if there is none for PEER. Only the first limit holds for one on a Unix socket. */
Seat *seats_take(Seats *seats, const struct sockaddr *peer);
void seat_leave(Seat *seat);
