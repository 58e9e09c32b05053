// Ridge regression on a gate's few signs. LAPACK would add its load time and memory to every node for this.
#ifndef OFFRAMP_PROFILER_LEAST_SQUARES_H
#define OFFRAMP_PROFILER_LEAST_SQUARES_H

#include "controller/gate.h"

// The normal equations. Zeroed, they have seen nothing.
typedef struct {
    double products[SIGN_COUNT][SIGN_COUNT], moments[SIGN_COUNT];
} LeastSquares;

void least_squares_add(LeastSquares *fit, const float signs[SIGN_COUNT], double target);

// `ridge` is positive, so a sign that never varies does no harm.
void least_squares_solve(LeastSquares fit, double ridge, float weights[SIGN_COUNT]);

#endif
