#include "daemon/sandbox/journal.h"

#include "daemon/sandbox/private.h"

#define TOPIC_SANDBOX "sandbox"
#define TOPIC_PROCESS "process"

static JournalEntry entry_new(int64_t time, const char *topic, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, strnlen(text, 2 * JOURNAL_MAX_TEXT));
    JournalEntry entry = {.time = time, .topic = topic};
    const char *end;

    g_utf8_validate(valid, strnlen(valid, JOURNAL_MAX_TEXT - 1), &end);
    memcpy(entry.text, valid, end - valid);
    return entry;
}

static void add(Sandbox *sandbox, const char *topic, const char *text)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    JournalEntry entry = entry_new(now_ms(), topic, text);

    if (sandbox->journal->len == JOURNAL_MAX_ENTRIES)
        g_array_remove_index(sandbox->journal, 0);
    g_array_append_val(sandbox->journal, entry);
}

void journal_announce(Sandbox *sandbox, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_message("sandbox %s %s", sandbox->id, text);
    add(sandbox, TOPIC_SANDBOX, text);
}

void journal_note_process(Sandbox *sandbox, int64_t pid, const char *what, const char *detail)
{
    g_autofree char *text = g_strdup_printf("process %ld %s: %s", pid, what, detail);

    add(sandbox, TOPIC_PROCESS, text);
}

GArray *journal_read(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    const SandboxRow *row = sandbox->row;
    GArray *entries = g_array_copy(sandbox->journal);
    g_autofree char *birth = g_strconcat("created from ", row->origin ?: row->template, NULL);
    JournalEntry entry = entry_new(row->created_at, TOPIC_SANDBOX, birth);

    g_array_prepend_val(entries, entry);
    if (row->ended_at) {
        g_autofree char *end = g_strdup_printf("ended (%s): %s", row->reason, row->detail);

        entry = entry_new(row->ended_at, TOPIC_SANDBOX, end);
        g_array_append_val(entries, entry);
    }
    return entries;
}
