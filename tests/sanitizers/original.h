/*
 * A function that a program defines takes the place of a shared library's, for the program and for
 * its other libraries. GLib's calls to itself stay within it.
 */
#pragma once

#include <dlfcn.h>
#include <stdatomic.h>

/* The library's own NAME. The order is relaxed, so that looking it up synchronises no threads. */
#define ORIGINAL(name)                                                                    \
    ({                                                                                    \
        static void *_Atomic found;                                                       \
        if (!atomic_load_explicit(&found, memory_order_relaxed))                          \
            atomic_store_explicit(&found, dlsym(RTLD_NEXT, #name), memory_order_relaxed); \
        (typeof(name) *)atomic_load_explicit(&found, memory_order_relaxed);               \
    })
