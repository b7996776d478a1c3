/* Identifiers: random, so they are unique across hosts and cannot be guessed. */
#pragma once

#include "common/errors.h"

enum {
    ID_LENGTH = 32
};

/* ID_LENGTH lower-case hexadecimal digits. The caller frees them. */
char *id_new(void);

/* The same form for a UUID's 16 bytes. */
char *id_of_uuid(const unsigned char uuid[16]);

/* Checks a name that a user gave to a WHAT. */
bool id_check_name(const char *what, const char *name, GError **error);
