#include "guest-agent/java-store.h"

#include "common/scope.h"

#include <endian.h>
#include <nettle/base64.h>
#include <nettle/sha1.h>
#include <stdio.h>
#include <string.h>

#define LITERAL(text) text, sizeof(text) - 1

#define MAGIC_AND_VERSION "\xfe\xed\xfe\xed\0\0\0\2"
#define CHECKSUM_KEY "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

/* A trusted certificate's entry is its tag, its alias, a time, its type and its bytes. */
#define ENTRY_TAG "\0\0\0\2"
#define ENTRY_TYPE "\0\5X.509"

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"

enum {
    COUNT_OFFSET = sizeof MAGIC_AND_VERSION - 1,
    HEADER_BYTES = COUNT_OFFSET + sizeof(uint32_t),
    TIME_BYTES = 8,
    BYTES_BEFORE_ALIAS = sizeof ENTRY_TAG - 1 + sizeof(uint16_t),
    BYTES_AFTER_ALIAS = TIME_BYTES + sizeof ENTRY_TYPE - 1 + sizeof(uint32_t),
    ALIAS_SOURCE_BYTES = 8,
};

static void compute_checksum(const char *data, size_t length, uint8_t *checksum)
{
    struct sha1_ctx hash;

    sha1_init(&hash);
    sha1_update(&hash, sizeof CHECKSUM_KEY - 1, (const uint8_t *)CHECKSUM_KEY);
    sha1_update(&hash, length, (const uint8_t *)data);
    sha1_digest(&hash, SHA1_DIGEST_SIZE, checksum);
}

static bool is_store(Bytes store)
{
    uint8_t checksum[SHA1_DIGEST_SIZE];

    if (store.length < HEADER_BYTES + sizeof checksum ||
        memcmp(store.data, LITERAL(MAGIC_AND_VERSION)) != 0)
        return false;
    compute_checksum(store.data, store.length - sizeof checksum, checksum);
    return memcmp(store.data + store.length - sizeof checksum, checksum, sizeof checksum) == 0;
}

/* Returns the next certificate after *PEM, and moves that past it. A damaged one is skipped. */
static Bytes next_certificate(const char **pem)
{
    for (const char *text; (text = strstr(*pem, PEM_BEGIN));) {
        text += strlen(PEM_BEGIN);
        *pem = strchrnul(text, '-');

        size_t length = BASE64_DECODE_LENGTH(*pem - text);
        auto_free uint8_t *data = malloc(length + 1);
        struct base64_decode_ctx decoder;
        base64_decode_init(&decoder);
        if (data && base64_decode_update(&decoder, &length, data, *pem - text, text) &&
            length >= ALIAS_SOURCE_BYTES)
            return (Bytes){(char *)steal(&data), length};
    }
    return (Bytes){0};
}

/* A certificate ends with its signature, whose bytes make an alias that no other has. */
static void write_entry(FILE *out, Bytes certificate)
{
    uint64_t end;
    char alias[sizeof "hutch:" + 2 * sizeof end];

    memcpy(&end, certificate.data + certificate.length - sizeof end, sizeof end);
    snprintf(alias, sizeof alias, "hutch:%016lx", end);
    fwrite(LITERAL(ENTRY_TAG), 1, out);
    fwrite(&(uint16_t){htobe16(strlen(alias))}, sizeof(uint16_t), 1, out);
    fputs(alias, out);
    fwrite((char[TIME_BYTES]){0}, TIME_BYTES, 1, out);
    fwrite(LITERAL(ENTRY_TYPE), 1, out);
    fwrite(&(uint32_t){htobe32(certificate.length)}, sizeof(uint32_t), 1, out);
    fwrite(certificate.data, certificate.length, 1, out);
}

/* Closes OUT, which has written the header and the entries to STORE. */
static Bytes finish(FILE *out, Bytes *store, int added)
{
    uint32_t count;

    fwrite((char[SHA1_DIGEST_SIZE]){0}, SHA1_DIGEST_SIZE, 1, out);
    if (fclose(out) != 0 || added == 0) {
        free(store->data);
        return (Bytes){0};
    }

    size_t end = store->length - SHA1_DIGEST_SIZE;
    memcpy(&count, store->data + COUNT_OFFSET, sizeof count);
    count = htobe32(be32toh(count) + added);
    memcpy(store->data + COUNT_OFFSET, &count, sizeof count);
    compute_checksum(store->data, end, (uint8_t *)store->data + end);
    return *store;
}

Bytes java_store_add(Bytes store, const char *pem)
{
    Bytes result = {0};
    FILE *out =
        !store.length || is_store(store) ? open_memstream(&result.data, &result.length) : NULL;
    int added = 0;

    if (!out)
        return result;
    if (store.length)
        fwrite(store.data, store.length - SHA1_DIGEST_SIZE, 1, out);
    else
        fwrite(LITERAL(MAGIC_AND_VERSION "\0\0\0\0"), 1, out);
    for (Bytes next; (next = next_certificate(&pem)).data; free(next.data)) {
        if (!store.length || !memmem(store.data, store.length, next.data, next.length)) {
            write_entry(out, next);
            added++;
        }
    }
    return finish(out, &result, added);
}

/* The offset of the entry whose certificate is at the offset CERTIFICATE, or 0. */
static size_t find_entry(Bytes store, size_t certificate)
{
    size_t fixed = BYTES_BEFORE_ALIAS + BYTES_AFTER_ALIAS;

    for (size_t alias = 0; alias <= UINT16_MAX && HEADER_BYTES + fixed + alias <= certificate;
         alias++) {
        char start[BYTES_BEFORE_ALIAS] = ENTRY_TAG;

        memcpy(start + sizeof ENTRY_TAG - 1, &(uint16_t){htobe16(alias)}, sizeof(uint16_t));
        if (memcmp(store.data + certificate - fixed - alias, start, sizeof start) == 0)
            return certificate - fixed - alias;
    }
    return 0;
}

Bytes java_store_remove(Bytes store, const char *pem)
{
    Bytes certificate = next_certificate(&pem), result = {0};
    auto_free char *wanted = certificate.data;
    size_t end = wanted && is_store(store) ? store.length - SHA1_DIGEST_SIZE : 0;
    const char *found = end ? memmem(store.data, end, wanted, certificate.length) : NULL;
    size_t entry = found ? find_entry(store, found - store.data) : 0;
    FILE *out = entry ? open_memstream(&result.data, &result.length) : NULL;

    if (!out)
        return result;

    const char *rest = found + certificate.length;
    fwrite(store.data, entry, 1, out);
    fwrite(rest, store.data + end - rest, 1, out);
    return finish(out, &result, -1);
}
