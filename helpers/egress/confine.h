/* Gives up all that this program does not need: it only moves bytes between the sockets it is sent.
 */
#pragma once

#include "common/errors.h"

#include <sys/types.h>

/* Call it before the first thread starts. Root becomes UID, in an empty network. */
bool confine(uid_t uid, GError **error);
