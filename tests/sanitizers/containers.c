/*
 * Shows ThreadSanitizer who reads and who changes a hash table or a JSON value. That happens in
 * libraries that are not instrumented, so each call counts as an access to the object's first byte.
 */
#include "tests/sanitizers/original.h"

#include <glib.h>
#include <json.h>

extern const char __executable_start[], etext[];
void __tsan_read1(void *address);
void __tsan_write1(void *address);

#define READS __tsan_read1
#define CHANGES __tsan_write1

/* The libraries' own tables are under locks that TSan cannot see. */
static int is_in_program(const char *code)
{
    return code >= __executable_start && code < etext;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists come in their own. */
#define WATCH(type, name, parameters, arguments, access, object)    \
    type name parameters                                            \
    {                                                               \
        if ((object) && is_in_program(__builtin_return_address(0))) \
            access((void *)(object));                               \
        return ORIGINAL(name) arguments;                            \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
#define WATCH_TABLE(type, name, access, arguments, ...) \
    WATCH(type, g_hash_table_##name, (__VA_ARGS__), arguments, access, hash_table)

WATCH_TABLE(gboolean, add, CHANGES, (hash_table, key), GHashTable *hash_table, gpointer key)
WATCH_TABLE(gboolean, insert, CHANGES, (hash_table, key, value), GHashTable *hash_table, gpointer key, gpointer value)
WATCH_TABLE(gboolean, replace, CHANGES, (hash_table, key, value), GHashTable *hash_table, gpointer key, gpointer value)
WATCH_TABLE(gboolean, remove, CHANGES, (hash_table, key), GHashTable *hash_table, gconstpointer key)
WATCH_TABLE(gboolean, contains, READS, (hash_table, key), GHashTable *hash_table, gconstpointer key)
WATCH_TABLE(gpointer, lookup, READS, (hash_table, key), GHashTable *hash_table, gconstpointer key)
WATCH_TABLE(guint, size, READS, (hash_table), GHashTable *hash_table)
WATCH_TABLE(void, iter_init, READS, (iter, hash_table), GHashTableIter *iter, GHashTable *hash_table)

/* json-c counts references without atomics, and keeps a value's text in the value. */
WATCH(json_object *, json_object_get, (json_object *obj), (obj), CHANGES, obj)
WATCH(int, json_object_put, (json_object *obj), (obj), CHANGES, obj)
/* clang-format on */
