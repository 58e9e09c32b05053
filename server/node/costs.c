#include "server/node/costs.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/region.h"

// Networks pad their input to a multiple of this, so shorter sides within one step cost the same.
enum { SIDE_STEP = 8 };

struct CostTable {
    const PipelineModel *model;
    Region region;
    _Atomic float *gmacs[TRADEOFFS_MAX_ROWS]; // By the short side's step. 0 until it is known.
};

CostTable *cost_table_create(const PipelineModel *model) {
    CostTable *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    table->model = model;
    for (int row = 0; row < model->z.count; row++) {
        // Rows that differ only in precision share their costs.
        const Path *path = &model->z.rows[row].path;
        for (int twin = 0; twin < row && !model->z.rows[row].cascade; twin++)
            if (!model->z.rows[twin].cascade && model->z.rows[twin].path.exit == path->exit &&
                model->z.rows[twin].path.size == path->size)
                table->gmacs[row] = table->gmacs[twin];
        if (!table->gmacs[row])
            table->gmacs[row] = REGION_NEW(&table->region, _Atomic float, path->size / SIDE_STEP + 2);
        if (!table->gmacs[row]) {
            cost_table_free(table);
            return NULL;
        }
    }
    return table;
}

void cost_table_free(CostTable *table) {
    if (table)
        region_free(&table->region);
    free(table);
}

OfframpStatus cost_table_look_up(CostTable *table, const OfframpImageInfo *info, float *gmacs) {
    const double proportion = (double)MIN(info->width, info->height) / MAX(info->width, info->height);
    for (int row = 0; row < table->model->z.count; row++) {
        const int size = table->model->z.rows[row].path.size;
        const int step = DIVIDE_UP(MAX((int)lround(size * proportion), 1), SIDE_STEP);
        gmacs[row] = atomic_load_explicit(&table->gmacs[row][step], memory_order_relaxed);
        if (gmacs[row] > 0)
            continue;
        OfframpCost cost;
        TRY(pipeline_model_cost(table->model, row, size, MIN(step * SIDE_STEP, size), &cost));
        gmacs[row] = (float)((double)cost.macs * 1e-9);
        atomic_store_explicit(&table->gmacs[row][step], gmacs[row], memory_order_relaxed);
    }
    return OFFRAMP_OK;
}

double decode_guess_ms(const Frame *frame) {
    static const struct {
        const char *format;
        double ns_per_byte, ns_per_pixel;
    } paces[] = {{"JPEG", 5, 0.7}, {"PNG", 5, 5}, {"WebP", 30, 5}, {"BMP", 0, 1.5}, {"video", 0, 0}};
    int i = 0;
    while (i < COUNT_OF(paces) - 1 && strcmp(paces[i].format, frame->info.format) != 0)
        i++;
    return 1e-6 * (paces[i].ns_per_byte * (double)frame->size +
                   paces[i].ns_per_pixel * frame->info.width * frame->info.height);
}
