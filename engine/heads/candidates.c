#include "engine/heads/candidates.h"

// Finds the least of the best one byte at a time, from the top, by counting. Ids differ, so it is exact.
static Candidate least_to_keep(const Candidates *candidates) {
    Candidate least = 0;
    int wanted = CANDIDATES_MAX;
    for (int shift = 56;; shift -= 8) {
        int counts[256] = {0}, byte = 255;
        for (int i = 0; i < candidates->count; i++)
            if ((candidates->items[i] ^ least) >> shift < 256)
                counts[candidates->items[i] >> shift & 255]++;
        while (counts[byte] < wanted)
            wanted -= counts[byte--];
        least |= (Candidate)byte << shift;
        if (counts[byte] == wanted || shift == 0)
            return least;
    }
}

void candidates_trim(Candidates *candidates) {
    if (candidates->count <= CANDIDATES_MAX)
        return;
    const Candidate least = least_to_keep(candidates);
    int kept = 0;
    for (int i = 0; i < candidates->count; i++) {
        candidates->items[kept] = candidates->items[i];
        kept += candidates->items[i] >= least;
    }
    candidates->count = kept;
    if (candidate_score(least) > candidates->floor)
        candidates->floor = candidate_score(least);
}

static void sift_down(Candidates *candidates, int at) {
    Candidate *heap = candidates->items;
    const Candidate sinking = heap[at];
    for (int child; (child = 2 * at + 1) < candidates->count; at = child) {
        child += child + 1 < candidates->count && heap[child + 1] > heap[child];
        if (heap[child] < sinking)
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

void candidates_order(Candidates *candidates) {
    for (int at = candidates->count / 2 - 1; at >= 0; at--)
        sift_down(candidates, at);
}

Candidate candidates_take_best(Candidates *candidates) {
    const Candidate best = candidates->items[0];
    candidates->items[0] = candidates->items[--candidates->count];
    sift_down(candidates, 0);
    return best;
}
