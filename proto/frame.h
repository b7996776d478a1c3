/* Encodes and decodes frames and greetings. Nothing here does I/O or knows about streams. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FRAME_HEADER_SIZE = 10,
    FRAME_COST = 64,
    /* A flag in the channel byte of an OPEN. */
    FRAME_RESUMABLE = 1,
    GREETING_SIZE = 24,
    GREETING_NONCE_SIZE = 15,
};

typedef enum {
    FRAME_OPEN = 1,
    FRAME_MESSAGE,
    FRAME_DATA,
    FRAME_END,
    FRAME_CREDIT,
    FRAME_CLOSE,
} FrameType;

typedef struct {
    FrameType type;
    uint32_t stream;
    uint8_t channel;
    uint32_t length;
} FrameHeader;

/* How much of its stream's window a record takes. */
static inline uint32_t frame_cost(const FrameHeader *header)
{
    return header->length + FRAME_COST;
}

typedef struct {
    uint8_t marker[8];
    uint8_t version;
    uint8_t nonce[GREETING_NONCE_SIZE];
} Greeting;

/* A greeting of this version. Zero bytes in NONCE are replaced. */
Greeting greeting_make(const uint8_t nonce[GREETING_NONCE_SIZE]);

/* Returns how many bytes of DATA can go in one frame without containing the greeting's marker. */
size_t frame_safe_length(const void *data, size_t length);

/* Completes the frame at BYTES, whose payload is in place. Returns its size. */
size_t frame_enclose(const FrameHeader *header, uint8_t *bytes);

/* The whole frame, which the caller frees, or NULL if memory is short. */
uint8_t *frame_encode(const FrameHeader *header, const void *payload, size_t *size);

/*
 * An incremental decoder. Call frame_decoder_space() for the buffer to read into, read at least one
 * byte, and pass the count to frame_decoder_advance(). Payloads are read directly into their own
 * allocation, so an idle decoder holds no buffer.
 */
typedef struct {
    enum {
        DECODING_HEADER,
        DECODING_PAYLOAD,
        DECODING_NOISE,
    } state;
    size_t filled;
    uint8_t scratch[256];

    /* After DECODED_FRAME. The payload ends in a zero byte, and the caller may steal it. */
    FrameHeader header;
    char *payload;

    /* The last bytes read. After DECODED_GREETING they are a greeting. */
    Greeting tail;
} FrameDecoder;

typedef enum {
    DECODED_NOTHING,
    DECODED_FRAME,
    DECODED_GREETING,
    /* Not a frame. The decoder now skips everything up to a greeting. */
    DECODED_GARBAGE,
} Decoded;

/* A new decoder starts by waiting for a greeting. */
#define FRAME_DECODER_INIT ((FrameDecoder){.state = DECODING_NOISE})

/* Only the guest looks for greetings between and inside frames, since only the host keeps the
 * marker out of its data. */
Decoded frame_decoder_advance(FrameDecoder *decoder, size_t count, bool greetings_interrupt);
void *frame_decoder_space(FrameDecoder *decoder, size_t *length);

/* Drops any partial frame, and skips everything up to the next greeting. */
void frame_decoder_reset(FrameDecoder *decoder);
