#include "proto/delta.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

typedef struct __attribute__((packed)) {
    uint8_t kind;
    uint16_t path_length, mode;
    uint32_t uid, gid;
    uint64_t token, modified_ns, size;
} Header;

static bool kind_has_path(DeltaKind kind)
{
    return (kind > DELTA_END && kind < DELTA_WHOLE) || kind == DELTA_HELD || kind == DELTA_UNIT;
}

bool delta_path_is_valid(const char *path)
{
    if (strlen(path) > DELTA_MAX_PATH)
        return false;
    for (int depth = 0; depth < DELTA_MAX_DEPTH; depth++) {
        size_t length = strcspn(path, "/");

        if (length > NAME_MAX || (length <= 2 && strspn(path, ".") >= length))
            return false;
        if (!path[length])
            return true;
        path += length + 1;
    }
    return false;
}

static int flush(DeltaWriter *writer)
{
    size_t length = writer->used;

    writer->used = 0;
    return length ? writer->sink(writer->buffer, length, writer->context) : 0;
}

int delta_write_contents(DeltaWriter *writer, const void *data, size_t length)
{
    int result = writer->used + length > sizeof writer->buffer ? flush(writer) : 0;

    if (result < 0 || length > sizeof writer->buffer)
        return result ?: writer->sink(data, length, writer->context);
    memcpy(writer->buffer + writer->used, data, length);
    writer->used += length;
    return 0;
}

int delta_write(DeltaWriter *writer, const Delta *delta)
{
    const char *path = delta->path ?: "";
    Header header = {
        .kind = delta->kind,
        .path_length = htobe16(strlen(path)),
        .mode = htobe16(delta->mode),
        .uid = htobe32(delta->uid),
        .gid = htobe32(delta->gid),
        .token = htobe64(delta->token),
        .modified_ns = htobe64(delta->modified_ns),
        .size = htobe64(delta->size),
    };
    int result = delta_write_contents(writer, &header, sizeof header)
                     ?: delta_write_contents(writer, path, strlen(path));

    return result == 0 && (delta->kind == DELTA_END || delta->kind == DELTA_BUSY) ? flush(writer)
                                                                                  : result;
}

/* Points DATA at 1 to MOST bytes. */
static ssize_t take(DeltaReader *reader, const void **data, size_t most)
{
    if (reader->length == 0) {
        const void *next;
        ssize_t count = reader->source(&next, reader->context);

        if (count <= 0)
            return count ?: -EBADMSG;
        reader->data = next;
        reader->length = count;
    }

    size_t count = MIN(most, reader->length);
    *data = reader->data;
    reader->data += count;
    reader->length -= count;
    return count;
}

static int fill(DeltaReader *reader, void *target, size_t length)
{
    for (size_t done = 0; done < length;) {
        const void *data;
        ssize_t count = take(reader, &data, length - done);

        if (count <= 0)
            return count ?: -EBADMSG;
        memcpy((char *)target + done, data, count);
        done += count;
    }
    return 0;
}

ssize_t delta_read_contents(DeltaReader *reader, const void **data)
{
    ssize_t count = reader->unread ? take(reader, data, reader->unread) : 0;

    reader->unread -= MAX(count, 0);
    return count > 0 && reader->is_target && memchr(*data, '\0', count) ? -EBADMSG : count;
}

static bool is_well_formed(const Delta *delta)
{
    bool has_path = kind_has_path(delta->kind);

    if (delta->kind > DELTA_UNIT_END || delta->mode & ~ACCESSPERMS || has_path != !!delta->path ||
        (has_path && !delta_path_is_valid(delta->path)))
        return false;
    if (delta->kind == DELTA_SYMLINK)
        return delta->size > 0 && delta->size <= DELTA_MAX_TARGET;
    return delta->kind == DELTA_FILE ? delta->size >= 0 : delta->size == 0;
}

int delta_read(DeltaReader *reader, Delta *delta)
{
    const void *skipped;
    Header header;
    ssize_t result;

    while ((result = delta_read_contents(reader, &skipped)) > 0)
        continue;
    if (result < 0 || (result = fill(reader, &header, sizeof header)) < 0)
        return result;

    size_t length = be16toh(header.path_length);
    if ((result = length > DELTA_MAX_PATH ? -EBADMSG : fill(reader, reader->path, length)) < 0)
        return result;
    reader->path[length] = '\0';
    *delta = (Delta){
        .kind = header.kind,
        .mode = be16toh(header.mode),
        .uid = be32toh(header.uid),
        .gid = be32toh(header.gid),
        .token = be64toh(header.token),
        .modified_ns = be64toh(header.modified_ns),
        .size = be64toh(header.size),
        .path = length ? reader->path : NULL,
    };
    if (strlen(reader->path) != length || !is_well_formed(delta))
        return -EBADMSG;
    reader->unread = delta->size;
    reader->is_target = delta->kind == DELTA_SYMLINK;
    return 0;
}
