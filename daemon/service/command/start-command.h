/* Runs a template's start command in those sandboxes that no snapshot gives it to, and waits until
 * it is ready. */
#pragma once

#include "daemon/service/sandbox-api.h"

void start_command_service_add(Sandboxes *sandboxes);
