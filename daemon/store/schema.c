#include "daemon/store/schema.h"

const char *const schema_steps[] = {
    "CREATE TABLE sandboxes ("
    "  id TEXT PRIMARY KEY, name TEXT, state TEXT NOT NULL, reason TEXT, detail TEXT,"
    "  template TEXT NOT NULL, origin TEXT, user TEXT NOT NULL, env TEXT NOT NULL,"
    "  metadata TEXT NOT NULL, cpus INTEGER, memory_mb INTEGER, disk_mb INTEGER,"
    "  created_at INTEGER, expires_at INTEGER, ended_at INTEGER, timeout_ms INTEGER,"
    "  cpu_time_ms INTEGER, cpu_used_ms INTEGER, pause_on_timeout INTEGER,"
    "  idle_pause_ms INTEGER, wake INTEGER,"
    "  machine TEXT, machine_cpu_ms INTEGER, boot_id TEXT, saved TEXT);"
    "CREATE INDEX sandboxes_by_name ON sandboxes (name);"
    "CREATE INDEX sandboxes_by_end ON sandboxes (state, ended_at);"
    "CREATE TABLE snapshots ("
    "  id TEXT PRIMARY KEY, name TEXT UNIQUE, sandbox TEXT, template TEXT NOT NULL,"
    "  user TEXT NOT NULL, env TEXT NOT NULL, cpus INTEGER, memory_mb INTEGER, disk_mb INTEGER,"
    "  created_at INTEGER);",
};

const size_t schema_version = sizeof schema_steps / sizeof *schema_steps;
