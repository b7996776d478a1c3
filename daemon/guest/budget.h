/*
 * A cap on the host memory that guests' answers take up while they are collected, such as listings.
 * One tenant's requests share a budget, so its guests cannot crowd out anyone else's.
 */
#pragma once

#include "common/errors.h"

#include <stdatomic.h>
#include <stdint.h>

enum {
    BUDGET_BYTES = 1024 * 1024 * 1024,
    /* The most that a byte from a guest grows to, as parsed JSON or as escaped text and its copies.
     */
    BUDGET_GROWTH = 32,
};

typedef struct {
    _Atomic int64_t spent;
} ReplyBudget;

/* What one request has taken from a budget. */
typedef struct {
    ReplyBudget *budget;
    int64_t bytes;
} Charge;

/* CHARGE may be NULL, for hutch's own small requests. */
bool charge_add(Charge *charge, int64_t bytes, GError **error);
void charge_release(Charge *charge);
