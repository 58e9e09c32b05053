#include "controller/ladder.h"

#include <limits.h>

#include "base/fail.h"
#include "base/numbers.h"

// A ceiling that was copied from Z's six digits must admit its row.
#define CEILING_TOLERANCE (1 + 1e-5)
// A rung that a mix beats by less than this is kept, since it makes for smaller steps.
#define MIX_MARGIN 0.003

void ranking_init(Ranking *ranking, const Tradeoffs *z) {
    *ranking = (Ranking){
        .z = z, .default_floor = tradeoffs_default_floor(z), .least_size_limit = tradeoffs_size_limit(z, 0)};
    for (int row = 0; row < z->count; row++) {
        ranking->quality[row] = tradeoffs_quality(z, row);
        ranking->spare[row] = tradeoffs_is_spare(z, row);
        int place = row;
        for (; place > 0 && ranking->quality[ranking->order[place - 1]] < ranking->quality[row]; place--)
            ranking->order[place] = ranking->order[place - 1];
        ranking->order[place] = row;
    }
}

// Every row of Z as it stands for one frame.
typedef struct {
    const Ranking *ranking;
    double ms[TRADEOFFS_MAX_ROWS], worst_ms[TRADEOFFS_MAX_ROWS];
    Reason barred_by[TRADEOFFS_MAX_ROWS]; // REASON_BEST if the terms allow the row.
    bool shunned[TRADEOFFS_MAX_ROWS];     // It is spare or enlarges the frame, so it is a last resort.
    double joules_per_ms;
} Menu;

static void menu_fill(Menu *menu, const Timings *timings, const Terms *terms, const FrameCosts *frame) {
    const Ranking *ranking = menu->ranking;
    const double least_size = FINDABLE_PX * frame->long_side / terms->min_object_px;
    const int size_limit = frame->long_side && !terms_have_aim(terms)
                               ? MAX(frame->long_side, ranking->least_size_limit)
                               : INT_MAX;
    for (int row = 0; row < ranking->z->count; row++) {
        const int size = ranking->z->rows[row].path.size;
        menu->ms[row] =
            timings->ms_per_gmac[row] * timings->usual_share[row] * frame->gmacs[row] + frame->decode_ms;
        menu->worst_ms[row] = frame_worst_ms(timings, frame, row);
        menu->shunned[row] = ranking->spare[row] || size > size_limit;
        // A comparison with an unset term is false.
        if (frame->gmacs[row] > terms->max_gmacs_per_frame * CEILING_TOLERANCE)
            menu->barred_by[row] = REASON_MAX_GMACS_PER_FRAME;
        else if (menu->worst_ms[row] * menu->joules_per_ms > terms->max_joules_per_frame * CEILING_TOLERANCE)
            menu->barred_by[row] = REASON_MAX_JOULES_PER_FRAME;
        else if (tradeoffs_least_size(ranking->z, row) < least_size)
            menu->barred_by[row] = REASON_MIN_OBJECT_PX;
        else if (ranking->quality[row] < terms->min_accuracy - ACCURACY_TOLERANCE)
            menu->barred_by[row] = REASON_MIN_ACCURACY;
        else if (frame->is_hurried && ranking->z->rows[row].cascade)
            menu->barred_by[row] = REASON_MAX_LATENCY_MS;
        else
            menu->barred_by[row] = REASON_BEST;
    }
}

static bool is_allowed(const Menu *menu, int row) {
    return menu->barred_by[row] == REASON_BEST;
}

typedef enum { ANY_ROW = 0, ALLOWED = 1, NOT_SHUNNED = 2, PLAIN = 4 } Filter;

static bool passes(const Menu *menu, int row, int filter) {
    return (!(filter & ALLOWED) || is_allowed(menu, row)) &&
           (!(filter & NOT_SHUNNED) || !menu->shunned[row]) &&
           (!(filter & PLAIN) || !menu->ranking->z->rows[row].cascade);
}

static int fastest_reaching(const Menu *menu, double quality, int filter) {
    const Ranking *ranking = menu->ranking;
    int fastest = NO_ROW;
    for (int i = 0; i < ranking->z->count; i++) {
        const int row = ranking->order[i];
        if (ranking->quality[row] < quality - ACCURACY_TOLERANCE)
            break;
        if (passes(menu, row, filter) && (fastest == NO_ROW || menu->ms[row] < menu->ms[fastest]))
            fastest = row;
    }
    return fastest;
}

static int most_accurate(const Menu *menu, int filter) {
    const Ranking *ranking = menu->ranking;
    for (int i = 0; i < ranking->z->count; i++)
        if (passes(menu, ranking->order[i], filter))
            return fastest_reaching(menu, ranking->quality[ranking->order[i]], filter);
    return NO_ROW;
}

// The row that the terms ask for, before any bound has its say.
static int wanted_row(const Menu *menu, const Terms *terms, Reason *reason) {
    if (terms->pin != NO_ROW) {
        *reason = REASON_PATH;
        return terms->pin;
    }
    *reason = REASON_TARGET_ACCURACY;
    const int row =
        is_set(terms->target_accuracy) ? fastest_reaching(menu, terms->target_accuracy, ANY_ROW) : NO_ROW;
    if (row != NO_ROW)
        return row;
    *reason = REASON_BEST;
    // A gate can be wrong about frames unlike those that it was fitted on, so a cascade needs a reason.
    return most_accurate(menu, NOT_SHUNNED | PLAIN);
}

