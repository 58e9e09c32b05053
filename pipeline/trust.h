// How far a video's mosaics can be trusted, learned whenever a frame is seen both as a mosaic and whole.
#ifndef OFFRAMP_PIPELINE_TRUST_H
#define OFFRAMP_PIPELINE_TRUST_H

#include "pipeline/finds.h"

// How much higher the whole frame scores an object than a mosaic does, in logits.
typedef struct {
    double sum, boxes;
    int checks;
} Shortfall;

// A zeroed one knows nothing, and is wary.
typedef struct {
    int credit; // In boxes. Each confident one of a reused answer adds to it, and each mistake takes much
                // more.
    Shortfall shortfalls[2]; // By whether the mosaic was wary.
} Trust;

bool trust_is_wary(const Trust *trust);

// Whether mosaics have lately been wrong even when wary, so that any change needs the whole frame.
bool trust_is_lost(const Trust *trust);

// Takes the next mosaic's scores to the whole frame's scale.
ScoreMap trust_score_map(const Trust *trust);

// Whether little is known of scores yet, and this guess could teach it.
bool trust_wants_check(const Trust *trust, const Finds *guess);

// `guess` is what a frame would have been given, with its new scores mapped as the trust now says.
void trust_check(Trust *trust, const Finds *guess, const Finds *whole);

// Counts the answer that a frame is given.
void trust_count(Trust *trust, const Finds *given, bool is_whole);

#endif
