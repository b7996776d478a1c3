#include "proto/oci.h"

#include <string.h>

#define ALGORITHM "sha256:"

enum {
    MAX_WEIGHT = 100 * 1000
};

bool oci_is_hex(const char *text)
{
    return strspn(text, "0123456789abcdef") == OCI_HEX_LENGTH && !text[OCI_HEX_LENGTH];
}

const char *oci_hex_of(json_object *descriptor)
{
    const char *digest = message_string(descriptor, "digest", "");
    size_t skipped = strlen(ALGORITHM);

    if (strncmp(digest, ALGORITHM, skipped) != 0 || !oci_is_hex(digest + skipped))
        return NULL;
    return digest + skipped;
}

json_object *oci_parse(const char *text, size_t length)
{
    if (length > OCI_MAX_DOCUMENT || message_parse_cost(text, length) > MAX_WEIGHT)
        return NULL;
    return message_parse(text, length, NULL);
}

static bool is_unset_or(json_object *platform, const char *key, const char *value)
{
    const char *stated = message_string(platform, key, "");

    return !*stated || strcmp(stated, value) == 0;
}

bool oci_runs_here(json_object *platform)
{
    return is_unset_or(platform, "os", OCI_OS) &&
           is_unset_or(platform, "architecture", OCI_ARCHITECTURE);
}

/* Variants above v1 need instructions that an emulated CPU may lack, so they come second. */
json_object *oci_choose_platform(json_object *index)
{
    json_object *descriptors = message_member(index, "manifests", json_type_array);
    json_object *second_best = NULL;

    for (size_t i = 0; descriptors && i < json_object_array_length(descriptors); i++) {
        json_object *descriptor = json_object_array_get_idx(descriptors, i);
        json_object *platform = message_member(descriptor, "platform", json_type_object);

        if (!oci_hex_of(descriptor) || !oci_runs_here(platform))
            continue;
        if (is_unset_or(platform, "variant", "v1"))
            return descriptor;
        second_best = second_best ?: descriptor;
    }
    return second_best;
}
