/*
 * The replay buffer holds what one side has sent on a resumable stream and may have to resend. A
 * position is the total cost of all earlier records, in the units of the credit window.
 */
#pragma once

#include "proto/frame.h"

typedef struct KeptFrame {
    struct KeptFrame *next;
    FrameHeader header;
    char payload[];
} KeptFrame;

/* Starts as zeros. */
typedef struct {
    KeptFrame *first, *last;
    KeptFrame *unwritten; /* the first that is not yet sent on the present link */
    uint64_t start, written, end;
} Replay;

void replay_clear(Replay *replay);

/* Copies a frame to the end. Returns 0 or -ENOMEM. */
int replay_add(Replay *replay, const FrameHeader *header, const void *payload);

/* The next frame to write, or NULL. It is valid until the next replay_forget(). */
const KeptFrame *replay_take(Replay *replay);

/* Frees the written frames that lie wholly before POSITION. */
void replay_forget(Replay *replay, uint64_t position);

/* Makes the frame at POSITION the next to write. Fails unless a kept frame starts there, or the
 * last one ends there. */
bool replay_rewind(Replay *replay, uint64_t position);
