/* Reads any text as all that the daemon reads of an image: name, challenge, index, configuration.
 */
#include "daemon/build/challenge.h"
#include "daemon/build/description.h"
#include "daemon/build/image-name.h"
#include "proto/oci.h"
#include "tests/fuzz/fuzz.h"

static bool name_stays_in_its_path(const char *text)
{
    g_auto(ImageName) name = {0};

    return !image_name_parse(&name, text, NULL) ||
           (!strpbrk(name.registry, "/@?#\\ ") && !strstr(name.repository, "..") &&
            !strpbrk(name.repository, "?#% ") && !strpbrk(name.version, "/?#% "));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = size ? g_strndup((const char *)data, size) : g_strdup("");
    auto_json json_object *document = oci_parse(text, strlen(text));
    json_object *chosen = oci_choose_platform(document);
    bool sound = name_stays_in_its_path(text) && (!chosen || oci_hex_of(chosen));

    g_free(challenge_token_url(text, "app"));
    json_object_put(description_make(NULL, document, NULL, NULL));
    g_assert(sound);
    return 0;
}
