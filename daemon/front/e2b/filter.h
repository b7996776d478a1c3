/* The metadata filter of a list: a form's `KEY=VALUE&...`, whose parts were percent-encoded first.
 */
#pragma once

#include "common/errors.h"
#include "common/message.h"

/* The pairs, as an object of strings. */
json_object *filter_parse(const char *text, GError **error);

/* Whether METADATA has every pair of FILTER. */
bool filter_matches(json_object *filter, json_object *metadata);
