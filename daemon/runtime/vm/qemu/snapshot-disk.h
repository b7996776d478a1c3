/* What a backup must know of a snapshot's files. */
#pragma once

/* The path of the one file in the snapshot's DIRECTORY that a resume goes on writing to: the top
 * layer of a paused sandbox's disk. NULL if there is none. The caller frees it. */
char *snapshot_writable_disk(const char *directory);
