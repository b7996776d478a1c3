/* Gives each stream that the host opens a thread, and runs the operation that it names. */
#pragma once

#include "guest-agent/agent.h"
#include "proto/link.h"

typedef struct Dispatcher Dispatcher;

/* The result is never freed. On failure, returns NULL and sets errno. */
Dispatcher *dispatcher_new(const Agent *agent);

/* The link's `accept` handler. Its context is the dispatcher. */
void dispatch(Stream *stream, void *context);
