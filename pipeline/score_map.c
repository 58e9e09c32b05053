#include "pipeline/score_map.h"

#include <math.h>

double logit(double probability) {
    return log(probability / (1 - probability));
}

double logistic(double logit) {
    return 1 / (1 + exp(-logit));
}

float score_map_apply(const ScoreMap *map, float raw) {
    if (raw <= 0 || raw >= 1 || (map->slope == 1 && map->offset == 0))
        return raw;
    return (float)logistic(map->slope * logit(raw) + map->offset);
}

float score_map_invert(const ScoreMap *map, float common) {
    return score_map_apply(&(ScoreMap){1 / map->slope, -map->offset / map->slope}, common);
}
