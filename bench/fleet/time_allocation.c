// Shares totals among simulated nodes. The arguments are Z from its floor up: each path's GMAC and accuracy.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "controller/allocation.h"

enum { NODES = 10000 };

static Claimant nodes[NODES];
static double watts[NODES];

static double log_uniform(double low, double high) {
    return low * pow(high / low, drand48());
}

static double weighted_accuracy(void) {
    double sum = 0, weight = 0;
    for (int i = 0; i < NODES; i++) {
        sum += nodes[i].weight * allocation_accuracy(&nodes[i], watts[i]);
        weight += nodes[i].weight;
    }
    return sum / weight;
}

// Returns the watts that their floors take.
static double make_nodes(char **z, int path_count, Level *levels) {
    double floors = 0;
    srand48(1);
    for (int i = 0; i < NODES; i++, levels += path_count) {
        const double fps = log_uniform(1, 30), joules_per_gmac = log_uniform(0.01, 0.04);
        for (int k = 0; k < path_count; k++)
            levels[k] = (Level){fps * joules_per_gmac * strtod(z[2 * k], NULL), strtod(z[2 * k + 1], NULL)};
        nodes[i] = (Claimant){levels, path_count, 0, INFINITY, INFINITY, .weight = drand48() < 0.1 ? 5 : 1};
        floors += levels[0].watts;
    }
    return floors;
}

int main(int argc, char **argv) {
    static const double multiples[] = {1.25, 2, 4, 8};
    const int path_count = (argc - 1) / 2;
    Level *levels = path_count > 0 && path_count <= TRADEOFFS_MAX_ROWS
                        ? calloc(NODES, path_count * sizeof *levels)
                        : NULL;
    if (!levels)
        return EXIT_FAILURE;
    const double floors = make_nodes(argv + 1, path_count, levels);
    OfframpStatus status = OFFRAMP_OK;
    printf("{\"nodes\": %d, \"paths\": %d, \"totals\": [", NODES, path_count);
    for (int m = 0; status == OFFRAMP_OK && m < COUNT_OF(multiples); m++) {
        for (int i = 0; i < NODES; i++)
            watts[i] = multiples[m] * floors / NODES;
        const double equal = weighted_accuracy(), started = clock_read_ms(CLOCK_PROCESS_CPUTIME_ID);
        status = allocate_watts(nodes, NODES, multiples[m] * floors, watts);
        const double ms = clock_read_ms(CLOCK_PROCESS_CPUTIME_ID) - started;
        printf("%s{\"times_the_floors\": %g, \"cpu_ms\": %.1f, \"equal\": %.4f, \"shared\": %.4f}",
               m ? ", " : "", multiples[m], ms, equal, weighted_accuracy());
    }
    puts("]}");
    free(levels);
    return status == OFFRAMP_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
