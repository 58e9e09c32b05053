#include "controller/allowance.h"

#include <math.h>

#include "base/numbers.h"

// The shares of the capacity between which paths slide from the floor to the best.
#define RAMP_LOW 0.15
#define RAMP_HIGH 0.75
#define START_SHARE 0.85
// This share of the inflow repays boosts.
#define REPAYMENT_SHARE 0.25
// Debt from what the node cannot steer is capped at this long's inflow.
#define DEBT_MS 10000.0

void allowance_set(Allowance *allowance, double rate, double capacity, double max_owed) {
    if (!allowance->on)
        *allowance = (Allowance){.on = true, .level = START_SHARE * capacity};
    allowance->rate = MAX(rate, 0);
    allowance->capacity = capacity;
    allowance->max_owed = max_owed;
    allowance->level = MIN(allowance->level, capacity);
}

static double capped_level(const Allowance *allowance) {
    return -allowance->capacity - allowance->rate * DEBT_MS;
}

void allowance_forgive(Allowance *allowance) {
    allowance->level = MAX(allowance->level, capped_level(allowance));
}

void allowance_settle(Allowance *allowance, double elapsed_ms, double spent, bool was_steered) {
    const double lowest = was_steered ? -INFINITY : MIN(allowance->level, capped_level(allowance));
    const double inflow = allowance->rate * elapsed_ms;
    const double level = allowance->level + inflow - spent;
    const double repaid = MIN(allowance->owed, MAX(inflow * REPAYMENT_SHARE, level - allowance->capacity));
    allowance->owed -= repaid;
    allowance->level = CLAMP(level - repaid, lowest, allowance->capacity);
    if (allowance->owed <= allowance->max_owed / 2)
        allowance->credit_closed = false;
}

void allowance_borrow(Allowance *allowance, double amount) {
    const double lent = CLAMP(allowance->capacity - allowance->level, 0, amount);
    allowance->level += lent;
    allowance->owed += lent;
    if (allowance->owed >= allowance->max_owed)
        allowance->credit_closed = true;
}

double allowance_level(const Allowance *allowance) {
    return (allowance->level / allowance->capacity - RAMP_LOW) / (RAMP_HIGH - RAMP_LOW);
}

double allowance_wait_ms(const Allowance *allowance, double ahead) {
    const double lack = ahead - allowance->level;
    if (lack <= 0)
        return 0;
    const double inflow = allowance->rate * (allowance->owed > 0 ? 1 - REPAYMENT_SHARE : 1);
    return inflow > 0 ? lack / inflow : INFINITY;
}
