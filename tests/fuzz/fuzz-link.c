/* The host's end of a link, with two streams open, against a guest that sends the input. */
#include "proto/frame.h"
#include "proto/link.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

static void *answer_greeting(void *argument)
{
    int fd = *(int *)argument;
    Greeting greeting;

    recv(fd, &greeting, sizeof greeting, MSG_WAITALL);
    send(fd, &greeting, sizeof greeting, 0);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_json json_object *request = json_object_new_object();
    auto_record Record record = {0};
    Stream *streams[2];
    Link *link;
    pthread_t guest;
    int fds[2];

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds) < 0 ||
        pthread_create(&guest, NULL, answer_greeting, &fds[1]) != 0 ||
        link_dial(fds[0], &(LinkHandlers){0}, DEADLINE_NEVER, &link) < 0)
        abort();
    pthread_join(guest, NULL);
    for (int i = 0; i < 2; i++)
        if (link_open_stream(link, request, DEADLINE_NEVER, &streams[i]) < 0)
            abort();

    send(fds[1], data, size, MSG_NOSIGNAL);
    shutdown(fds[1], SHUT_WR);
    for (int i = 0; i < 2; i++) {
        while (stream_receive(streams[i], &record, DEADLINE_NEVER) == 0)
            continue;
        stream_close(streams[i]);
    }
    link_shutdown(link);
    link_unref(link);
    close(fds[1]);
    return 0;
}
