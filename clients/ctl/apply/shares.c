#include "clients/ctl/apply/shares.h"

#include <string.h>

#include "base/numbers.h"
#include "clients/ctl/apply/budgets.h"
#include "clients/ctl/apply/demand.h"
#include "clients/ctl/apply/total.h"
#include "clients/ctl/memory.h"
#include "controller/allocation.h"

// Shares are planned for this much more load than was seen, so that noise takes no node under its floor.
#define HEADROOM 1.15
// An idle node must be able to answer a frame when one comes.
#define LEAST_FPS 1.0
// A node refuses a ceiling at its idle power, which drifts.
#define IDLE_MARGIN 1.01

// A node that has lost its state still has the share that it was last seen with. Zeros if there is none.
static ApiShare known_share(const Holder *holder) {
    ApiShare share = OFFRAMP__V1__SHARE__INIT;
    json_t *known = json_object_get(holder->site->round->known_shares, holder->site->member->name);
    if (known)
        json_unpack(known, "[FF]", &share.watts, &share.total_watts);
    return holder->held->share ? *holder->held->share : share;
}

// Each is no more than the node holds, however this round's writes end.
static void remember_shares(Round *round, const Shares *shares) {
    json_auto_t *known = must(json_object());
    FOR_EACH_SITE(site, round)
        if (total_includes(site) && !site->is_read)
            json_object_set(known, site->member->name,
                            json_object_get(round->known_shares, site->member->name));
    for (const Holder *holder = shares->holders; holder < shares->holders + shares->count; holder++) {
        const ApiShare share = known_share(holder);
        json_object_set_new(
            known, holder->site->member->name,
            json_pack("[ff]", MIN(share.watts, watts_of(holder->planned)), share.total_watts));
    }
    json_object_clear(round->known_shares);
    json_object_update(round->known_shares, known);
}

// What an absent node holds cannot be asked. But all shares together were within the total that each notes,
// so the absent hold at most that less what the rest hold. A greater total must wait, or both sides of a
// partition could take the difference.
static void find_pool(Round *round, Shares *shares) {
    const double total = round->file->total_watts;
    double noted_total = 0, weight = 0, absent_weight = 0;
    Milliwatts held = 0;
    FOR_EACH_SITE(site, round)
        if (total_includes(site))
            *(site->is_read ? &weight : &absent_weight) += site->member->entry->weight;
    for (const Holder *holder = shares->holders; holder < shares->holders + shares->count; holder++) {
        const ApiShare share = known_share(holder);
        held += milliwatts(share.watts);
        noted_total = MAX(noted_total, share.total_watts);
    }
    shares->is_first = noted_total == 0;
    shares->total_watts = absent_weight > 0 && !shares->is_first ? MIN(total, noted_total) : total;
    // One milliwatt stays over, so the shares are within the total when added in floating point too.
    shares->pool = milliwatts(total) - (shares->count > 1 || watts_of(milliwatts(total)) > total);
    if (absent_weight > 0 && !shares->is_first) {
        shares->pool = CLAMP(held - milliwatts(noted_total - total), 0, milliwatts(total));
    } else if (absent_weight > 0 && weight > 0) {
        // A new fleet cannot be told from one that lost its state, and must not starve for one absent node.
        shares->pool = (Milliwatts)((double)shares->pool * weight / (weight + absent_weight));
        round_add_problem(round, "no node that answers has a share, so those that are away are taken to hold "
                                 "no more than their part by weight");
    }
}

// The place of the first node with the same metric. Each whose accuracy is unknown stands alone.
static int metric_of(const Shares *shares, int index, json_t *firsts) {
    const char *metric = shares->holders[index].site->demand->metric;
    if (metric && !json_object_get(firsts, metric))
        json_object_set_new(firsts, metric, must(json_integer(index)));
    return metric ? (int)json_integer_value(json_object_get(firsts, metric)) : index;
}

