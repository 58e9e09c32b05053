#ifndef OFFRAMP_CLI_CASCADES_H
#define OFFRAMP_CLI_CASCADES_H

#include "controller/tradeoffs.h"

// Each cascade's stages, with the share of frames that they answer.
void print_cascades(const Tradeoffs *z);

#endif
