#include "cli/mcp/session.h"

#include "cli/display.h"
#include "cli/flag-errors.h"
#include "common/programs.h"

struct Session {
    const Invocation *invocation;
    const char *given;
    int64_t timeout_ms;
    bool has_isolates;

    GMutex first_lock; /* held while the first sandbox is being made */
    json_object *creation;
    char *first;

    GMutex lock;
    GHashTable *owned; /* the collection of each id */
};

/* If the given sandbox cannot be found, the first call says so. */
static bool wants_isolates(Client *client, json_object *creation, const char *given)
{
    auto_json json_object *sandbox =
        given ? client_ask(client, &(Request){.route = {"sandboxes", given}}, NULL) : NULL;

    return g_str_equal(message_string(given ? sandbox : creation, "template", ""),
                       ISOLATE_TEMPLATE);
}

Session *session_new(const Invocation *invocation, json_object *creation, const char *given)
{
    Session session = {
        .invocation = invocation,
        .given = given,
        .timeout_ms = message_int(creation, "timeout_ms", 0),
        .has_isolates = wants_isolates(invocation->client, creation, given),
        .creation = creation,
        .first = g_strdup(given),
        .owned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };

    return g_memdup2(&session, sizeof session);
}

/* Returns false if a sandbox was kept for its unsaved work, and says so on standard error. */
static bool remove_owned(Session *session)
{
    g_autoptr(Client) client = session_connect(session);
    GHashTableIter next;
    const char *id, *collection;
    bool is_saved = true;

    g_hash_table_iter_init(&next, session->owned);
    while (g_hash_table_iter_next(&next, (void **)&id, (void **)&collection)) {
        g_autoptr(GError) error = NULL;

        client_tell(client, &(Request){.method = "DELETE", .route = {collection, id}}, &error);
        if (error_is(error, ERROR_UNSAVED)) {
            is_saved = fail_within(&error, "could not remove sandbox %s", id);
            display_error(error);
        }
    }
    return is_saved;
}

bool session_end(Session *session, bool keep)
{
    bool is_saved = keep || remove_owned(session);

    g_hash_table_unref(session->owned);
    g_free(session->first);
    g_free(session);
    return is_saved;
}

bool session_has_isolates(const Session *session)
{
    return session->has_isolates;
}

Client *session_connect(const Session *session)
{
    return client_copy(session->invocation->client);
}

void session_add(Session *session, const char *collection, const char *id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&session->lock);
    g_hash_table_insert(session->owned, g_strdup(id), (void *)collection);
}

bool session_check_owns(Session *session, const char *collection, const char *id, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&session->lock);
    return g_strcmp0(g_hash_table_lookup(session->owned, id), collection) == 0 ||
           fail(error, ERROR_NOT_FOUND, "'%.80s' is not one of the %s that these tools have made",
                id, collection);
}

static bool renew(const Session *session, Client *client, const char *id, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {.method = "POST", .route = {"sandboxes", id, "timeout"}, .json = body};

    message_set_int(body, "timeout_ms", session->timeout_ms);
    return client_tell(client, &request, error);
}

static bool make_first(Session *session, Client *client, GError **error)
{
    Request request = {.method = "POST", .route = {"sandboxes"}, .json = session->creation};
    auto_json json_object *sandbox = client_ask(client, &request, error);

    if (!sandbox) {
        flag_errors_reword(*error, session->invocation->command);
        return false;
    }
    session->first = g_strdup(message_string(sandbox, "id", ""));
    session_add(session, "sandboxes", session->first);
    return true;
}

/* The model must learn that its files and variables are gone before it gets a new sandbox. */
static bool renew_first(Session *session, Client *client, GError **error)
{
    if (renew(session, client, session->first, error))
        return true;
    if (!error_is(*error, ERROR_SANDBOX_ENDED) && !error_is(*error, ERROR_SANDBOX_EXPIRED))
        return false;
    g_clear_pointer(&session->first, g_free);
    return fail_within(error, "nothing was done, and the next call starts in a new, empty sandbox");
}

char *session_enter(Session *session, Client *client, const char *named, GError **error)
{
    if (named)
        return session_check_owns(session, "sandboxes", named, error) &&
                       renew(session, client, named, error)
                   ? g_strdup(named)
                   : NULL;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&session->first_lock);
    if (session->given || (session->first ? renew_first : make_first)(session, client, error))
        return g_strdup(session->first);
    return NULL;
}
