/* Sets of variables, which are JSON objects of strings. */
#pragma once

#include "proto/message.h"

/* The variables in the text BASE with those of OVER, which may be NULL, laid on top. */
json_object *environment_merge(const char *base, json_object *over);
