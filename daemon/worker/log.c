#include "daemon/worker/log.h"

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "common/timestamp.h"
#include "common/token-bucket.h"

#include <fcntl.h>
#include <stdio.h>

struct WorkerLog {
    char *path, *older_path;

    GMutex lock; /* held while the files are used */
    bool is_removed;
    bool is_line_start; /* otherwise a crash or a full disk may have cut the last line short */
    uint64_t rotations;
    TokenBucket bucket;
    int64_t dropped;
};

struct WorkerLogReader {
    WorkerLog *log;
    uint64_t rotations; /* the log's, when `offset` was set */
    off_t offset;       /* of what has not been read in the newer file */
    GQueue lines;       /* that have been read, and not yet returned */
};

#define HOLD(log) g_autoptr(GMutexLocker) held = g_mutex_locker_new(&(log)->lock)

WorkerLog *worker_log_new(const char *directory, const char *id)
{
    WorkerLog *log = g_new0(WorkerLog, 1);

    log->path = files_path(directory, "%s", id);
    log->older_path = files_path(directory, "%s.older", id);
    return log;
}

void worker_log_free(WorkerLog *log)
{
    g_free(log->path);
    g_free(log->older_path);
    g_mutex_clear(&log->lock);
    g_free(log);
}

static char *format_entry(const WorkerLogEntry *entry)
{
    json_object *line = json_object_new_object();

    timestamp_set(line, "time", now_ms());
    message_set_string(line, "level", entry->level);
    message_set_int(line, "version", entry->version);
    message_set_string(line, "isolate", entry->isolate);
    message_set_string(line, "source", entry->is_from_hutch ? "hutch" : "code");
    message_set_string(line, "text", entry->text);
    message_set_string(line, "guard", entry->guard);
    return json_to_valid_text(line);
}

static void append(WorkerLog *log, const char *line)
{
    g_autofree char *text = g_strconcat(log->is_line_start ? "" : "\n", line, "\n", NULL);
    auto_fd int fd = open(log->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    ssize_t length = strlen(text);

    log->is_line_start = fd >= 0 && write(fd, text, length) == length;
    if (fd >= 0 && lseek(fd, 0, SEEK_CUR) >= WORKER_LOG_FILE_BYTES &&
        rename(log->path, log->older_path) == 0)
        log->rotations++;
}

static void report_dropped(WorkerLog *log, int64_t version)
{
    g_autofree char *text =
        g_strdup_printf("%ld entries were dropped, since they came faster than %d KiB a "
                        "second",
                        log->dropped, WORKER_LOG_BYTES_PER_SECOND / 1024);
    g_autofree char *line =
        format_entry(&(WorkerLogEntry){version, NULL, "warn", text, .is_from_hutch = true});

    append(log, line);
    log->dropped = 0;
}

/* After a drop, the log waits for room for many entries, so that it does not fill with reports. */
static bool take_room(WorkerLog *log, int64_t bytes)
{
    TokenRate rate = {WORKER_LOG_BYTES_PER_SECOND, WORKER_LOG_FILE_BYTES};

    return (!log->dropped || token_bucket_available(&log->bucket, rate) >= rate.per_second / 4) &&
           token_bucket_take(&log->bucket, rate, bytes, bytes);
}

void worker_log_add(WorkerLog *log, const WorkerLogEntry *entry)
{
    g_autofree char *line = format_entry(entry);

    HOLD(log);
    if (log->is_removed)
        return;
    if (!entry->is_from_hutch && !take_room(log, strlen(line))) {
        log->dropped++;
        return;
    }
    if (log->dropped)
        report_dropped(log, entry->version);
    append(log, line);
}

void worker_log_remove(WorkerLog *log)
{
    HOLD(log);
    log->is_removed = true;
    unlink(log->path);
    unlink(log->older_path);
}

/* Queues the lines of PATH from OFFSET on. Returns the offset of its end. */
static off_t read_lines(WorkerLogReader *reader, const char *path, off_t offset)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    if (!file)
        return 0;

    const char *text = g_mapped_file_get_contents(file);
    off_t size = g_mapped_file_get_length(file);
    while (offset < size) {
        const char *start = text + offset;
        const char *end = memchr(start, '\n', size - offset) ?: text + size;

        if (end > start)
            g_queue_push_tail(&reader->lines, g_strndup(start, end - start));
        offset = end - text + 1;
    }
    return size;
}

static void catch_up(WorkerLogReader *reader, bool is_first)
{
    WorkerLog *log = reader->log;

    HOLD(log);
    if (is_first || reader->rotations != log->rotations) {
        read_lines(reader, log->older_path,
                   reader->rotations + 1 == log->rotations ? reader->offset : 0);
        reader->offset = 0;
    }
    reader->rotations = log->rotations;
    reader->offset = read_lines(reader, log->path, reader->offset);
}

WorkerLogReader *worker_log_reader_new(WorkerLog *log, int64_t last)
{
    WorkerLogReader *reader = g_new0(WorkerLogReader, 1);

    reader->log = log;
    catch_up(reader, true);
    while (last >= 0 && reader->lines.length > last)
        g_free(g_queue_pop_head(&reader->lines));
    return reader;
}

void worker_log_reader_free(WorkerLogReader *reader)
{
    g_queue_clear_full(&reader->lines, g_free);
    g_free(reader);
}

void worker_log_reader_catch_up(WorkerLogReader *reader)
{
    catch_up(reader, false);
}

json_object *worker_log_reader_next(WorkerLogReader *reader)
{
    json_object *entry = NULL;

    while (!entry && reader->lines.length > 0) {
        g_autofree char *line = g_queue_pop_head(&reader->lines);

        entry = message_parse(line, strlen(line), NULL);
    }
    return entry;
}
