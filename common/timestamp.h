/* Times as the APIs write them. */
#pragma once

#include "common/message.h"

/* Adds a time, given in milliseconds since 1970, in RFC 3339's form. 0 adds nothing. */
void timestamp_set(json_object *object, const char *key, int64_t milliseconds);

/* Reads that form. Without a zone, it is in UTC. */
bool timestamp_parse(const char *text, int64_t *milliseconds);
