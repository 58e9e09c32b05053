// Tables and messages. Text from a node or a file is shown, and can never steer the terminal.
#ifndef OFFRAMP_CLIENTS_CTL_OUTPUT_H
#define OFFRAMP_CLIENTS_CTL_OUTPUT_H

#include "proto/json.h"

// Adds a row to a table, which is an array of arrays of strings. The cells end with NULL.
__attribute__((sentinel)) void table_add(json_t *table, const char *cell, ...);
void table_print(const json_t *table);

// A value as a table shows it, with a dash for one that is absent.
const char *cell_of(Region *region, const json_t *value);

// Each of these prints one line.
void print_text(const char *text);
void print_json(const json_t *json);
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);

// A copy with a question mark for each character that is not printable, for the caller to free.
char *printable(const char *text, int *columns);

#endif
