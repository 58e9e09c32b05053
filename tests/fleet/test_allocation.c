// Random small fleets, against an optimum that is found by trying everything.
#include <math.h>

#include "controller/allocation.h"
#include "tests/fleet/chance.h"

enum { CASES = 3000, MOST_NODES = 4, MOST_LEVELS = 6 };

#define CLOSE 1e-9

typedef struct {
    Claimant nodes[MOST_NODES];
    Level levels[MOST_NODES][MOST_LEVELS];
    int count;
    double floors, tops;
} Case;

// Accuracy rises by chance, so some levels are beaten by a mix, and some by a cheaper level.
static void make_case(Case *made, bool has_limits) {
    *made = (Case){.count = one_of(2, MOST_NODES)};
    for (int i = 0; i < made->count; i++) {
        Level *levels = made->levels[i];
        const double idle = between(0, 2);
        const int count = one_of(1, MOST_LEVELS);
        levels[0] = (Level){idle + between(0.1, 2), between(0.2, 0.5)};
        for (int k = 1; k < count; k++)
            levels[k] =
                (Level){levels[k - 1].watts + between(0.01, 3), levels[k - 1].accuracy + between(-0.02, 0.1)};
        const double limit = has_limits && drand48() < 0.5 ? levels[0].watts + between(0, 5) : INFINITY;
        const bool is_cores = drand48() < 0.5;
        made->nodes[i] = (Claimant){levels,
                                    count,
                                    idle,
                                    .busy_watts = is_cores ? limit : INFINITY,
                                    .most_watts = is_cores ? INFINITY : limit,
                                    .weight = exp(between(-2, 2))};
        made->floors += levels[0].watts;
        made->tops += levels[count - 1].watts;
    }
}

// Over every path, and every mix of two.
static double best_mix(const Claimant *node, double watts) {
    const Level *end = node->levels + node->level_count;
    double best = -INFINITY;
    watts = fmin(watts, fmin(node->busy_watts, node->most_watts));
    for (const Level *low = node->levels; low < end && low->watts <= watts + CLOSE; low++) {
        best = fmax(best, low->accuracy);
        for (const Level *high = low + 1; high < end; high++)
            if (high->watts > watts)
                best = fmax(best, low->accuracy + (high->accuracy - low->accuracy) * (watts - low->watts) /
                                                      (high->watts - low->watts));
    }
    return best;
}

// It is a linear program with one row that joins the nodes. So at some optimum each node but one is at a
// level or at its limit, and that one takes the rest.
static double search(const Case *fleet, int index, int free_node, double left) {
    if (index == fleet->count)
        return fleet->nodes[free_node].weight * best_mix(&fleet->nodes[free_node], left);
    if (index == free_node)
        return search(fleet, index + 1, free_node, left);
    const Claimant *node = &fleet->nodes[index];
    double best = -INFINITY;
    for (int k = 0; k < node->level_count; k++) {
        const double watts = fmin(node->levels[k].watts, fmin(node->busy_watts, node->most_watts));
        best = fmax(best,
                    node->weight * best_mix(node, watts) + search(fleet, index + 1, free_node, left - watts));
    }
    return best;
}

static double optimum(const Case *fleet, double total) {
    double best = -INFINITY;
    for (int free_node = 0; free_node < fleet->count; free_node++)
        best = fmax(best, search(fleet, 0, free_node, total));
    return best;
}

static void allocate(const Case *fleet, double total, double *watts) {
    assert_int_equal(allocate_watts(fleet->nodes, fleet->count, total, watts), OFFRAMP_OK);
    double sum = 0, room = 0;
    for (int i = 0; i < fleet->count; i++) {
        assert_true(watts[i] >= 0 && watts[i] <= fleet->nodes[i].most_watts + CLOSE);
        sum += watts[i];
        room += fleet->nodes[i].most_watts;
    }
    assert_true(fabs(sum - fmin(total, room)) < CLOSE);
}

