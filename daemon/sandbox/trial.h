/* The proof that this host can run a sandbox. */
#pragma once

#include "daemon/sandbox/sandboxes.h"

/* Runs a command in a small sandbox, and adds a Finding that says how that went. */
void sandboxes_try_guest(Sandboxes *sandboxes, GArray *findings);
