// A rising map from one path's scores to the best path's, so that a threshold means the same on every path.
#ifndef OFFRAMP_PIPELINE_SCORE_MAP_H
#define OFFRAMP_PIPELINE_SCORE_MAP_H

enum { SCORE_MAP_MAX_KNOTS = 12 };

// Straight lines from (0, 0) through the knots to (1, 1). Both coordinates rise strictly, so the map keeps
// the order of detections, and with it mAP. A zeroed map changes nothing.
typedef struct {
    float raw[SCORE_MAP_MAX_KNOTS], common[SCORE_MAP_MAX_KNOTS];
    int count;
} ScoreMap;

float score_map_apply(const ScoreMap *map, float raw);
float score_map_invert(const ScoreMap *map, float common);

#endif
