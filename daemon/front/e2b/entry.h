/* A file as E2B's clients know it. */
#pragma once

#include "daemon/guest/files.h"

/* The filesystem service's EntryInfo. */
json_object *entry_info(const FileEntry *entry);

/* The shorter form with which an upload is answered. */
json_object *entry_upload_info(const FileEntry *entry);
