#include "daemon/service/script/modules.h"

#include "common/http-reader.h"
#include "common/message.h"
#include "daemon/service/network/socket-stream.h"

#include <string.h>

/* shim/worker.js imports it. */
#define BUNDLE_URL "file:///bundle/bundle.js"

/* The shim has compiled the module already. workerd would take its bytes only as JSON's numbers. */
#define WASM_REPLY                                                 \
    "{\"esModule\": \"import {wasmAt} from '/bundle/modules.js'; " \
    "export default wasmAt(import.meta.url)\"}"

enum {
    MAX_REQUEST_BYTES = 16 * 1024
};

static const HttpLimits request_limits = {.head_bytes = 4096, .headers = 16};

struct Modules {
    char *bundle_reply; /* atomic */
};

Modules *modules_new(void)
{
    return g_atomic_rc_box_new0(Modules);
}

static void modules_clear(void *modules)
{
    g_free(((Modules *)modules)->bundle_reply);
}

void modules_unref(Modules *modules)
{
    g_atomic_rc_box_release_full(modules, modules_clear);
}

static char *swap_bundle_reply(Modules *modules, char *reply)
{
    return g_atomic_pointer_exchange(&modules->bundle_reply, reply);
}

void modules_offer(Modules *modules, json_object *code)
{
    g_free(swap_bundle_reply(modules,
                             g_strconcat("{\"esModule\": ", message_text(code, NULL), "}", NULL)));
}

/* NULL if there is no such module. */
static char *find_reply(Modules *modules, const GString *body)
{
    auto_json json_object *request = message_parse(body->str, body->len, NULL);
    const char *url = message_string(request, "specifier", "");

    if (g_str_equal(url, BUNDLE_URL))
        return swap_bundle_reply(modules, NULL);
    return g_str_has_suffix(url, ".wasm") ? g_strdup(WASM_REPLY) : NULL;
}

static bool collect(const void *data, size_t length, void *body, GError **error)
{
    return g_string_append_len(body, data, (gssize)length)->len <= MAX_REQUEST_BYTES ||
           fail(error, ERROR_TOO_LARGE, "the request for a module is too long");
}

/* One request to a connection, so that an idle isolate holds no thread. */
static void serve(int socket, void *modules)
{
    g_autofree SocketStream *stream = g_new(SocketStream, 1);
    g_autoptr(HttpReader) reader = http_request_reader(socket_stream_read, stream, request_limits);
    g_autoptr(GString) body = g_string_new(NULL);

    *stream = (SocketStream){.socket = socket, .cancel_fd = -1};

    g_autoptr(HttpHead) head = http_read_head(reader, false, NULL);
    if (!head || !http_read_body(reader, collect, body, NULL))
        return;

    g_autofree char *reply = find_reply(modules, body);
    g_string_printf(body, "HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n",
                    reply ? "200 OK" : "404 Not Found", reply ? strlen(reply) : 0);
    g_string_append(body, reply ?: "");
    socket_stream_write(body->str, body->len, stream, NULL);
}

void modules_serve(Modules *modules, Engine *engine)
{
    engine_listen(
        engine, ENGINE_MODULES,
        (EngineListener){serve, g_atomic_rc_box_acquire(modules), (GDestroyNotify)modules_unref});
}
