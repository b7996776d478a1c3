// What /v1 answers, as far as the pages read it. docs/api.md says what the members mean.

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} [tenant]
 * @property {string} accelerator
 * @property {string} qemu_version
 * @property {boolean} draining
 * @property {{running: number, paused: number}} sandboxes
 * @property {{running: number, limit?: number}} isolates
 * @property {{sandboxes: number, memory_mb: number, memory_reserved_mb: number}} [capacity]
 * @property {Pool[]} [pools]
 * @property {string[]} [warnings]
 */

/**
 * @typedef {object} Pool
 * @property {string} template
 * @property {string} [tenant]
 * @property {number} cpus
 * @property {number} memory_mb
 * @property {number} ready
 * @property {number} size
 */

/**
 * @typedef {object} Sandbox
 * @property {string} id
 * @property {string} [name]
 * @property {string} [tenant]
 * @property {string} [task]
 * @property {string} template
 * @property {"running" | "paused" | "ended"} state
 * @property {string} [reason]
 * @property {string} [detail]
 * @property {number} cpus
 * @property {number} memory_mb
 * @property {string} [runtime]
 * @property {number} [disk_mb]
 * @property {number} cpu_used_ms
 * @property {number} [stored_bytes]
 * @property {string} created_at
 * @property {string} [expires_at]
 * @property {string} [ended_at]
 * @property {Record<string, string>} [metadata]
 * @property {{allow?: string[], deny?: string[]}} [network]
 * @property {{name: string}[]} [workspaces]
 */

/**
 * @typedef {object} Sample
 * @property {string} time
 * @property {number} cpu_percent
 * @property {number} memory_used_bytes
 * @property {number} memory_total_bytes
 * @property {number} disk_used_bytes
 */

/**
 * @typedef {object} HostEvent
 * @property {string} time
 * @property {string} type
 * @property {string} [tenant]
 * @property {string} [sandbox]
 * @property {string} [summary]
 * @property {{host?: string, port?: number, method?: string, path?: string, reason?: string, hint?: string}} [details]
 */

/**
 * @typedef {object} Change
 * @property {"added" | "modified" | "deleted"} change
 * @property {string} path
 */

/**
 * @typedef {object} Workspace
 * @property {string} id
 * @property {string} name
 * @property {string} [tenant]
 * @property {number} version
 * @property {number} files
 * @property {number} bytes
 * @property {number} stored_bytes
 * @property {string} [changed_at]
 */

/**
 * @typedef {object} Version
 * @property {number} version
 * @property {string} time
 * @property {string} [cause]
 * @property {string} [command]
 * @property {string} [sandbox]
 * @property {string} [task]
 * @property {string} [step]
 * @property {number} changed
 * @property {Change[]} changes
 * @property {{path: string}[]} [conflicts]
 */

/**
 * @typedef {object} Usage
 * @property {string} [period]
 * @property {string} [tenant]
 * @property {string} [sandbox]
 * @property {string} [name]
 * @property {string} [task]
 * @property {number} alive_seconds
 * @property {number} cpu_seconds
 * @property {number} memory_gb_seconds
 * @property {number} stored_bytes
 * @property {number} sent_bytes
 * @property {number} [cost_by_lifetime]
 * @property {number} [cost_by_active_cpu]
 * @property {string} [currency]
 */

export {};
