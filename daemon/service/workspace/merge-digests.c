/* The formats are those of SQLite's "Database File Format" and of gitformat-index(5). */
#include "daemon/service/workspace/merge-digests.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define JOURNAL_MAGIC "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"

enum {
    MAX_PAGE = 65536,
    WAL_MAGIC = 0x377f0682, /* plus one if its checksums read words as big-endian */
    WAL_HEADER = 32,
    FRAME_HEADER = 24,
    JOURNAL_HEADER = 28,

    INDEX_HEADER = 12,
    ENTRY_MODE = 24,
    ENTRY_ID = 40,
    ENTRY_FLAGS = 60,
    ENTRY_EXTENDED = 0x40, /* in the first byte of the flags */
};

typedef struct {
    const uint8_t *data;
    size_t size;
} Span;

static Span span_of(GBytes *bytes)
{
    return (Span){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

/* The SIZE bytes at OFFSET, or NULL. */
static const uint8_t *span_at(Span span, size_t offset, size_t size)
{
    return offset < span.size && size <= span.size - offset ? span.data + offset : NULL;
}

static uint32_t big_endian(const uint8_t *at)
{
    return (uint32_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
}

static bool is_size(uint32_t size, uint32_t least)
{
    return size >= least && size <= MAX_PAGE && (size & (size - 1)) == 0;
}

/* The pages of a side file that override the database's. */
typedef struct {
    size_t page_size;  /* 0 if the side file has no effect */
    size_t count;      /* of the database's pages */
    GHashTable *pages; /* by number, from 1 */
} Overlay;

/* Adds DATA to the running SUM. If EXPECTED is given, returns whether the sum now matches it. */
static bool sum_wal(uint32_t sum[2], const uint8_t *data, size_t size, bool is_big_endian,
                    const uint8_t *expected)
{
    for (size_t i = 0; i < size / 4; i++) {
        uint32_t word = big_endian(data + 4 * i);

        sum[i % 2] += (is_big_endian ? word : GUINT32_SWAP_LE_BE(word)) + sum[1 - i % 2];
    }
    return !expected || (sum[0] == big_endian(expected) && sum[1] == big_endian(expected + 4));
}

/* Returns false if the file is not an SQLite write-ahead log. */
static bool read_wal(Span wal, Overlay *overlay)
{
    const uint8_t *header = span_at(wal, 0, WAL_HEADER), *frame;
    uint32_t sum[2] = {0};

    if (!header || (big_endian(header) & ~1U) != WAL_MAGIC || !is_size(big_endian(header + 8), 512))
        return wal.size == 0;

    bool is_big_endian = header[3] & 1;
    size_t page_size = big_endian(header + 8), step = FRAME_HEADER + page_size, end = 0;
    if (!sum_wal(sum, header, 24, is_big_endian, header + 24))
        return false;
    for (size_t at = WAL_HEADER; (frame = span_at(wal, at, step)); at += step) {
        if (memcmp(frame + 8, header + 16, 8) != 0 ||
            !sum_wal(sum, frame, 8, is_big_endian, NULL) ||
            !sum_wal(sum, frame + FRAME_HEADER, page_size, is_big_endian, frame + 16))
            break;
        if (big_endian(frame + 4)) {
            *overlay = (Overlay){page_size, big_endian(frame + 4), overlay->pages};
            end = at + step;
        }
    }
    for (size_t at = WAL_HEADER; at < end; at += step)
        g_hash_table_insert(overlay->pages, GUINT_TO_POINTER(big_endian(wal.data + at)),
                            (void *)(wal.data + at + FRAME_HEADER));
    return true;
}

static const uint8_t *journal_header_at(Span journal, size_t offset)
{
    const uint8_t *header = span_at(journal, offset, JOURNAL_HEADER);

    return header && memcmp(header, JOURNAL_MAGIC, strlen(JOURNAL_MAGIC)) == 0 ? header : NULL;
}

/* A record is a page's number, what the page held before, and a checksum. */
static bool read_journal_record(const uint8_t *record, uint32_t nonce, Overlay *overlay)
{
    for (ssize_t at = overlay->page_size - 200; record && at > 0; at -= 200)
        nonce += record[4 + at];
    if (!record || nonce != big_endian(record + 4 + overlay->page_size))
        return false;
    g_hash_table_insert(overlay->pages, GUINT_TO_POINTER(big_endian(record)), (void *)(record + 4));
    return true;
}

/* Returns false if the file is not an SQLite journal. A journal that SQLite has invalidated begins
 * with a zero. */
static bool read_journal(Span journal, Overlay *overlay)
{
    const uint8_t *header = journal_header_at(journal, 0);

    if (!header || !is_size(big_endian(header + 20), 32) || !is_size(big_endian(header + 24), 512))
        return journal.size == 0 || *journal.data == 0;
    *overlay = (Overlay){big_endian(header + 24), big_endian(header + 16), overlay->pages};

    size_t sector = big_endian(header + 20), step = overlay->page_size + 8;
    for (size_t at = 0; (header = journal_header_at(journal, at)); at += -at % sector) {
        at += sector;
        for (uint32_t left = big_endian(header + 8); left > 0; left--, at += step)
            if (!read_journal_record(span_at(journal, at, step), big_endian(header + 12), overlay))
                return true;
    }
    return true;
}

char *digest_sqlite(GBytes *database, GBytes *wal, GBytes *journal)
{
    g_autoptr(GHashTable) pages = g_hash_table_new(NULL, NULL);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA1);
    Overlay overlay = {.pages = pages};

    if (!read_wal(span_of(wal), &overlay) ||
        (!overlay.page_size && !read_journal(span_of(journal), &overlay)))
        return NULL;
    if (!overlay.page_size)
        return g_compute_checksum_for_bytes(G_CHECKSUM_SHA1, database);
    for (size_t i = 0; i < overlay.count; i++) {
        const uint8_t *page =
            g_hash_table_lookup(pages, GUINT_TO_POINTER(i + 1))
                ?: span_at(span_of(database), i * overlay.page_size, overlay.page_size);

        if (!page)
            return NULL;
        g_checksum_update(sum, page, overlay.page_size);
    }
    return g_strdup(g_checksum_get_string(sum));
}

/* Adds the entry at OFFSET to SUM, and returns its size, or 0. In version 4, a name begins with a
 * variable-length integer and has no padding. */
static size_t sum_index_entry(GChecksum *sum, Span index, size_t offset, uint32_t version)
{
    const uint8_t *entry = span_at(index, offset, ENTRY_FLAGS + 4), *byte;

    if (!entry)
        return 0;

    size_t size = ENTRY_FLAGS + (entry[ENTRY_FLAGS] & ENTRY_EXTENDED ? 4 : 2);
    while (version == 4 && (byte = span_at(index, offset + size++, 1)) && *byte & 0x80)
        continue;
    while ((byte = span_at(index, offset + size++, 1)) && *byte)
        continue;
    if (!byte)
        return 0;
    g_checksum_update(sum, entry + ENTRY_MODE, 4);
    g_checksum_update(sum, entry + ENTRY_ID, size - ENTRY_ID);
    return version == 4 ? size : size + -size % 8;
}

char *digest_git_index(GBytes *index)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA1);
    const uint8_t *header = span_at(span_of(index), 0, INDEX_HEADER);
    uint32_t version = header && memcmp(header, "DIRC", 4) == 0 ? big_endian(header + 4) : 0;
    size_t offset = INDEX_HEADER, size;

    if (version < 2 || version > 4)
        return NULL;
    for (uint32_t left = big_endian(header + 8); left > 0; left--, offset += size)
        if (!(size = sum_index_entry(sum, span_of(index), offset, version)))
            return NULL;
    return g_strdup(g_checksum_get_string(sum));
}
