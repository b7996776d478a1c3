/*
 * Services on the host. In a sandbox, 127.0.0.1 and localhost are the sandbox itself, so the host's
 * loopback has a name of its own, HOST_NAME. Like any internal address, it is closed until the
 * operator opens it.
 */
#pragma once

#include "daemon/service/network/effective-policy.h"

enum {
    LOOPBACK_ADDRESSES = 2
};

/* One of the addresses that HOST_NAME stands for. */
IpAddress loopback_address(size_t index);

/* Fails for a rule that is meant for the host but could never reach it. The error says what to
 * write instead. */
bool loopback_check_rules(const EffectivePolicy *effective, GError **error);
