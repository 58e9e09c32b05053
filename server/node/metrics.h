// The counts that only Prometheus reads.
#ifndef OFFRAMP_SERVER_NODE_METRICS_H
#define OFFRAMP_SERVER_NODE_METRICS_H

#include "controller/budget.h"

typedef enum { DROP_OVERLOADED, DROP_DEADLINE, DROP_ABANDONED, DROP_ERROR } DropCause;
enum { DROP_CAUSE_COUNT = DROP_ERROR + 1, LATENCY_BUCKETS = 14 };

typedef struct {
    int64_t by_reason[REASON_COUNT], drops[DROP_CAUSE_COUNT];
    int64_t late;
    int64_t latencies[LATENCY_BUCKETS];
    double latency_sum_ms;
    double most_joules; // A sensor may correct the estimate downwards, and a counter may not fall.
} Metrics;

void metrics_count_latency(Metrics *metrics, double latency_ms, bool late);

#endif
