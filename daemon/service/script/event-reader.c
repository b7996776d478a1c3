#include "daemon/service/script/event-reader.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 * 1024,
    MAX_PARSE_COST = 500 * 1000,
};

struct EventReader {
    int fd;
    GString *unread; /* NULL while there is nothing, so that an idle isolate costs no buffer */
    size_t start;    /* of the next line in it */
    bool skips_line;
};

EventReader *event_reader_new(int fd)
{
    return g_memdup2(&(EventReader){.fd = fd}, sizeof(EventReader));
}

static void discard(EventReader *reader)
{
    if (reader->unread)
        g_string_free(g_steal_pointer(&reader->unread), TRUE);
    reader->start = 0;
}

void event_reader_free(EventReader *reader)
{
    discard(reader);
    g_free(reader);
}

bool event_reader_fill(EventReader *reader)
{
    char buffer[READ_BYTES];
    ssize_t count = read(reader->fd, buffer, sizeof buffer);

    if (count <= 0)
        return count < 0 && (errno == EAGAIN || errno == EINTR);
    if (!reader->unread)
        reader->unread = g_string_new(NULL);
    g_string_erase(reader->unread, 0, (gssize)reader->start);
    g_string_append_len(reader->unread, buffer, count);
    reader->start = 0;
    return true;
}

static json_object *parse(const char *line, size_t length)
{
    if (length > MAX_EVENT_BYTES || !g_utf8_validate_len(line, length, NULL) ||
        message_parse_cost(line, length) > MAX_PARSE_COST)
        return NULL;
    return message_parse(line, length, NULL);
}

json_object *event_reader_next(EventReader *reader)
{
    while (reader->unread) {
        const char *line = reader->unread->str + reader->start;
        size_t left = reader->unread->len - reader->start;
        const char *end = memchr(line, '\n', left);

        if (!end) {
            reader->skips_line |= left > MAX_EVENT_BYTES;
            if (left == 0 || reader->skips_line)
                discard(reader);
            break;
        }

        json_object *event = reader->skips_line ? NULL : parse(line, end - line);
        reader->start += end + 1 - line;
        reader->skips_line = false;
        if (event)
            return event;
    }
    return NULL;
}
