// One line on stderr for each event, with its time. Only programs log: the library never does.
#ifndef OFFRAMP_BASE_LOG_H
#define OFFRAMP_BASE_LOG_H

#include <stdbool.h>

typedef enum { LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR } LogLevel;

// Control characters become spaces, so text from a client cannot forge a line.
__attribute__((format(printf, 2, 3))) void log_write(LogLevel level, const char *format, ...);

// What one place in the code has logged. After a burst it gets a line only now and then, so that a fault
// which repeats with every frame cannot fill a disk.
typedef struct {
    double paid_until; // Each line moves it on.
    long long left_out;
} LogPlace;

// Whether the place may have a line. Before that line, it logs how many were left out.
bool log_take_turn(LogPlace *place, LogLevel level);

#define LOG_AT(level, ...)                                                                                   \
    do {                                                                                                     \
        static LogPlace log_place;                                                                           \
        if (log_take_turn(&log_place, level))                                                                \
            log_write(level, __VA_ARGS__);                                                                   \
    } while (0)

#define LOG_INFO(...) LOG_AT(LOG_LEVEL_INFO, __VA_ARGS__)
#define LOG_WARNING(...) LOG_AT(LOG_LEVEL_WARNING, __VA_ARGS__)
#define LOG_ERROR(...) LOG_AT(LOG_LEVEL_ERROR, __VA_ARGS__)

#endif
