/* Carries HTTP between a guest and a host that has secrets: adds them, and hides their echoes. */
#pragma once

#include "helpers/egress/conduit.h"

/* With TLS on both sides, or on neither. Returns when both directions have ended. */
void mediate(Conduit *conduit, bool tls);
