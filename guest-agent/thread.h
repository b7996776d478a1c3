#pragma once

#include <pthread.h>

/* Runs FUNCTION on a thread with a small stack, detached unless JOINABLE is given. Returns 0 or a
 * negative errno. */
int thread_start(void *(*function)(void *), void *argument, pthread_t *joinable);
