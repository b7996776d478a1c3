/* Where sandboxes meet the catalogue: the pool follows its tags, and sandboxes its start commands.
 */
#include "daemon/sandbox/environment.h"
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/session.h"

static void stock_clear(void *stock)
{
    template_unref(((Stock *)stock)->template);
}

static bool is_stocked(const GArray *stocks, const Template *template)
{
    for (guint i = 0; i < stocks->len; i++)
        if (g_array_index(stocks, Stock, i).template == template)
            return true;
    return false;
}

/* A name that is missing now may be built later. */
static void add_hosts_stocks(Sandboxes *sandboxes, GArray *stocks, bool warns)
{
    for (char **name = sandboxes->pool_templates; *name; name++) {
        g_autoptr(GError) error = NULL;
        Template *template = templates_find(sandboxes->templates, NULL, *name, &error);

        if (template)
            g_array_append_vals(stocks, &(Stock){template, sandboxes->options.pool_size, NULL}, 1);
        else if (**name && warns)
            g_warning("pool-templates: %s", error->message);
    }
}

static void restock(Sandboxes *sandboxes, bool warns)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->restocking);
    g_autoptr(GPtrArray) all = templates_list(sandboxes->templates, NULL);
    g_autoptr(GArray) stocks = g_array_new(FALSE, FALSE, sizeof(Stock));

    g_array_set_clear_func(stocks, stock_clear);
    add_hosts_stocks(sandboxes, stocks, warns);
    for (guint i = 0; i < all->len; i++) {
        Template *template = all->pdata[i];
        g_autoptr(GPtrArray) tags = templates_tags_of(sandboxes->templates, template);

        if (template->version && tags->len == 0)
            pool_retire(sandboxes->pool, template);
        else if (template->pool_size > 0 && !is_stocked(stocks, template))
            g_array_append_vals(
                stocks, &(Stock){template_ref(template), template->pool_size, template->tenant}, 1);
    }
    pool_set_stocks(sandboxes->pool, sandboxes->options.pool_size, stocks);
}

void sandboxes_stock_pool(Sandboxes *sandboxes, int64_t size, const char *names)
{
    g_mutex_lock(&sandboxes->restocking);
    g_strfreev(sandboxes->pool_templates);
    sandboxes->pool_templates = g_strsplit_set(names, ", ", -1);
    sandboxes->options.pool_size = size;
    g_mutex_unlock(&sandboxes->restocking);
    restock(sandboxes, true);
}

void sandboxes_collect_templates(Sandboxes *sandboxes)
{
    g_autoptr(GPtrArray) collected = templates_collect(sandboxes->templates);

    for (guint i = 0; i < collected->len; i++)
        seeds_remove(sandboxes->seeds, collected->pdata[i]);
}

static void follow_change(void *sandboxes)
{
    restock(sandboxes, false);
    sandboxes_collect_templates(sandboxes);
}

void sandboxes_follow_templates(Sandboxes *sandboxes)
{
    templates_watch(sandboxes->templates, follow_change, sandboxes);
    sandboxes_collect_templates(sandboxes);
}

const Template *sandbox_template(const Sandbox *sandbox)
{
    return sandbox->template;
}

static bool start_up(Sandbox *sandbox, const Progress *progress, GError **error)
{
    g_autoptr(Session) session = session_begin(sandbox, &(Actor){0}, -1, error);
    auto_json json_object *env = session ? environment_in_sandbox(session, NULL) : NULL;

    return session && startup_start(session->caller.guest, sandbox->template, env, progress, error);
}

/* The disk may hold the only copy of somebody's work, so the sandbox runs even if this fails. */
void sandbox_start_after_boot(Sandbox *sandbox)
{
    g_autoptr(GError) error = NULL;

    if (sandbox->template && sandbox->template->has_start &&
        !start_up(sandbox, NO_PROGRESS, &error))
        sandbox_emit(sandbox, NULL, "sandbox.unready",
                     event_details("error", error->message, NULL));
}

bool sandbox_start_if_due(Sandbox *sandbox, const SandboxSpec *spec, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (spec->cold)
        sandbox_start_after_boot(sandbox);
    if (spec->from || !sandbox->template->starts_at_create ||
        start_up(sandbox, spec->progress ?: NO_PROGRESS, &cause))
        return true;

    g_autoptr(Turn) turn = turn_take(sandbox, NULL);
    if (turn)
        sandbox_abort(sandbox, cause->message);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}
