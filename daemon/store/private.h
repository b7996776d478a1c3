/* The members of a Store. Only store.c changes them. */
#pragma once

#include "daemon/store/database.h"
#include "daemon/store/store.h"

struct Store {
    GMutex reading;
    Database reader;

    GMutex lock;
    GCond committed;
    GPtrArray *backlog; /* the changes that wait for the next commit */
    bool committing;    /* the thread that sets this has the writer */
    Database writer;
};
