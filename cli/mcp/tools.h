/* The tools that a model is offered. */
#pragma once

#include "cli/mcp/session.h"

typedef struct Tool Tool;

/* The array for tools/list. */
json_object *tools_describe(void);
const Tool *tools_find(const char *name);

/* Returns the result of tools/call. A failure is a result too, so that the model sees it. The work
 * stops once CANCEL_FD is readable. */
json_object *tool_call(const Tool *tool, Session *session, json_object *arguments, int cancel_fd);
