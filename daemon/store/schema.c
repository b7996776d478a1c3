#include "daemon/store/schema.h"

/* Version SCHEMA_BASE_VERSION. It has been released, so every change is a migration below. */
static const char base_schema[] =
    "CREATE TABLE sandboxes ("
    "  id TEXT PRIMARY KEY, tenant TEXT NOT NULL, name TEXT, token TEXT NOT NULL,"
    "  state TEXT NOT NULL, reason TEXT, detail TEXT,"
    "  template TEXT NOT NULL, origin TEXT, user TEXT NOT NULL, env TEXT NOT NULL,"
    "  metadata TEXT NOT NULL, cpus INTEGER, memory_mb INTEGER, disk_mb INTEGER,"
    "  created_at INTEGER, expires_at INTEGER, ended_at INTEGER, timeout_ms INTEGER,"
    "  cpu_time_ms INTEGER, cpu_used_ms INTEGER, pause_on_timeout INTEGER,"
    "  idle_pause_ms INTEGER, wake INTEGER, pauses_cold INTEGER,"
    "  machine TEXT, machine_cpu_ms INTEGER, boot_id TEXT, saved TEXT,"
    "  paused_at INTEGER, resumes_cold INTEGER, drained_ms INTEGER,"
    "  key TEXT, task TEXT, step TEXT, template_version TEXT,"
    "  alive_ms INTEGER, running_since INTEGER, network TEXT, secrets TEXT, mounts TEXT);"
    "CREATE INDEX sandboxes_by_name ON sandboxes (tenant, name);"
    "CREATE INDEX sandboxes_by_end ON sandboxes (state, ended_at);"

    "CREATE TABLE snapshots ("
    "  id TEXT PRIMARY KEY, tenant TEXT NOT NULL, name TEXT, sandbox TEXT,"
    "  template TEXT NOT NULL, user TEXT NOT NULL, env TEXT NOT NULL,"
    "  cpus INTEGER, memory_mb INTEGER, disk_mb INTEGER, created_at INTEGER,"
    "  template_version TEXT, mounts TEXT, UNIQUE (tenant, name));"

    "CREATE TABLE tenants ("
    "  name TEXT PRIMARY KEY, created_at INTEGER, max_sandboxes INTEGER, max_cpus INTEGER,"
    "  max_memory_mb INTEGER, max_stored_mb INTEGER, max_requests_per_second INTEGER,"
    "  max_budget_cents INTEGER);"
    "CREATE TABLE keys ("
    "  id TEXT PRIMARY KEY, tenant TEXT NOT NULL, hash TEXT NOT NULL, label TEXT,"
    "  created_at INTEGER);"
    "CREATE TRIGGER tenant_removed AFTER DELETE ON tenants BEGIN"
    "  DELETE FROM keys WHERE tenant = old.name;"
    "  DELETE FROM sandboxes WHERE tenant = old.name AND state = 'ended';"
    "END;"

    "CREATE TABLE template_versions ("
    "  id TEXT PRIMARY KEY, tenant TEXT NOT NULL, name TEXT NOT NULL, image TEXT NOT NULL,"
    "  description TEXT NOT NULL, created_at INTEGER);"
    "CREATE TABLE template_tags ("
    "  reference TEXT PRIMARY KEY, tag TEXT NOT NULL, version TEXT NOT NULL, build TEXT,"
    "  created_at INTEGER);"

    "CREATE TABLE trails (name TEXT PRIMARY KEY, first INTEGER, last INTEGER, hash TEXT NOT NULL);"
    "CREATE TABLE usage ("
    "  id TEXT PRIMARY KEY, account TEXT NOT NULL, hour INTEGER, tenant TEXT NOT NULL,"
    "  sandbox TEXT, name TEXT, template TEXT, task TEXT,"
    "  alive_ms INTEGER, vcpu_ms INTEGER, memory_mb_ms INTEGER, cpu_ms INTEGER,"
    "  stored_kb_s INTEGER, sent_bytes INTEGER,"
    "  read_at INTEGER, total_alive_ms INTEGER, total_cpu_ms INTEGER, stored_bytes INTEGER,"
    "  is_last INTEGER);"
    "CREATE INDEX usage_by_hour ON usage (hour);"

    "CREATE TABLE network_caps (tenant TEXT PRIMARY KEY, policy TEXT NOT NULL);"

    "CREATE TABLE exposures ("
    "  id TEXT PRIMARY KEY, sandbox TEXT NOT NULL, port INTEGER, token TEXT NOT NULL,"
    "  is_public INTEGER, host TEXT, created_at INTEGER);"
    "CREATE INDEX exposures_by_sandbox ON exposures (sandbox);"
    "CREATE TRIGGER exposures_ended AFTER UPDATE ON sandboxes WHEN new.state = 'ended' BEGIN"
    "  DELETE FROM exposures WHERE sandbox = new.id;"
    "END;"

    "CREATE TABLE secrets ("
    "  id TEXT PRIMARY KEY, tenant TEXT NOT NULL, name TEXT NOT NULL, terms TEXT NOT NULL,"
    "  sealed TEXT NOT NULL, is_command INTEGER, expires_ms INTEGER, version INTEGER,"
    "  created_at INTEGER, updated_at INTEGER);"
    "CREATE TRIGGER secrets_of_removed_tenant AFTER DELETE ON tenants BEGIN"
    "  DELETE FROM secrets WHERE tenant = old.name;"
    "END;"

    "CREATE TABLE workspaces ("
    "  id TEXT PRIMARY KEY, tenant TEXT NOT NULL, name TEXT NOT NULL, secret TEXT NOT NULL,"
    "  grants TEXT NOT NULL, max_bytes INTEGER, max_files INTEGER, created_at INTEGER,"
    "  UNIQUE (tenant, name));";

