#include "guest-agent/knob.h"

#include "common/scope.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int knob_read(int directory, const char *name, char *text, size_t size)
{
    auto_fd int fd = openat(directory, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);

    text[length < 0 ? 0 : length] = '\0';
    return length < 0 ? -errno : 0;
}

int knob_write(int directory, const char *name, const char *text)
{
    auto_fd int fd = openat(directory, name, O_WRONLY | O_CLOEXEC);

    return fd < 0 || write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

int knob_write_number(int directory, const char *name, int64_t number)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRId64, number);
    return knob_write(directory, name, text);
}

int64_t knob_field(const char *text, const char *key)
{
    for (const char *found = text; (found = strstr(found, key)); found++)
        if (found == text || found[-1] == '\n')
            return strtoll(found + strlen(key), NULL, 10);
    return 0;
}
