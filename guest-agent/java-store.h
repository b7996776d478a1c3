/*
 * Java's key stores in the format JKS, which every version of Java reads. A store is a header with
 * a count, the entries, and a checksum that is keyed with the well-known password.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whoever gets one frees its data. */
typedef struct {
    char *data;
    size_t length;
} Bytes;

/* These return the new store, or no data if there is nothing to change or it cannot be done. */

/* STORE with those of the certificates in the text PEM that it lacks. An empty STORE begins a new
 * one. One in another format, or with another password, is left alone. */
Bytes java_store_add(Bytes store, const char *pem);

/* STORE without the first certificate in PEM, under whatever alias. */
Bytes java_store_remove(Bytes store, const char *pem);
