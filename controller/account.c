#include "controller/account.h"

#include "base/numbers.h"

// An allowance saves up this long's inflow, which is all that a window can go over by: 3% of 20 s.
#define SAVED_MS 600.0
// A battery may save more, as a share of the time that is left, since only its end matters.
#define BATTERY_SAVED_SHARE 0.02
#define FRAMES_SAVED 1.5
// Boosts may borrow this long's inflow, but at most this share of what is left in a battery.
#define LOAN_MS 10000.0
#define BATTERY_LOAN_SHARE 0.2

static double cost_per_cpu_ms(int kind, const Moment *moment) {
    return kind == ALLOWANCE_CORES ? 1 : moment->watts_per_core;
}

static double idle_watts(const Account *account, const Moment *moment) {
    return account->metered ? moment->idle_watts : 0;
}

// Rates move with the meter's idle power, and with the battery's charge and the time left.
static void update_rates(Account *account, const Moment *moment) {
    const Budget *budget = &account->budget;
    const double time_left = budget->battery_until_unix_ms - moment->unix_ms;
    const double rates[ALLOWANCE_COUNT] = {
        [ALLOWANCE_CORES] = budget->max_cpu_cores,
        [ALLOWANCE_WATTS] = budget->max_watts - idle_watts(account, moment),
        // Past its end, what is left of a battery may be spent at any pace.
        [ALLOWANCE_BATTERY] = time_left > 0 ? account_battery_joules_left(account) * 1e3 / time_left : NAN,
    };
    for (int kind = 0; kind < ALLOWANCE_COUNT; kind++) {
        const double saved_ms = kind == ALLOWANCE_BATTERY
                                    ? CLAMP(time_left * BATTERY_SAVED_SHARE, SAVED_MS, time_left)
                                    : SAVED_MS;
        const double frames = FRAMES_SAVED * account->frame_ms * cost_per_cpu_ms(kind, moment);
        const double loan_ms =
            kind == ALLOWANCE_BATTERY ? MIN(time_left * BATTERY_LOAN_SHARE, LOAN_MS) : LOAN_MS;
        if (is_set(rates[kind]))
            allowance_set(&account->allowances[kind], rates[kind], MAX(rates[kind] * saved_ms, frames),
                          rates[kind] * loan_ms);
        else
            account->allowances[kind] = (Allowance){0};
    }
}

void account_set_budget(Account *account, const Budget *budget, const Moment *moment) {
    const Budget old = account->budget;
    account->budget = *budget;
    account->limited =
        is_set(budget->max_cpu_cores) || is_set(budget->max_watts) || is_set(budget->battery_joules);
    account->settled_at = moment->now;
    if (!budget_same_battery(budget, &old)) {
        account->battery_spent_joules = 0;
        account->allowances[ALLOWANCE_BATTERY] = (Allowance){0};
    }
    double capacities[ALLOWANCE_COUNT];
    for (int kind = 0; kind < ALLOWANCE_COUNT; kind++)
        capacities[kind] = account->allowances[kind].capacity;
    update_rates(account, moment);
    // A higher ceiling brings its own savings, so that the next frame gains by it.
    for (int kind = 0; kind < ALLOWANCE_COUNT; kind++) {
        Allowance *allowance = &account->allowances[kind];
        allowance_forgive(allowance);
        if (capacities[kind] > 0)
            allowance->level += MAX(allowance->capacity - capacities[kind], 0);
    }
}

void account_settle(Account *account, const Moment *moment, double cpu_ms, double joules, bool was_steered) {
    if (!account->limited)
        return;
    const double elapsed = moment->now - account->settled_at;
    account->settled_at = moment->now;
    for (int kind = 0; kind < ALLOWANCE_COUNT; kind++) {
        const double spent = kind == ALLOWANCE_WATTS && account->metered
                                 ? joules * 1e3 - moment->idle_watts * elapsed
                                 : cpu_ms * cost_per_cpu_ms(kind, moment);
        if (account->allowances[kind].on)
            allowance_settle(&account->allowances[kind], elapsed, spent, was_steered);
    }
    if (is_set(account->budget.battery_joules))
        account->battery_spent_joules += cpu_ms * 1e-3 * moment->watts_per_core;
    update_rates(account, moment);
}

static bool lends(const Allowance *allowance) {
    return allowance->on && !allowance->credit_closed && allowance->rate > 0;
}

static bool binds(const Allowance *allowance, bool boosted) {
    return allowance->on && !(boosted && lends(allowance));
}

void account_borrow(Account *account, const Moment *moment, double cpu_ms) {
    for (int kind = 0; kind < ALLOWANCE_COUNT; kind++)
        if (lends(&account->allowances[kind]))
            allowance_borrow(&account->allowances[kind], cpu_ms * cost_per_cpu_ms(kind, moment));
}

double account_battery_joules_left(const Account *account) {
    if (!is_set(account->budget.battery_joules))
        return INFINITY;
    return MAX(account->budget.battery_joules - account->battery_spent_joules, 0);
}

double account_level(const Account *account, bool boosted, Reason *reason) {
    double lowest = INFINITY;
    for (int kind = 0; account->limited && kind < ALLOWANCE_COUNT; kind++) {
        const Allowance *allowance = &account->allowances[kind];
        if (binds(allowance, boosted) && allowance_level(allowance) < lowest) {
            lowest = allowance_level(allowance);
            *reason = REASON_MAX_CPU_CORES + kind;
        }
    }
    return lowest;
}

double account_wait_ms(const Account *account, const Moment *moment, double ahead_cpu_ms, bool boosted,
                       Reason *reason) {
    if (!account->limited)
        return 0;
    if (account_battery_joules_left(account) <= ahead_cpu_ms * 1e-3 * moment->watts_per_core) {
        *reason = REASON_BATTERY;
        return INFINITY;
    }
    double longest = 0;
    for (int kind = 0; kind < ALLOWANCE_COUNT; kind++) {
        const Allowance *allowance = &account->allowances[kind];
        const double wait = binds(allowance, boosted)
                                ? allowance_wait_ms(allowance, ahead_cpu_ms * cost_per_cpu_ms(kind, moment))
                                : 0;
        if (wait > longest) {
            longest = wait;
            *reason = REASON_MAX_CPU_CORES + kind;
        }
    }
    return longest;
}
