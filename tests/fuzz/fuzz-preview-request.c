/* A visitor's request. The input's lines are its target, its host, and its other headers. */
#include "daemon/front/preview/rewrite.h"
#include "daemon/front/preview/site.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"Host",   "Cookie", "Connection",    "Upgrade",
                                        "Origin", "Accept", "Sec-Fetch-Site"};
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 1 + G_N_ELEMENTS(names));
    g_autoptr(Headers) headers = headers_new();

    if (g_strv_length(lines) < 2)
        return 0;
    for (size_t i = 1; lines[i]; i++)
        headers_add(headers, names[i - 1], lines[i]);

    PortName name = site_name_of(&(Site){.domain = "localhost"}, lines[1]);
    g_assert(strlen(name.sandbox) == (name.port ? ID_LENGTH : 0));

    g_autofree char *worker = site_worker_of(&(Site){.domain = "localhost"}, lines[1]);
    g_assert(!worker || (strlen(worker) == ID_LENGTH && !name.port));

    g_auto(ProxyRequest) proxied = proxy_request_read("GET", lines[0], headers, false);
    g_assert(!proxy_request_has_token(&proxied, "key") || strstr(text, "key"));

    g_autofree char *head = rewrite_request(
        &proxied, &(Rewrite){.tokens = (const char *[]){NULL}, .is_for_worker = worker != NULL},
        NULL);
    g_assert(!head || strlen(strstr(head, "\r\n\r\n")) == 4);
    return 0;
}
