#include "clients/ctl/output.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/numbers.h"
#include "clients/ctl/memory.h"

enum { MOST_COLUMNS = 16, GAP = 2 };

static bool changes_direction(wchar_t character) {
    return (character >= 0x202A && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
}

char *printable(const char *text, int *columns) {
    char *copy = must(malloc(strlen(text) + 1)), *end = copy;
    *columns = 0;
    while (*text) {
        wchar_t character;
        const int size = (int)mbrtowc(&character, text, MB_CUR_MAX, &(mbstate_t){0});
        const int width = size < 0 || changes_direction(character) ? -1 : wcwidth(character);
        end = width < 0 ? mempcpy(end, "?", 1) : mempcpy(end, text, (size_t)size);
        *columns += abs(width);
        text += MAX(size, 1);
    }
    *end = '\0';
    return copy;
}

// Returns its width. With no file, it only measures.
static int put(const char *text, FILE *file) {
    int columns;
    char *safe = printable(text, &columns);
    if (file)
        fputs(safe, file);
    free(safe);
    return columns;
}

void table_add(json_t *table, const char *cell, ...) {
    json_t *row = must(json_array());
    va_list cells;
    va_start(cells, cell);
    for (; cell; cell = va_arg(cells, const char *))
        json_array_append_new(row, must(json_of_string(cell)));
    va_end(cells);
    json_array_append_new(table, row);
}

void table_print(const json_t *table) {
    int widths[MOST_COLUMNS] = {0};
    size_t line, column;
    json_t *row, *cell;
    json_array_foreach(table, line, row) {
        json_array_foreach(row, column, cell) {
            const int width = put(json_string_value(cell), NULL);
            widths[column] = MAX(widths[column], width);
        }
    }
    json_array_foreach(table, line, row) {
        int padding = 0;
        json_array_foreach(row, column, cell) {
            printf("%*s", padding, "");
            padding = widths[column] + GAP - put(json_string_value(cell), stdout);
        }
        putchar('\n');
    }
}

const char *cell_of(Region *region, const json_t *value) {
    if (!value || json_is_null(value))
        return "-";
    if (json_is_string(value))
        return json_string_value(value);
    return json_is_real(value) ? text_of(region, "%.9g", json_real_value(value))
                               : text_of_json(region, value);
}

void print_text(const char *text) {
    put(text, stdout);
    putchar('\n');
}

void print_json(const json_t *json) {
    char *text = must(json_to_text(json));
    puts(text);
    free(text);
}

void complain(const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fputs("offrampctl: ", stderr);
    put(text, stderr);
    fputc('\n', stderr);
}
