// One line on stderr for each event, with its time. Only programs log: the library never does.
#ifndef OFFRAMP_BASE_LOG_H
#define OFFRAMP_BASE_LOG_H

typedef enum { LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR } LogLevel;

// Control characters become spaces, so text from a client cannot forge a line.
__attribute__((format(printf, 2, 3))) void log_write(LogLevel level, const char *format, ...);

#define LOG_INFO(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define LOG_WARNING(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define LOG_ERROR(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)

#endif
