/* What the helper's verbs assume of a request that request_check() has passed. */
#pragma once

#include "helpers/privileged/request.h"

#include <string.h>

static inline bool is_hex_digit(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
}

static inline bool is_safe_to_serve(const PrivilegedRequest *request, size_t fd_count)
{
    if (request->verb < 1 || request->verb > PRIVILEGED_LAST_VERB || (int32_t)request->pid < 0 ||
        request->inherited_count > PRIVILEGED_MAX_INHERITED || fd_count >= PRIVILEGED_MAX_FDS ||
        request->vsock_fd > PRIVILEGED_MAX_FD_NUMBER)
        return false;
    for (size_t i = 0; request->verb >= PRIVILEGED_CREATE && i <= PRIVILEGED_ID_LENGTH; i++)
        if (i < PRIVILEGED_ID_LENGTH ? !is_hex_digit(request->id[i]) : request->id[i] != '\0')
            return false;
    for (size_t i = 0; i < request->inherited_count; i++) {
        uint32_t number = request->inherited[i];

        if (number > PRIVILEGED_MAX_FD_NUMBER || (number && number == request->vsock_fd))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (request->inherited[earlier] == number)
                return false;
    }
    if (request->vsock_fd && request->verb != PRIVILEGED_SPAWN)
        return false;
    if (request->verb == PRIVILEGED_SPAWN || request->verb == PRIVILEGED_START_WORKERD ||
        request->verb == PRIVILEGED_RUN_ESBUILD)
        return fd_count == request->inherited_count + 1;
    return fd_count ==
           (request->verb == PRIVILEGED_RUN_PROXY || request->verb == PRIVILEGED_START_WATCHDOG);
}
