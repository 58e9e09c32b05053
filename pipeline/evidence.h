// What a gate is shown of the engine's answer. It does not depend on the caller's thresholds or labels.
#ifndef OFFRAMP_PIPELINE_EVIDENCE_H
#define OFFRAMP_PIPELINE_EVIDENCE_H

#include "controller/gate.h"
#include "engine/offramp.h"

// Makes a run return what a gate reads too.
OfframpRun evidence_widen(const OfframpModelInfo *model, OfframpRun run);

// `scale` takes the boxes to pixels of the path's input.
Evidence evidence_read(const OfframpModelInfo *model, const OfframpDetections *found, float scale);

// Cuts a widened run's detections back to those that `run` asked for.
void evidence_narrow(const OfframpRun *run, OfframpDetections *found);

#endif
