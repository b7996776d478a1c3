/* What the files in this directory share. An engine's lock is taken before the monitor's. */
#pragma once

#include "common/ids.h"
#include "common/scope.h"
#include "daemon/engine/control.h"
#include "daemon/engine/cpu-budget.h"

#include <time.h>

enum {
    ENTRY_COUNT = ENGINE_FETCH + 1,
    PORT_COUNT = ENGINE_EGRESS + 1,
    MAX_IDLE_CONNECTIONS = 16,
};

/* What wakes the monitor for an engine. The first are the ports, by their numbers. */
typedef enum {
    SOURCE_EXIT = PORT_COUNT,
    SOURCE_HANG_UP, /* of a connection to an entry */
} Source;

/* One tenant's. It lasts as long as the daemon. */
typedef struct {
    _Atomic unsigned served; /* connections to ports */
    GHashTable *held_back;   /* under the monitor's lock: its engines that wait for fewer */
} Share;

struct EngineMonitor {
    Privileged *privileged;
    EngineExited exited;
    void *context;
    int epoll, signals;
    GThreadPool *servers;    /* a thread for each connection to a port */
    _Atomic unsigned served; /* the number of those */

    GMutex lock;
    GCond started;
    pid_t thread;
    uint32_t last_serial;
    GHashTable *engines;     /* by serial, with a reference to each whose process has not exited */
    GHashTable *shares;      /* by tenant */
    _Atomic bool holds_back; /* an engine of any share */
};

typedef struct {
    int socket;
    EngineListener listener;
    unsigned served;
} Port;

/* A connection that a finished request has left for the next. */
typedef struct {
    int socket;
    EngineEntry entry;
    Deadline usable_until;
} IdleConnection;

struct Engine {
    EngineMonitor *monitor;
    char id[ID_LENGTH + 1];
    uint32_t serial;
    int output, log;
    JailedProcess process;
    clockid_t cpu_clock;
    timer_t cpu_timer;

    GMutex lock;
    GCond exit_seen;
    EngineFate fate;
    bool has_exited;
    Deadline kill_again_at;
    EngineLimits limits;
    Share *share;
    int64_t cpu_ns; /* the last reading */
    CpuBudget budget;
    GString *log_tail; /* or NULL */
    Port ports[PORT_COUNT];
    IdleConnection idle[MAX_IDLE_CONNECTIONS]; /* oldest first */
    unsigned idle_count;
};

/* engine.c. These two return a non-blocking socket, or -1. The second sets errno. */

int engine_bind(const Engine *engine, const char *name, GError **error);
int engine_dial(const Engine *engine, EngineEntry entry);

/* monitor.c */

/* Gives the engine its serial, and starts its CPU timer and the wait for its exit. */
bool monitor_add(EngineMonitor *monitor, Engine *engine, GError **error);

/* Has the monitor wake once for EVENTS on FD. */
bool monitor_await(const Engine *engine, Source source, int fd, uint32_t events);

/* process.c */

/* Needs the lock. */
CpuReading engine_read_cpu(Engine *engine);

/* Fails with ERROR_GUEST_LOST. */
bool engine_fail_lost(GError **error);

/* For the monitor. */
void engine_check_limits(Engine *engine);
void engine_note_exit(Engine *engine);

/* ports.c */

Share *engine_share_of(EngineMonitor *monitor, const char *tenant);
bool engine_open_ports(Engine *engine, GError **error);
void engine_accept(Engine *engine, EnginePort port);
void engine_serve_connection(void *argument, void *unused);

/* Needs the lock, in the same hold that sets `has_exited`. It does not block. */
void engine_close_ports(Engine *engine);

/* request.c */

/* Closes those that the engine has hung up or, after its exit, all. */
void engine_prune_connections(Engine *engine);

/* Tells the CPU budget of those that the engine has read. Needs the lock. */
void engine_confirm_requests(Engine *engine);
