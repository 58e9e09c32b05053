#include "server/node/agreement.h"

#include "base/numbers.h"
#include "engine/heads/boxes.h"

#define LEAST_OVERLAP 0.5F

static Box box_of(const OfframpDetection *detection) {
    return (Box){detection->x_min, detection->y_min, detection->x_max, detection->y_max};
}

double agreement(const OfframpDetection *cheap, int cheap_count, const OfframpDetection *best,
                 int best_count) {
    cheap_count = MIN(cheap_count, AUDITED_DETECTIONS);
    best_count = MIN(best_count, AUDITED_DETECTIONS);
    if (cheap_count + best_count == 0)
        return 1;
    bool taken[AUDITED_DETECTIONS] = {0};
    int pairs = 0;
    for (int i = 0; i < cheap_count; i++) {
        for (int j = 0; j < best_count; j++) {
            if (!taken[j] && cheap[i].class_id == best[j].class_id &&
                boxes_overlap(box_of(&cheap[i]), box_of(&best[j]), LEAST_OVERLAP)) {
                taken[j] = true;
                pairs++;
                break;
            }
        }
    }
    return 2.0 * pairs / (cheap_count + best_count);
}
