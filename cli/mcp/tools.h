/* The tools that a model is offered. */
#pragma once

#include "cli/mcp/session.h"

typedef struct Tool Tool;

/* What the model is told about its sandbox. */
const char *tools_instructions(const Session *session);

/* The array for tools/list. */
json_object *tools_describe(const Session *session);
const Tool *tools_find(const Session *session, const char *name);

/* Returns the result of tools/call. A failure is a result too, so that the model sees it. The work
 * stops once CANCEL_FD is readable. */
json_object *tool_call(const Tool *tool, Session *session, json_object *arguments, int cancel_fd);