static int nearest_allowed_row(const Menu *menu, const Terms *terms, int wanted) {
    const double goal = terms->pin != NO_ROW ? menu->ranking->quality[wanted] : terms->target_accuracy;
    int row = is_set(goal) ? fastest_reaching(menu, goal, ALLOWED) : NO_ROW;
    if (row == NO_ROW)
        row = most_accurate(menu, ALLOWED | NOT_SHUNNED);
    return row != NO_ROW ? row : most_accurate(menu, ALLOWED);
}

// By what bars the other row.
static bool is_cheaper(const Menu *menu, const FrameCosts *frame, int row, int other) {
    return menu->barred_by[other] == REASON_MAX_GMACS_PER_FRAME ? frame->gmacs[row] < frame->gmacs[other]
                                                                : menu->worst_ms[row] < menu->worst_ms[other];
}

static OfframpStatus explain_empty_menu(const Menu *menu, const Terms *terms, const FrameCosts *frame) {
    const Tradeoffs *z = menu->ranking->z;
    int cheapest = NO_ROW, largest_size = 0;
    for (int row = 0; row < z->count; row++) {
        if (menu->ranking->quality[row] < terms->min_accuracy - ACCURACY_TOLERANCE)
            continue;
        const int size = tradeoffs_least_size(z, row);
        largest_size = MAX(largest_size, size);
        if (!(size < FINDABLE_PX * frame->long_side / terms->min_object_px) &&
            (cheapest == NO_ROW || is_cheaper(menu, frame, row, cheapest)))
            cheapest = row;
    }
    if (cheapest == NO_ROW)
        return FAIL(OFFRAMP_IMPOSSIBLE,
                    "min_object_px is %g, but in a frame %d px long no path finds objects under %.0f px; "
                    "raise it, or send a crop",
                    terms->min_object_px, frame->long_side,
                    ceil(FINDABLE_PX * frame->long_side / MAX(largest_size, 1)));
    const bool floored = is_set(terms->min_accuracy) || is_set(terms->min_object_px);
    return FAIL(OFFRAMP_IMPOSSIBLE, "no path fits %s; the cheapest%s is %s, at %g GMAC and %.3g joules%s",
                reason_name(menu->barred_by[cheapest]),
                floored ? " that min_accuracy and min_object_px allow" : "", z->rows[cheapest].id,
                frame->gmacs[cheapest], menu->worst_ms[cheapest] * menu->joules_per_ms,
                frame->long_side ? " for this frame" : "");
}

OfframpStatus ladder_build(const Ranking *ranking, const Timings *timings, const Terms *terms,
                           const FrameCosts *frame, double watts_per_core, Ladder *ladder) {
    Menu menu = {.ranking = ranking, .joules_per_ms = timings->pace->drift * watts_per_core * 1e-3};
    menu_fill(&menu, timings, terms, frame);

    int top = wanted_row(&menu, terms, &ladder->reason);
    if (top > NO_ROW && !is_allowed(&menu, top)) {
        ladder->reason = menu.barred_by[top];
        top = nearest_allowed_row(&menu, terms, top);
    }
    if (top == NO_ROW)
        return explain_empty_menu(&menu, terms, frame);

    // The default floor gives way to an operator who asks for less.
    ladder->floor = is_set(terms->min_accuracy) ? terms->min_accuracy
                                                : MIN(ranking->default_floor, ranking->quality[top]);
    ladder->rungs[0] = (Rung){top, menu.ms[top]};
    ladder->count = 1;
    for (int i = 0; i < ranking->z->count; i++) {
        const int row = ranking->order[i];
        if (ranking->quality[row] < ladder->floor - ACCURACY_TOLERANCE)
            break;
        if (passes(&menu, row, ALLOWED | NOT_SHUNNED) && menu.ms[row] < ladder->rungs[ladder->count - 1].ms)
            ladder->rungs[ladder->count++] = (Rung){row, menu.ms[row]};
    }
    return OFFRAMP_OK;
}

static bool is_beaten_by_mix(const Ranking *ranking, const Rung *above, const Rung *rung, const Rung *below) {
    const double *quality = ranking->quality, share = (rung->ms - below->ms) / (above->ms - below->ms);
    return quality[rung->row] + MIX_MARGIN < share * quality[above->row] + (1 - share) * quality[below->row];
}

void ladder_thin(const Ladder *ladder, const Ranking *ranking, Ladder *thinned) {
    Rung *kept = thinned->rungs;
    int count = 0;
    for (const Rung *rung = ladder->rungs; rung < ladder->rungs + ladder->count; rung++) {
        while (count >= 2 && is_beaten_by_mix(ranking, &kept[count - 2], &kept[count - 1], rung))
            count--;
        kept[count++] = *rung;
    }
    thinned->count = count;
    thinned->reason = ladder->reason;
    thinned->floor = ladder->floor;
}

int ladder_fit(const Ladder *ladder, double ms) {
    int rung = 0;
    while (rung < ladder->count - 1 && ladder->rungs[rung].ms > ms)
        rung++;
    return rung;
}

double ladder_ramp(const Ladder *ladder, double level) {
    if (level >= 1)
        return INFINITY;
    const double top = ladder->rungs[0].ms, bottom = ladder->rungs[ladder->count - 1].ms;
    return bottom * pow(top / bottom, MAX(level, 0));
}