/* Each entry upgrades the version that is its index to the next. Released entries never change. */
static const char *const migrations[SCHEMA_VERSION] = {
    [8] = "ALTER TABLE sandboxes ADD COLUMN unsaved TEXT;"
          "CREATE TABLE sandbox_tokens ("
          "  token TEXT PRIMARY KEY, sandbox TEXT NOT NULL, key TEXT NOT NULL);"
          "CREATE INDEX sandbox_tokens_by_sandbox ON sandbox_tokens (sandbox);"
          "CREATE TRIGGER sandbox_tokens_ended AFTER UPDATE ON sandboxes WHEN new.state = 'ended' "
          "BEGIN"
          "  DELETE FROM sandbox_tokens WHERE sandbox = new.id;"
          "END;"
          "CREATE TRIGGER sandbox_tokens_too_late BEFORE INSERT ON sandbox_tokens WHEN NOT EXISTS"
          "  (SELECT 1 FROM sandboxes WHERE id = new.sandbox AND state != 'ended') BEGIN"
          "  SELECT RAISE(IGNORE);"
          "END;"
          "ALTER TABLE exposures ADD COLUMN key TEXT;"
          "UPDATE exposures SET key = (SELECT key FROM sandboxes WHERE id = exposures.sandbox);",
    [9] = "ALTER TABLE template_versions ADD COLUMN is_shared INTEGER;"
          "ALTER TABLE sandboxes ADD COLUMN datasets TEXT;"
          "ALTER TABLE snapshots ADD COLUMN datasets TEXT;"
          "CREATE TABLE datasets ("
          "  id TEXT PRIMARY KEY, tenant TEXT NOT NULL, name TEXT NOT NULL, is_shared INTEGER,"
          "  is_current INTEGER, size_bytes INTEGER, files INTEGER, created_at INTEGER);"
          "CREATE UNIQUE INDEX datasets_by_name ON datasets (tenant, name) WHERE is_current;",
    [10] = "ALTER TABLE sandboxes ADD COLUMN runtime TEXT;"
           "ALTER TABLE sandboxes ADD COLUMN worker TEXT;"
           "ALTER TABLE sandboxes ADD COLUMN controller TEXT;"
           "ALTER TABLE sandboxes ADD COLUMN outbound TEXT;"
           "ALTER TABLE tenants ADD COLUMN max_isolates INTEGER;"
           "CREATE TABLE workers ("
           "  id TEXT PRIMARY KEY, tenant TEXT NOT NULL, name TEXT NOT NULL, secret TEXT NOT NULL,"
           "  version INTEGER, key TEXT NOT NULL, created_at INTEGER, deployed_at INTEGER,"
           "  UNIQUE (tenant, name));"
           "CREATE TABLE worker_versions ("
           "  id TEXT PRIMARY KEY, worker TEXT NOT NULL, number INTEGER, previous INTEGER,"
           "  key TEXT NOT NULL, options TEXT NOT NULL, size_bytes INTEGER, created_at INTEGER,"
           "  UNIQUE (worker, number));"
           "CREATE TABLE worker_bundles (version TEXT PRIMARY KEY, text TEXT NOT NULL);"
           "CREATE TRIGGER worker_removed AFTER DELETE ON workers BEGIN"
           "  DELETE FROM worker_versions WHERE worker = old.id;"
           "END;"
           "CREATE TRIGGER worker_version_removed AFTER DELETE ON worker_versions BEGIN"
           "  DELETE FROM worker_bundles WHERE version = old.id;"
           "END;",
};

bool schema_read_version(Database *database, int *version, GError **error)
{
    g_autoptr(Statement) statement = statement_borrow(database, "PRAGMA user_version", error);

    if (!statement)
        return false;
    if (sqlite3_step(statement) != SQLITE_ROW)
        return database_fail(database, error);
    *version = sqlite3_column_int(statement, 0);
    if (*version > SCHEMA_VERSION)
        return fail(error, ERROR_INCOMPATIBLE,
                    "the database has version %d, which is newer than version %d of "
                    "hutch " HUTCH_VERSION ": upgrade hutch",
                    *version, SCHEMA_VERSION);
    if (*version != 0 && *version < SCHEMA_BASE_VERSION)
        return fail(error, ERROR_INCOMPATIBLE,
                    "the database has version %d, which is older than version %d of hutch's first "
                    "release: start that release on it once, or use a new state directory",
                    *version, SCHEMA_BASE_VERSION);
    return true;
}

static bool upgrade_to(Database *database, int version, const char *sql, GError **error)
{
    g_autofree char *script =
        g_strdup_printf("BEGIN; %s PRAGMA user_version = %d; COMMIT", sql, version);

    return database_run_script(database, script, error);
}

bool schema_migrate(Database *database, GError **error)
{
    int version = 0;

    if (!schema_read_version(database, &version, error) ||
        (version == 0 && !upgrade_to(database, SCHEMA_BASE_VERSION, base_schema, error)))
        return false;
    for (version = MAX(version, SCHEMA_BASE_VERSION); version < SCHEMA_VERSION; version++)
        if (!upgrade_to(database, version + 1, migrations[version], error))
            return false;
    return true;
}
