/* Follows the messages in a body of gRPC's, each of which comes after a byte of flags and its
 * length. It unpacks those that are compressed, as some servers do that unasked. */
#pragma once

#include "helpers/egress/inflater.h"

enum {
    GRPC_ENVELOPE_BYTES = 5
};

/* It starts zeroed. */
typedef struct {
    guchar envelope[GRPC_ENVELOPE_BYTES];
    size_t envelope_length;
    size_t left; /* of the message's bytes, once its envelope is whole */

    ByteQueue compressed;
    Inflater inflater;
    bool is_unpacking;
} GrpcReader;

/* Takes from INPUT until it has put something into OUTPUT, which is empty, or needs more. */
bool grpc_reader_run(GrpcReader *reader, ByteQueue *input, ByteQueue *output, GError **error);
bool grpc_reader_is_between_messages(const GrpcReader *reader);
void grpc_reader_clear(GrpcReader *reader);
