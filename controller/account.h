// The running state of one budget, the node's or a source's: its average ceilings, battery and boost.
#ifndef OFFRAMP_CONTROLLER_ACCOUNT_H
#define OFFRAMP_CONTROLLER_ACCOUNT_H

#include "controller/allowance.h"
#include "controller/budget.h"

// What the clocks and the meter read.
typedef struct {
    double now;     // Milliseconds, on the clock that every time in the controller uses.
    double unix_ms; // The time of day, for a battery's end.
    double cpu_ms;  // All that the process has used.
    double joules;  // All that the meter has counted.
    double watts_per_core, idle_watts;
} Moment;

// In the order of their reasons, from REASON_MAX_CPU_CORES.
enum { ALLOWANCE_CORES, ALLOWANCE_WATTS, ALLOWANCE_BATTERY, ALLOWANCE_COUNT };

typedef struct {
    Budget budget;
    bool metered; // Its watts are the meter's, idle power included. Otherwise they follow its CPU time.
    bool limited; // Some average is limited.
    Allowance allowances[ALLOWANCE_COUNT];
    double battery_spent_joules;
    double boost_until;
    double frame_ms; // The CPU time of a frame on the best path. An allowance holds at least that.
    double settled_at;
} Account;

// The same battery keeps what has been spent of it.
void account_set_budget(Account *account, const Budget *budget, const Moment *moment);

// Brings the account up to the moment. `joules` is used only by a metered account. `was_steered` says that
// frames were running.
void account_settle(Account *account, const Moment *moment, double cpu_ms, double joules, bool was_steered);

// Puts a boosted frame's CPU time, already settled, on the loan of each allowance that still lends.
void account_borrow(Account *account, const Moment *moment, double cpu_ms);

// INFINITY with no battery.
double account_battery_joules_left(const Account *account);

// The lowest allowance_level, or INFINITY, and whose it is. A boost passes over allowances that still lend.
double account_level(const Account *account, bool boosted, Reason *reason);

// How long until a frame may start that has `ahead_cpu_ms` of work before it, and which ceiling says so.
double account_wait_ms(const Account *account, const Moment *moment, double ahead_cpu_ms, bool boosted,
                       Reason *reason);

#endif
