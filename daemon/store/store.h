/* The database. Any thread may call; a change is on disk when its call returns. */
#pragma once

#include "common/errors.h"

#include <stdint.h>

typedef struct Store Store;

/* Opens the database in the state directory, and migrates it to this release's schema. */
Store *store_open(const char *state_dir, GError **error);
void store_close(Store *store);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)
