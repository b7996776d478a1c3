/* A watch on a directory in a guest. One thread at a time may use it. */
#pragma once

#include "daemon/guest/files.h"

typedef struct {
    FileRef directory;
    bool recursive;
    bool with_entries;
} WatchSpec;

typedef struct Watch Watch;

/* Returns once the guest is watching. */
Watch *watch_open(Caller caller, const WatchSpec *spec, GError **error);
void watch_close(Watch *watch);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Watch, watch_close)

/* Lets the watch outlive the caller that opened it. */
void watch_detach(Watch *watch);

typedef struct {
    FileChange *change;
    FileEntry *entry; /* if the spec asks for it, and the path is still there */
} WatchEvent;

/* Leaves EVENT empty if nothing has happened by the deadline. The entry is fetched for CALLER. */
bool watch_next(Watch *watch, Caller caller, Deadline deadline, WatchEvent *event, GError **error);
void watch_event_clear(WatchEvent *event);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WatchEvent, watch_event_clear)
