// The shares never add up to more than the total, whichever write fails and whoever else is writing:
// 1. Lower the shares that fall. On the nodes whose shares rise, only note a claim.
// 2. Read all again. Of two writers that claim at once, at least one now sees the other's claims.
// 3. Raise, as far as the others' shares and claims leave room.
#include "clients/ctl/apply/total.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "clients/ctl/apply/budgets.h"
#include "clients/ctl/apply/shares.h"
#include "clients/ctl/memory.h"

typedef struct {
    const Holder *holder;
    Milliwatts kept; // Its share after the first step.
    Change *change;  // NULL if it needs none.
    const Ask *check;
} Transfer;

static ApiBudget budget_with(const Shares *shares, const Holder *holder, Milliwatts share,
                             Milliwatts ceiling) {
    ApiBudget budget = wanted_budget(holder->site);
    budget.share = must(API_NEW(holder->site->round->region, share));
    budget.share->watts = watts_of(share);
    budget.share->total_watts = shares->total_watts;
    budget.share->weight = holder->site->member->entry->weight;
    API_SET(&budget, max_watts, watts_of(MAX(ceiling, holder->least)));
    return budget;
}

static void show_as_outcome(Change *change, const ApiBudget *budget) {
    json_decref(change->to);
    change->to = json_as_stored(&budget->base);
}

// Digits under a milliwatt that make each claim unlike any other. An ETag goes by content, so otherwise a
// claim that was overwritten and then made again by a third writer would pass for ours.
static double claim_mark(void) {
    return (arc4random_uniform(4000000) + 1) * 1e-10;
}

static Transfer lower_or_claim(const Shares *shares, const Holder *holder) {
    const ApiBudget *held = holder->held;
    const Milliwatts planned = holder->planned;
    const Milliwatts ceiling =
        MIN(planned, milliwatts(held->share ? held->share->watts : API_GET(held, max_watts, INFINITY)));
    // A node that joins gets its ceiling at once, but has no share until the others have made room.
    Transfer transfer = {holder, .kept = held->share || shares->is_first ? ceiling : 0};
    const ApiBudget first = budget_with(shares, holder, transfer.kept, ceiling),
                    last = budget_with(shares, holder, planned, planned);
    if (transfer.kept < planned)
        API_SET(first.share, claimed_watts, watts_of(planned) + claim_mark());
    transfer.change = change_node_budget(holder->site, holder->site->round->is_dry ? &last : &first);
    if (transfer.change)
        show_as_outcome(transfer.change, &last);
    return transfer;
}

// The write that made its claim. NULL if it has none.
static const Ask *claim_of(const Transfer *transfer) {
    const bool rises = transfer->kept < transfer->holder->planned;
    return rises && transfer->change && change_succeeded(transfer->change) ? transfer->change->write : NULL;
}

// The most that a node may come to hold without the third step.
static Milliwatts committed(const Transfer *transfer) {
    const ApiBudget *now = transfer->check->reply, *budget = now ? now : transfer->holder->held;
    const ApiShare *share = budget->share;
    const Milliwatts planned = transfer->holder->planned;
    Milliwatts most = budget->has_max_watts ? milliwatts(budget->max_watts) : planned;
    if (share)
        most = MAX(most, milliwatts(MAX(share->watts, share->claimed_watts)));
    return now ? most : MAX(most, planned);
}

static bool still_claims(const Transfer *transfer) {
    const Ask *claim = claim_of(transfer);
    return claim && claim->etag && transfer->check->etag && strcmp(claim->etag, transfer->check->etag) == 0;
}

static void raise_share(const Shares *shares, Transfer *transfer, Milliwatts share) {
    Site *site = transfer->holder->site;
    const ApiBudget budget = budget_with(shares, transfer->holder, share, share);
    const Ask write = budget_write(site, &budget, claim_of(transfer)->etag);
    transfer->change->write = member_ask(site->member, &write);
    show_as_outcome(transfer->change, &budget);
}

static void raise_shares(Round *round, const Shares *shares, Transfer *transfers) {
    Transfer *const end = transfers + shares->count;
    for (Transfer *transfer = transfers; transfer < end; transfer++)
        transfer->check = member_ask(transfer->holder->site->member,
                                     &(Ask){{.route = "/v1/budget"}, .type = API_TYPE(budget)});
    client_finish(round->fleet->client);
    Milliwatts room = shares->pool, wanted = 0;
    for (const Transfer *transfer = transfers; transfer < end; transfer++) {
        room -= still_claims(transfer) ? transfer->kept : committed(transfer);
        wanted += still_claims(transfer) ? transfer->holder->planned - transfer->kept : 0;
    }
    if (room < wanted)
        round_add_problem(round, "some shares were not raised in full, because others could not be lowered");
    const double part = room < wanted && wanted > 0 ? (double)MAX(room, 0) / (double)wanted : 1;
    // Where a claim has been overwritten, the node refuses this write, and so the conflict is reported.
    for (Transfer *transfer = transfers; transfer < end; transfer++) {
        const double rise = still_claims(transfer) ? (double)(transfer->holder->planned - transfer->kept) : 0;
        if (claim_of(transfer))
            raise_share(shares, transfer, transfer->kept + (Milliwatts)(rise * part));
    }
    client_finish(round->fleet->client);
}

void apply_total(Round *round) {
    const Shares shares = shares_plan(round);
    Transfer *transfers = NEW(round->region, Transfer, shares.count);
    bool any_rises = false;
    for (int i = 0; i < shares.count; i++) {
        transfers[i] = lower_or_claim(&shares, &shares.holders[i]);
        any_rises |= transfers[i].kept < shares.holders[i].planned;
    }
    client_finish(round->fleet->client);
    if (any_rises && !round->is_dry)
        raise_shares(round, &shares, transfers);
}
