#include "controller/forecast.h"

#include "base/fail.h"
#include "controller/policy.h"

// While frames wait, one falls short if it would on a node this much slower. So frames leave before those
// that stay have to slide down.
#define CAUTION 1.5

static double within_reach(double accuracy, double best) {
    return accuracy > best && accuracy <= 1 ? best : accuracy;
}

static OfframpStatus check_sense(const Ticket *ticket) {
    const Ranking *ranking = &ticket->repertoire->ranking;
    Terms terms = ticket->request;
    terms.target_accuracy = within_reach(terms.target_accuracy, ranking->quality[ranking->order[0]]);
    terms.min_accuracy = within_reach(terms.min_accuracy, ranking->quality[ranking->order[0]]);
    return terms_check(&terms, ranking->z);
}

static double quality_if_slower(Scheduler *scheduler, const Offer *offer, Ticket *ticket, double factor) {
    const Source source = *ticket->source;
    const Pace pace = scheduler->pace;
    scheduler->pace.contention *= factor;
    offer_choose(scheduler, offer, ticket);
    scheduler->pace = pace;
    *ticket->source = source;
    return ticket->repertoire->ranking.quality[ticket->row];
}

OfframpStatus scheduler_forecast(Scheduler *scheduler, Ticket *ticket, Forecast *forecast) {
    TRY(check_sense(ticket));
    Ticket trial = *ticket;
    scheduler_account(scheduler, trial.source);
    trial.frame.decode_ms = trial.decode_guess_ms * trial.source->decode_scale;
    Offer offer;
    const bool has_path = offer_make(scheduler, &trial, &offer) == OFFRAMP_OK;
    ticket->standing = trial.standing;
    const Ranking *ranking = &trial.repertoire->ranking;
    if (!has_path) {
        const double floor =
            is_set(offer.terms.min_accuracy) ? offer.terms.min_accuracy : ranking->default_floor;
        offer.ladder = (Ladder){.count = 1, .floor = floor};
    }
    offer_set_deadline(scheduler, &offer, &trial);
    *forecast = (Forecast){offer.terms, offer.terms.target_accuracy, NAN, .floor = offer.ladder.floor,
                           .due_at = trial.due_at};
    if (!has_path)
        return OFFRAMP_OK;
    trial.pooled = scheduler->running_count + scheduler->waiting_count == 0 &&
                   may_pool(scheduler, trial.source, &offer.terms);
    forecast->quality = quality_if_slower(scheduler, &offer, &trial, 1);
    forecast->least_ms =
        clock_time_ms(scheduler, &trial, offer.ladder.rungs[offer.ladder.count - 1].ms, false);
    if (!is_set(forecast->wanted))
        forecast->wanted = ranking->quality[offer.ladder.rungs[0].row];
    const double cautious = scheduler->waiting_count > 0
                                ? quality_if_slower(scheduler, &offer, &trial, CAUTION)
                                : forecast->quality;
    forecast->falls_short = cautious < forecast->wanted - ACCURACY_TOLERANCE;
    return OFFRAMP_OK;
}
