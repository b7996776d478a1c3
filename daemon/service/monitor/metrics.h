/* Counts of events since the daemon started, in Prometheus's text format. Any thread may call. */
#pragma once

#include "daemon/service/event/events.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

typedef struct Metrics Metrics;

Metrics *metrics_new(Events *events);
void metrics_write(Metrics *metrics, GString *text);

/* Writes a gauge with no labels. */
void metrics_write_gauge(GString *text, const char *name, const char *help, int64_t value);
