// How much has happened in each millisecond of about the last half second.
#ifndef OFFRAMP_CONTROLLER_RATE_H
#define OFFRAMP_CONTROLLER_RATE_H

#include <math.h>

#define RATE_MEMORY_MS 500.0

typedef struct {
    double per_ms, at;
} Rate;

static inline double rate_read(const Rate *rate, double now) {
    return rate->per_ms > 0 ? rate->per_ms * exp((rate->at - now) / RATE_MEMORY_MS) : 0;
}

static inline void rate_add(Rate *rate, double amount, double now) {
    *rate = (Rate){rate_read(rate, now) + amount / RATE_MEMORY_MS, now};
}

#endif
