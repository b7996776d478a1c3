/*
 * hutch-egress UID [CA-FILE]
 *
 * hutch-privileged starts it, and hutchd sends it the two sockets of each outbound connection: see
 * protocol.h. It is the only program that parses a guest's TLS or HTTP, and so is given nothing
 * else. It lives as long as its standard input is open.
 */
#include "helpers/egress/confine.h"
#include "helpers/egress/serve.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    STACK_BYTES = 256 * 1024,
    /* Queues are freed whenever they run empty, which must not cost a system call. */
    KEPT_FREE_BYTES = 4 * 1024 * 1024,
};

static void prepare_process(void)
{
    pthread_attr_t small;
    sigset_t none;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    pthread_setattr_default_np(&small);
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MMAP_THRESHOLD, KEPT_FREE_BYTES / 4);
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);

    /* hutchd's threads block signals. A Ctrl-C at its terminal is for hutchd alone. */
    signal(SIGINT, SIG_IGN);
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

static TrustStore *start(const char *uid, const char *ca_file)
{
    g_autoptr(GError) error = NULL;
    auto_json json_object *greeting = json_object_new_object();
    TrustStore *trust = tls_load_trust(ca_file, &error);

    if (!trust || !confine(g_ascii_strtoull(uid, NULL, 10), &error))
        message_set_string(greeting, "error", error->message);
    return proxy_message_send(STDIN_FILENO, greeting, NULL) && !error ? trust : NULL;
}

static void *run_connection(void *connection)
{
    serve(connection);
    connection_close(connection);
    return NULL;
}

/* Sockets go missing from a message when this process has too many. */
static void start_connection(json_object *spec, const int sockets[SOCKET_COUNT], Proxy *proxy)
{
    Connection *connection = connection_new(spec, sockets, proxy);
    g_autoptr(GError) error = NULL;
    GThread *thread = NULL;

    if (sockets[SOCKET_REPORTS] < 0)
        fail(&error, ERROR_FAILED, "too many connections");
    else
        thread = g_thread_try_new("outbound", run_connection, connection, &error);
    if (thread) {
        g_thread_unref(thread);
        return;
    }
    connection_report_fault(connection, error);
    connection_close(connection);
}

int main(int argc, char **argv)
{
    int sockets[SOCKET_COUNT];

    if (argc < 2 || argc > 3 || !g_ascii_isdigit(*argv[1])) {
        g_printerr("hutch-egress is started by hutchd\n");
        return EXIT_FAILURE;
    }
    prepare_process();

    Proxy proxy = {.trust = start(argv[1], argv[2])};
    if (!proxy.trust)
        return EXIT_FAILURE;
    for (json_object *spec; (spec = proxy_message_receive(STDIN_FILENO, DEADLINE_NEVER, sockets));)
        start_connection(spec, sockets, &proxy);
    _exit(EXIT_SUCCESS);
}
