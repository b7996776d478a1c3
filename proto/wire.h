/* The byte stream under a link: a socket, or a virtio-serial port. Errors are as in link.h. */
#pragma once

#include "common/deadline.h"

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    int fd;
    bool is_socket;
} Wire;

/* Makes FD non-blocking. */
Wire wire_of(int fd);

/* Each moves at least one byte, and returns the count. */
ssize_t wire_read(Wire wire, void *buffer, size_t length, Deadline deadline);
ssize_t wire_write(Wire wire, const void *data, size_t length, Deadline deadline);

/* Wakes all threads that wait on a socket. A serial port needs no wake-up, because its next host
 * drains it. */
void wire_hang_up(Wire wire);
