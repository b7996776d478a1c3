#include "cli/records.h"
#include "tests/fuzz/fuzz.h"

static bool count_output(int kind, G_GNUC_UNUSED const void *data, size_t length, void *context,
                         G_GNUC_UNUSED GError **error)
{
    g_assert(kind == RECORD_STDOUT || kind == RECORD_STDERR);
    *(size_t *)context += length;
    return true;
}

static bool check_event(json_object *event, G_GNUC_UNUSED void *context,
                        G_GNUC_UNUSED GError **error)
{
    g_assert(json_object_is_type(event, json_type_object));
    return true;
}

/* How much output DATA holds before its first fault, when it is fed in pieces of STEP bytes. */
static size_t output_in(const uint8_t *data, size_t size, size_t step)
{
    size_t total = 0;
    g_autoptr(RecordReader) reader =
        record_reader_new(&(RecordHandlers){count_output, check_event, &total});

    for (size_t done = 0; done < size; done += step)
        if (!record_reader_feed(reader, data + done, MIN(step, size - done), NULL))
            break;
    return total;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t whole = output_in(data, size, size);
    size_t piecewise = output_in(data, size, 3);

    g_assert(whole == piecewise);
    return 0;
}
