/* Events in words. */
#pragma once

#include "daemon/service/event/events.h"

/* DETAILS, which may be NULL, in one short line for a person. The caller frees it. */
char *event_summary(const char *type, json_object *details);

/* An EventListener that puts the life of sandboxes into the daemon's log. */
void event_log(const Event *event, void *unused);
