// The best-scoring of any number of candidates, in bounded memory.
#ifndef OFFRAMP_ENGINE_HEADS_CANDIDATES_H
#define OFFRAMP_ENGINE_HEADS_CANDIDATES_H

#include <stdint.h>
#include <string.h>

// Enough for 300 detections that each suppress 26 others.
enum { CANDIDATES_MAX = 8192 };

// The score's bits above the inverted id. Comparing two compares their scores, and a tie goes to the lower
// id.
typedef uint64_t Candidate;

typedef struct {
    float floor; // A lower score has no chance. It rises as the list fills.
    int count;
    Candidate items[2 * CANDIDATES_MAX];
} Candidates;

// Keeps the best CANDIDATES_MAX, in no order.
void candidates_trim(Candidates *candidates);

// `score` is not negative.
static inline void candidates_add(Candidates *candidates, float score, uint32_t id) {
    if (!(score >= candidates->floor))
        return;
    uint32_t bits;
    memcpy(&bits, &score, sizeof bits);
    candidates->items[candidates->count++] = (Candidate)bits << 32 | ~id;
    if (candidates->count == 2 * CANDIDATES_MAX)
        candidates_trim(candidates);
}

// Readies the list for candidates_take_best. Most of a long list is never taken, so it is not sorted.
void candidates_order(Candidates *candidates);
Candidate candidates_take_best(Candidates *candidates);

static inline uint32_t candidate_id(Candidate candidate) {
    return ~(uint32_t)candidate;
}

static inline float candidate_score(Candidate candidate) {
    float score;
    memcpy(&score, &(uint32_t){(uint32_t)(candidate >> 32)}, sizeof score);
    return score;
}

#endif
