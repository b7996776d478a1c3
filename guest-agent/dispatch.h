/* Gives each stream that the host opens a thread, and runs the operation that it names. */
#pragma once

#include "guest-agent/agent.h"
#include "proto/link.h"

typedef struct Dispatcher Dispatcher;

/* Lasts for ever. NULL and errno on failure. */
Dispatcher *dispatcher_new(const Agent *agent);

/* The link's `accept` handler. Its context is the dispatcher. */
void dispatch(Stream *stream, void *context);
