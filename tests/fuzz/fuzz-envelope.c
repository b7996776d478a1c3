#include "daemon/front/e2b/envelope.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pieces.h"

/* How many messages come before the end or the first fault. */
static size_t messages_in(Pieces pieces)
{
    EnvelopeReader reader = {.source = pieces_next, .context = &pieces};
    size_t count = 0;

    for (json_object *message; envelope_read(&reader, &message, NULL) && message; count++) {
        g_assert(json_object_is_type(message, json_type_object));
        json_object_put(message);
    }
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t whole = messages_in((Pieces){data, size, size});
    size_t piecewise = messages_in((Pieces){data, size, 3});

    g_assert(whole == piecewise);
    return 0;
}
