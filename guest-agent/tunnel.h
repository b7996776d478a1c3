/* The device that the guest's default route leads to. The agent is at its other end. */
#pragma once

#define TUNNEL_ADDRESS "198.18.0.1"
#define TUNNEL_NAME_SERVER "198.18.0.2"

enum {
    TUNNEL_MTU = 65520
};

/* Returns a descriptor that reads and writes one IP packet at a time. A failure ends the guest. */
int tunnel_open(void);