static Claimant claimant_of(const Holder *holder, int metric, Region *region) {
    const Entry *entry = holder->site->member->entry;
    const Demand *demand = holder->site->demand;
    const double idle = watts_of(holder->least + 1), fps = MAX(demand->load.fps, LEAST_FPS);
    Level *levels = NEW(region, Level, demand->path_count);
    for (int i = 0; i < demand->path_count; i++) {
        const double cores = fps * demand->paths[i].ms * 1e-3 + demand->load.decode_cores;
        levels[i] = (Level){idle + HEADROOM * cores * demand->watts_per_core, demand->paths[i].accuracy};
    }
    return (Claimant){levels,
                      demand->path_count,
                      .idle_watts = idle,
                      .busy_watts = idle + demand->cores * demand->watts_per_core,
                      .most_watts =
                          entry->budget ? fmax(API_GET(entry->budget, max_watts, INFINITY), 0) : INFINITY,
                      .weight = entry->weight,
                      .metric = metric};
}

// Rounding the running sum loses nothing, so a pool does not shrink from round to round.
static void round_shares(Shares *shares, const Claimant *claimants, const double *watts) {
    double sum = 0;
    Milliwatts given = 0;
    for (int i = 0; i < shares->count; i++) {
        sum += watts[i];
        const Milliwatts most = (Milliwatts)(fmin(claimants[i].most_watts, 1e9) * 1e3 + 1e-6);
        shares->holders[i].planned = MIN(MIN(milliwatts(sum), shares->pool) - given, most);
        given += shares->holders[i].planned;
    }
}

static void keep_if_nearly_best(Shares *shares, const Claimant *claimants, const double *best,
                                Region *region) {
    double *held = NEW(region, double, shares->count);
    Milliwatts held_sum = 0, planned_sum = 0;
    for (int i = 0; i < shares->count; i++) {
        const ApiShare *share = shares->holders[i].held->share;
        if (!share || share->total_watts != shares->total_watts ||
            milliwatts(share->weight) != milliwatts(claimants[i].weight))
            return;
        held[i] = share->watts;
        held_sum += milliwatts(share->watts);
        planned_sum += shares->holders[i].planned;
    }
    bool may_stay = false;
    if (held_sum <= shares->pool && held_sum + shares->count >= planned_sum)
        allocation_may_stay(claimants, shares->count, held, best, HEADROOM, &may_stay);
    for (int i = 0; may_stay && i < shares->count; i++)
        shares->holders[i].planned = milliwatts(held[i]);
}

static void check_floors(Round *round, const Shares *shares, const Claimant *claimants) {
    double needed = 0;
    for (int i = 0; i < shares->count; i++) {
        const Claimant *node = &claimants[i];
        needed += MIN(allocation_floor_watts(node),
                      node->idle_watts + (node->levels[0].watts - node->idle_watts) / HEADROOM);
    }
    if (needed > watts_of(shares->pool))
        round_add_problem(round,
                          text_of(round->region,
                                  "the total leaves %g W for the nodes that answer, which is too little for "
                                  "their floors, so they will refuse some frames",
                                  watts_of(shares->pool)));
}

Shares shares_plan(Round *round) {
    Region *region = round->region;
    Shares shares = {.holders = NEW(region, Holder, round->fleet->count)};
    FOR_EACH_SITE(site, round)
        if (total_includes(site) && site->is_read)
            shares.holders[shares.count++] = (Holder){
                site, site->budget->reply, .least = milliwatts(site->demand->idle_watts * IDLE_MARGIN) + 1};
    find_pool(round, &shares);

    json_auto_t *firsts = must(json_object());
    Claimant *claimants = NEW(region, Claimant, shares.count);
    double *best = NEW(region, double, shares.count);
    for (int i = 0; i < shares.count; i++)
        claimants[i] = claimant_of(&shares.holders[i], metric_of(&shares, i, firsts), region);
    if (allocate_watts(claimants, shares.count, watts_of(shares.pool), best) != OFFRAMP_OK)
        must(NULL);
    round_shares(&shares, claimants, best);
    keep_if_nearly_best(&shares, claimants, best, region);
    check_floors(round, &shares, claimants);
    remember_shares(round, &shares);
    return shares;
}
