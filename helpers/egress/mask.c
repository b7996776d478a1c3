#include "helpers/egress/mask.h"

#include "common/message.h"

typedef struct {
    char *text, *placeholder;
    size_t length;
} Mask;

struct Masks {
    GArray *all; /* of Mask, longest first */
    bool starts_with[256];
    size_t size;
};

static void mask_clear(void *item)
{
    Mask *mask = item;

    explicit_bzero(mask->text, mask->length);
    g_free(mask->text);
    g_free(mask->placeholder);
}

Masks *masks_new(void)
{
    Masks *masks = g_new0(Masks, 1);

    masks->all = g_array_new(FALSE, FALSE, sizeof(Mask));
    g_array_set_clear_func(masks->all, mask_clear);
    return masks;
}

void masks_free(Masks *masks)
{
    g_array_unref(masks->all);
    g_free(masks);
}

static void add_text(Masks *masks, const char *text, const char *placeholder)
{
    size_t length = strlen(text);
    guint place = 0;

    for (; place < masks->all->len; place++) {
        const Mask *other = &g_array_index(masks->all, Mask, place);

        if (g_str_equal(other->text, text))
            return;
        if (other->length < length)
            break;
    }

    Mask mask = {g_strdup(text), g_strdup(placeholder), length};
    g_array_insert_val(masks->all, place, mask);
    masks->starts_with[(guchar)*text] = true;
    masks->size += length;
}

static void add_as_json(Masks *masks, const char *value, int flags, const char *placeholder)
{
    auto_json json_object *string = json_object_new_string(value);
    size_t length;
    const char *quoted = json_object_to_json_string_length(string, flags, &length);
    g_autofree char *inside = g_strndup(quoted + 1, length - 2);

    add_text(masks, inside, placeholder);
}

void masks_add(Masks *masks, const char *value, const char *placeholder)
{
    g_autofree char *escaped = g_uri_escape_string(value, NULL, FALSE);
    g_autofree char *for_grpc = g_uri_escape_string(value, " !\"#$&'()*+,/:;<=>?@[\\]^`{|}", FALSE);

    if (!*value)
        return;
    add_text(masks, value, placeholder);
    add_text(masks, escaped, placeholder);
    add_text(masks, for_grpc, placeholder);
    add_as_json(masks, value, JSON_C_TO_STRING_PLAIN, placeholder);
    add_as_json(masks, value, JSON_C_TO_STRING_NOSLASHESCAPE, placeholder);
}

size_t masks_size(const Masks *masks)
{
    return masks->size;
}

/* The longest mask at DATA. Unless that is the LAST of the data, it may reach past LENGTH. */
static const Mask *find_at(const Masks *masks, const char *data, size_t length, bool last)
{
    for (guint i = 0; masks->starts_with[(guchar)*data] && i < masks->all->len; i++) {
        const Mask *mask = &g_array_index(masks->all, Mask, i);

        if ((!last || mask->length <= length) &&
            memcmp(data, mask->text, MIN(length, mask->length)) == 0)
            return mask;
    }
    return NULL;
}

static void append_placeholder(GString *out, const Mask *mask, bool keeps_length)
{
    size_t end = out->len + mask->length;

    g_string_append(out, mask->placeholder);
    while (keeps_length && out->len < end)
        g_string_append_c(out, '*');
    if (keeps_length)
        g_string_truncate(out, end);
}

/* Returns how much of DATA it has dealt with. Values that overlap share the first's placeholder. */
static size_t translate(Masker *masker, const char *data, size_t length, bool last, GString *out)
{
    size_t done = masker->covered, at = 0;

    for (; at < length; at++) {
        const Mask *mask = find_at(masker->masks, data + at, length - at, last);

        if (!mask || at + mask->length <= done)
            continue;
        if (mask->length > length - at)
            break;
        if (at >= done) {
            g_string_append_len(out, data + done, at - done);
            append_placeholder(out, mask, masker->keeps_length);
            done = at + mask->length;
        }
        for (; done < at + mask->length; done++)
            if (masker->keeps_length)
                g_string_append_c(out, '*');
    }
    if (at > done)
        g_string_append_len(out, data + done, at - done);
    masker->covered = MAX(done, at) - at;
    return at;
}

void masks_append(const Masks *masks, GString *out, const char *text)
{
    translate(&(Masker){.masks = masks}, text, strlen(text), true, out);
}

void masks_overwrite(const Masks *masks, void *data, size_t length)
{
    g_autoptr(GString) out = g_string_sized_new(length);

    translate(&(Masker){.masks = masks, .keeps_length = true}, data, length, true, out);
    memcpy(data, out->str, length);
}

static bool pass_on(Masker *masker, bool last, GError **error)
{
    g_autoptr(GString) held = masker->held;
    g_autoptr(GString) out = g_string_sized_new(held->len);
    size_t done = translate(masker, held->str, held->len, last, out);

    /* A new string, since the old one would keep its size. */
    masker->held = g_string_new_len(held->str + done, held->len - done);
    return out->len == 0 || masker->sink(out->str, out->len, masker->context, error);
}

bool masker_write(const void *data, size_t length, void *context, GError **error)
{
    Masker *masker = context;

    masker->held = g_string_append_len(masker->held ?: g_string_new(""), data, length);
    return pass_on(masker, false, error);
}

bool masker_finish(Masker *masker, GError **error)
{
    return !masker->held || pass_on(masker, true, error);
}

void masker_clear(Masker *masker)
{
    if (masker->held)
        g_string_free(g_steal_pointer(&masker->held), TRUE);
}
