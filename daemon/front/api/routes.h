/* The handlers of /v1, and what only they share. */
#pragma once

#include "daemon/front/api/api.h"

/* Reads the parameter `mode`, in octal. A TEXT of NULL leaves *MODE alone. */
bool context_parse_mode(const char *text, int64_t most, int64_t *mode, GError **error);

/* Emits an event in the caller's own trail. Takes DETAILS, and returns true. */
bool context_emit(Context *context, const char *type, json_object *details);

/* Begins a reply of JSON Lines, which write_event() writes. */
void context_begin_lines(Context *context);

/* Replies with *FAILURE, or ends a streamed reply with it. */
void context_report(Context *context, GError **failure);

/* A Describe function. */
json_object *describe_sandbox(Context *context, void *sandbox);

Handler get_ping, get_status, get_doctor, get_description;

Handler post_drain, delete_drain;

Handler post_dashboard_token, delete_dashboard_tokens, get_samples, get_all_samples;

Handler get_templates, get_template, delete_template, post_tags;

Handler put_dataset, get_datasets, get_dataset, delete_dataset;

Handler put_worker, get_workers, get_worker, delete_worker, post_worker_rollback, get_worker_logs;

Handler post_archive, get_archive, post_build, get_builds, get_build, delete_build, get_build_log,
    post_build_image, get_build_cache, delete_build_cache;

Handler post_sandbox, get_sandboxes, get_sandbox, patch_sandbox, delete_sandbox, post_timeout,
    post_pause, post_resume, post_fork, post_rollback;

Handler get_network, put_network, patch_network, get_network_cap, put_network_cap,
    delete_network_cap;

Handler post_exec, post_process, get_processes, get_output, post_input, post_signal, post_resize;

Handler post_service, get_services, get_service, delete_service, post_service_start,
    post_service_restart, post_service_stop, get_service_logs;

Handler post_run, post_sandbox_run;

Handler post_code, post_context;

Handler get_file, put_file, delete_file, get_stat, get_directory, post_directory, post_move,
    get_tree, put_tree, get_watch, get_changes;

Handler get_secrets, get_secret, put_secret, delete_secret;

Handler get_events, get_audit, get_audit_verification, get_usage, get_metrics, get_ready;

Handler get_ports, put_port, delete_port, post_connection, post_connection_input, post_ssh;

Handler get_tenants, get_tenant, put_tenant, delete_tenant, post_key, get_keys, delete_key;

Handler post_workspace, get_workspaces, get_workspace, delete_workspace, post_workspace_limits,
    post_grant, delete_grant, post_prune, post_save;

Handler get_branches, post_keep;

Handler get_versions, get_workspace_changes, get_workspace_diff, get_workspace_directory,
    get_workspace_file, put_workspace_file, delete_workspace_file, get_workspace_tree,
    put_workspace_tree, get_repository, post_workspace_rollback;

Handler post_snapshot, get_snapshots, get_snapshot, delete_snapshot, get_export, post_import;
