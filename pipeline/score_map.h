// A rising map from one path's scores to the best path's, so that a threshold means the same on every path.
#ifndef OFFRAMP_PIPELINE_SCORE_MAP_H
#define OFFRAMP_PIPELINE_SCORE_MAP_H

// A straight line between logits: logit(common) = slope * logit(raw) + offset. The slope is positive, so the
// map keeps the order of detections, and with it mAP.
typedef struct {
    double slope, offset;
} ScoreMap;

#define SCORE_MAP_IDENTITY ((ScoreMap){1, 0})

// Both keep 0 and 1 where they are.
float score_map_apply(const ScoreMap *map, float raw);
float score_map_invert(const ScoreMap *map, float common);

double logit(double probability);
double logistic(double logit);

#endif
