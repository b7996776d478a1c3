#include "daemon/service/network/dial-plan.h"

#include "common/deadline.h"
#include "common/scope.h"
#include "daemon/service/network/loopback.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

enum {
    DIAL_TIMEOUT_MS = 30 * 1000,
    HEAD_START_MS = 250, /* between attempts, as RFC 8305 suggests */
    KEEPALIVE_SECONDS = 60,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

/* The plan gets the verdict on the first allowed address, or on the last address if none is. */
static void add_if_allowed(DialPlan *plan, const EffectivePolicy *effective,
                           const IpAddress *address)
{
    Verdict verdict = effective_policy_decide(effective, &plan->destination, address);

    if (plan->count == 0)
        plan->verdict = verdict;
    if (verdict.kind == VERDICT_ALLOWED && plan->count < DIAL_MAX_ADDRESSES)
        plan->addresses[plan->count++] = *address;
}

static bool resolve(DialPlan *plan, const EffectivePolicy *effective, GError **error)
{
    const Destination *destination = &plan->destination;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    int status = getaddrinfo(destination->host, NULL, &hints, &found);
    IpAddress address;

    if (status != 0)
        return fail(error, status == EAI_AGAIN ? ERROR_FAILED : ERROR_NOT_FOUND,
                    "cannot look up %s: %s", destination->host, gai_strerror(status));
    plan->verdict = (Verdict){VERDICT_INTERNAL, NULL};
    for (const struct addrinfo *next = found; next; next = next->ai_next)
        if (address_of_socket(next->ai_addr, &address))
            add_if_allowed(plan, effective, &address);
    freeaddrinfo(found);
    return verdict_check(plan->verdict, destination, error);
}

static bool is_for_host(const DialPlan *plan)
{
    return g_str_equal(plan->destination.host, HOST_NAME);
}

static bool resolve_host(DialPlan *plan, const EffectivePolicy *effective, GError **error)
{
    for (size_t i = 0; i < LOOPBACK_ADDRESSES; i++) {
        IpAddress address = loopback_address(i);

        add_if_allowed(plan, effective, &address);
    }
    return verdict_check(plan->verdict, &plan->destination, error);
}

bool dial_plan_resolve(DialPlan *plan, const EffectivePolicy *effective, const UpstreamProxy *proxy,
                       GError **error)
{
    const Destination *destination = &plan->destination;

    plan->count = 0;
    plan->verdict = effective_policy_decide(effective, destination, NULL);
    if (!verdict_check(plan->verdict, destination, error))
        return false;
    if (is_for_host(plan))
        return resolve_host(plan, effective, error);
    if (destination->is_address)
        plan->addresses[plan->count++] = destination->address;
    return destination->is_address || (proxy->url && proxy->resolves) ||
           resolve(plan, effective, error);
}

/* Parallel attempts to connect to a plan's addresses. The first to succeed is used. */
typedef struct {
    struct pollfd waits[1 + DIAL_MAX_ADDRESSES]; /* the cancellation, then the sockets */
    size_t started, failed;
    int cause; /* the errno of the most informative failure */
} Race;

static void race_clear(Race *race)
{
    for (size_t i = 1; i <= race->started; i++)
        close_fd_at(&race->waits[i].fd);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Race, race_clear)

static void race_drop(Race *race, size_t index, int cause)
{
    close_fd_at(&race->waits[index].fd);
    race->failed++;
    if (race->cause != ECONNREFUSED)
        race->cause = cause;
}

static void race_start_next(Race *race, const DialPlan *plan)
{
    struct sockaddr_storage peer;
    socklen_t length =
        address_to_socket(&plan->addresses[race->started], plan->destination.port, &peer);
    int fd = socket(peer.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    race->waits[++race->started] = (struct pollfd){fd, POLLOUT, 0};
    if (fd < 0 || (connect(fd, (struct sockaddr *)&peer, length) < 0 && errno != EINPROGRESS))
        race_drop(race, race->started, errno);
}

/* Returns the index of a wait whose socket is connected, or 0. */
static size_t race_await(Race *race, int timeout_ms)
{
    if (race->failed == race->started || poll(race->waits, 1 + race->started, timeout_ms) <= 0)
        return 0;
    for (size_t i = 1; i <= race->started; i++) {
        int cause = 0;

        if (!race->waits[i].revents)
            continue;
        getsockopt(race->waits[i].fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
        if (cause == 0)
            return i;
        race_drop(race, i, cause);
    }
    return 0;
}

static int dial_directly(DialPlan *plan, int cancel_fd, GError **error)
{
    g_auto(Race) race = {.waits = {{cancel_fd, POLLIN, 0}}, .cause = ETIMEDOUT};
    Deadline deadline = deadline_after(DIAL_TIMEOUT_MS);

    while (race.failed < plan->count && !race.waits[0].revents &&
           deadline_remaining(deadline) > 0) {
        if (race.started < plan->count)
            race_start_next(&race, plan);

        size_t winner = race_await(
            &race, race.started < plan->count ? HEAD_START_MS : deadline_remaining(deadline));
        if (winner) {
            plan->addresses[0] = plan->addresses[winner - 1];
            return steal_fd(&race.waits[winner].fd);
        }
    }
    fail(error, race.cause == ECONNREFUSED ? ERROR_CONFLICT : ERROR_FAILED, "%s",
         g_strerror(race.waits[0].revents ? ECANCELED : race.cause));
    return -1;
}

bool upstream_proxy_check_url(const char *url, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);

    return (uri && g_str_equal(g_uri_get_scheme(uri), "http") && g_uri_get_port(uri) > 0) ||
           fail(error, ERROR_INVALID, "write it as http://[USER:PASSWORD@]HOST:PORT");
}

static int is_cancelled(void *cancel_fd, curl_off_t a G_GNUC_UNUSED, curl_off_t b G_GNUC_UNUSED,
                        curl_off_t c G_GNUC_UNUSED, curl_off_t d G_GNUC_UNUSED)
{
    return poll(&(struct pollfd){*(int *)cancel_fd, POLLIN, 0}, 1, 0) > 0;
}

/* libcurl reads the proxy's answer a byte at a time, so what follows it is still in the socket. */
static int tunnel(const UpstreamProxy *proxy, const char *host, unsigned port, int cancel_fd,
                  GError **error)
{
    g_autofree char *url = g_uri_join(G_URI_FLAGS_NONE, "http", NULL, host, port, "", NULL, NULL);
    char cause[CURL_ERROR_SIZE] = "";
    g_autoptr(CURL) curl = curl_easy_init();
    curl_socket_t fd = -1;

    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, proxy->url);
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)DIAL_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &cancel_fd);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    if (curl_easy_perform(curl) != CURLE_OK ||
        curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &fd) != CURLE_OK ||
        (fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        fail(error, ERROR_FAILED, "the proxy failed: %s", *cause ? cause : g_strerror(errno));
    return fd;
}

static int dial_through(const UpstreamProxy *proxy, DialPlan *plan, int cancel_fd, GError **error)
{
    const Destination *destination = &plan->destination;
    int fd = -1;

    if (plan->count == 0)
        return tunnel(proxy, destination->host, destination->port, cancel_fd, error);
    for (size_t i = 0; i < plan->count && fd < 0; i++) {
        g_autofree char *address = address_format(&plan->addresses[i]);

        g_clear_error(error);
        plan->addresses[0] = plan->addresses[i];
        fd = tunnel(proxy, address, destination->port, cancel_fd, error);
    }
    return fd;
}

int dial_plan_connect(DialPlan *plan, const UpstreamProxy *proxy, int cancel_fd, GError **error)
{
    const Destination *destination = &plan->destination;
    int fd = proxy->url && !is_for_host(plan) ? dial_through(proxy, plan, cancel_fd, error)
                                              : dial_directly(plan, cancel_fd, error);

    if (fd < 0) {
        fail_within(error, "cannot connect to %s, port %u", destination->host, destination->port);
        return -1;
    }
    plan->count = MIN(plan->count, 1);

    /* The options that the guest's program sets apply only as far as the agent, so set them here.
     */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    return fd;
}
