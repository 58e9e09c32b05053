// How much of the total each node that answered is to have. Amounts are whole milliwatts, so sums are exact.
#ifndef OFFRAMP_CLIENTS_CTL_APPLY_SHARES_H
#define OFFRAMP_CLIENTS_CTL_APPLY_SHARES_H

#include <math.h>

#include "clients/ctl/apply/round.h"

typedef long long Milliwatts;

static inline Milliwatts milliwatts(double watts) {
    return llround(fmax(fmin(watts, 1e9), 0) * 1e3);
}

static inline double watts_of(Milliwatts amount) {
    return (double)amount / 1e3;
}

typedef struct {
    Site *site;
    const ApiBudget *held; // As it was read.
    Milliwatts planned;
    Milliwatts least; // The lowest ceiling that the node accepts.
} Holder;

typedef struct {
    Holder *holders;
    int count;
    Milliwatts pool;    // The total, less what is kept for the nodes that did not answer.
    double total_watts; // To note in their shares.
    bool is_first;      // None of them has had a share.
} Shares;

Shares shares_plan(Round *round);

#endif
