/* The daemon's settings. Each is a line in the settings file, and a flag that overrides that. */
#pragma once

#include "common/errors.h"

#include <stdint.h>

/* Sizes are in bytes, and durations in milliseconds. */
typedef struct {
    bool started_by_root;
    char *working_dir; /* at the start, for relative paths */
    char *file;        /* that they are read from, or NULL. The default one need not exist */
    char *state_dir, *socket, *cache_dir;
    char *backup, *restore;  /* flags alone: with either, hutchd does that and exits */
    GStrv install_templates; /* likewise */
    char *group;
    char *listen, *domain, *tls_certificate, *tls_key, *expose_emulation;
    char *e2b_ports;
    char *secret_key, *upstream_ca;
    int64_t max_connections, idle_timeout;
    char *launcher, *libvirt_uri, *accelerator, *transport;
    int64_t pool_size;
    char *pool_templates;
    int64_t max_sandboxes, max_isolates, max_memory, min_free_memory, min_free_disk;
    int64_t guest_timeout, keep_ended;
    int64_t max_template_size, max_dataset_size, build_cache, build_memory, build_timeout;
    char *resume_drained, *log_format, *log_requests;
    int64_t audit_keep, audit_max_size;
    char *prices;
    int64_t meter_interval, keep_usage;
    char *monitor_listen, *webhook, *webhook_secret, *webhook_events;
    char *allow_private, *tenant_cap, *e2b_internet, *proxy, *proxy_resolves;
    int64_t max_bandwidth;
} Settings;

/* Reads the command line, and the file that it names. --help and --version print and exit. */
bool settings_load(Settings *settings, char **argv, GError **error);

/* Reads them again for a daemon that began with FIRST, and may since have given up root. FILE is a
 * descriptor of the settings file, or -1 if that does not exist. */
bool settings_reload(Settings *settings, const Settings *first, char **argv, int file,
                     GError **error);

/* Where templates are built. That is `cache_dir`, unless that is the installed files' directory. */
const char *settings_writable_cache(const Settings *settings);

/* The names, between commas, of those that differ and that a running daemon cannot change. */
char *settings_needing_restart(const Settings *before, const Settings *after);
void settings_clear(Settings *settings);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Settings, settings_clear)
