// A ceiling on an average, as a bucket that fills at the allowed rate. Amounts are in the rate's unit times
// milliseconds: core-milliseconds or millijoules.
//
// The level steers the choice of path. It settles where the paths that it picks spend just what flows in, so
// the ceiling is both held and used without knowing the frame rate or trusting Z's costs.
#ifndef OFFRAMP_CONTROLLER_ALLOWANCE_H
#define OFFRAMP_CONTROLLER_ALLOWANCE_H

#include <stdbool.h>

// A zeroed allowance is off.
typedef struct {
    bool on;
    double rate, capacity;
    double level;          // Below 0, frames must wait.
    double owed, max_owed; // Borrowed by boosts.
    bool credit_closed;    // From when the most has been borrowed until half is repaid.
} Allowance;

// Turns it on, ready for the best path, or follows a drifting rate.
void allowance_set(Allowance *allowance, double rate, double capacity, double max_owed);

// Lets time pass, during which `spent` was used. What was not steered, such as reading a flood of requests or
// another process under the same sensor, runs up only so much debt. A frame is paid for in full.
void allowance_settle(Allowance *allowance, double elapsed_ms, double spent, bool was_steered);

// Cuts any debt to that much. One from a higher rate would take too long to repay at a lower.
void allowance_forgive(Allowance *allowance);

// Moves an amount that was just spent to the loan.
void allowance_borrow(Allowance *allowance, double amount);

// For ladder_ramp: 1 or more if the best path is affordable, and 0 or less if only the floor is.
double allowance_level(const Allowance *allowance);

// How long until a frame may start that has `ahead` to be spent before it.
double allowance_wait_ms(const Allowance *allowance, double ahead);

#endif
