#include "profiler/least_squares.h"

void least_squares_add(LeastSquares *fit, const float signs[SIGN_COUNT], double target) {
    for (int i = 0; i < SIGN_COUNT; i++) {
        fit->moments[i] += signs[i] * target;
        for (int j = 0; j < SIGN_COUNT; j++)
            fit->products[i][j] += (double)signs[i] * signs[j];
    }
}

// The matrix is positive definite, so elimination is stable with no pivoting.
void least_squares_solve(LeastSquares fit, double ridge, float weights[SIGN_COUNT]) {
    for (int i = 0; i < SIGN_COUNT; i++)
        fit.products[i][i] += ridge;
    for (int pivot = 0; pivot < SIGN_COUNT; pivot++) {
        for (int i = 0; i < SIGN_COUNT; i++) {
            if (i == pivot)
                continue;
            const double factor = fit.products[i][pivot] / fit.products[pivot][pivot];
            fit.moments[i] -= factor * fit.moments[pivot];
            for (int j = pivot; j < SIGN_COUNT; j++)
                fit.products[i][j] -= factor * fit.products[pivot][j];
        }
    }
    for (int i = 0; i < SIGN_COUNT; i++)
        weights[i] = (float)(fit.moments[i] / fit.products[i][i]);
}
