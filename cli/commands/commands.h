/* The tables that the files here define. catalog.c puts each into a group. */
#pragma once

#include "cli/command.h"

extern const Command bench_commands[];
extern const Command build_commands[];
extern const Command change_commands[];
extern const Command code_commands[];
extern const Command copy_commands[];
extern const Command dashboard_commands[];
extern const Command dataset_commands[];
extern const Command event_commands[];
extern const Command host_commands[];
extern const Command mcp_commands[];
extern const Command network_commands[];
extern const Command port_commands[];
extern const Command process_commands[];
extern const Command run_commands[];
extern const Command sandbox_commands[];
extern const Command secret_commands[];
extern const Command service_commands[];
extern const Command snapshot_commands[];
extern const Command ssh_commands[];
extern const Command state_commands[];
extern const Command template_commands[];
extern const Command tenant_commands[];
extern const Command usage_commands[];
extern const Command worker_commands[];
extern const Command workspace_commands[];
extern const Command workspace_file_commands[];

/* Options that `create` shares with the commands that run code. */
extern const Option machine_options[];
extern const Option environment_options[];
OptionReader read_mount, read_dataset, read_lines;

/* --user and --workdir. */
extern const Option identity_options[];

/* --force, for the commands that would otherwise refuse to discard unsaved changes. */
extern const Option force_options[];

/* The filter options of `events`, `audit` and `usage`, and a request with those and the options in
 * MORE. */
extern const Option subject_options[];
Request subject_request(Invocation *invocation, const char *route, const Option *more);
