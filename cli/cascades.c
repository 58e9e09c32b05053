#include "cli/cascades.h"

#include <stdio.h>

void print_cascades(const Tradeoffs *z) {
    for (int row = 0; row < z->count; row++) {
        const Cascade *cascade = tradeoffs_cascade(z, row);
        if (!cascade)
            continue;
        printf("\n%s was fitted for a loss of %g, and takes up to %.3f GMAC. It answers from:\n",
               z->rows[row].id, cascade->stated_loss, z->rows[row].worst_gmacs);
        for (const Stage *stage = cascade->stages; stage < cascade->stages + cascade->count; stage++)
            printf("  %-18s %7.1f%%\n", z->rows[stage->row].id, 100 * stage->share);
    }
}
