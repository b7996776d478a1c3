/* hutchd's seccomp filter. */
#pragma once

#include "common/errors.h"

/* Sets no_new_privs and loads the filter, for the calling thread and for every thread and program
 * that it starts from now on. A call that is not allowed fails with ENOSYS or EPERM. */
bool syscalls_restrict(GError **error);
