#ifndef OFFRAMP_CLIENTS_CTL_APPLY_STREAMS_H
#define OFFRAMP_CLIENTS_CTL_APPLY_STREAMS_H

#include "clients/ctl/apply/round.h"

// Puts each of the file's streams on one node and adds it to that node's demand. It removes the other copies
// that apply has made, and those that have left the file.
void apply_streams(Round *round);

#endif
