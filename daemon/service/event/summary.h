/* Human-readable summaries of events. */
#pragma once

#include "daemon/service/event/events.h"

/* Summarises DETAILS, which may be NULL, in one short line. The caller frees it. */
char *event_summary(const char *type, json_object *details);

/* An EventListener that writes sandboxes' life-cycle events to the daemon's log. */
void event_log(const Event *event, void *unused);
