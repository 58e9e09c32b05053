// What a round did, or would do.
#ifndef OFFRAMP_CLIENTS_CTL_APPLY_REPORT_H
#define OFFRAMP_CLIENTS_CTL_APPLY_REPORT_H

#include "clients/ctl/apply/round.h"

// Each of these gives a new reference.
json_t *round_to_json(const Round *round);

// A row for each field that changes: node, setting, from, to and outcome. Titles come first.
json_t *round_to_table(const Round *round);

// Every failure and problem, as the names of an object.
json_t *round_troubles(const Round *round);

#endif
