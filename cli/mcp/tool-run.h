/* The state of one tool call, and the functions that implement the tools. */
#pragma once

#include "cli/mcp/excerpt.h"
#include "cli/mcp/session.h"
#include "common/errors.h"

enum {
    TOOL_DEFAULT_SECONDS = 120,
    TOOL_MAX_IMAGES = 8,
    TOOL_MAX_IMAGE_BYTES = 3 * 1024 * 1024,
};

typedef struct {
    Session *session;
    Client *client;
    char *sandbox;
    json_object *arguments; /* checked against the tool's parameters */
    int cancel_fd;

    Excerpt text;
    json_object *images; /* an array of MCP's content */
    bool is_error;       /* the tool worked, but the code that it ran failed */
} ToolRun;

void tool_print(ToolRun *tool_run, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* DATA is in base64. An image beyond the limits is replaced by a note. */
void tool_add_image(ToolRun *tool_run, const char *media_type, const char *data);

typedef bool ToolFunction(ToolRun *tool_run, GError **error);

ToolFunction run_code, run_command;
ToolFunction read_file, write_file, list_files;
ToolFunction take_snapshot, roll_back, fork_sandbox, keep_fork, remove_sandbox, expose_port;
