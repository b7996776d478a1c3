/* Lets a test wait until another thread's change is queued behind a commit that the test holds. */
#pragma once

#include "daemon/store/private.h"

static inline unsigned store_backlog(Store *store)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);

    return store->backlog->len;
}
