#include "pipeline/trust.h"

#include <math.h>

// So a video whose checks find more than one mistake in 150 boxes stays wary.
enum { MISTAKE_COST = 150, WARY_BELOW = 100, LOST_BELOW = -100, LEAST_CREDIT = -350, MOST_CREDIT = 1000 };
// Scores are learned from about this many recent boxes, and a few that are taken to show no shortfall.
#define REMEMBERED_BOXES 100.0
#define PRIOR_BOXES 3.0
// One object that scores wildly must not move the rest.
#define MOST_SHORTFALL 1.0
// A model whose scores move more than this needs context. What says so fades, so that it is tried again.
#define WARY_SHORTFALL 0.3
#define FADING 0.98
enum { FIRST_CHECKS = 2 };

static double offset_of(const Shortfall *known) {
    return known->sum / (known->boxes + PRIOR_BOXES);
}

bool trust_is_wary(const Trust *trust) {
    return trust->credit < WARY_BELOW || fabs(offset_of(&trust->shortfalls[false])) > WARY_SHORTFALL;
}

bool trust_is_lost(const Trust *trust) {
    return trust->credit < LOST_BELOW;
}

ScoreMap trust_score_map(const Trust *trust) {
    return (ScoreMap){1, offset_of(&trust->shortfalls[trust_is_wary(trust)])};
}

bool trust_wants_check(const Trust *trust, const Finds *guess) {
    if (trust->shortfalls[trust_is_wary(trust)].checks == FIRST_CHECKS)
        return false;
    for (int i = 0; i < guess->count; i++)
        if (guess->items[i].patch != KEPT && guess->items[i].detection.score >= CONFIDENT_SCORE)
            return true;
    return false;
}

static void learn_scores(Trust *trust, const Finds *guess, const Finds *whole) {
    Shortfall *known = &trust->shortfalls[trust_is_wary(trust)];
    const double applied = trust_score_map(trust).offset;
    bool has_learned = false;
    for (const Find *find = guess->items; find < guess->items + guess->count; find++) {
        const Find *twin =
            find->patch == KEPT ? NULL : finds_like(whole, find, FOLLOWED_SCORE, SAME_LIKENESS);
        if (!twin || find->detection.score < FOLLOWED_SCORE)
            continue;
        const double shortfall = applied + logit(twin->detection.score) - logit(find->detection.score);
        const double kept = 1 - 1 / REMEMBERED_BOXES;
        known->sum =
            kept * known->sum + (isfinite(shortfall) ? CLAMP(shortfall, -MOST_SHORTFALL, MOST_SHORTFALL) : 0);
        known->boxes = kept * known->boxes + 1;
        has_learned = true;
    }
    known->checks = MIN(known->checks + has_learned, FIRST_CHECKS);
}

void trust_check(Trust *trust, const Finds *guess, const Finds *whole) {
    const bool was_wary = trust_is_wary(trust);
    learn_scores(trust, guess, whole);
    if (was_wary)
        trust->shortfalls[false].sum *= FADING;
    const int mistakes = finds_unmatched(guess, CONFIDENT_SCORE, whole, SAME_LIKENESS) +
                         finds_unmatched(whole, CONFIDENT_SCORE, guess, SAME_LIKENESS);
    trust->credit = MAX(trust->credit - MISTAKE_COST * mistakes, LEAST_CREDIT);
}

void trust_count(Trust *trust, const Finds *given, bool is_whole) {
    int confident = 0;
    while (confident < given->count && given->items[confident].detection.score >= CONFIDENT_SCORE)
        confident++;
    // Time pays off a debt, but only reused answers earn more.
    const int earned = trust->credit < 0 ? MAX(confident, 1) : is_whole ? 0 : confident;
    trust->credit = MIN(trust->credit + earned, MOST_CREDIT);
}
