#ifndef OFFRAMP_SERVER_NODE_AGREEMENT_H
#define OFFRAMP_SERVER_NODE_AGREEMENT_H

#include "engine/offramp.h"

// An audit compares this many of each answer's best detections.
enum { AUDITED_DETECTIONS = 300 };

// The F1 of a cheap answer against the best path's, where boxes of one class agree if they overlap by half.
// Two empty answers agree fully. Both come by falling score.
double agreement(const OfframpDetection *cheap, int cheap_count, const OfframpDetection *best,
                 int best_count);

#endif
