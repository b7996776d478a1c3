/* Replaces the values of secrets in what an upstream sends back. */
#pragma once

#include "common/bytes.h"

typedef struct Masks Masks;

Masks *masks_new(void);
void masks_free(Masks *masks);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Masks, masks_free)

/* Hides VALUE as it is, as JSON quotes it, and as a URL and gRPC's status message escape it. */
void masks_add(Masks *masks, const char *value, const char *placeholder);

/* The bytes of all the texts that it hides. */
size_t masks_size(const Masks *masks);

/* Appends the whole of TEXT, masked. */
void masks_append(const Masks *masks, GString *out, const char *text);

/* Masks LENGTH bytes in place, with placeholders that are cut or padded to fit. */
void masks_overwrite(const Masks *masks, void *data, size_t length);

/* A filter for a stream. It holds back only bytes that could be the start of a value. */
typedef struct {
    const Masks *masks;
    ByteSink sink;
    void *context;
    bool keeps_length; /* placeholders are cut or padded to fit */
    GString *held;
    size_t covered; /* so many bytes at the start of those belong to a value that was replaced */
} Masker;

/* A ByteSink, whose context is a Masker. */
bool masker_write(const void *data, size_t length, void *context, GError **error);

/* Passes on what it holds back. It may then be used for another stream. */
bool masker_finish(Masker *masker, GError **error);
void masker_clear(Masker *masker);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Masker, masker_clear)
