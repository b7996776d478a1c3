/* Resources released by scope, for code with and without GLib. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static inline void close_fd_at(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void free_at(void *pointer)
{
    free(*(void **)pointer);
}

static inline void unlock_at(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* `auto_fd int fd = open(...)`, `auto_free char *text = strdup(...)` */
#define auto_fd __attribute__((cleanup(close_fd_at)))
#define auto_free __attribute__((cleanup(free_at)))

/* Takes a descriptor or a pointer out of such a variable, so that it outlives the scope. */
static inline int steal_fd(int *fd)
{
    int stolen = *fd;

    *fd = -1;
    return stolen;
}

#define steal(pointer)                    \
    ({                                    \
        __auto_type stolen_ = *(pointer); \
        *(pointer) = NULL;                \
        stolen_;                          \
    })

/* Holds a pthread mutex to the end of the enclosing block. Code with GLib uses GMutexLocker. */
#define LOCK_SCOPE(mutex)                                                           \
    __attribute__((cleanup(unlock_at), unused)) pthread_mutex_t *locked_ = (mutex); \
    pthread_mutex_lock(locked_)
