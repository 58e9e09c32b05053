#ifndef OFFRAMP_CLIENTS_CTL_APPLY_TOTAL_H
#define OFFRAMP_CLIENTS_CTL_APPLY_TOTAL_H

#include "clients/ctl/apply/round.h"

static inline bool total_includes(const Site *site) {
    return site->round->file->total_watts > 0 && site->member->entry->in_total;
}

// Shares the total out, and writes the budgets of the nodes that it includes.
void apply_total(Round *round);

#endif