static void it_finds_the_optimum(void **state) {
    (void)state;
    srand48(1);
    for (int n = 0; n < CASES; n++) {
        Case fleet;
        make_case(&fleet, true);
        const double total = between(fleet.floors, fleet.tops * 1.1);
        double watts[MOST_NODES], value = 0;
        allocate(&fleet, total, watts);
        for (int i = 0; i < fleet.count; i++) {
            const double accuracy = best_mix(&fleet.nodes[i], watts[i]);
            assert_true(fabs(allocation_accuracy(&fleet.nodes[i], watts[i]) - accuracy) < 1e-7);
            value += fleet.nodes[i].weight * accuracy;
        }
        if (!(fabs(value / optimum(&fleet, total) - 1) < 1e-7))
            fail_msg("case %d gives %g, and the optimum is %g", n, value, optimum(&fleet, total));
    }
}

static void too_small_a_total_goes_by_weight_up_to_each_floor(void **state) {
    (void)state;
    srand48(2);
    for (int n = 0; n < CASES; n++) {
        Case fleet;
        make_case(&fleet, true);
        double watts[MOST_NODES], most_per_weight = -INFINITY;
        allocate(&fleet, n ? between(0, fleet.floors) : 0, watts);
        for (int i = 0; i < fleet.count; i++)
            most_per_weight =
                fmax(most_per_weight, (watts[i] - fleet.nodes[i].idle_watts) / fleet.nodes[i].weight);
        for (int i = 0; i < fleet.count; i++) {
            const Claimant *node = &fleet.nodes[i];
            const double due = fmin(node->idle_watts + most_per_weight * node->weight, node->levels[0].watts);
            assert_true(most_per_weight < 0 || fabs(watts[i] - due) < CLOSE);
        }
    }
}

// If accuracies of two metrics were ever compared, the scale of one would matter.
static void the_scale_of_one_metric_changes_nothing(void **state) {
    (void)state;
    srand48(3);
    int changed_as_one_metric = 0;
    for (int n = 0; n < CASES; n++) {
        Case fleet;
        make_case(&fleet, false);
        const double total = between(fleet.floors, fleet.tops);
        double watts[2][2][MOST_NODES] = {0};
        for (int scaled = 0; scaled < 2; scaled++) {
            for (int metrics = 1; metrics <= 2; metrics++) {
                for (int i = 0; i < fleet.count; i++)
                    fleet.nodes[i].metric = i % metrics;
                allocate(&fleet, total, watts[metrics - 1][scaled]);
            }
            for (int i = 1; i < fleet.count; i += 2)
                for (int k = 0; k < MOST_LEVELS; k++)
                    fleet.levels[i][k].accuracy /= 16;
        }
        for (int i = 0; i < fleet.count; i++)
            assert_true(fabs(watts[1][0][i] - watts[1][1][i]) < CLOSE);
        changed_as_one_metric += fabs(watts[0][0][0] - watts[0][1][0]) > CLOSE;
    }
    assert_true(changed_as_one_metric > CASES / 10);
}

static bool may_stay(const Claimant *nodes, double first, double total) {
    double best[2];
    bool answer;
    assert_int_equal(allocate_watts(nodes, 2, total, best), OFFRAMP_OK);
    assert_int_equal(allocation_may_stay(nodes, 2, (double[]){first, total - first}, best, 1.15, &answer),
                     OFFRAMP_OK);
    return answer;
}

static void shares_move_only_for_a_gain_or_a_floor(void **state) {
    (void)state;
    const Level levels[] = {{1, 0.5}, {5, 0.7}};
    Claimant nodes[2] = {{levels, 2, 0, INFINITY, INFINITY, .weight = 1},
                         {levels, 2, 0, INFINITY, INFINITY, .weight = 1.01}};
    assert_true(may_stay(nodes, 5, 6));
    assert_true(may_stay(nodes, 5.1, 6));
    assert_false(may_stay(nodes, 5.2, 6));
    nodes[1].weight = 2;
    assert_true(may_stay(nodes, 1, 6));
    assert_false(may_stay(nodes, 2, 6));
    nodes[1].most_watts = 4.99;
    assert_false(may_stay(nodes, 1, 6));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_the_optimum),
        cmocka_unit_test(too_small_a_total_goes_by_weight_up_to_each_floor),
        cmocka_unit_test(the_scale_of_one_metric_changes_nothing),
        cmocka_unit_test(shares_move_only_for_a_gain_or_a_floor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
