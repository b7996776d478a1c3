#include "helpers/privileged/request.h"

#include <string.h>

bool request_is_id(const char *text)
{
    return strnlen(text, PRIVILEGED_ID_LENGTH + 1) == PRIVILEGED_ID_LENGTH &&
           strspn(text, "0123456789abcdef") == PRIVILEGED_ID_LENGTH;
}

static bool has_distinct_numbers(const PrivilegedRequest *request)
{
    bool taken[PRIVILEGED_MAX_FD_NUMBER + 1] = {0};

    if (request->inherited_count > PRIVILEGED_MAX_INHERITED ||
        request->vsock_fd > PRIVILEGED_MAX_FD_NUMBER)
        return false;
    taken[request->vsock_fd] = request->vsock_fd != 0;
    for (size_t i = 0; i < request->inherited_count; i++) {
        uint32_t number = request->inherited[i];

        if (number > PRIVILEGED_MAX_FD_NUMBER || taken[number])
            return false;
        taken[number] = true;
    }
    return true;
}

static size_t expected_fd_count(const PrivilegedRequest *request)
{
    if (request->verb == PRIVILEGED_SPAWN || request->verb == PRIVILEGED_START_WORKERD ||
        request->verb == PRIVILEGED_RUN_ESBUILD)
        return 1 + request->inherited_count;
    return request->verb == PRIVILEGED_RUN_PROXY || request->verb == PRIVILEGED_START_WATCHDOG;
}

const char *request_check(const PrivilegedRequest *request, size_t length, size_t fd_count)
{
    if (length != sizeof *request)
        return "the request has the wrong size";
    if (request->verb < PRIVILEGED_CHECK_KVM || request->verb > PRIVILEGED_LAST_VERB)
        return "the request has no known verb";
    if (request->verb >= PRIVILEGED_CREATE && !request_is_id(request->id))
        return "the request has no machine's id";
    if (request->pid > INT32_MAX)
        return "the request's pid is out of range";
    if (!has_distinct_numbers(request))
        return "the request's descriptor numbers are out of range or repeated";
    if (request->vsock_fd && request->verb != PRIVILEGED_SPAWN)
        return "only QEMU gets the vsock device";
    if (fd_count != expected_fd_count(request))
        return "the request has the wrong number of descriptors";
    return NULL;
}
