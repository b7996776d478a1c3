/* The guest's end of the byte stream beneath the link: vsock, or a virtio-serial port. */
#pragma once

#include "proto/link.h"

/* Starts serving one host after another, on the transport that the kernel's command line names.
 * HANDLERS must last for ever. A failure ends the guest. */
void transport_start(LinkHandlers *handlers);
