/* Files in a guest. Names from a guest are any bytes, and never name a file on the host. */
#pragma once

#include "daemon/guest/call.h"

/* A path, and the user with whose home and rights it is used. */
typedef struct {
    const char *path;
    const char *user;
    bool privileged; /* no permissions are checked */
} FileRef;

typedef struct {
    char *name, *path, *type, *owner, *group;
    char *target, *target_type, *target_path; /* of a symlink, else NULL */
    json_object *metadata;                    /* an object of strings */
    int64_t size, mode, modified_ms;
} FileEntry;

void file_entry_free(FileEntry *entry);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileEntry, file_entry_free)

FileEntry *guest_stat(Caller caller, FileRef file, GError **error);
FileEntry *guest_make_directory(Caller caller, FileRef file, GError **error);
FileEntry *guest_move(Caller caller, FileRef file, const char *to, GError **error);
bool guest_remove(Caller caller, FileRef file, bool recursive, GError **error);

/* An array that owns its FileEntries. */
GPtrArray *guest_list_directory(Caller caller, FileRef file, int64_t depth, GError **error);

/* These return a call for call_read(). A tree is a tar archive; NAME may be NULL. */
Call *guest_read_file(Caller caller, FileRef file, GError **error);
Call *guest_read_tree(Caller caller, FileRef file, const char *name, GError **error);

/* These return a call for call_write() and call_finish(). A MODE of -1 leaves it to the guest, and
 * a NULL METADATA leaves the file's as it is. */
Call *guest_write_file(Caller caller, FileRef file, int64_t mode, json_object *metadata,
                       GError **error);
Call *guest_write_tree(Caller caller, FileRef file, GError **error);

/* The file, right after guest_read_file(), or after the call_finish() of guest_write_file(). */
FileEntry *guest_file_of(const Call *call);

/* Something that happened to a path: a watch's event, or a change against the template. */
typedef struct {
    char *what, *path;
} FileChange;

void file_change_free(FileChange *change);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileChange, file_change_free)

/* Returns once the guest is watching. */
Call *guest_watch(Caller caller, FileRef file, bool recursive, GError **error);
FileChange *guest_next_change(Call *call, GError **error);

/* An array that owns its FileChanges. */
GPtrArray *guest_list_changes(Caller caller, GError **error);
